//! Texts with history: shared files, and the instructions of personas.
//!
//! Automerge's text type would weave two edits of one line together without a word. So each
//! save is a revision that names its parents, and revisions that did not know of each other
//! are merged by lines when the text is read, in the same way on every node.

mod diff;
mod lines;
mod merge;

use std::sync::Arc;

pub(crate) use merge::Cache;
pub use merge::Merge;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tabmesh_protocol::{RevisionId, reply::Subject};

use crate::{
    NodeId, Result, Store,
    codec::plain,
    mail::Party,
    replica::{Projection, Source},
    roster::Roster,
    store::stored_as_postcard,
};

/// A piece ends at one line in 256, chosen by its content, so an edit changes few pieces.
const LONGEST_PIECE: usize = 64 << 10;
const SHORTEST_PIECE: usize = 1 << 10;
const HASH: usize = 16;
const BOM: &str = "\u{feff}";

/// Followed by its name, a text that each person has.
const PERSONA: &str = "persona/";

/// These types are a stored format.
#[derive(Debug, Clone, PartialEq, Encode, Decode)]
pub(crate) enum Entry {
    /// Written once by each node, before the first of its revisions that has it.
    #[n(0)]
    Piece(#[n(0)] String),
    #[n(1)]
    Revision(#[n(0)] Revision, #[n(1)] Content),
}

impl Entry {
    pub fn is_shared(&self) -> bool {
        !matches!(self, Self::Revision(revision, _) if revision.name.starts_with(PERSONA))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cbor(map)]
pub struct Revision {
    #[cbor(n(0), with = "plain")]
    pub id: RevisionId,
    /// `file/NAME` or `persona/NAME`.
    #[n(1)]
    pub name: String,
    #[cbor(n(2), with = "plain")]
    pub parents: Vec<RevisionId>,
    #[n(3)]
    pub by: Party,
    /// Milliseconds since the Unix epoch. Only ever displayed.
    #[n(4)]
    pub at: u64,
}

/// A text is merged with plain line ends and no BOM, and is given back as it was saved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Content {
    /// Their hashes, end to end.
    #[cbor(n(0), with = "minicbor::bytes")]
    pub pieces: Vec<u8>,
    #[n(1)]
    pub bom: bool,
    #[n(2)]
    pub crlf: bool,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    clock: u64,
    author: NodeId,
    revision: Revision,
    content: Content,
}

stored_as_postcard!(Saved);

/// The merge of some revisions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Text {
    pub text: String,
    pub conflicts: usize,
}

/// The shared files, or one person's personas.
#[derive(Clone, Copy)]
pub struct Texts<'a> {
    pub(crate) store: &'a Store,
    pub(crate) merges: &'a Cache,
    /// Only this person's revisions count.
    pub(crate) person: Option<(&'a Roster, NodeId)>,
}

impl Texts<'_> {
    fn counts(self, author: NodeId) -> bool {
        self.person.is_none_or(|(roster, person)| roster.person(author) == person)
    }

    /// The revisions that none follows, oldest first.
    pub fn heads(self, name: &str) -> Result<Vec<RevisionId>> {
        let sql = "SELECT id, author FROM revisions INDEXED BY heads WHERE name = ? AND head
                   ORDER BY clock, id";
        let mut heads = Vec::new();
        for (id, author) in self.store.rows(sql, [name], |row| <(u64, NodeId)>::try_from(row))? {
            let id = RevisionId::from_bits(id);
            if self.counts(author) && !heads.contains(&id) {
                heads.push(id);
            }
        }
        Ok(heads)
    }

    /// The rest of each name that starts with `prefix`.
    pub fn names(self, prefix: &str) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT substr(name, length(?1) + 1) FROM revisions INDEXED BY heads
                   WHERE head AND name > ?1 AND name < ?1 || char(0x10ffff) ORDER BY name";
        self.store.rows(sql, [prefix], |row| row.get(0))
    }

    /// The latest revisions, or the latest `before` one of them, oldest first.
    pub fn history(
        self,
        name: &str,
        before: Option<RevisionId>,
        limit: usize,
    ) -> Result<Vec<Revision>> {
        let (clock, id) = match before.map(|id| self.get(id)).transpose()? {
            Some(Some(saved)) => (saved.clock, saved.revision.id.bits()),
            Some(None) => return Ok(Vec::new()),
            None => (i64::MAX.cast_unsigned(), i64::MAX.cast_unsigned()),
        };
        let sql = "SELECT revision FROM revisions WHERE name = ? AND (clock, id) < (?, ?)
                   ORDER BY clock DESC, id DESC";
        let mut saved = Vec::<Saved>::new();
        self.store.scan(sql, (name, clock, id), |row| {
            let found: Saved = row.get(0)?;
            saved.extend((saved.len() < limit && self.counts(found.author)).then_some(found));
            Ok(saved.len() < limit)
        })?;
        Ok(saved.into_iter().rev().map(|saved| saved.revision).collect())
    }

    /// The revisions of a text whose ids lie in a range.
    pub fn within(
        self,
        name: &str,
        ids: std::ops::RangeInclusive<RevisionId>,
    ) -> Result<Vec<RevisionId>> {
        let sql = "SELECT DISTINCT id FROM revisions WHERE id BETWEEN ? AND ? AND name = ?";
        self.store.rows(sql, (ids.start().bits(), ids.end().bits(), name), |row| {
            row.get(0).map(RevisionId::from_bits)
        })
    }

    /// Reads what the merge of some revisions needs, and leaves the work undone if it is much.
    pub fn merge(self, heads: &[RevisionId]) -> Result<Merge> {
        merge::merge(self, heads)
    }

    /// Waits for that work.
    pub fn read(self, heads: &[RevisionId]) -> Result<Text> {
        Ok(self.merge(heads)?.text().clone())
    }

    fn get(self, id: RevisionId) -> Result<Option<Saved>> {
        let sql = "SELECT revision FROM revisions WHERE id = ? ORDER BY clock, author";
        let saved: Vec<Saved> = self.store.rows(sql, [id.bits()], |row| row.get(0))?;
        Ok(saved.into_iter().find(|saved| self.counts(saved.author)))
    }

    fn piece(self, author: NodeId, hash: &[u8]) -> Result<Option<Arc<str>>> {
        let sql = "SELECT text FROM pieces WHERE author = ? AND hash = ?";
        self.store.row(sql, (author, hash), |row| row.get(0))
    }

    /// One that is only in the local lane is of use only to a revision that `is_local` too.
    pub(crate) fn has_piece(
        self,
        author: NodeId,
        hash: &[u8; HASH],
        is_local: bool,
    ) -> Result<bool> {
        let sql = "SELECT 1 FROM pieces WHERE author = ? AND hash = ? AND local <= ?";
        self.store.exists(sql, (author, hash, is_local))
    }

    /// The entries by which `author` saves a revision.
    pub(crate) fn entries(
        self,
        author: NodeId,
        revision: Revision,
        text: &str,
    ) -> Result<Vec<Entry>> {
        let (bom, text) = text.strip_prefix(BOM).map_or((false, text), |rest| (true, rest));
        let crlf =
            text.contains('\n') && text.matches('\n').count() == text.matches("\r\n").count();
        let text = if crlf { &text.replace("\r\n", "\n") } else { text };
        let (mut entries, mut hashes) = (Vec::new(), Vec::new());
        for piece in pieces(text) {
            hashes.extend(hash(piece));
            if !self.has_piece(author, &hash(piece), false)? {
                entries.push(Entry::Piece(piece.into()));
            }
        }
        entries.push(Entry::Revision(revision, Content { pieces: hashes, bom, crlf }));
        Ok(entries)
    }
}

fn hash(text: &str) -> [u8; HASH] {
    std::array::from_fn({
        let hash = blake3::hash(text.as_bytes());
        move |index| hash.as_bytes()[index]
    })
}

fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = &text[..text.floor_char_boundary(LONGEST_PIECE)];
        let mut length = 0;
        for line in most.split_inclusive('\n') {
            length += line.len();
            if length >= SHORTEST_PIECE && hash(line)[0] == 0 {
                break;
            }
        }
        let piece;
        (piece, text) = text.split_at(length);
        (length > 0).then_some(piece)
    })
}

pub(crate) fn project(to: &mut Projection, source: &Source, entry: Entry) -> Result<()> {
    let &Source { author, clock, is_trusted, .. } = source;
    let (revision, content) = match entry {
        Entry::Piece(text) => {
            let sql = "INSERT INTO pieces VALUES (?1, ?2, ?3, ?4)
                       ON CONFLICT DO UPDATE SET local = min(local, ?3)";
            return to
                .store
                .execute(sql, (author, hash(&text), source.lane.is_local(), &text))
                .map(drop);
        }
        // Its author's person may save a text in any case, so only the agent's name is in doubt.
        Entry::Revision(revision, content)
            if !is_trusted && !to.roster.speaks_for(author, &revision.by) =>
        {
            to.park(source, None, true)?;
            (Revision { by: Party::Operator(author), ..revision }, content)
        }
        Entry::Revision(revision, content) => (revision, content),
    };
    let (id, name) = (revision.id.bits(), revision.name.clone());
    for parent in &revision.parents {
        to.store.execute(
            "INSERT OR IGNORE INTO parents VALUES (?, ?, ?)",
            (parent.bits(), &name, author),
        )?;
        mark_head(to.store, to.roster, parent.bits(), &name)?;
    }
    let sql = "INSERT INTO revisions VALUES (?1, ?2, ?3, ?4, 1, ?5)
               ON CONFLICT DO UPDATE SET revision = ?5
                   WHERE author = ?2 AND name = ?3 AND clock = ?4 AND revision <> ?5";
    let cause = crate::Cause::Revised { id: revision.id, by: revision.by.clone() };
    let saved = Saved { clock, author, revision, content };
    let is_news = to.store.execute(sql, (id, author, &name, clock, saved))? > 0;
    mark_head(to.store, to.roster, id, &name)?;
    match name.split_once('/').filter(|_| is_news) {
        Some(("file", name)) => to.changed(Subject::File, name, cause),
        Some(("persona", name)) => to.changed(Subject::Persona, name, cause),
        _ => {}
    }
    Ok(())
}

/// A revision is a head unless another follows it. For a persona, that must be the same person's.
fn mark_head(store: &Store, roster: &Roster, id: u64, name: &str) -> Result<()> {
    let authors = |sql| store.rows(sql, (id, name), |row| row.get::<_, NodeId>(0));
    let followers = authors("SELECT author FROM parents WHERE id = ? AND name = ?")?;
    // The plus keeps SQLite from walking the text's history.
    for author in authors("SELECT author FROM revisions WHERE id = ? AND +name = ?")? {
        let is_followed = followers
            .iter()
            .any(|&it| !name.starts_with(PERSONA) || roster.person(it) == roster.person(author));
        let sql = "UPDATE revisions SET head = ? WHERE id = ? AND author = ?";
        store.execute(sql, (!is_followed, id, author))?;
    }
    Ok(())
}

/// For when nodes have turned out to belong to other people than was known.
pub(crate) fn regroup(store: &Store, roster: &Roster) -> Result<()> {
    let sql = "SELECT id, name FROM revisions WHERE name >= ?1 AND name < ?1 || char(0x10ffff)";
    let revisions = store.rows(sql, [PERSONA], |row| <(u64, String)>::try_from(row))?;
    revisions.into_iter().try_for_each(|(id, name)| mark_head(store, roster, id, &name))
}

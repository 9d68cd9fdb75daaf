//! Texts with history: shared files, and the instructions of personas.
//!
//! Automerge's text type would weave two edits of one line together without a word. So each
//! save is a revision that names its parents, and revisions that did not know of each other
//! are merged by lines when the text is read, in the same way on every node.

mod lines;
mod merge;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tabmesh_protocol::{RevisionId, limits, reply::Subject};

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
            // The view cannot say this of a persona, since whose a node is may be known only later.
            let sql = "SELECT author FROM parents WHERE id = ? AND name = ?";
            let followers = self.store.rows(sql, (id, name), |row| row.get(0))?;
            let (id, is_followed) =
                (RevisionId::from_bits(id), followers.into_iter().any(|it| self.counts(it)));
            if self.counts(author) && !is_followed && !heads.contains(&id) {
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

    pub fn read(self, heads: &[RevisionId]) -> Result<Text> {
        let mut text = merge::merge(self, heads, 0)?;
        let conflicts = lines::conflicts(&text);
        if let Some(last) = heads.last().map(|&last| self.get(last)).transpose()?.flatten() {
            if last.content.crlf {
                text = text.replace('\n', "\r\n");
            }
            if last.content.bom {
                text.insert_str(0, BOM);
            }
        }
        Ok(Text { text, conflicts })
    }

    fn get(self, id: RevisionId) -> Result<Option<Saved>> {
        let sql = "SELECT revision FROM revisions WHERE id = ? ORDER BY clock, author";
        let saved: Vec<Saved> = self.store.rows(sql, [id.bits()], |row| row.get(0))?;
        Ok(saved.into_iter().find(|saved| self.counts(saved.author)))
    }

    fn plain(self, id: RevisionId) -> Result<String> {
        let mut text = String::new();
        let Some(saved) = self.get(id)? else { return Ok(text) };
        for hash in saved.content.pieces.chunks(HASH) {
            let sql = "SELECT text FROM pieces WHERE author = ? AND hash = ?";
            let piece: Option<String> =
                self.store.row(sql, (saved.author.0, hash), |row| row.get(0))?;
            text += piece.as_deref().unwrap_or("[a part of this text has not arrived]\n");
            if text.len() > limits::FILE {
                break;
            }
        }
        Ok(text)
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
    let (&Source { author, clock, is_trusted, .. }, is_file) = (source, entry.is_shared());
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
        let sql = "UPDATE revisions SET head = 0 WHERE id = ? AND name = ? AND (? OR author = ?)";
        to.store.execute(sql, (parent.bits(), &name, is_file, author))?;
    }
    let sql = "INSERT INTO revisions VALUES (?1, ?2, ?3, ?4, NOT EXISTS (
                   SELECT 1 FROM parents WHERE id = ?1 AND name = ?3 AND (?5 OR author = ?2)), ?6)
               ON CONFLICT DO UPDATE SET revision = ?6
                   WHERE author = ?2 AND name = ?3 AND clock = ?4 AND revision <> ?6";
    let saved = Saved { clock, author, revision, content };
    let is_news = to.store.execute(sql, (id, author, &name, clock, is_file, saved))? > 0;
    match name.split_once('/').filter(|_| is_news) {
        Some(("file", name)) => to.changed(Subject::File, name),
        Some(("persona", name)) => to.changed(Subject::Persona, name),
        _ => {}
    }
    Ok(())
}

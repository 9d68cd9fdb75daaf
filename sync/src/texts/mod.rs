//! Texts with history: shared files, and the instructions of personas.
//!
//! Automerge's text type would weave two edits of one line together without a word. So each
//! save is a revision that names its parents, and revisions that did not know of each other
//! are merged by lines when the text is read, in the same way on every node.

mod lines;
mod merge;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{RevisionId, limits, reply::Subject};

use crate::{
    NodeId, Result, Store,
    mail::Party,
    replica::Projection,
    store::{fits, stored_as_postcard},
};

/// A piece ends at one line in 256, chosen by its content, so an edit changes few pieces.
const LONGEST_PIECE: usize = 64 << 10;
const SHORTEST_PIECE: usize = 1 << 10;
const BOM: &str = "\u{feff}";

/// What the log of texts holds. It is a stored format, like the other logs' entries.
#[derive(Serialize, Deserialize)]
pub(crate) enum Entry {
    /// Written once by each node, before the first of its revisions that has it.
    Piece(String),
    Revision(Revision, Content),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    pub id: RevisionId,
    /// `file/NAME` or `persona/NAME`.
    pub name: String,
    pub parents: Vec<RevisionId>,
    pub by: Party,
    /// Milliseconds since the Unix epoch. Only ever displayed.
    pub at: u64,
}

/// A text is merged with plain line ends and no BOM, and is given back as it was saved.
#[derive(Serialize, Deserialize)]
pub(crate) struct Content {
    pieces: Vec<[u8; 16]>,
    bom: bool,
    crlf: bool,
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

#[derive(Clone, Copy)]
pub struct Texts<'a>(pub(crate) &'a Store);

impl Texts<'_> {
    /// The revisions that none follows, oldest first.
    pub fn heads(self, name: &str) -> Result<Vec<RevisionId>> {
        let sql =
            "SELECT id FROM revisions INDEXED BY heads WHERE name = ? AND head ORDER BY clock, id";
        self.0.rows(sql, [name], |row| row.get(0).map(RevisionId::from_bits))
    }

    /// The rest of each name that starts with `prefix`.
    pub fn names(self, prefix: &str) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT substr(name, length(?1) + 1) FROM revisions INDEXED BY heads
                   WHERE head AND name > ?1 AND name < ?1 || char(0x10ffff) ORDER BY name";
        self.0.rows(sql, [prefix], |row| row.get(0))
    }

    /// The latest revisions, oldest first.
    pub fn history(self, name: &str, limit: usize) -> Result<Vec<Revision>> {
        let sql =
            "SELECT revision FROM revisions WHERE name = ? ORDER BY clock DESC, id DESC LIMIT ?";
        let saved: Vec<Saved> = self.0.rows(sql, (name, limit), |row| row.get(0))?;
        Ok(saved.into_iter().rev().map(|saved| saved.revision).collect())
    }

    /// The revisions of a text whose ids lie in a range.
    pub fn within(
        self,
        name: &str,
        ids: std::ops::RangeInclusive<RevisionId>,
    ) -> Result<Vec<RevisionId>> {
        let sql = "SELECT id FROM revisions WHERE id BETWEEN ? AND ? AND name = ?";
        self.0.rows(sql, (ids.start().bits(), ids.end().bits(), name), |row| {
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
        self.0.row("SELECT revision FROM revisions WHERE id = ?", [id.bits()], |row| row.get(0))
    }

    fn plain(self, id: RevisionId) -> Result<String> {
        let mut text = String::new();
        let Some(saved) = self.get(id)? else { return Ok(text) };
        for hash in saved.content.pieces {
            let sql = "SELECT text FROM pieces WHERE author = ? AND hash = ?";
            let piece: Option<String> =
                self.0.row(sql, (saved.author.0, hash), |row| row.get(0))?;
            text += piece.as_deref().unwrap_or("[a part of this text has not arrived]\n");
            if text.len() > limits::FILE {
                break;
            }
        }
        Ok(text)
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
            let sql = "SELECT 1 FROM pieces WHERE author = ? AND hash = ?";
            hashes.push(hash(piece));
            if !self.0.exists(sql, (author.0, hashes.last()))? {
                entries.push(Entry::Piece(piece.into()));
            }
        }
        entries.push(Entry::Revision(revision, Content { pieces: hashes, bom, crlf }));
        Ok(entries)
    }
}

fn hash(text: &str) -> [u8; 16] {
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

pub(crate) fn project(to: &mut Projection, author: NodeId, clock: u64, entry: Entry) -> Result<()> {
    let (revision, content) = match entry {
        Entry::Piece(text) => {
            let sql = "INSERT OR IGNORE INTO pieces VALUES (?, ?, ?)";
            return to.store.execute(sql, (author.0, hash(&text), &text)).map(drop);
        }
        Entry::Revision(revision, content) if fits([clock]) => (revision, content),
        Entry::Revision(..) => return Ok(()),
    };
    for parent in &revision.parents {
        to.store.execute("INSERT OR IGNORE INTO superseded VALUES (?)", [parent.bits()])?;
        to.store.execute("UPDATE revisions SET head = 0 WHERE id = ?", [parent.bits()])?;
    }
    match revision.name.split_once('/') {
        Some(("file", name)) => to.changed(Subject::File, name),
        Some(("persona", name)) => to.changed(Subject::Persona, name),
        _ => {}
    }
    let (id, name) = (revision.id.bits(), revision.name.clone());
    let sql = "INSERT OR IGNORE INTO revisions VALUES (?1, ?2, ?3, ?1 NOT IN superseded, ?4)";
    to.store.execute(sql, (id, name, clock, Saved { clock, author, revision, content })).map(drop)
}

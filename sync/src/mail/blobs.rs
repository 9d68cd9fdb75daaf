//! The files of attachments: which message or task has each, and which this node keeps. The bytes
//! themselves travel apart, known by their hash.

use minicbor::{Decode, Encode};
use tabmesh_protocol::{MessageId, limits, reply::Attachment};

use crate::{NodeId, Result, Store, ViewChange, replica::Projection};

/// A file as nodes hold it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(map)]
pub struct Blob {
    /// BLAKE3, in hex.
    #[n(0)]
    pub hash: String,
    #[n(1)]
    pub size: u64,
}

impl Blob {
    pub fn of(attachment: &Attachment) -> Self {
        match &attachment.sealed {
            Some(sealed) => Self { hash: sealed.hash.clone(), size: sealed.size },
            None => Self { hash: attachment.hash.clone(), size: attachment.size },
        }
    }

    /// Its hash names a file, and sealing adds far less than a hundredth.
    pub fn is_sound(&self) -> bool {
        self.hash.len() == 64
            && self.hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
            && self.size <= limits::ATTACHMENT + limits::ATTACHMENT / 100
    }

    fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self { hash: row.get(0)?, size: row.get(1)? })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum BlobState {
    /// It is to be carried once there is room.
    Deferred = 0,
    Wanted = 1,
    Held = 2,
}

pub(crate) fn attach(
    views: &mut Projection,
    owner: u64,
    blobs: impl IntoIterator<Item = Blob>,
) -> Result<()> {
    let mut has_any = false;
    for Blob { hash, size } in blobs.into_iter().filter(Blob::is_sound).take(limits::ATTACHMENTS) {
        views
            .store
            .execute("INSERT OR IGNORE INTO attached VALUES (?, ?, ?)", (owner, hash, size))?;
        has_any = true;
    }
    views.changes.extend(has_any.then_some(ViewChange::Blobs(owner)));
    Ok(())
}

/// Returns the hashes that nothing else has attached, and that this node now keeps no more.
pub(super) fn detach(store: &Store, owner: u64) -> Result<Vec<String>> {
    let sql = "DELETE FROM attached WHERE owner = ? RETURNING hash";
    let mut freed = Vec::new();
    for hash in store.rows(sql, [owner], |row| row.get::<_, String>(0))? {
        if Blobs(store).owners(&hash)?.is_empty() {
            Blobs(store).forget(&hash)?;
            freed.push(hash);
        }
    }
    Ok(freed)
}

#[derive(Clone, Copy)]
pub struct Blobs<'a>(pub(crate) &'a Store);

impl Store {
    pub fn blobs(&self) -> Blobs<'_> {
        Blobs(self)
    }
}

impl Blobs<'_> {
    /// `owner` is the bits of a message's or a task's id.
    pub fn of(self, owner: u64) -> Result<Vec<Blob>> {
        self.0.rows("SELECT hash, size FROM attached WHERE owner = ?", [owner], Blob::read)
    }

    pub fn owners(self, hash: &str) -> Result<Vec<u64>> {
        self.0.rows("SELECT owner FROM attached WHERE hash = ?", [hash], |row| row.get(0))
    }

    /// The nodes that have said that they hold all of a sealed message's.
    pub fn holders(self, id: MessageId) -> Result<Vec<NodeId>> {
        self.0.rows("SELECT node FROM fetched WHERE id = ?", [id.bits()], |row| row.get(0))
    }

    /// With whether it is only carried for others.
    pub fn state(self, hash: &str) -> Result<Option<(BlobState, bool)>> {
        use BlobState::{Deferred, Held, Wanted};
        self.0.row("SELECT state, carried FROM blobs WHERE hash = ?", [hash], |row| {
            Ok(([Deferred, Wanted, Held][row.get::<_, usize>(0)?.min(2)], row.get(1)?))
        })
    }

    pub fn set(self, blob: &Blob, state: BlobState, carried: bool) -> Result<()> {
        let sql = "INSERT INTO blobs VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT DO UPDATE SET (size, state, carried) = (?2, ?3, ?4)";
        self.0.execute(sql, (&blob.hash, blob.size, state as u8, carried)).map(drop)
    }

    /// Returns false if it is no longer wanted.
    pub fn mark_held(self, hash: &str) -> Result<bool> {
        Ok(self.0.execute("UPDATE blobs SET state = 2 WHERE hash = ?", [hash])? > 0)
    }

    pub fn forget(self, hash: &str) -> Result<()> {
        self.0.execute("DELETE FROM blobs WHERE hash = ?", [hash]).map(drop)
    }

    /// All in one state, each with whether it is only carried.
    pub fn all(self, state: BlobState) -> Result<Vec<(Blob, bool)>> {
        let sql = "SELECT hash, size, carried FROM blobs WHERE state = ? ORDER BY rowid";
        self.0.rows(sql, [state as u8], |row| Ok((Blob::read(row)?, row.get(2)?)))
    }

    /// Those that are for others, each with whether it is deferred.
    pub fn carried(self) -> Result<Vec<(Blob, bool)>> {
        let sql = "SELECT hash, size, state = 0 FROM blobs INDEXED BY carried WHERE carried";
        self.0.rows(sql, [], |row| Ok((Blob::read(row)?, row.get(2)?)))
    }

    /// Forgets and returns those that nothing has attached.
    pub fn forget_orphans(self) -> Result<Vec<String>> {
        let sql = "DELETE FROM blobs WHERE hash NOT IN (SELECT hash FROM attached) RETURNING hash";
        self.0.rows(sql, [], |row| row.get(0))
    }
}

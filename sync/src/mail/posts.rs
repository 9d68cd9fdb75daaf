//! Reading a channel or a conversation, and what a reader has yet to see of a channel.

use tabmesh_protocol::MessageId;

use super::{Mail, Party, Stored, query::select};
use crate::{NodeId, Result};

impl Mail<'_> {
    /// The ids of a channel's last posts, or of the last before one of them, oldest first.
    pub fn last_posts(
        self,
        channel: &Party,
        before: Option<&Stored>,
        limit: usize,
    ) -> Result<Vec<MessageId>> {
        let sql = "SELECT id FROM messages INDEXED BY posts
                   WHERE recipient = ?1 AND kind = 6 AND clock <= ?2 AND (clock, author) < (?2, ?3)
                   ORDER BY clock DESC, author DESC, id DESC LIMIT ?4";
        let (clock, author) = bound(before);
        let mut ids = self.0.rows(sql, (channel, clock, author, limit), |row| {
            row.get(0).map(MessageId::from_bits)
        })?;
        ids.reverse();
        Ok(ids)
    }

    /// The ids of a channel's posts from this one on.
    pub fn posts_from(
        self,
        channel: &Party,
        first: &Stored,
        limit: usize,
    ) -> Result<Vec<MessageId>> {
        let sql = "SELECT id FROM messages INDEXED BY posts
                   WHERE recipient = ?1 AND kind = 6 AND clock >= ?2 AND (clock, author) >= (?2, ?3)
                   ORDER BY clock, author, id LIMIT ?4";
        let id = |row: &rusqlite::Row| row.get(0).map(MessageId::from_bits);
        self.0.rows(sql, (channel, first.clock, first.author.0, limit), id)
    }

    /// A persona's last notes that are `shown`, or the last before one of them, oldest first.
    pub fn last_notes(
        self,
        persona: &Party,
        before: Option<&Stored>,
        limit: usize,
        shown: impl Fn(&Stored) -> bool,
    ) -> Result<Vec<Stored>> {
        let sql = select!(
            "INDEXED BY posts WHERE recipient = ?1 AND kind = 6 AND access = 0 ",
            "AND clock <= ?2 AND (clock, author) < (?2, ?3) ",
            "ORDER BY clock DESC, author DESC, id DESC"
        );
        let (mut notes, (clock, author)) = (Vec::new(), bound(before));
        self.0.scan(sql, (persona, clock, author), |row| {
            notes
                .extend(Some(Stored::read(row)?).filter(|note| notes.len() < limit && shown(note)));
            Ok(notes.len() < limit)
        })?;
        notes.reverse();
        Ok(notes)
    }

    /// The Lamport counter up to which any of `readers` has seen one node's posts in a channel.
    pub fn mark(self, readers: &[Party], channel: &Party, author: NodeId) -> Result<u64> {
        let mut mark = 0;
        for reader in readers {
            let sql = "SELECT clock FROM seen WHERE reader = ? AND channel = ? AND author = ?";
            mark = mark
                .max(self.0.row(sql, (reader, channel, author), |row| row.get(0))?.unwrap_or(0));
        }
        Ok(mark)
    }

    /// Whether a reader has a mark in a channel.
    pub fn has_read(self, reader: &Party, channel: &Party) -> Result<bool> {
        self.0.exists("SELECT 1 FROM seen WHERE reader = ? AND channel = ?", (reader, channel))
    }

    /// The last direct messages from one party to another, latest first.
    pub fn last_direct(
        self,
        from: &Party,
        to: &Party,
        before: Option<&Stored>,
        limit: usize,
    ) -> Result<Vec<Stored>> {
        let sql = select!(
            "INDEXED BY threads WHERE sender = ?1 AND recipient = ?2 AND kind < 6 ",
            "AND clock <= ?3 AND (clock, author) < (?3, ?4) ",
            "ORDER BY clock DESC, author DESC LIMIT ?5"
        );
        let (clock, author) = bound(before);
        self.0.rows(sql, (from, to, clock, author, limit), Stored::read)
    }

    /// The direct messages from one party to another that do not come before `first`, oldest first.
    pub fn direct_from(
        self,
        from: &Party,
        to: &Party,
        first: &Stored,
        limit: usize,
    ) -> Result<Vec<Stored>> {
        let sql = select!(
            "INDEXED BY threads WHERE sender = ?1 AND recipient = ?2 AND kind < 6 ",
            "AND clock >= ?3 AND (clock, author) >= (?3, ?4) ORDER BY clock, author LIMIT ?5"
        );
        self.0.rows(sql, (from, to, first.clock, first.author.0, limit), Stored::read)
    }

    /// Visits, in order, what one node posted in a channel after the last post that any of
    /// `readers` has seen, until `visit` returns false. The mark is kept for each node, so a
    /// post that arrives late is not passed over.
    pub fn scan_unseen(
        self,
        readers: &[Party],
        channel: &Party,
        author: NodeId,
        mut visit: impl FnMut(Stored) -> bool,
    ) -> Result<()> {
        let mark = self.mark(readers, channel, author)?;
        let sql = select!(
            "INDEXED BY posts_by WHERE recipient = ?1 AND substr(author, 1, 6) = substr(?2, 1, 6) ",
            "AND +author = ?2 AND clock > ?3 AND kind = 6 ORDER BY clock"
        );
        self.0.scan(sql, (channel, author.0, mark), |row| Ok(visit(Stored::read(row)?)))
    }

    /// The Lamport counter of one node's last post in a channel.
    pub fn last_post_by(self, channel: &Party, author: NodeId) -> Result<Option<u64>> {
        let sql = "SELECT clock FROM messages INDEXED BY posts_by
                   WHERE recipient = ?1 AND substr(author, 1, 6) = substr(?2, 1, 6)
                   AND +author = ?2 AND kind = 6 ORDER BY clock DESC";
        self.0.row(sql, (channel, author.0), |row| row.get(0))
    }
}

fn bound(before: Option<&Stored>) -> (u64, [u8; 32]) {
    before
        .map_or((i64::MAX.unsigned_abs(), [u8::MAX; 32]), |stored| (stored.clock, stored.author.0))
}

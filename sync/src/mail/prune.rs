//! Freeing this node's disk of messages. Their envelopes stay in the journals, which still verify
//! and can still be served.

use std::ops::RangeInclusive;

use tabmesh_protocol::MessageId;

use super::{Arrivals, Mail, Message, Stored, blobs, project::tally, search};
use crate::{
    Journal, Lane, NodeId, Result, Tip, codec,
    contents::{self, Slot},
    entry::{Entry, Item},
    journal,
};

impl Mail<'_> {
    pub fn is_pruned(self, id: MessageId) -> Result<bool> {
        self.0.exists("SELECT 1 FROM pruned WHERE id = ?", [id.bits()])
    }

    /// Up to `limit` pruned messages whose ids lie in a range.
    pub fn pruned_within(
        self,
        ids: RangeInclusive<MessageId>,
        limit: usize,
    ) -> Result<Vec<MessageId>> {
        let sql = "SELECT id FROM pruned WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?";
        self.0.rows(sql, (ids.start().bits(), ids.end().bits(), limit), message_id)
    }

    /// All that refer to a message, the pruned ones too. It reads through all of those.
    pub fn ever_referring_to(self, id: MessageId) -> Result<Vec<MessageId>> {
        let sql = "SELECT id FROM messages INDEXED BY replies WHERE re = ?1
                   UNION ALL SELECT id FROM pruned WHERE re = ?1";
        self.0.rows(sql, [id.bits()], message_id)
    }

    /// A message and its author, even if it has been pruned.
    pub fn envelope(self, id: MessageId) -> Result<Option<(NodeId, Message)>> {
        if let Some(stored) = self.get(id)? {
            return Ok(Some((stored.author, stored.message)));
        }
        let sql = "SELECT slot FROM pruned WHERE id = ?1
                   AND EXISTS (SELECT 1 FROM records WHERE records.id = slot / ?2)";
        let slot = self.0.row(sql, (id.bits(), Slot::PER_RECORD), |row| row.get::<_, Slot>(0))?;
        let Some(slot) = slot else { return Ok(None) };
        let record = journal::in_row(self.0, slot.record())?;
        let read = |item: &Item| {
            let Entry::Message(envelope) = codec::decode(&item.entry)? else { return None };
            let author = item.author.unwrap_or(record.journal().author);
            Some((author, envelope.message(author).filter(|message| message.id == id)?))
        };
        Ok(record.body().items.get(slot.index()).and_then(read))
    }

    /// The record that holds its envelope.
    pub fn record_of(self, stored: &Stored) -> Result<(Journal, u64)> {
        let sql = "SELECT author, lane, seq FROM records JOIN branches ON branches.id = branch
                   WHERE records.id = ?";
        let found = self.0.row(sql, [stored.slot.record()], |row| {
            Ok((Journal { author: row.get(0)?, lane: Lane(row.get(1)?) }, row.get(2)?))
        })?;
        // It is being written in this very step.
        Ok(found.unwrap_or((Journal { author: stored.author, lane: Lane::MAIL }, u64::MAX)))
    }

    pub(crate) fn name_of_row(self, row: i64) -> Result<(Journal, Tip)> {
        journal::in_row(self.0, row).map(|record| (record.journal(), record.tip()))
    }

    /// Returns the hashes of the blobs that this frees. [`Mail::finish_pruning`] must follow.
    pub fn prune(self, messages: &[Stored]) -> Result<Vec<String>> {
        let (store, mut freed) = (self.0, Vec::new());
        Arrivals::spend(store, self.last_arrival()?)?;
        for stored in messages {
            let id = stored.message.id.bits();
            let row = (id, stored.slot, stored.message.re.map(MessageId::bits));
            store.execute("INSERT OR IGNORE INTO pruned VALUES (?, ?, ?)", row)?;
            store.execute("DELETE FROM messages WHERE id = ?", [id])?;
            store.execute("DELETE FROM fetched WHERE id = ?", [id])?;
            tally(store, stored, -1)?;
            let sql = "DELETE FROM twins WHERE id = ? RETURNING slot";
            let twins = store.rows(sql, [id], |row| row.get::<_, Slot>(0))?;
            twins
                .into_iter()
                .chain([stored.slot])
                .try_for_each(|slot| contents::delete(store, slot))?;
            search::forget(store, stored.arrival)?;
            freed.extend(blobs::detach(store, id)?);
        }
        Ok(freed)
    }

    /// Also drops what was set aside `before` that time, and has the next flush give the room back.
    pub fn finish_pruning(self, before: u64) -> Result<()> {
        self.0.execute("DELETE FROM set_aside WHERE at < ?", [before])?;
        contents::delete_erased(self.0)?;
        self.0.plan_vacuum();
        Ok(())
    }
}

fn message_id(row: &rusqlite::Row) -> rusqlite::Result<MessageId> {
    row.get(0).map(MessageId::from_bits)
}

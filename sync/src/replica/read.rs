//! Taking in other nodes' records.

use super::Replica;
use crate::{
    Journal, Lane, Record, Result, Tip,
    contents::{self, Slot},
    mail, roster,
};

/// The Lamport counter to adopt from a record. A peer's is capped, so that it cannot use up
/// the counter for everyone.
pub(super) fn heed(own: bool, clock: u64) -> u64 {
    clock.min(if own { 3 << 61 } else { 1 << 62 })
}

impl Replica {
    /// Stores a run of one journal's records, each following the last, as far as their other parents
    /// are here. Returns whether we now hold them all.
    ///
    /// Each record holds the hash of the one before, signature included, so the last
    /// signature vouches for the whole run.
    pub(crate) fn receive(&mut self, records: &[Record]) -> Result<bool> {
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return Ok(false) };
        let journal = last.journal();
        let chained = records
            .windows(2)
            .all(|pair| pair[0].journal() == journal && pair[1].previous() == Some(pair[0].tip()));
        let attached = first.previous().map_or(Ok(true), |tip| self.holds(journal, tip))?;
        if !chained || !attached || !self.accepts(journal, last.tip())? {
            return Ok(false);
        }
        if self.holds(journal, last.tip())? {
            return Ok(true);
        }
        if !last.is_signed() {
            tracing::warn!(?last, "refusing a record with a false signature");
            return Ok(false);
        }
        for record in records {
            let (store, state) = (&self.store, &mut self.state);
            let row = state.journals.reserve_row();
            if state.journals.add(store, row, record)? {
                let clock = heed(journal.author == state.roster.me, record.body().clock);
                state.clock = state.clock.max(clock);
                for (index, bytes) in record.contents() {
                    contents::put(store, Slot::new(row, index), bytes)?;
                }
                self.projection().record(row, record)?;
            }
        }
        self.settle()?;
        self.holds(journal, last.tip())
    }

    /// Takes whatever contents we lack of a record that we hold.
    pub(crate) fn receive_contents(&mut self, record: &Record) -> Result<()> {
        let found = self.state.journals.get(&self.store, record.journal(), record.tip())?;
        let Some((row, _)) = found else { return Ok(()) };
        let mut views = self.projection();
        record
            .contents()
            .try_for_each(|(index, it)| mail::fill(&mut views, Slot::new(row, index), it))
    }

    /// Whether a record may be stored. Of a node that has been removed, that is as far as some
    /// member had accepted its journal on hearing so. All that is stored counts, and so no removal
    /// takes back what any member has shown.
    pub(crate) fn accepts(&self, journal: Journal, tip: Tip) -> Result<bool> {
        let is_removed =
            journal.author != self.me() && self.roster().trust.is_removed(journal.author);
        Ok(self.shares(journal) && (!is_removed || tip.seq <= self.accepted(journal)?))
    }

    /// Whether it is a removed node's journal of members, of which more may be stored than is. Whoever
    /// vouches for the rest may have been admitted in that part.
    pub(crate) fn lacks_admissions(&self, journal: Journal) -> Result<bool> {
        Ok(journal.lane == Lane::MEMBERS
            && self.roster().trust.is_removed(journal.author)
            && self.journals().length(journal) < self.accepted(journal)?)
    }

    fn accepted(&self, journal: Journal) -> Result<u64> {
        let sql = "SELECT seq FROM accepted WHERE node = ? AND lane = ?";
        Ok(self.store.row(sql, (journal.author, journal.lane.0), |row| row.get(0))?.unwrap_or(0))
    }

    /// Says how far this node holds the journals of removed nodes, where nobody has said as much.
    pub(super) fn record_acceptance(&mut self) -> Result<()> {
        let removed = self.members().ever().filter(|member| member.removed);
        for journal in Vec::from_iter(removed.flat_map(|member| self.journals().of(member.id))) {
            let length = self.journals().length(journal);
            if length > self.accepted(journal)? {
                self.append_roster(roster::Entry::Accepted(journal, length))?;
            }
        }
        Ok(())
    }
}

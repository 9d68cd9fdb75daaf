//! Asking for contents that did not come with their records, because the peer that served those
//! had pruned them, lacked them itself, or kept them back.
//!
//! Each peer is asked once for each. Mail that has yet to be delivered is asked for again and again.

use std::time::Duration;

use super::{BATCH_BYTES, Frame};
use crate::{Journal, Local, NodeId, Record, Replica, Result, Store, Tip, journal};

const PAGE: usize = 256;
const URGENT_AGAIN: Duration = Duration::from_secs(10);
/// For each peer, the last row of a record whose contents it has been asked for.
const ASKED: Local<i64> = Local::new("contents-asked");

/// For when the records have been deleted, so that their rows may be used again.
pub(crate) fn forget_asked(store: &Store) -> Result<()> {
    ASKED.remove_family(store)
}

#[derive(Default)]
pub(super) struct Asker {
    /// The rows of the request that is out, and whether it is for urgent mail.
    pending: Option<(Vec<i64>, bool)>,
    /// The peer has been asked for all up to this row, as far as this link knows.
    level_at: i64,
    /// When to ask for urgent mail, and after which row.
    urgent: Option<(Duration, i64)>,
}

impl Asker {
    pub fn poll(
        &mut self,
        replica: &Replica,
        peer: NodeId,
        now: Duration,
    ) -> Result<Option<Frame>> {
        let (mail, last) = (replica.mail(), replica.last_lacking());
        if self.pending.is_some() {
            return Ok(None);
        }
        if self.level_at < last {
            self.urgent.get_or_insert((now, 0));
        }
        if let Some((_, after)) = self.urgent.take_if(|(at, _)| *at <= now) {
            let rows = mail.lacking(true, after, PAGE)?;
            self.urgent = (after > 0 || !rows.is_empty()).then_some((now + URGENT_AGAIN, 0));
            self.pending = (!rows.is_empty()).then_some((rows, true));
        }
        if self.pending.is_none() && self.level_at < last {
            let rows =
                mail.lacking(false, ASKED.of(peer).get_or_default(replica.store())?, PAGE)?;
            self.level_at = if rows.is_empty() { last } else { self.level_at };
            self.pending = (!rows.is_empty()).then_some((rows, false));
        }
        let Some((rows, _)) = &self.pending else { return Ok(None) };
        let wanted = rows.iter().map(|&row| mail.name_of_row(row)).collect::<Result<_>>()?;
        Ok(Some(Frame::WantContents(wanted)))
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.urgent.filter(|_| self.pending.is_none()).map(|(at, _)| at)
    }

    pub fn handle_answer(
        &mut self,
        replica: &mut Replica,
        peer: NodeId,
        answered: usize,
        records: &[Record],
    ) -> Result<()> {
        let Some((rows, is_urgent)) = self.pending.take() else { return Ok(()) };
        records.iter().try_for_each(|record| replica.receive_contents(record))?;
        let last = rows[answered.clamp(1, rows.len()) - 1];
        if is_urgent {
            self.urgent = Some((Duration::ZERO, last));
            return Ok(());
        }
        ASKED.of(peer).set(replica.store(), &last)
    }
}

pub(super) fn answer(replica: &Replica, wanted: &[(Journal, Tip)]) -> Result<Frame> {
    let (store, mut records, mut bytes, mut answered) = (replica.store(), Vec::new(), 0, 0);
    for &(journal, tip) in wanted.iter().take(PAGE) {
        if bytes >= BATCH_BYTES {
            break;
        }
        answered += 1;
        let found =
            replica.journals().get(store, journal, tip)?.filter(|_| replica.shares(journal));
        let record =
            found.map(|(row, record)| journal::with_contents(store, row, record)).transpose()?;
        if let Some(record) = record.filter(|record| record.contents().next().is_some()) {
            bytes += record.weight();
            records.push(record);
        }
    }
    Ok(Frame::Contents { answered, records })
}

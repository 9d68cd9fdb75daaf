//! A log: one writer's entries, as a chain of small Automerge documents.
//!
//! The cost of applying a change grows with its document, so a segment is sealed after
//! [`SEGMENT`] entries and never opened again. Each entry is one scalar in the segment's
//! root map. With one writer and no overwrites there is nothing to merge, so readers take
//! the entries from the change itself and keep no document in memory.

use automerge::{ActorId, Automerge, ROOT, ScalarValue, legacy::OpType, transaction::Transactable};

use super::change;
use crate::Result;

const SEGMENT: usize = 256;

/// With the largest entry on top, a batch still fits in a record.
const BATCH_BYTES: usize = 512 << 10;

pub(crate) struct Log {
    actor: ActorId,
    segment: u64,
    document: Automerge,
    written: usize,
    written_bytes: usize,
    waiting: Vec<Vec<u8>>,
    waiting_bytes: usize,
}

impl Log {
    pub fn new(actor: ActorId) -> Self {
        Self::at(actor, 0)
    }

    fn at(actor: ActorId, segment: u64) -> Self {
        let document = Automerge::new().with_actor(actor.clone());
        let waiting = Vec::new();
        Self { actor, segment, document, written: 0, written_bytes: 0, waiting, waiting_bytes: 0 }
    }

    pub fn push(&mut self, entry: Vec<u8>) {
        self.waiting_bytes += entry.len();
        self.waiting.push(entry);
    }

    /// The segment can take no more until it is flushed.
    pub fn is_full(&self) -> bool {
        self.written + self.waiting.len() >= SEGMENT
            || self.written_bytes + self.waiting_bytes >= BATCH_BYTES
    }

    /// One change for all the entries that wait, and its segment's name. The name is unique
    /// among the segments of the change's actor.
    pub fn flush(&mut self) -> Result<Option<(String, Vec<u8>)>> {
        if self.waiting.is_empty() {
            return Ok(None);
        }
        let sealed = self.is_full();
        let mut transaction = self.document.transaction();
        for entry in self.waiting.drain(..) {
            transaction.put(ROOT, format!("{:02x}", self.written), entry)?;
            self.written += 1;
        }
        transaction.commit();
        self.written_bytes += std::mem::take(&mut self.waiting_bytes);
        let change = self.document.get_last_local_change();
        let flushed = change.map(|change| (self.segment.to_string(), change.raw_bytes().to_vec()));
        if sealed {
            *self = Self::at(self.actor.clone(), self.segment + 1);
        }
        Ok(flushed)
    }

    /// The entries in a change; none if it is malformed.
    pub fn entries(bytes: &[u8]) -> Vec<Vec<u8>> {
        let change = change::parse(bytes).and_then(|change| change::expand(&change));
        let operations = change.into_iter().flat_map(|change| change.operations);
        let entries = operations.filter_map(|operation| match operation.action {
            OpType::Put(ScalarValue::Bytes(entry)) => Some(entry),
            _ => None,
        });
        entries.collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use automerge::ReadDoc;

    use super::*;

    #[test]
    fn segments_are_bounded_automerge_documents_that_hold_what_readers_see() {
        let mut log = Log::new([1; 24].as_slice().into());
        let written: Vec<Vec<u8>> = (0..700u32).map(|n| n.to_be_bytes().into()).collect();
        let mut changes = Vec::new();
        for (n, entry) in written.iter().enumerate() {
            log.push(entry.clone());
            if log.is_full() || n % 7 == 6 {
                changes.extend(log.flush().unwrap());
            }
        }
        let read: Vec<_> = changes.iter().flat_map(|(_, change)| Log::entries(change)).collect();
        assert_eq!(read, written);

        let mut segments = BTreeMap::<_, Automerge>::new();
        for (segment, change) in &changes {
            segments.entry(segment).or_default().load_incremental(change).unwrap();
        }
        let sizes: Vec<_> = segments.values().map(|segment| segment.length(ROOT)).collect();
        assert_eq!(sizes, [256, 256, 188]);
        let values = segments.values().flat_map(|segment| segment.values(ROOT));
        let merged: Vec<_> = values.map(|(value, _)| value.into_bytes().unwrap()).collect();
        assert_eq!(merged, written);
    }
}

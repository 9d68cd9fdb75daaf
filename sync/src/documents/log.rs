//! A log: one writer's entries, as a chain of small Automerge documents.
//!
//! The cost of applying a change grows with its document, so a segment is sealed after
//! [`SEGMENT`] entries and never opened again. Each entry is one scalar in the segment's
//! root map. With one writer and no overwrites there is nothing to merge, so the writer
//! makes each change directly, readers take the entries from it, and neither keeps a document.

use std::num::NonZeroU64;

use automerge::{
    ActorId, Change, ChangeHash, ExpandedChange, ScalarValue,
    legacy::{Key, ObjectId, Op, OpType, SortedVec},
};

use super::change;

const SEGMENT: usize = 256;

/// With the largest entry on top, a batch still fits in a record.
const BATCH_BYTES: usize = 512 << 10;

pub(crate) struct Log {
    actor: ActorId,
    segment: u64,
    /// How many changes the segment has, and the last of them.
    changes: u64,
    head: Option<ChangeHash>,
    /// The segment's entries and their bytes, with those that wait.
    entries: usize,
    bytes: usize,
    waiting: Vec<Op>,
}

impl Log {
    pub fn new(actor: ActorId) -> Self {
        Self::at(actor, 0)
    }

    fn at(actor: ActorId, segment: u64) -> Self {
        Self { actor, segment, changes: 0, head: None, entries: 0, bytes: 0, waiting: Vec::new() }
    }

    pub fn push(&mut self, entry: Vec<u8>) {
        let key = Key::Map(format!("{:02x}", self.entries).into());
        (self.entries, self.bytes) = (self.entries + 1, self.bytes + entry.len());
        let (action, pred) = (OpType::Put(ScalarValue::Bytes(entry)), SortedVec::new());
        self.waiting.push(Op { action, obj: ObjectId::Root, key, pred, insert: false });
    }

    /// The segment can take no more until it is flushed.
    pub fn is_full(&self) -> bool {
        self.entries >= SEGMENT || self.bytes >= BATCH_BYTES
    }

    /// One change for all the entries that wait, and its segment's name. The name is unique
    /// among the segments of the change's actor.
    pub fn flush(&mut self) -> Option<(String, Change)> {
        if self.waiting.is_empty() {
            return None;
        }
        self.changes += 1;
        let change = Change::from(ExpandedChange {
            actor_id: self.actor.clone(),
            seq: self.changes,
            start_op: NonZeroU64::MIN.saturating_add((self.entries - self.waiting.len()) as u64),
            operations: std::mem::take(&mut self.waiting),
            deps: self.head.into_iter().collect(),
            hash: None,
            time: 0,
            message: None,
            extra_bytes: Vec::new(),
            author: None,
        });
        let name = self.segment.to_string();
        self.head = Some(change.hash());
        if self.is_full() {
            *self = Self::at(self.actor.clone(), self.segment + 1);
        }
        Some((name, change))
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

    use automerge::{Automerge, ROOT, ReadDoc};

    use super::*;

    #[test]
    fn segments_are_bounded_automerge_documents_that_hold_what_readers_see() {
        let mut log = Log::new([1; 24].as_slice().into());
        let written: Vec<Vec<u8>> = (0..700u32).map(|n| n.to_be_bytes().into()).collect();
        let mut changes = Vec::new();
        for (n, entry) in written.iter().enumerate() {
            log.push(entry.clone());
            if log.is_full() || n % 7 == 6 {
                changes.extend(log.flush());
            }
        }
        let read: Vec<_> =
            changes.iter().flat_map(|(_, change)| Log::entries(change.raw_bytes())).collect();
        assert_eq!(read, written);

        let mut segments = BTreeMap::<_, Automerge>::new();
        for (segment, change) in &changes {
            segments.entry(segment).or_default().load_incremental(change.raw_bytes()).unwrap();
        }
        let sizes: Vec<_> = segments.values().map(|segment| segment.length(ROOT)).collect();
        assert_eq!(sizes, [256, 256, 188]);
        let values = segments.values().flat_map(|segment| segment.values(ROOT));
        let merged: Vec<_> = values.map(|(value, _)| value.into_bytes().unwrap()).collect();
        assert_eq!(merged, written);
    }
}

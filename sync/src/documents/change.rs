//! Reading an Automerge change that a peer wrote.
//!
//! Automerge's loader inflates compressed chunks and expands run-length columns without a
//! bound, and can panic on what it finds. So a change is measured before it is loaded.

use std::panic::{AssertUnwindSafe, catch_unwind};

use automerge::Change;

/// The chunk type of an uncompressed change, which follows the magic bytes and checksum.
const PLAIN_CHANGE: u8 = 1;

/// The most values in any one column, and so the most operations in a change.
const MAX_VALUES: u64 = 1 << 16;

/// The most bytes that the keys of a change may expand to.
const MAX_KEY_BYTES: u64 = 4 << 20;

pub(super) fn parse(bytes: &[u8]) -> Option<Change> {
    measure(bytes)?;
    contained(|| Change::try_from(bytes).ok())
}

/// Turns a panic inside Automerge into `None`.
pub(super) fn contained<T>(call: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(call)).ok().flatten()
}

fn measure(bytes: &[u8]) -> Option<()> {
    columns(bytes)?.into_iter().try_for_each(|(spec, column)| measure_column(spec, column))
}

/// Walks the change's layout, as Automerge's binary format gives it, and gives each column with
/// its specification.
pub(crate) fn columns(bytes: &[u8]) -> Option<Vec<(u64, Input<'_>)>> {
    let mut input = Input(bytes);
    input.take(8)?;
    (input.take(1)? == [PLAIN_CHANGE]).then_some(())?;
    let mut input = Input(input.sized()?);
    let dependencies = input.unsigned()?;
    input.take(dependencies.checked_mul(32)?)?;
    let _actor = input.sized()?;
    let (_seq, _start_op, _time) = (input.unsigned()?, input.unsigned()?, input.signed()?);
    let _message = input.sized()?;
    for _ in 0..input.unsigned()? {
        let _other_actor = input.sized()?;
    }
    let mut columns = Vec::new();
    for _ in 0..input.unsigned()? {
        columns.push((input.unsigned()?, input.unsigned()?));
    }
    columns.into_iter().map(|(spec, length)| Some((spec, Input(input.take(length)?)))).collect()
}

fn measure_column(spec: u64, mut column: Input) -> Option<()> {
    const COMPRESSED: u64 = 8;
    const GROUP: u64 = 0;
    const DELTA: u64 = 3;
    const BOOLEAN: u64 = 4;
    const STRING: u64 = 5;
    const RAW: u64 = 7;

    (spec & COMPRESSED == 0).then_some(())?;
    let kind = spec & 7;
    let (mut values, mut weight) = (0u64, 0u64);
    while kind != RAW && !column.0.is_empty() {
        // A run is one value many times, many values once each, or a number of nulls.
        let (listed, times) = match kind {
            BOOLEAN => (0, column.unsigned()?),
            _ => match column.signed()? {
                0 => (0, column.unsigned()?),
                repeats @ 1.. => (1, repeats.unsigned_abs()),
                literals => (literals.unsigned_abs(), 1),
            },
        };
        values = values.checked_add(times.checked_mul(listed.max(1))?)?;
        for _ in 0..listed {
            let each = match kind {
                STRING => column.sized()?.len() as u64,
                GROUP => column.unsigned()?,
                DELTA => column.signed().map(|_| 0)?,
                _ => column.unsigned().map(|_| 0)?,
            };
            weight = weight.checked_add(each.checked_mul(times)?)?;
        }
    }
    let max_weight = if kind == STRING { MAX_KEY_BYTES } else { MAX_VALUES };
    (values <= MAX_VALUES && weight <= max_weight).then_some(())
}

pub(crate) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    fn sized(&mut self) -> Option<&'a [u8]> {
        let length = self.unsigned()?;
        self.take(length)
    }

    pub fn unsigned(&mut self) -> Option<u64> {
        leb128::read::unsigned(&mut self.0).ok()
    }

    pub fn signed(&mut self) -> Option<i64> {
        leb128::read::signed(&mut self.0).ok()
    }
}

#[cfg(test)]
mod tests {
    use automerge::{AutoCommit, ObjType, ROOT, transaction::Transactable};
    use proptest::prelude::*;

    use super::*;

    fn list_of(nulls: u64) -> Change {
        let mut document = AutoCommit::new().with_actor([7; 24].as_slice().into());
        document.put(ROOT, "key", "value").unwrap();
        let list = document.put_object(ROOT, "list", ObjType::List).unwrap();
        document.splice(&list, 0, 0, (0..nulls).map(|_| automerge::ScalarValue::Null)).unwrap();
        document.get_last_local_change().unwrap()
    }

    #[test]
    fn a_few_bytes_that_stand_for_very_many_operations_are_refused() {
        assert!(parse(list_of(1_000).raw_bytes()).is_some());
        let bomb = list_of(MAX_VALUES);
        assert!(bomb.raw_bytes().len() < 200);
        assert!(parse(bomb.raw_bytes()).is_none());
    }

    #[test]
    fn a_compressed_change_is_refused() {
        let mut document = AutoCommit::new();
        document.put(ROOT, "key", "x".repeat(10_000)).unwrap();
        let mut change = document.get_last_local_change().unwrap();
        assert!(parse(change.raw_bytes()).is_some());
        let compressed = change.bytes().into_owned();
        assert!(Change::try_from(compressed.as_slice()).is_ok());
        assert!(parse(&compressed).is_none());
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(2_000))]

        #[test]
        fn a_damaged_change_is_refused_or_stays_within_bounds(
            damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        ) {
            let mut bytes = list_of(3).raw_bytes().to_vec();
            for (at, byte) in damage {
                *at.get_mut(&mut bytes) = byte;
            }
            let operations = parse(&bytes).map(|change| change.len() as u64);
            prop_assert_eq!(crate::documents::probe(&bytes), operations.is_some());
            prop_assert!(operations.unwrap_or(0) <= MAX_VALUES);
        }
    }
}

//! Checking a whole store.

use crate::{Error, Journals, Result, Store, contents, id::Hash, journal};

/// What [`audit`] found to be sound.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Audit {
    pub records: u64,
    pub journals: u64,
}

/// Checks every record's signature and its place in its chain, its contents, and every page of the file.
pub fn audit(store: &Store) -> Result<Audit> {
    store.check()?;
    let (journals, mut audit) = (Journals::load(store)?, Audit::default());
    for journal in journals.all() {
        audit.journals += 1;
        for branch in journals.branches(journal) {
            journal::read(store, branch.id, 0, i64::MAX.unsigned_abs(), |row, record| {
                if record.journal() != journal || !record.is_signed() {
                    return Err(Error::damaged(format!("record {record:?} has a false signature")));
                }
                for &parent in &record.body().parents {
                    if journals.find(store, journal, parent)?.is_none() {
                        return Err(Error::damaged(format!(
                            "record {record:?} follows none that is here"
                        )));
                    }
                }
                let mut is_whole = true;
                contents::of_record(store, row, |index, bytes| {
                    let named = record.body().items.get(index).and_then(|item| item.content);
                    is_whole = named == Some(Hash::of(&bytes));
                    is_whole
                })?;
                if !is_whole {
                    return Err(Error::damaged(format!(
                        "a text of record {record:?} has been altered"
                    )));
                }
                audit.records += 1;
                Ok(true)
            })?;
        }
    }
    Ok(audit)
}

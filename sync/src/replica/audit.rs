//! Checking a whole store.

use crate::{Error, Journals, Result, Store, journal};

/// What [`audit`] found to be sound.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Audit {
    pub records: u64,
    pub journals: u64,
}

/// Checks every record's signature and its place in its chain, and every page of the file.
pub fn audit(store: &Store) -> Result<Audit> {
    store.check()?;
    let (journals, mut audit) = (Journals::load(store)?, Audit::default());
    for journal in journals.all() {
        audit.journals += 1;
        for branch in journals.branches(journal) {
            journal::read(store, branch.id, 0, i64::MAX.unsigned_abs(), |record| {
                if record.journal() != journal || !record.is_signed() {
                    return Err(Error::damaged(format!("record {record:?} has a false signature")));
                }
                if let Some(previous) = record.header().previous
                    && journals.find(store, journal, previous)?.is_none()
                {
                    return Err(Error::damaged(format!(
                        "record {record:?} follows none that is here"
                    )));
                }
                audit.records += 1;
                Ok(true)
            })?;
        }
    }
    Ok(audit)
}

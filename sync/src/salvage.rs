//! Taking what is sound out of a damaged store.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use crate::{Identity, Record, Replica, Result, Store, contents::Slot};

/// Rows are numbered with few gaps, so this many in a row that cannot be read are the end.
const LONGEST_GAP: u32 = 100_000;

/// Adds to `store` each record in the file at `from` whose signature holds, and returns it with
/// their number. A record of this node's own that has lost its place in the chain is signed
/// anew, so one bad record does not take with it all that was accepted afterwards.
pub fn salvage(store: Store, from: &Path, start: u64) -> Result<(Store, u64)> {
    let old = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_ONLY).ok();
    let Some((old, identity)) = old.zip(Identity::STORED.get(&store)?) else {
        return Ok((store, 0));
    };
    let read = |sql, key: &dyn rusqlite::ToSql| {
        old.prepare_cached(sql).ok()?.query_row([key], |row| row.get::<_, Vec<u8>>(0)).ok()
    };
    let mut replica = Replica::open(store, identity, start)?;
    let first = old.query_row("SELECT min(id) FROM records", [], |row| row.get(0)).unwrap_or(1i64);
    let (mut count, mut gap) = (0, 0);
    // Row by row, since a scan would stop at the first bad page.
    for row in first.. {
        let bytes = read("SELECT bytes FROM records WHERE id = ?", &row);
        gap = if bytes.is_some() { 0 } else { gap + 1 };
        if gap == LONGEST_GAP {
            break;
        }
        let Some(record) = bytes.and_then(|bytes| Record::parse(&bytes)) else { continue };
        let content = |index| {
            let sql = "SELECT bytes FROM slots JOIN contents ON id = content WHERE slot = ?";
            Some((index, read(sql, &Slot::new(row, index))?.into()))
        };
        let contents = (0..record.body().items.len()).filter_map(content).collect();
        let record = record.with(contents);
        if replica.receive(std::slice::from_ref(&record))? {
            count += 1;
        } else if record.journal().author == replica.me() && record.is_signed() {
            replica.sign_again(&record)?;
            count += 1;
        }
        replica.take_changes();
    }
    replica.commit()?;
    Ok((replica.into_store()?, count))
}

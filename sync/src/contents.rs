//! The table of all that may have to be erased.
//!
//! When SQLite moves a row between pages, a copy can stay behind in the page's unused part, and
//! `secure_delete` does not reach that. So rows here are only ever appended, which moves none, and
//! one is erased by writing zeros over it in place. Rows are deleted only before a vacuum.

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Serialize};

use crate::{Result, Store};

/// The place of one entry: the row of its record, and its index there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot(i64);

impl Slot {
    pub const PER_RECORD: usize = 1 << 10;

    pub fn new(record: i64, index: usize) -> Self {
        Self(record * Self::PER_RECORD as i64 + index as i64)
    }

    pub fn record(self) -> i64 {
        self.0 / Self::PER_RECORD as i64
    }

    pub fn index(self) -> usize {
        self.0 as usize % Self::PER_RECORD
    }
}

impl ToSql for Slot {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(slot)
    }
}

impl FromSql for Slot {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        i64::column_result(value).map(Self)
    }
}

/// Names a text of this node's own that can be erased as a message can.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Erasable(i64);

impl Erasable {
    pub fn put(store: &Store, text: &str) -> Result<Self> {
        append(store, text.as_bytes()).map(Self)
    }

    pub fn get(self, store: &Store) -> Result<Option<String>> {
        let sql = "SELECT CAST(bytes AS TEXT) FROM contents WHERE id = ?";
        store.row(sql, [self.0], |row| row.get(0))
    }

    pub fn erase(self, store: &Store) -> Result<()> {
        store.plan_truncation();
        let sql = "UPDATE contents SET bytes = zeroblob(length(bytes)) WHERE id = ?";
        store.execute(sql, [self.0]).map(drop)
    }
}

pub(crate) fn put(store: &Store, slot: Slot, bytes: &[u8]) -> Result<()> {
    store.execute("INSERT INTO slots VALUES (?, ?)", (slot, append(store, bytes)?)).map(drop)
}

pub(crate) fn get(store: &Store, slot: Slot) -> Result<Option<Vec<u8>>> {
    let sql = "SELECT bytes FROM slots JOIN contents ON id = content WHERE slot = ?";
    store.row(sql, [slot], |row| row.get(0))
}

/// Visits those of one record, until `visit` returns false.
pub(crate) fn of_record(
    store: &Store,
    record: i64,
    mut visit: impl FnMut(usize, Vec<u8>) -> bool,
) -> Result<()> {
    let sql = "SELECT slot, bytes FROM slots JOIN contents ON id = content
               WHERE slot >= ? AND slot < ? ORDER BY slot";
    store.scan(sql, (Slot::new(record, 0), Slot::new(record + 1, 0)), |row| {
        Ok(visit(row.get::<_, Slot>(0)?.index(), row.get(1)?))
    })
}

pub(crate) fn erase(store: &Store, slot: Slot) -> Result<()> {
    vacate(store, slot)?.map_or(Ok(()), |id| Erasable(id).erase(store))
}

/// Frees the room too. The store must be vacuumed afterwards.
pub(crate) fn delete(store: &Store, slot: Slot) -> Result<()> {
    let Some(id) = vacate(store, slot)? else { return Ok(()) };
    store.execute("DELETE FROM contents WHERE id = ?", [id]).map(drop)
}

/// Deletes the contents of every record up to this one. The store must be vacuumed afterwards.
pub(crate) fn delete_up_to(store: &Store, record: i64) -> Result<()> {
    let end = [Slot::new(record + 1, 0)];
    let sql = "DELETE FROM contents WHERE id IN (SELECT content FROM slots WHERE slot < ?)";
    store.execute(sql, end)?;
    store.execute("DELETE FROM slots WHERE slot < ?", end).map(drop)
}

/// Deletes what has been erased. The store must be vacuumed afterwards.
pub(crate) fn delete_erased(store: &Store) -> Result<()> {
    let sql = "DELETE FROM contents WHERE length(bytes) > 0 AND bytes = zeroblob(length(bytes))";
    store.execute(sql, []).map(drop)
}

fn append(store: &Store, bytes: &[u8]) -> Result<i64> {
    store.execute("INSERT INTO contents (bytes) VALUES (?)", [bytes])?;
    Ok(store.connection().last_insert_rowid())
}

fn vacate(store: &Store, slot: Slot) -> Result<Option<i64>> {
    store.row("DELETE FROM slots WHERE slot = ? RETURNING content", [slot], |row| row.get(0))
}

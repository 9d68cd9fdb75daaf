//! The view of the store. A write names the values that it replaces, so two that did not know
//! of each other both stand until a third replaces them.

use tabmesh_protocol::{limits, reply::Subject};

use super::{Write, WriteId};
use crate::{Cause, Result, Store, replica::Projection};

/// What a key holds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Value {
    /// The number of writes to it.
    pub version: u64,
    /// Those that stand, latest first, each with its JSON unless it is a deletion.
    pub writes: Vec<(WriteId, Option<String>)>,
}

impl Value {
    pub fn ids(&self) -> Vec<WriteId> {
        self.writes.iter().map(|(id, _)| *id).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Values<'a>(pub(crate) &'a Store);

impl Values<'_> {
    pub fn get(self, key: &str) -> Result<Value> {
        let version =
            self.0.row("SELECT version FROM keys WHERE key = ?", [key], |row| row.get(0))?;
        let sql = "SELECT id, json FROM writes WHERE key = ? ORDER BY clock DESC, id DESC";
        let writes = self.0.rows(sql, [key], |row| Ok((WriteId(row.get(0)?), row.get(1)?)))?;
        Ok(Value { version: version.unwrap_or(0), writes })
    }

    /// Whether this write has been made, even if another has replaced it since.
    pub fn knows(self, id: WriteId) -> Result<bool> {
        self.0.exists("SELECT 1 FROM known_writes WHERE id = ?", [id.0])
    }

    /// Those that start with `prefix` and sort `after` this.
    pub fn keys(self, prefix: &str, after: &str, limit: usize) -> Result<Vec<String>> {
        let sql =
            "SELECT DISTINCT key FROM writes WHERE key >= max(?1, ?3) AND key < ?2 AND key <> ?3
                   AND json IS NOT NULL ORDER BY key LIMIT ?4";
        self.0.rows(sql, (prefix, format!("{prefix}{}", char::MAX), after, limit), |row| row.get(0))
    }
}

pub(super) fn write(to: &mut Projection, clock: u64, write: Write) -> Result<()> {
    let Write { id, key, json, replaces } = write;
    let is_deletion = json.is_none();
    if key.len() > limits::LABEL || json.as_ref().is_some_and(|json| json.len() > limits::VALUE) {
        return Ok(());
    }
    let sql = "SELECT arrived FROM known_writes WHERE id = ?";
    let arrived = to.store.row(sql, [id.0], |row| row.get::<_, bool>(0))?;
    if arrived == Some(true) {
        return Ok(());
    }
    to.store.execute("INSERT OR REPLACE INTO known_writes VALUES (?, 1)", [id.0])?;
    if arrived.is_none() {
        to.store.execute("INSERT INTO writes VALUES (?, ?, ?, ?)", (id.0, &key, clock, json))?;
    }
    for WriteId(old) in replaces {
        to.store.execute("INSERT OR IGNORE INTO known_writes VALUES (?, 0)", [old])?;
        to.store.execute("DELETE FROM writes WHERE id = ?", [old])?;
    }
    let sql = "INSERT INTO keys VALUES (?, 1) ON CONFLICT DO UPDATE SET version = version + 1";
    to.store.execute(sql, [&key])?;
    let sql = "SELECT version FROM keys WHERE key = ?";
    let version = to.store.row(sql, [&key], |row| row.get(0))?.unwrap_or(0);
    to.changed(Subject::Store, key, Cause::Written { version, is_deletion });
    Ok(())
}

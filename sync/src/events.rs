//! The log of what this node has seen happen, which clients follow. It is not replicated.

use tabmesh_protocol::{Event, EventKind};

use crate::{Error, Result, Store};

/// Events kept.
const KEPT: u64 = 100_000;
/// Old events are dropped once in this many.
const TRIM_EVERY: u64 = 64;

#[derive(Clone, Copy)]
pub struct EventLog<'a>(&'a Store);

impl Store {
    pub fn events(&self) -> EventLog<'_> {
        EventLog(self)
    }
}

impl EventLog<'_> {
    pub fn append(self, at: u64, what: &EventKind) -> Result<()> {
        let cursor = self.insert(None, at, what)?;
        if cursor.is_multiple_of(TRIM_EVERY) && cursor > KEPT {
            self.0.execute("DELETE FROM events WHERE cursor <= ?", [cursor - KEPT])?;
        }
        Ok(())
    }

    /// Replaces the whole log with one event. Later cursors follow its own.
    pub fn restart(self, first: &Event) -> Result<()> {
        self.0.execute("DELETE FROM events", [])?;
        self.insert(Some(first.cursor), first.at, &first.what).map(drop)
    }

    /// The cursor of the oldest event that is kept, or else of the first to come.
    pub fn first(self) -> Result<u64> {
        let sql = "SELECT cursor FROM events ORDER BY cursor LIMIT 1";
        Ok(self.0.row(sql, [], |row| row.get(0))?.unwrap_or(1))
    }

    /// The cursor of the latest event, or 0.
    pub fn last(self) -> Result<u64> {
        let sql = "SELECT cursor FROM events ORDER BY cursor DESC LIMIT 1";
        Ok(self.0.row(sql, [], |row| row.get(0))?.unwrap_or(0))
    }

    pub fn after(self, cursor: u64, most: usize) -> Result<Vec<Event>> {
        let sql = "SELECT cursor, at, json FROM events WHERE cursor > ? ORDER BY cursor LIMIT ?";
        self.0.rows(sql, (cursor, most), |row| {
            let (cursor, at, json): (_, _, String) = row.try_into()?;
            Ok(Event { cursor, at, what: read(&json).unwrap_or(EventKind::Unknown) })
        })
    }

    fn insert(self, cursor: Option<u64>, at: u64, what: &EventKind) -> Result<u64> {
        let json = write(what).map_err(Error::damaged)?;
        self.0.execute("INSERT INTO events VALUES (?, ?, ?)", (cursor, at, json))?;
        Ok(self.0.connection().last_insert_rowid().unsigned_abs())
    }
}

/// There is one event for each message, so that kind is stored without the names of its fields.
fn write(what: &EventKind) -> serde_json::Result<String> {
    match what {
        EventKind::Message { id, kind, from, to } => serde_json::to_string(&(id, kind, from, to)),
        _ => serde_json::to_string(what),
    }
}

fn read(json: &str) -> serde_json::Result<EventKind> {
    if !json.starts_with('[') {
        return serde_json::from_str(json);
    }
    let (id, kind, from, to) = serde_json::from_str(json)?;
    Ok(EventKind::Message { id, kind, from, to })
}

//! Each message's number in the order in which it reached this node. Cursors and stored marks
//! refer to it, so a rebuild of the views changes no number, and none is ever used twice.

use tabmesh_protocol::MessageId;

use super::{Mail, search};
use crate::{Local, Result, Store};

/// The last number that has been given, if its message may be gone.
const SPENT: Local<u64> = Local::new("arrivals");

/// The numbers from before a rebuild.
pub(crate) struct Arrivals {
    last: u64,
}

impl Arrivals {
    pub fn keep(store: &Store) -> Result<Self> {
        let sql =
            "CREATE TEMP TABLE IF NOT EXISTS arrivals (id INTEGER PRIMARY KEY, arrival INTEGER)";
        store.connection().execute_batch(sql)?;
        if !store.exists("SELECT 1 FROM sqlite_schema WHERE name = 'messages'", [])? {
            return Ok(Self { last: 0 });
        }
        let sql = "INSERT OR REPLACE INTO arrivals SELECT id, arrival FROM messages ORDER BY id";
        store.connection().execute_batch(sql)?;
        Ok(Self { last: Mail(store).last_arrival()? })
    }

    /// The next message gets a number above this.
    pub fn spend(store: &Store, arrival: u64) -> Result<()> {
        SPENT.set(store, &arrival)
    }

    /// A message that has only now become valid gets a new one.
    pub(super) fn number(&mut self, store: &Store, id: MessageId) -> Result<u64> {
        let sql = "SELECT arrival FROM temp.arrivals WHERE id = ?";
        Ok(store.row(sql, [id.bits()], |row| row.get(0))?.unwrap_or_else(|| {
            self.last += 1;
            self.last
        }))
    }

    pub fn finish(self, store: &Store) -> Result<()> {
        store.execute("DELETE FROM temp.arrivals", [])?;
        Self::spend(store, self.last)?;
        search::catch_up(store)
    }
}

//! SQLite in memory, and the ways in which a disk lets it down.

use std::{
    mem,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use rusqlite::{Connection, MAIN_DB};
use tabmesh_node::hub;
use tabmesh_sync::{Identity, NodeId, Replica, Store};

use super::{Host, Observation, World};

/// A row here breaks a constraint that SQLite checks only at the commit.
const TRIPWIRE: &str = "
    CREATE TEMP TABLE IF NOT EXISTS tripwire (
        id INTEGER PRIMARY KEY,
        missing REFERENCES tripwire DEFERRABLE INITIALLY DEFERRED
    );
    INSERT INTO tripwire VALUES (NULL, -1)";

#[derive(Default)]
pub struct Disk {
    pub failing_commits: u64,
    /// The power fails in the next step that serves a request, before its flush.
    pub loses_power: bool,
    full_until: Option<Duration>,
    /// With the key of the node that it was taken from.
    backup: Option<(NodeId, Connection)>,
}

fn run(store: &Store, sql: &str) {
    store.connection().execute_batch(sql).expect("a store in memory does as it is told");
}

/// A database of this kind is known throughout the process, so a second connection can read it.
fn name(number: u32) -> String {
    format!("file:/{number}?vfs=memdb")
}

/// A new database, which `fill` may write by its name. It keeps its number, as SQLite does not.
fn database(fill: impl FnOnce(&str)) -> Connection {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let number = MADE.fetch_add(1, Ordering::Relaxed);
    let connection = Connection::open(name(number)).expect("there is memory");
    fill(&name(number));
    connection.pragma_update(None, "application_id", number).expect("there is memory");
    connection
}

fn open(connection: Connection) -> Store {
    connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY").expect("set");
    Store::new(connection).expect("a store in memory opens")
}

impl Disk {
    pub fn empty_store() -> Store {
        open(database(|_| ()))
    }

    pub(super) fn copy(store: &Store) -> Connection {
        database(|name| run(store, &format!("COMMIT; VACUUM INTO '{name}'; BEGIN")))
    }

    /// Every page of a store, the free ones too.
    pub(super) fn bytes(store: &Store) -> rusqlite::Result<Vec<u8>> {
        let number =
            store.connection().pragma_query_value(None, "application_id", |it| it.get(0))?;
        Ok(Connection::open(name(number))?.serialize(MAIN_DB)?.to_vec())
    }

    pub fn before_step(&mut self, store: &Store, now: Duration) {
        if self.full_until.is_some_and(|until| until <= now) {
            self.mend(store);
        }
        if self.failing_commits > 0 {
            self.failing_commits -= 1;
            run(store, TRIPWIRE);
        }
    }

    pub fn mend(&mut self, store: &Store) {
        if self.full_until.take().is_some() {
            run(store, "PRAGMA max_page_count = 1000000000");
        }
    }
}

impl World {
    /// The next few commits fail, after their steps have run to the end.
    pub fn fail_commits(&mut self, host: Host, count: u64) {
        self.note(host, format_args!("will FAIL {count} commits"));
        self.machines[host].disk.failing_commits = count;
    }

    /// The store cannot grow, so a step fails at whichever write first needs a new page.
    pub fn fill_disk(&mut self, host: Host, length: Duration) {
        self.note(host, format_args!("has a FULL DISK for {length:.1?}"));
        run(self.replica(host).store(), "PRAGMA max_page_count = 1");
        self.machines[host].disk.full_until = Some(self.fault_for(length));
    }

    pub fn back_up(&mut self, host: Host) {
        self.note(host, format_args!("is backed up"));
        let copy = Disk::copy(self.replica(host).store());
        self.machines[host].disk.backup = Some((self.replica(host).me(), copy));
    }

    /// Starts the node on its last backup, if there is one, or else on an empty store, as
    /// when its own was found damaged. With `new_machine`, nothing but the backup is left.
    pub fn replace_store(&mut self, host: Host, new_machine: bool) {
        let me = self.replica(host).me();
        let backup = mem::take(&mut self.machines[host].disk).backup.filter(|(of, _)| *of == me);
        self.crash(host, Duration::ZERO);
        let new_machine = new_machine && backup.is_some();
        let kind = match backup {
            Some(_) if new_machine => {
                self.kill_keepers(host);
                self.machines[host].recovery_file = None;
                "restore on a new machine"
            }
            Some(_) => "restore",
            None => "empty store",
        };
        self.note(host, format_args!("LOSES ITS STORE: {kind}"));
        self.count(kind);
        let store = backup.map_or_else(Disk::empty_store, |(_, copy)| open(copy));
        let machine = &mut self.machines[host];
        hub::restore_store(machine.recovery_file.clone(), &store, machine.wall(self.now))
            .unwrap_or_else(|error| fail!("a node starts", "n{host}: {error}"));
        machine.lost_store_at = Some(self.now);
        self.observe(Observation::StoreLost { host, new_machine });
        self.start(host, store);
        self.note_holders();
    }

    /// A new machine with a copy of another's store. Its name shows once it has a key of its own.
    #[cfg(test)]
    pub fn clone_machine(&mut self, host: Host) -> Host {
        let (store, copy) = (open(Disk::copy(self.replica(host).store())), self.add_machine());
        let name = self.machines[copy].config.name.take();
        self.crash(copy, Duration::ZERO);
        self.start(copy, store);
        self.machines[copy].config.name = name;
        copy
    }

    /// The machine starts again on `before`, and none of its last step has happened.
    pub(super) fn lose_power(&mut self, host: Host, before: Connection) {
        self.note(host, format_args!("LOSES POWER before its flush"));
        self.count("power cut before a flush");
        self.crash(host, Duration::ZERO);
        self.kill_keepers(host);
        self.machines[host].disk.loses_power = false;
        self.start(host, open(before));
    }

    /// Stops the node, lets `work` have its replica, and starts it on what was committed.
    pub fn work_offline<T>(&mut self, host: Host, work: impl FnOnce(&mut Replica) -> T) -> T {
        self.crash(host, Duration::ZERO);
        let (store, start) = (self.machines[host].take_store(), self.serial());
        self.machines[host].disk.mend(&store);
        let mut replica = Replica::open(store, Identity::lone(self.dice.secret()), start)
            .unwrap_or_else(|error| fail!("a node starts", "n{host}: {error}"));
        let result = work(&mut replica);
        self.start(host, replica.into_store().expect("a store in memory rolls back"));
        result
    }
}

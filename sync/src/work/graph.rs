//! The graph of tasks: its edges, the cycles that a merge can make, and the longest chains.
//!
//! An edge is ignored exactly when it is the latest of some cycle. That depends on the set of
//! edges alone, so every node breaks a cycle in the same place.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Result, Store};

/// Its Lamport counter, its task and the prerequisite, which is also the order of edges.
type Edge = (u64, u64, u64);

/// Gives a task these prerequisites, each with the Lamport counter of its edge.
pub(super) fn set_edges(store: &Store, task: u64, edges: &BTreeMap<u64, u64>) -> Result<()> {
    let sql = "SELECT after, clock FROM edges WHERE task = ?";
    let old = BTreeMap::<u64, u64>::from_iter(store.rows(sql, [task], |row| row.try_into())?);
    let mut doubtful = BTreeSet::new();
    for (&after, _) in old.iter().filter(|&(after, clock)| edges.get(after) != Some(clock)) {
        store.execute("DELETE FROM edges WHERE task = ? AND after = ?", (task, after))?;
        forget_heights(store, after)?;
        let sql = "SELECT clock, task, after FROM edges INDEXED BY ignored WHERE ignored";
        doubtful.extend(store.rows(sql, [], |row| Edge::try_from(row))?);
    }
    for (&after, clock) in edges.iter().filter(|&(after, clock)| old.get(after) != Some(clock)) {
        store.execute("INSERT INTO edges VALUES (?, ?, ?, 0)", (task, after, clock))?;
        forget_heights(store, after)?;
        if would_cycle(store, task, after)? {
            let sql = "WITH RECURSIVE behind (id) AS (
                           SELECT ? UNION SELECT task FROM edges JOIN behind ON after = id)
                       SELECT clock, task, after FROM edges JOIN behind ON after = id";
            doubtful.extend(store.rows(sql, [task], |row| Edge::try_from(row))?);
        }
    }
    for edge @ (_, task, after) in doubtful {
        let sql = "UPDATE edges SET ignored = ?3 WHERE task = ?1 AND after = ?2 AND ignored <> ?3";
        if store.execute(sql, (task, after, leads(store, task, after, edge)?))? > 0 {
            forget_heights(store, after)?;
            recount(store, task)?;
        }
    }
    recount(store, task)
}

pub(super) fn would_cycle(store: &Store, task: u64, after: u64) -> Result<bool> {
    leads(store, task, after, (i64::MAX.unsigned_abs(), 0, 0))
}

/// Whether `last` comes after `first` by edges earlier than `limit`. The search goes through
/// dependents, of which a new task has none.
fn leads(store: &Store, first: u64, last: u64, limit: Edge) -> Result<bool> {
    let sql = "WITH RECURSIVE behind (id) AS (
                   SELECT ?1 UNION SELECT task FROM edges JOIN behind ON after = id
                   WHERE (clock, task, after) < (?3, ?4, ?5))
               SELECT 1 FROM behind WHERE id = ?2";
    store.exists(sql, (first, last, limit.0, limit.1, limit.2))
}

/// Counts a task's unfinished prerequisites. One that has yet to arrive is unfinished.
pub(super) fn recount(store: &Store, task: u64) -> Result<()> {
    let sql = "UPDATE tasks SET waits = (
                   SELECT count(*) FROM edges LEFT JOIN tasks AS earlier ON earlier.id = after
                   WHERE task = ?1 AND NOT ignored AND coalesce(earlier.outcome, 0) < 2)
               WHERE id = ?1";
    store.execute(sql, [task]).map(drop)
}

pub(super) fn dependents(store: &Store, task: u64) -> Result<Vec<u64>> {
    let sql = "SELECT task FROM edges INDEXED BY dependents WHERE after = ? AND NOT ignored";
    store.rows(sql, [task], |row| row.get(0))
}

/// A task whose height is unknown has no prerequisite whose height is known, so this stops
/// early, and a long chain is not walked again for each task that is added to it.
fn forget_heights(store: &Store, task: u64) -> Result<()> {
    let mut stack = vec![task];
    while let Some(task) = stack.pop() {
        let sql = "UPDATE tasks SET height = NULL WHERE id = ? AND height IS NOT NULL";
        if store.execute(sql, [task])? > 0 {
            let sql = "SELECT after FROM edges WHERE task = ?";
            stack.extend(store.rows(sql, [task], |row| row.get::<_, u64>(0))?);
        }
    }
    Ok(())
}

/// Works out the longest chain behind a task, and behind each task in it.
pub(super) fn measure(store: &Store, task: u64) -> Result<()> {
    let mut stack = vec![(task, false)];
    while let Some((task, is_due)) = stack.pop() {
        if is_due {
            let sql = "UPDATE tasks SET height = (
                           SELECT coalesce(max(later.height + 1), 0)
                           FROM edges INDEXED BY dependents JOIN tasks AS later ON later.id = task
                           WHERE after = ?1 AND NOT ignored)
                       WHERE id = ?1";
            store.execute(sql, [task])?;
        } else if store.exists("SELECT 1 FROM tasks WHERE id = ? AND height IS NULL", [task])? {
            stack.push((task, true));
            stack.extend(dependents(store, task)?.into_iter().map(|later| (later, false)));
        }
    }
    Ok(())
}

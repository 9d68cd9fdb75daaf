//! The view of tasks. What a task is comes from its shared document, and how it ended from
//! the work log.

use std::{collections::BTreeMap, ops::RangeInclusive};

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Name, TaskId, limits, reply::Subject};

use super::{Finish, Resource, graph};
use crate::{
    NodeId, Result, Store,
    replica::Projection,
    shared::{Document, Fields},
    store::encode,
};

/// The field that makes a task. Later edges are fields of their own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    pub title: String,
    pub details: String,
    pub role: Option<Name>,
    pub after: Vec<TaskId>,
}

impl About {
    pub const FIELD: &str = "about";
    const EDGE: &str = "after/";

    /// The field that says, true or false, whether the task comes after another.
    pub fn edge(after: TaskId) -> String {
        format!("{}{after}", Self::EDGE)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Open = 0,
    Failed = 1,
    Done = 2,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Task {
    pub id: TaskId,
    pub about: About,
    pub outcome: Outcome,
    pub is_blocked: bool,
    /// Each prerequisite, and whether its edge is ignored.
    pub edges: Vec<(TaskId, bool)>,
    /// The times that it has been reopened.
    pub round: u32,
    /// In this round, each with the node that signed it.
    pub finishes: Vec<(NodeId, Finish)>,
}

#[derive(Clone, Copy)]
pub struct Tasks<'a>(pub(crate) &'a Store);

impl Tasks<'_> {
    pub fn get(self, id: TaskId) -> Result<Option<Task>> {
        let sql = "SELECT waits > 0 FROM tasks WHERE id = ?";
        let is_blocked = self.0.row(sql, [id.bits()], |row| row.get(0))?;
        let about = Fields::read(self.0, &Document::Task(id))?.get(About::FIELD);
        let Some((is_blocked, about)) = is_blocked.zip(about) else { return Ok(None) };
        let sql = "SELECT after, ignored FROM edges WHERE task = ? ORDER BY clock, after";
        let edges = self
            .0
            .rows(sql, [id.bits()], |row| Ok((TaskId::from_bits(row.get(0)?), row.get(1)?)))?;
        let (round, finishes) = self.finishes(id)?;
        Ok(Some(Task {
            id,
            about,
            outcome: outcome(&finishes),
            is_blocked,
            edges,
            round,
            finishes,
        }))
    }

    fn finishes(self, id: TaskId) -> Result<(u32, Vec<(NodeId, Finish)>)> {
        let sql = "SELECT round, author, finish FROM finishes
                   WHERE task = ?1 AND round = (SELECT max(round) FROM finishes WHERE task = ?1)";
        let rows: Vec<(u32, [u8; 32], Vec<u8>)> =
            self.0.rows(sql, [id.bits()], |row| row.try_into())?;
        let finishes = rows.iter().filter_map(|(_, author, finish)| {
            Some((NodeId(*author), postcard::from_bytes(finish).ok()?))
        });
        Ok((rows.first().map_or(0, |(round, ..)| *round), finishes.collect()))
    }

    /// Up to `limit` ids in a range.
    pub fn within(self, ids: RangeInclusive<TaskId>, limit: usize) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks WHERE id BETWEEN ? AND ? LIMIT ?";
        self.0.rows(sql, (ids.start().bits(), ids.end().bits(), limit), task_id)
    }

    /// The latest tasks, oldest first.
    pub fn last(self, unfinished: bool, limit: usize) -> Result<Vec<TaskId>> {
        let among = if unfinished { "unfinished WHERE outcome < 2" } else { "by_age" };
        let sql =
            format!("SELECT id FROM tasks INDEXED BY {among} ORDER BY clock DESC, id DESC LIMIT ?");
        Ok(self.0.rows(&sql, [limit], task_id)?.into_iter().rev().collect())
    }

    /// Of the ready tasks that need no role or one of `roles`, and are not among `except`, the
    /// one with the longest chain behind it, and then the oldest.
    pub fn best(self, roles: &[Name], except: &[TaskId]) -> Result<Option<TaskId>> {
        const READY: &str = "FROM tasks INDEXED BY ready
                             WHERE role = ? AND outcome = 0 AND waits = 0 AND held = 0";
        let mut candidates = Vec::new();
        for role in roles.iter().map(Name::as_str).chain([""]) {
            for id in
                self.0.rows(&format!("SELECT id {READY} AND height IS NULL"), [role], task_id)?
            {
                graph::measure(self.0, id.bits())?;
            }
            let sql = format!(
                "SELECT -height, clock, id {READY} ORDER BY height DESC, clock, id LIMIT ?"
            );
            candidates
                .extend(self.0.rows(&sql, (role, except.len() + 1), |row| {
                    <(i64, u64, u64)>::try_from(row)
                })?);
        }
        candidates.sort_unstable();
        Ok(candidates
            .into_iter()
            .map(|(.., id)| TaskId::from_bits(id))
            .find(|id| !except.contains(id)))
    }

    pub fn would_cycle(self, task: TaskId, after: TaskId) -> Result<bool> {
        graph::would_cycle(self.0, task.bits(), after.bits())
    }
}

fn task_id(row: &rusqlite::Row) -> rusqlite::Result<TaskId> {
    row.get(0).map(TaskId::from_bits)
}

fn outcome(finishes: &[(NodeId, Finish)]) -> Outcome {
    let of = |finish: &Finish| if finish.failed { Outcome::Failed } else { Outcome::Done };
    finishes.iter().map(|(_, finish)| of(finish)).max().unwrap_or(Outcome::Open)
}

/// Follows a change in a task's document.
pub(crate) fn describe(to: &mut Projection, id: TaskId, fields: &Fields) -> Result<()> {
    let Some((born, about)) = fields.dated::<About>(About::FIELD) else { return Ok(()) };
    let sql = "INSERT INTO tasks (id, clock, role) VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET clock = ?2, role = ?3";
    to.store.execute(sql, (id.bits(), born, about.role.as_ref().map_or("", Name::as_str)))?;
    let first = about.after.iter().take(limits::PREREQUISITES);
    let mut edges = BTreeMap::from_iter(first.map(|after| (after.bits(), born)));
    for (after, clock, stands) in fields.under::<bool>(About::EDGE) {
        match after.parse::<TaskId>() {
            Ok(after) if stands => edges.insert(after.bits(), clock),
            Ok(after) => edges.remove(&after.bits()),
            Err(_) => None,
        };
    }
    graph::set_edges(to.store, id.bits(), &edges)?;
    recheck_held(to, &Resource::task(id))?;
    recheck_outcome(to, id)
}

/// Without a `finish`, this is the reopening that starts the round.
pub(super) fn finish(
    to: &mut Projection,
    task: TaskId,
    round: u32,
    (clock, author): (u64, NodeId),
    finish: Option<Finish>,
) -> Result<()> {
    let finish = finish.as_ref().map(encode).unwrap_or_default();
    let sql = "INSERT OR IGNORE INTO finishes VALUES (?, ?, ?, ?, ?)";
    to.store.execute(sql, (task.bits(), round, clock, author.0, finish))?;
    to.changed(Subject::Task, task);
    recheck_outcome(to, task)
}

fn recheck_outcome(to: &Projection, id: TaskId) -> Result<()> {
    let outcome = outcome(&Tasks(to.store).finishes(id)?.1);
    let sql = "UPDATE tasks SET outcome = ?2 WHERE id = ?1 AND outcome <> ?2";
    if to.store.execute(sql, (id.bits(), outcome as u8))? > 0 {
        for later in graph::dependents(to.store, id.bits())? {
            graph::recount(to.store, later)?;
        }
    }
    Ok(())
}

pub(super) fn recheck_held(to: &mut Projection, resource: &Resource) -> Result<()> {
    let Some(task) = resource.as_task() else { return Ok(()) };
    let sql = "UPDATE tasks SET held = EXISTS (
                   SELECT 1 FROM holds INDEXED BY live_holds WHERE resource = ? AND live)
               WHERE id = ?";
    to.changed(Subject::Task, task);
    to.store.execute(sql, (&Resource::task(task).0, task.bits())).map(drop)
}

//! The view of tasks. What a task is comes from its document, and how it ended from
//! the work log.

use std::{collections::BTreeMap, ops::RangeInclusive};

use serde_json::{Value, json};
use tabmesh_protocol::{Name, TaskId, is_commit, limits, reply::Subject};

use super::{Claim, Dispatch, Finish, Resource, graph};
use crate::{
    Cause, NodeId, Result, Store, codec,
    documents::{Document, Fields},
    mail::{self, Blob},
    replica::Projection,
    store::fits,
};

/// No project, on either side, matches any.
const MATCHES: &str = "coalesce(project = ?2, TRUE)";

/// What a task is. Each is a field of its document.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct About {
    pub title: String,
    pub details: String,
    pub role: Option<Name>,
    /// The root commit of its repository.
    pub project: Option<String>,
}

impl About {
    /// It is never written again, so its Lamport counter is the task's age.
    pub(crate) const MADE: &str = "made";
    pub const DELETED: &str = "deleted";
    /// The round whose work has landed.
    pub const LANDED: &str = "landed";
    const EDGE: &str = "after/";

    /// Those of a new task.
    pub fn fields(&self) -> [(&'static str, Value); 5] {
        let Self { title, details, role, project } = self;
        [
            (Self::MADE, true.into()),
            ("title", json!(title)),
            ("details", json!(details)),
            ("role", json!(role)),
            ("project", json!(project)),
        ]
    }

    fn read(fields: &Fields) -> Self {
        let [title, details] = ["title", "details"].map(|it| fields.get(it).unwrap_or_default());
        let project = fields.get::<String>("project").filter(|root| is_commit(root));
        Self { title, details, role: fields.get("role"), project }
    }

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
    /// It is listed no more, and holds up nothing.
    Deleted = 3,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Task {
    pub id: TaskId,
    pub about: About,
    /// The nodes whose words its title and details are.
    pub authors: Vec<NodeId>,
    pub outcome: Outcome,
    pub is_blocked: bool,
    /// Each prerequisite, and whether its edge is ignored.
    pub edges: Vec<(TaskId, bool)>,
    /// The times that it has been reopened.
    pub round: u32,
    /// In this round, each with the node that signed it.
    pub finishes: Vec<(NodeId, Finish)>,
    pub dispatch: Dispatch,
}

#[derive(Clone, Copy)]
pub struct Tasks<'a>(pub(crate) &'a Store);

impl Tasks<'_> {
    pub fn get(self, id: TaskId) -> Result<Option<Task>> {
        let sql = "SELECT waits > 0 FROM tasks WHERE id = ?";
        let is_blocked = self.0.row(sql, [id.bits()], |row| row.get(0))?;
        let Some(is_blocked) = is_blocked else { return Ok(None) };
        let fields = self.fields(id)?;
        let sql = "SELECT after, ignored FROM edges WHERE task = ? ORDER BY clock, after";
        let edges = self
            .0
            .rows(sql, [id.bits()], |row| Ok((TaskId::from_bits(row.get(0)?), row.get(1)?)))?;
        let (round, finishes) = self.finishes(id)?;
        Ok(Some(Task {
            id,
            about: About::read(&fields),
            authors: authors(&fields),
            outcome: outcome(&fields, &finishes),
            is_blocked,
            edges,
            round,
            finishes,
            dispatch: dispatch(&fields),
        }))
    }

    fn fields(self, id: TaskId) -> Result<Fields> {
        Fields::read(self.0, &Document::Task(id), Document::EVERYONE)
    }

    fn finishes(self, id: TaskId) -> Result<(u32, Vec<(NodeId, Finish)>)> {
        let sql = "SELECT round, author, finish FROM finishes
                   WHERE task = ?1 AND round = (SELECT max(round) FROM finishes WHERE task = ?1)";
        let rows: Vec<(u32, [u8; 32], Vec<u8>)> =
            self.0.rows(sql, [id.bits()], |row| row.try_into())?;
        let finishes = rows
            .iter()
            .filter_map(|(_, author, finish)| Some((NodeId(*author), codec::decode(finish)?)));
        Ok((rows.first().map_or(0, |(round, ..)| *round), finishes.collect()))
    }

    /// How a task had ended each time that it was reopened, oldest first.
    pub fn earlier_finishes(self, task: &Task) -> Result<Vec<(NodeId, Finish)>> {
        if task.round == 0 {
            return Ok(Vec::new());
        }
        let sql = "SELECT author, finish FROM finishes WHERE task = ? AND round < ? ORDER BY round, clock";
        self.read_finishes(sql, task.id, task.round.into())
    }

    /// Those of any round that were written after a claim on the task was made.
    pub fn finishes_since(self, task: TaskId, claim: &Claim) -> Result<Vec<(NodeId, Finish)>> {
        let sql = "SELECT author, finish FROM finishes WHERE task = ? AND clock > ?";
        self.read_finishes(sql, task, claim.clock)
    }

    fn read_finishes(self, sql: &str, task: TaskId, bound: u64) -> Result<Vec<(NodeId, Finish)>> {
        let rows: Vec<([u8; 32], Vec<u8>)> =
            self.0.rows(sql, (task.bits(), bound), |row| row.try_into())?;
        let read =
            |(author, finish): &(_, Vec<u8>)| Some((NodeId(*author), codec::decode(finish)?));
        Ok(rows.iter().filter_map(read).collect())
    }

    /// Those that somebody has finished or failed from this wall time on.
    pub fn finished_since(self, since: u64) -> Result<Vec<TaskId>> {
        self.0.rows("SELECT DISTINCT task FROM finish_times WHERE at >= ?", [since], task_id)
    }

    /// Up to `limit` ids in a range.
    pub fn within(self, ids: RangeInclusive<TaskId>, limit: usize) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks WHERE id BETWEEN ? AND ? AND outcome < 3 LIMIT ?";
        self.0.rows(sql, (ids.start().bits(), ids.end().bits(), limit), task_id)
    }

    /// The latest tasks that match `project`, or the latest `before` one, oldest first.
    pub fn last(
        self,
        project: Option<&str>,
        unfinished: bool,
        before: Option<TaskId>,
        limit: usize,
    ) -> Result<Vec<TaskId>> {
        let among =
            if unfinished { "unfinished WHERE outcome < 2" } else { "by_age WHERE outcome < 3" };
        let sql = format!(
            "SELECT id FROM tasks INDEXED BY {among} AND {MATCHES}
             AND clock <= coalesce((SELECT clock FROM tasks WHERE id = ?3), {})
             AND (?3 IS NULL OR (clock, id) < (SELECT clock, id FROM tasks WHERE id = ?3))
             ORDER BY clock DESC, id DESC LIMIT ?1",
            i64::MAX
        );
        Ok(self
            .0
            .rows(&sql, (limit, project, before.map(TaskId::bits)), task_id)?
            .into_iter()
            .rev()
            .collect())
    }

    /// Of the ready tasks that match `project`, need no role or one of `roles`, are not among `except`,
    /// and have only authors that are `accepted`, the one with the longest chain behind it, and then the
    /// oldest.
    pub fn best(
        self,
        project: Option<&str>,
        roles: &[Name],
        except: &[TaskId],
        accepted: impl Fn(NodeId) -> bool,
    ) -> Result<Option<TaskId>> {
        self.best_where(project, roles.iter().map(Some).chain([None]), |id, authors, _| {
            !except.contains(&id) && authors.iter().copied().all(&accepted)
        })
    }

    /// In the same order, among those whose role is just one of `roles`. `suits` is given each
    /// one's authors.
    pub fn best_where<'r>(
        self,
        project: Option<&str>,
        roles: impl Iterator<Item = Option<&'r Name>>,
        suits: impl Fn(TaskId, &[NodeId], &Dispatch) -> bool,
    ) -> Result<Option<TaskId>> {
        const READY: &str = "FROM tasks INDEXED BY ready
                             WHERE role = ?1 AND outcome = 0 AND waits = 0 AND held = 0";
        let mut candidates = Vec::new();
        for role in roles.map(|role| role.map_or("", Name::as_str)) {
            for id in
                self.0.rows(&format!("SELECT id {READY} AND height IS NULL"), [role], task_id)?
            {
                graph::measure(self.0, id.bits())?;
            }
            let sql = format!(
                "SELECT id, -height, clock {READY} AND {MATCHES} ORDER BY height DESC, clock, id"
            );
            self.0.scan(&sql, (role, project), |row| {
                let id = task_id(row)?;
                let fields = self.fields(id)?;
                let suits = suits(id, &authors(&fields), &dispatch(&fields));
                candidates.extend(suits.then_some((
                    row.get::<_, i64>(1)?,
                    row.get::<_, u64>(2)?,
                    id,
                )));
                Ok(!suits)
            })?;
        }
        Ok(candidates.into_iter().min().map(|(.., id)| id))
    }

    pub fn would_cycle(self, task: TaskId, after: TaskId) -> Result<bool> {
        graph::would_cycle(self.0, task.bits(), after.bits())
    }
}

fn task_id(row: &rusqlite::Row) -> rusqlite::Result<TaskId> {
    row.get(0).map(TaskId::from_bits)
}

fn authors(fields: &Fields) -> Vec<NodeId> {
    ["title", "details"].iter().filter_map(|field| fields.author(field)).collect()
}

fn dispatch(fields: &Fields) -> Dispatch {
    fields.get(Dispatch::FIELD).unwrap_or_default()
}

fn outcome(fields: &Fields, finishes: &[(NodeId, Finish)]) -> Outcome {
    if fields.get(About::DELETED) == Some(true) {
        return Outcome::Deleted;
    }
    let of = |finish: &Finish| if finish.failed { Outcome::Failed } else { Outcome::Done };
    finishes.iter().map(|(_, finish)| of(finish)).max().unwrap_or(Outcome::Open)
}

/// Follows a change in a task's document.
pub(crate) fn describe(
    to: &mut Projection,
    id: TaskId,
    fields: &Fields,
    cause: Cause,
) -> Result<()> {
    let Some(born) = fields.clock(About::MADE) else { return Ok(()) };
    let about = About::read(fields);
    let sql = "INSERT INTO tasks (id, clock, role, project) VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT DO UPDATE SET clock = ?2, role = ?3, project = ?4";
    let role = about.role.as_ref().map_or("", Name::as_str);
    to.store.execute(sql, (id.bits(), born, role, &about.project))?;
    let edges = fields.under(About::EDGE).filter(|(field, _)| fields.get(field) == Some(true));
    let edge = |(field, after): (_, &str)| {
        Some((after.parse::<TaskId>().ok()?.bits(), fields.clock(field)?))
    };
    let edges = BTreeMap::from_iter(edges.filter_map(edge).take(limits::PREREQUISITES));
    graph::set_edges(to.store, id.bits(), &edges)?;
    recheck_held(to, &Resource::task(id), cause)?;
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
    let attachments = finish.iter().flat_map(|finish| finish.attachments.clone());
    mail::attach(to, task.bits(), attachments.map(|it| Blob::of(&it.into())))?;
    if let Some(at) = finish.as_ref().map(|finish| finish.at).filter(|&at| fits([at])) {
        to.store.execute("INSERT OR IGNORE INTO finish_times VALUES (?, ?)", (at, task.bits()))?;
    }
    let cause = finish.as_ref().map_or(Cause::Reopened(author), |finish| Cause::Finished {
        by: finish.by.clone(),
        failed: finish.failed,
    });
    let finish = finish.as_ref().map(codec::encode).unwrap_or_default();
    let sql = "INSERT OR IGNORE INTO finishes VALUES (?, ?, ?, ?, ?)";
    to.store.execute(sql, (task.bits(), round, clock, author.0, finish))?;
    to.changed(Subject::Task, task, cause);
    recheck_outcome(to, task)
}

fn recheck_outcome(to: &Projection, id: TaskId) -> Result<()> {
    let tasks = Tasks(to.store);
    let outcome = outcome(&tasks.fields(id)?, &tasks.finishes(id)?.1);
    let sql = "UPDATE tasks SET outcome = ?2 WHERE id = ?1 AND outcome <> ?2";
    if to.store.execute(sql, (id.bits(), outcome as u8))? > 0 {
        for later in graph::dependents(to.store, id.bits())? {
            graph::recount(to.store, later)?;
        }
    }
    Ok(())
}

pub(super) fn recheck_held(to: &mut Projection, resource: &Resource, cause: Cause) -> Result<()> {
    let Some(task) = resource.as_task() else { return Ok(()) };
    let sql = "UPDATE tasks SET held = EXISTS (
                   SELECT 1 FROM holds INDEXED BY live_holds WHERE resource = ? AND live)
               WHERE id = ?";
    to.changed(Subject::Task, task, cause);
    to.store.execute(sql, (&Resource::task(task).0, task.bits())).map(drop)
}

//! The person, who lands each finished task, and again whenever its author has mended it.

use std::collections::{BTreeMap, BTreeSet};

use tabmesh_chaos_tests::Host;
use tabmesh_protocol::{
    Code, Error, MessageId, TaskId,
    reply::{Landed, Task, TaskState},
};

pub struct Lander<'a> {
    host: &'a Host,
    pub landed: BTreeSet<TaskId>,
    /// The last question about each task that has gone back.
    pub returned: BTreeMap<TaskId, MessageId>,
    /// Fewer than the tasks, since a task's work includes its author's earlier work.
    pub commits: usize,
    pub conflicts: usize,
    pub failed_checks: usize,
}

impl<'a> Lander<'a> {
    pub fn new(host: &'a Host) -> Self {
        let (landed, returned) = Default::default();
        Self { host, landed, returned, commits: 0, conflicts: 0, failed_checks: 0 }
    }

    /// Tries one task, if any is ready.
    pub fn step(&mut self) -> bool {
        let is_answered = |question: &MessageId| self.host.show(*question).answer.is_some();
        let ready = finished(self.host).into_iter().find(|task| {
            !self.landed.contains(task) && self.returned.get(task).is_none_or(is_answered)
        });
        ready.map(|task| self.land(task)).is_some()
    }

    pub fn land(&mut self, task: TaskId) {
        let tip = || self.host.sh("git -C repo rev-parse main; git -C repo status --porcelain");
        let before = tip();
        match self.host.try_json_in::<Landed>("repo", &["land", &task.to_string()]) {
            Ok(landed) => {
                assert_eq!(tip().trim(), landed.commit);
                self.commits += usize::from(landed.landed);
                self.landed.insert(task);
            }
            Err(error) => {
                assert_eq!(tip(), before, "{error:?}");
                match error.code {
                    Code::Conflict if error.message.ends_with(" in log") => self.conflicts += 1,
                    Code::Failed if error.message.contains("is taken") => self.failed_checks += 1,
                    _ => panic!("task {task}: {error:?}"),
                }
                self.returned.insert(task, question_in(&error));
            }
        }
    }
}

pub fn finished(host: &Host) -> Vec<TaskId> {
    let tasks: Vec<Task> = host.json(&["task", "list"]);
    tasks.iter().filter(|task| task.state == TaskState::Done).map(|task| task.id).collect()
}

fn question_in(error: &Error) -> MessageId {
    let id = error.hint.split(['(', ')']).find_map(|part| part.parse().ok());
    id.unwrap_or_else(|| panic!("nobody was asked: {error:?}"))
}

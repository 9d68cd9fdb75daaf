//! Telling a person of ready tasks that nobody can take, as when a role is misspelt or its only agent
//! has stopped. No offer is ever made of those, so they are looked for now and then.

use std::{collections::BTreeSet, mem, time::Duration};

use tabmesh_protocol::{
    TaskId, limits,
    reply::{Why, WhyCause},
};
use tabmesh_sync::{self as sync, mail::Party, work::Outcome};

use crate::hub::{context::Context, notices, peers::Peers, tasks};

const DAY: u64 = 86_400_000;

#[derive(Default)]
pub struct Unwanted {
    due: Option<Duration>,
    /// Those of the last sweep. One that is found twice is not about to be given an agent.
    found: BTreeSet<TaskId>,
}

impl Unwanted {
    /// Tasks or agents have changed.
    pub fn schedule(&mut self, cx: &Context) {
        self.due.get_or_insert(cx.now.steady + cx.config.remind_after);
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.due
    }

    pub fn poll(&mut self, cx: &mut Context, peers: &Peers) -> sync::Result<()> {
        if self.due.take_if(|due| *due <= cx.now.steady).is_none() {
            return Ok(());
        }
        let before = mem::take(&mut self.found);
        for id in cx.replica.tasks().last(None, true, None, limits::TASKS)? {
            // The node that has added it looks, so that one does.
            let task =
                cx.replica.tasks().get(id)?.filter(|it| it.authors.first() == Some(&cx.me()));
            let Some(task) = task.filter(|it| it.outcome == Outcome::Open) else { continue };
            let Some(Why {
                cause: WhyCause::NoAgent | WhyCause::Unavailable,
                reason,
                needs_you: true,
                ..
            }) = tasks::why(cx, peers, &task, &Party::Operator(cx.me()))?
            else {
                continue;
            };
            self.found.insert(id);
            if before.contains(&id) {
                // One a day for each role, however many tasks it has.
                let cause = ("unwanted", cx.me(), &task.about.role, cx.now.wall / DAY);
                let text = format!("Task {id}, {:?}, needs you: {reason}.", task.about.title);
                notices::tell_operator(cx, &cause, text)?;
            } else {
                self.schedule(cx);
            }
        }
        Ok(())
    }
}

//! `task`.

use rand::RngExt;
use tabmesh_protocol::{
    Code, TaskId, limits,
    reply::{self, ClaimStatus, TaskState},
    request,
};
use tabmesh_sync::{
    self as sync,
    mail::Party,
    shared::Document,
    work::{self, About, Claim, Entry, Finish, Resource, Task},
};

use super::bids::{Goal, TAKE_ANYWAY};
use crate::hub::{Hub, Result, caller::Caller, given, refuse, requests::Outcome};

const DEFAULT_LIST: usize = 1_000;

impl Hub {
    pub(in crate::hub) fn find_task(&self, id: &str) -> Result<Task> {
        let tasks = self.replica.tasks();
        let found = TaskId::prefix(id).map(|ids| tasks.within(ids, 3)).transpose()?;
        self.task(given::only(
            "task",
            id,
            found.unwrap_or_default(),
            "`tabmesh task list` lists them",
        )?)
    }

    fn task(&self, id: TaskId) -> Result<Task> {
        let task = self.replica.tasks().get(id)?;
        task.map_or_else(
            || refuse(Code::NotFound, format!("task {id} is gone"), "its author has been removed"),
            Ok,
        )
    }

    fn claim_on(&self, task: TaskId) -> sync::Result<Option<Claim>> {
        let claims = self.replica.claims().overlapping(&Resource::task(task))?.into_iter();
        let held = claims.map(|(_, claim)| claim).filter(Claim::is_held);
        Ok(held.reduce(Claim::better))
    }

    pub(super) fn show_task(&self, id: TaskId) -> Result<reply::Task> {
        let (task, claim) = (self.task(id)?, self.claim_on(id)?);
        let state = match task.outcome {
            work::Outcome::Done => TaskState::Done,
            work::Outcome::Failed => TaskState::Failed,
            work::Outcome::Open if claim.is_some() => TaskState::Claimed,
            work::Outcome::Open if task.is_blocked => TaskState::Blocked,
            work::Outcome::Open => TaskState::Ready,
        };
        let status = claim.as_ref().map(|claim| self.status_of(claim)).transpose()?;
        let (_, attachments) = self.task_attachments(&task)?;
        let edges = |ignored| {
            task.edges.iter().filter(|edge| edge.1 == ignored).map(|edge| edge.0).collect()
        };
        let finished = task.finishes.into_iter().map(
            |(node, Finish { by, failed, note, commit, fence, at })| reply::Finish {
                by: self.label(&by),
                node: self.replica.members().name(node),
                failed,
                note,
                commit,
                fence,
                at,
            },
        );
        Ok(reply::Task {
            id,
            state,
            holder: claim.as_ref().map(|claim| self.label(&claim.holder)),
            status,
            fence: claim
                .and_then(|claim| claim.fence)
                .filter(|_| status == Some(ClaimStatus::Confirmed)),
            after: edges(false),
            ignored: edges(true),
            finished: finished.collect(),
            attachments,
            title: task.about.title,
            details: task.about.details,
            role: task.about.role.map(|role| role.to_string()),
        })
    }

    pub(super) fn list_tasks(&self, call: &request::TaskList) -> Result<Outcome> {
        let ids = self
            .replica
            .tasks()
            .last(call.unfinished, call.last.unwrap_or(DEFAULT_LIST).min(limits::LOG))?;
        let brief = |id| Ok(reply::Task { details: String::new(), ..self.show_task(id)? });
        Ok(ids.into_iter().map(brief).collect::<Result<Vec<_>>>()?.into())
    }

    pub(super) fn add_task(&mut self, call: &request::TaskAdd) -> Result<Outcome> {
        self.must_be_a_member()?;
        check_prerequisites(call.after.len())?;
        let about = About {
            title: given::label("title", &call.title)?,
            details: given::prose("details", &call.details)?,
            role: call.role.as_deref().map(given::role).transpose()?,
            after: call.after.iter().map(|id| Ok(self.find_task(id)?.id)).collect::<Result<_>>()?,
        };
        let id = TaskId::from_bits(self.rng.random());
        self.replica.set(&Document::Task(id), About::FIELD, &about)?;
        Ok(self.show_task(id)?.into())
    }

    pub(super) fn link_tasks(&mut self, call: &request::TaskLink) -> Result<Outcome> {
        self.must_be_a_member()?;
        let (Task { id, edges, .. }, after) =
            (self.find_task(&call.id)?, self.find_task(&call.after)?.id);
        if edges.iter().any(|(known, _)| *known == after) == call.remove {
            if !call.remove {
                check_prerequisites(edges.len() + 1)?;
                if self.replica.tasks().would_cycle(id, after)? {
                    let message =
                        format!("{id} cannot come after {after}, which would make a cycle");
                    return refuse(Code::Invalid, message, "`tabmesh task tree` shows the graph");
                }
            }
            self.replica.set(&Document::Task(id), &About::edge(after), &!call.remove)?;
        }
        Ok(self.show_task(id)?.into())
    }

    pub(super) fn next_task(
        &mut self,
        caller: &Caller,
        call: &request::TaskNext,
    ) -> Result<Outcome> {
        if let Some(wait) = self.await_arbiter(TAKE_ANYWAY)?.filter(|_| !call.provisional) {
            return Ok(wait);
        }
        let Some(id) = &call.id else {
            return self.bid_for_best(&caller.party, !call.provisional, Vec::new());
        };
        let task = self.show_task(self.find_task(id)?.id)?;
        let (id, resource) = (task.id, Resource::task(task.id));
        match task.state {
            TaskState::Claimed if self.own_claim(&caller.party, &resource)?.is_some() => {
                Ok(task.into())
            }
            TaskState::Ready | TaskState::Claimed => {
                self.bid(&caller.party, vec![resource], !call.provisional, Goal::Task(id))
            }
            state => refuse(
                Code::Conflict,
                format!("task {id} is {state}"),
                "`tabmesh task next` takes one that is ready",
            ),
        }
    }

    /// The task that `task next` would now try for.
    pub(in crate::hub) fn best_task(
        &self,
        holder: &Party,
        except: &[TaskId],
    ) -> sync::Result<Option<TaskId>> {
        let agent = match holder {
            Party::Agent(agent) => self.replica.agents().get(*agent),
            _ => None,
        };
        self.replica.tasks().best(agent.map_or(&[], |agent| &agent.place.roles), except)
    }

    pub(super) fn bid_for_best(
        &mut self,
        holder: &Party,
        confirmed: bool,
        mut tried: Vec<TaskId>,
    ) -> Result<Outcome> {
        let Some(task) = self.best_task(holder, &tried)? else {
            return refuse(
                Code::NotFound,
                "no task is ready for you",
                "`tabmesh task list` shows what the others wait for",
            );
        };
        tried.push(task);
        self.bid(holder, vec![Resource::task(task)], confirmed, Goal::NextTask(tried))
    }

    pub(super) fn finish_task(
        &mut self,
        caller: &Caller,
        call: &request::TaskFinish,
    ) -> Result<Outcome> {
        self.must_be_a_member()?;
        let Task { id, round, finishes, .. } = self.find_task(&call.id)?;
        let Some(claim) = self.own_claim(&caller.party, &Resource::task(id))? else {
            if finishes
                .iter()
                .any(|(_, finish)| finish.by == caller.party && finish.failed == call.failed)
            {
                return Ok(self.show_task(id)?.into());
            }
            let task = self.show_task(id)?;
            let now =
                task.holder.map_or(task.state.to_string(), |holder| format!("held by {holder}"));
            let hint = format!(
                "nothing was recorded; `tabmesh task take {id}` claims a task that is ready"
            );
            return refuse(
                Code::Conflict,
                format!("you do not hold task {id}, which is {now}"),
                hint,
            );
        };
        let is_confirmed = self.status_of(&claim)? == ClaimStatus::Confirmed;
        let finish = Finish {
            by: caller.party.clone(),
            failed: call.failed,
            note: given::prose("note", &call.note)?,
            commit: call
                .commit
                .as_ref()
                .map(|commit| given::label("commit", commit))
                .transpose()?,
            fence: claim.fence.filter(|_| is_confirmed),
            at: self.now.wall,
        };
        given::attachments(&call.attachments)?;
        self.attach_to(
            crate::hub::transfers::finish_owner(id, round, &caller.party),
            &call.attachments,
        )?;
        self.replica.append_work(Entry::Finish { task: id, round, finish })?;
        self.give_up(&caller.party, vec![(Resource::task(id), claim)])?;
        Ok(self.show_task(id)?.into())
    }

    pub(super) fn release_task(&mut self, caller: &Caller, id: &str) -> Result<Outcome> {
        let id = self.find_task(id)?.id;
        self.give_up(&caller.party, self.releasable(caller, &Resource::task(id))?)?;
        Ok(self.show_task(id)?.into())
    }

    pub(super) fn reopen_task(&mut self, id: &str) -> Result<Outcome> {
        self.must_be_a_member()?;
        let Task { id, round, outcome, .. } = self.find_task(id)?;
        if outcome != work::Outcome::Open {
            self.replica.append_work(Entry::Reopen { task: id, round: round.saturating_add(1) })?;
        }
        Ok(self.show_task(id)?.into())
    }
}

fn check_prerequisites(count: usize) -> Result<()> {
    if count > limits::PREREQUISITES {
        let message = format!("a task comes after at most {} others", limits::PREREQUISITES);
        return refuse(Code::TooLarge, message, "gather some of them behind a task of their own");
    }
    Ok(())
}

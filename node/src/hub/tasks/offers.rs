//! What a caller can do with a task, and the versions of it that each action is for.

use tabmesh_protocol::{
    Code,
    reply::{Action, Actions, TaskState},
};
use tabmesh_sync::{
    self as sync,
    work::{Resource, Task},
};

use super::{Tasks, take_anyway};
use crate::hub::{
    attachments, claims,
    context::Context,
    error::{self, Result, refuse},
    idempotency::hash,
    offers::Offers,
    outcome::Outcome,
};

/// Of what the task says.
pub fn text_version(Task { about, .. }: &Task) -> String {
    hash(&(&about.title, &about.details, &about.role))
}

pub fn edges_version(task: &Task) -> String {
    hash(&task.edges)
}

/// Of who holds it, and how it has ended.
pub fn state_version(cx: &Context, task: &Task) -> sync::Result<String> {
    let claims = claims::version(cx, &Resource::task(task.id))?;
    Ok(hash(&(task.round, task.outcome as u8, claims)))
}

impl Tasks<'_> {
    pub(super) fn offers(&self, task: &Task, state: TaskState) -> sync::Result<Actions> {
        let (cx, mut offers) = (&*self.cx, Offers::default());
        let Some(caller) = &cx.offered_to else { return Ok(offers.0) };
        let (version, is_a_member) = (state_version(cx, task)?, || cx.names().must_be_a_member());
        match state {
            TaskState::Ready => {
                let takes = || is_a_member().and(self.must_be_accepted(task));
                match self.claims.await_arbiter::<()>(cx, self.peers, take_anyway())? {
                    Some(Outcome::Retry(error, _)) => {
                        offers.add_for(&version, Action::Take, Err(error.into()))?;
                        offers.add_for(&version, Action::TakeProvisionally, takes())?
                    }
                    _ => offers.add_for(&version, Action::Take, takes())?,
                }
            }
            TaskState::Blocked => offers.add_for(&version, Action::Take, refuse_blocked(task))?,
            TaskState::Claimed => {
                if error::split(self.must_hold(&caller.party, task))?.is_ok() {
                    offers.add_for(&version, Action::Finish, is_a_member())?;
                }
                claims::offer_release(cx, self.peers, &Resource::task(task.id), &mut offers)?;
            }
            _ => offers.add_for(&version, Action::Reopen, is_a_member())?,
        }
        let has_code = attachments::of_task(task)
            .is_some_and(|(_, attached)| attached.iter().any(|it| it.code.is_some()));
        if state == TaskState::Done && (has_code || attachments::work_of_task(task).is_some()) {
            offers.add(Action::Diff, Ok(()))?;
            offers.add(Action::Land, Ok(()))?;
        }
        offers.add_for(&text_version(task), Action::Edit, is_a_member())?;
        offers.add_for(&edges_version(task), Action::Link, is_a_member())?;
        offers.add_for(&version, Action::Delete, is_a_member())?;
        Ok(offers.0)
    }
}

fn refuse_blocked(task: &Task) -> Result<()> {
    let message = format!("task {} is blocked", task.id);
    refuse(Code::Conflict, message, "the tasks that it comes after are not all done")
}

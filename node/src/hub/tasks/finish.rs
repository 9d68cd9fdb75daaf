//! `task done` and `task fail`.

use tabmesh_protocol::{
    Code, MessageId, Remedy, TaskId, hint,
    reply::{Action, Attachment, ClaimStatus, Kind},
    request,
};
use tabmesh_sync::{
    self as sync,
    mail::{Attached, Content, Party, Stage},
    work::{self, Claim, Entry, Finish, Resource, Task},
};

use super::{Tasks, Wait, claim_on, find, show::state_of};
use crate::hub::{
    attachments,
    caller::Caller,
    claims,
    code_job::{Job, Packing},
    context::Context,
    envelope,
    error::{Result, refuse},
    outcome::Outcome,
    parcels, receipts, tabs, validate,
};

impl Tasks<'_> {
    /// `work` is the code in the caller's folder, once a driver has packed that.
    pub fn finish(
        &mut self,
        caller: &Caller,
        call: &request::TaskFinish,
        work: Option<&[Attachment]>,
    ) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let task = find(self.cx, &call.id)?;
        let claim = self.must_hold(&caller.party, &task);
        let note = validate::prose("note", &call.note)?;
        // From a stale screen, another note is no repeat, and must not seem to have been recorded.
        let is_this = |(_, it): &(_, Finish)| {
            it.by == caller.party
                && it.failed == call.failed
                && (caller.if_match.is_none() || it.note == note)
        };
        if claim.is_err() && task.finishes.iter().any(is_this) {
            return Ok(self.show(task.id)?.into());
        }
        self.must_match_state(caller, &task)?;
        let (claim, Task { id, about, round, .. }) = (claim?, task);
        let is_confirmed =
            self.claims.status(self.cx, self.peers, &claim)? == ClaimStatus::Confirmed;
        let mut finish = Finish {
            by: caller.party.clone(),
            failed: call.failed,
            note,
            commit: call
                .commit
                .as_ref()
                .map(|commit| validate::label("commit", commit))
                .transpose()?,
            fence: claim.fence.filter(|_| is_confirmed),
            at: self.cx.now.wall,
            attachments: call.attachments.iter().cloned().map(Attached::from).collect(),
            work: None,
        };
        attachments::check(self.cx, &call.attachments)?;
        let has_work = !call.failed
            && call.caller_cwd.is_some()
            && (about.project.is_some() || caller.agent().is_some());
        match work {
            None if has_work && parcels::snapshot_of(&call.attachments).is_none() => {
                let readers = parcels::readers(self.cx, &Party::Operator(self.cx.me()))?;
                let packing = Packing {
                    readers,
                    only_with_clones: true,
                    message: Some(about.title),
                    question: None,
                };
                let (party, call, project) = (caller.party.clone(), call.clone(), about.project);
                let place = caller.agent().map(|it| tabs::workplace(self.cx, it)).transpose()?;
                let workplace = place.flatten().map(|it| it.folder);
                return Ok(Job::Finish { party, call, packing, project, workplace }.into());
            }
            Some(code @ [_, ..]) => {
                finish.work = Some(keep_work(self.cx, &caller.party, id, code)?.bits())
            }
            _ => {}
        }
        self.cx.replica.append_work(Entry::Finish { task: id, round, finish })?;
        let mut ended = paths_held_for(self.cx, &caller.party, id, about.project.as_deref())?;
        // One that was made on another of this person's machines ends when that hears of the finish.
        ended.extend((claim.node == self.cx.me()).then(|| (Resource::task(id), claim)));
        self.claims.give_up(self.cx, self.peers, &caller.party, ended)?;
        Ok(self.show(id)?.into())
    }

    /// A person holds a task on all of their machines.
    pub(super) fn must_hold(&self, party: &Party, task: &Task) -> Result<Claim> {
        let (id, names) = (task.id, self.cx.names());
        let (own, best) =
            (claims::own_claim(self.cx, party, &Resource::task(id))?, claim_on(self.cx, id)?);
        let is_theirs = |claim: &&Claim| {
            task.outcome == work::Outcome::Open
                && matches!(party, Party::Operator(_))
                && names.is_same(party, &claim.holder)
        };
        if let Some(claim) = own.or_else(|| best.iter().find(is_theirs).cloned()) {
            return Ok(claim);
        }
        let now = match best {
            Some(claim) => format!("held by {}", names.label(&claim.holder)),
            None => state_of(task, false)?.to_string(),
        };
        let hint = hint!(
            "nothing was recorded; {} claims a task that is ready",
            Remedy::act(Action::Take, "task take", id)
        );
        refuse(Code::Conflict, format!("you do not hold task {id}, which is {now}"), hint)
    }
}

/// What a task attaches is public, so its work goes in a message that is sealed for this person.
fn keep_work(
    cx: &mut Context,
    from: &Party,
    task: TaskId,
    code: &[Attachment],
) -> Result<MessageId> {
    attachments::check(cx, code)?;
    let seed = cx.fresh_seed();
    let message = envelope::new(cx, seed, Kind::Fyi, from.clone(), Party::Operator(cx.me()))?;
    let (id, text) = (message.id, format!("The work on task {task}, for `tabmesh land {task}`."));
    cx.replica.send(seed, message, &Content { text, attachments: code.into() })?;
    receipts::advance(cx, id, Stage::Received)?;
    Ok(id)
}

/// The claims on paths that end with a task. While their holder has another, they may be for that.
pub fn paths_held_for(
    cx: &Context,
    holder: &Party,
    task: TaskId,
    project: Option<&str>,
) -> sync::Result<Vec<(Resource, Claim)>> {
    let mut held = claims::held_by(cx, holder)?;
    let has_another = held.iter().any(|(it, _)| it.as_task().is_some_and(|other| other != task));
    let is_its = |root: &str| !has_another && project.is_none_or(|project| project == root);
    held.retain(|(resource, _)| resource.repository().is_some_and(is_its));
    Ok(held)
}

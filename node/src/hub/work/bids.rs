//! From a bid to the answer that its request gets.

use rand::RngExt;
use tabmesh_protocol::{Code, TaskId, reply::ClaimStatus};
use tabmesh_sync::{
    self as sync,
    mail::Party,
    work::{Bid, Claim, ClaimId, Ending, Entry, Resource, Standing},
};

use super::{PATIENCE, Wait};
use crate::hub::{
    Hub, Result, refuse,
    requests::{self, Outcome},
};

pub(super) const TAKE_ANYWAY: &str =
    "`--provisional` takes a task all the same, at the risk of doing it twice";

pub(in crate::hub) struct Pending {
    id: ClaimId,
    /// A provisional claim will not do.
    confirmed: bool,
    goal: Goal,
}

pub(super) enum Goal {
    /// All that was asked for, some of which may be held already.
    Resources(Vec<Resource>),
    Task(TaskId),
    /// Any task: the last of these, or else another.
    NextTask(Vec<TaskId>),
}

fn refused_key(id: ClaimId) -> String {
    format!("claims/refused/{:x}", id.0)
}

impl Hub {
    pub(super) fn bid(
        &mut self,
        holder: &Party,
        resources: Vec<Resource>,
        confirmed: bool,
        goal: Goal,
    ) -> Result<Outcome> {
        self.must_be_a_member()?;
        let (id, bound) = (ClaimId(self.rng.random()), self.is_running_here(holder));
        let lease = self.config.lease.as_millis().try_into().unwrap_or(u32::MAX);
        self.replica.append_work(Entry::Bid(Bid {
            id,
            holder: holder.clone(),
            resources,
            lease,
            bound,
        }))?;
        Ok(Outcome::Wait(
            requests::Wait::Work(Wait::Bid(Pending { id, confirmed, goal })),
            PATIENCE,
        ))
    }

    /// Whether the holder has not been told that it holds this claim, and so needs no notice of
    /// its loss: the request will say so, or did.
    pub(super) fn is_untold(&self, id: ClaimId) -> sync::Result<bool> {
        let awaits =
            |wait: &_| matches!(wait, requests::Wait::Work(Wait::Bid(bid)) if bid.id == id);
        Ok(self.waiting.values().any(|waiting| awaits(&waiting.wait))
            || self.store().local::<bool>(&refused_key(id))?.is_some())
    }

    pub(super) fn poll_bid(&mut self, pending: &Pending, late: bool) -> Result<Outcome> {
        let Some(claim) = self.replica.claims().get(pending.id)? else {
            return refuse(Code::Failed, "the claim was not recorded", "try again");
        };
        let refusal = claim.refusal.as_ref().filter(|_| claim.standing == Standing::Refused);
        if let Some(ending) = claim.ending.as_ref().or(refusal) {
            return self.bid_lost(pending, &claim, ending);
        }
        let obstacle = self.obstacle_to_confirming()?;
        let is_final = late || obstacle.is_some() || claim.standing == Standing::Provisional;
        if self.status_of(&claim)? == ClaimStatus::Confirmed
            || claim.is_held() && is_final && !pending.confirmed
        {
            return self.bid_won(pending, &claim.holder);
        }
        if !late {
            return Ok(Outcome::Pending);
        }
        if pending.confirmed {
            self.replica.append_work(Entry::End { id: claim.id, ending: Ending::Released })?;
            let hint = match pending.goal {
                Goal::Resources(_) => "without `--confirmed`, the claim is granted provisionally",
                _ => TAKE_ANYWAY,
            };
            return refuse(
                Code::Unreachable,
                obstacle.unwrap_or("the arbiter did not confirm in time".into()),
                hint,
            );
        }
        self.advise(&claim)?;
        self.poll_bid(pending, late)
    }

    fn bid_won(&mut self, pending: &Pending, holder: &Party) -> Result<Outcome> {
        let task = match &pending.goal {
            Goal::Resources(resources) => return Ok(self.own_claims(holder, resources)?.into()),
            Goal::Task(task) => *task,
            Goal::NextTask(tried) => tried[tried.len() - 1],
        };
        self.start_afresh_on_task(holder)?;
        Ok(self.show_task(task)?.into())
    }

    fn bid_lost(&mut self, pending: &Pending, claim: &Claim, ending: &Ending) -> Result<Outcome> {
        if claim.ending.is_none() {
            self.replica.append_work(Entry::End { id: claim.id, ending: ending.clone() })?;
        }
        self.store().set_local(&refused_key(claim.id), &true)?;
        match &pending.goal {
            Goal::NextTask(tried) => {
                self.bid_for_best(&claim.holder, pending.confirmed, tried.clone())
            }
            _ => self.conflict(ending),
        }
    }

    pub(super) fn conflict<T>(&self, ending: &Ending) -> Result<T> {
        let hint = match ending {
            Ending::Lost { to, .. } => format!(
                "nothing was claimed; ask {} to release it, or work on something else",
                self.label(to)
            ),
            _ => "nothing was claimed".into(),
        };
        refuse(Code::Conflict, self.explain_ending(ending), hint)
    }
}

//! Getting tasks done with nobody watching: a ready one wakes one agent, and one whose holder is
//! stuck moves on.
//!
//! One node, the **dispatcher**, chooses the agent, and writes that offer in the task's document.
//! The agent's host makes a notice of it, which passes the gate as any mail does. A holder is
//! watched by its own host. The counts are in the document too, so a restart or a new dispatcher
//! repeats nothing.

mod holders;
mod offers;
#[cfg(test)]
mod tests;
mod unwanted;
mod wakes;

use std::{collections::BTreeSet, mem, time::Duration};

use tabmesh_protocol::{TaskId, reply::AgentState};
use tabmesh_sync::{self as sync, mail::Party, roster::Agent};

use self::{holders::Holders, offers::Offers, unwanted::Unwanted, wakes::Wakes};
use super::{
    claims::{self, Claims},
    context::Context,
    peers::Peers,
    presence::View,
    surveys::Surveys,
    worker::{Condition, Intake, Worker},
};

pub struct Dispatcher {
    offers: Offers,
    wakes: Wakes,
    holders: Holders,
    unwanted: Unwanted,
    /// Tasks of which something new has been said.
    changed: BTreeSet<TaskId>,
    /// Since it was loaded.
    has_polled: bool,
}

impl Dispatcher {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        let (offers, wakes, holders) = (Offers::load(cx)?, Wakes::load(cx)?, Holders::load(cx)?);
        let mut changed = BTreeSet::from_iter(offers.tasks().chain(holders.tasks()));
        for agent in cx.replica.agents().current().filter(|agent| agent.host == cx.me()) {
            let held = claims::held_by(cx, &Party::Agent(agent.id))?;
            changed.extend(held.iter().filter_map(|(resource, _)| resource.as_task()));
        }
        Ok(Self {
            offers,
            wakes,
            holders,
            unwanted: Unwanted::default(),
            changed,
            has_polled: false,
        })
    }

    pub fn handle_task_change(&mut self, task: TaskId) {
        self.changed.insert(task);
    }

    /// Roles, consent or links have changed.
    pub fn handle_mesh_change(&mut self, cx: &Context) {
        self.offers.schedule(cx);
    }

    /// Follows any change in an agent's state or mail, and so reads nothing from the store.
    pub fn refresh(&mut self, cx: &mut Context, agents: View, agent: &Agent) {
        self.set_worker(cx, agent, describe(cx, agents, agent));
    }

    fn set_worker(&mut self, cx: &mut Context, agent: &Agent, now: Option<(Intake, Condition)>) {
        let before = cx.workers.remove(&agent.id);
        let declines = before.map_or(0, |it| it.declines);
        let worker = now.map(|(intake, condition)| Worker { intake, condition, declines });
        cx.workers.extend(worker.map(|it| (agent.id, it)));
        if worker == before {
            return;
        }
        self.changed.extend(self.holders.tasks_of(agent.id));
        let is_driven = before.iter().chain(&worker).any(|it| it.intake == Intake::Driven);
        if is_driven || !agent.place.roles.is_empty() {
            self.offers.schedule(cx);
        }
    }

    pub fn poll(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        claims: &Claims,
        surveys: &mut Surveys,
    ) -> sync::Result<()> {
        // The rest needs to know how every agent is.
        if !mem::replace(&mut self.has_polled, true) {
            cx.offers.clear();
            cx.mark_all_dirty(Vec::from_iter(cx.replica.agents().current().map(|it| it.id)));
            return Ok(());
        }
        let changed = mem::take(&mut self.changed);
        for &task in &changed {
            self.holders.follow(cx, surveys, task)?;
        }
        if !changed.is_empty() {
            self.offers.follow(cx, &changed)?;
        }
        let has_looked = self.offers.poll(cx, peers)?;
        if has_looked || !changed.is_empty() {
            self.wakes.refresh(cx)?;
            self.unwanted.schedule(cx);
        }
        self.unwanted.poll(cx, peers)?;
        self.holders.poll(cx, peers, claims, surveys)
    }

    pub fn next_wake(&self, cx: &Context, surveys: &Surveys) -> Option<Duration> {
        let now = (!self.changed.is_empty()).then_some(cx.now.steady);
        [now, self.offers.next_wake(), self.unwanted.next_wake(), self.holders.next_wake(surveys)]
            .into_iter()
            .flatten()
            .min()
    }
}

/// `None` for an agent that is stopped.
fn describe(cx: &Context, agents: View, agent: &Agent) -> Option<(Intake, Condition)> {
    let (presence, is_suspended) =
        (agents.presence(cx, agent), agents.suspension(cx, agent).is_some());
    let condition = match presence.state {
        AgentState::Stopped => return None,
        AgentState::Unreachable => Condition::Unreachable,
        _ if presence.is_at_a_dialog() => Condition::AtADialog,
        AgentState::Working if is_suspended => Condition::Busy,
        _ if is_suspended => Condition::Suspended,
        _ if presence.trouble.error.is_some() => Condition::Failing,
        AgentState::Idle if presence.hold.is_none() => Condition::Free,
        AgentState::Idle => Condition::Held,
        _ => Condition::Busy,
    };
    Some((presence.intake, condition))
}

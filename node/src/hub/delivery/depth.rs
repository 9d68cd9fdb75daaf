//! The loop guard's count. Agents answer each other politely for ever, and slowly enough to
//! pass any rate limit, so what is counted is not time but messages since a person's input.

use serde::{Deserialize, Serialize};
use tabmesh_sync::{
    self as sync, AgentId, Local,
    mail::{Party, Stage, Stored},
};
use tabmesh_terminal::wire::Given;

use super::Delivery;
use crate::hub::{
    context::Context,
    tabs::{Tab, Tabs},
};

const DEPTH: Local<Depth> = Local::new("depth");

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Depth {
    /// The keeper's number for the agent's present turn.
    turn: u64,
    /// The deepest message that the agent was given in that turn.
    deepest: u32,
    /// A person has released the messages up to this arrival, which count as depth 0.
    released: u64,
}

impl Depth {
    fn given(&mut self, turn: u64, depth: u32) {
        if turn > self.turn {
            (self.turn, self.deepest) = (turn, depth);
        } else if turn == self.turn {
            self.deepest = self.deepest.max(depth);
        }
    }

    fn of(&self, stored: &Stored) -> u32 {
        if stored.arrival <= self.released { 0 } else { stored.message.depth }
    }
}

impl Delivery {
    /// The depth of what `sender` writes now.
    pub fn next_depth(&self, cx: &Context, tabs: &Tabs, sender: &Party) -> sync::Result<u32> {
        let Party::Agent(agent) = *sender else { return Ok(0) };
        let (depth, mut next_turn) = (DEPTH.of_agent(agent).get_or_default(cx.store())?, None);
        // A keeper that was free to type at its last report may have done so, and a quick agent
        // can answer before the next report comes.
        let is_free = |tab: &&Tab| tab.report.as_ref().is_some_and(|report| report.hold.is_none());
        let queue = tabs.of(agent).filter(is_free).and_then(|tab| self.queues.get(&tab.id));
        for item in queue.iter().flat_map(|queue| queue.offered()).filter(|item| item.wakes) {
            next_turn =
                cx.replica.mail().get(item.id)?.map(|stored| depth.of(&stored)).max(next_turn);
        }
        Ok(next_turn.unwrap_or(depth.deepest).saturating_add(1))
    }

    /// The depth of what a plugin writes now, which is never 0. A plugin has no turns, so it goes on
    /// from its recipient's count. For an agent elsewhere, their last message stands for that.
    pub fn next_plugin_depth(&self, cx: &Context, tabs: &Tabs, to: &Party) -> sync::Result<u32> {
        let Party::Agent(agent) = *to else { return Ok(1) };
        if cx.replica.agents().get(agent).is_some_and(|agent| agent.host == cx.me()) {
            return self.next_depth(cx, tabs, to);
        }
        let (mail, person) = (cx.replica.mail(), Party::Operator(cx.me()));
        let lasts = [mail.last_between(&person, to)?, mail.last_between(to, &person)?];
        let was_released = |it: &Stored| {
            it.message.to == *to
                && it.message.depth > cx.config.max_depth
                && it.stage >= Stage::Unconfirmed
        };
        let last = lasts.into_iter().flatten().max_by_key(Stored::order);
        Ok(last.filter(|it| !was_released(it)).map_or(0, |it| it.message.depth).saturating_add(1))
    }
}

/// Counts what an agent has been given. A person's prompt began `human_turn`.
pub fn count_turns(
    cx: &Context,
    agent: AgentId,
    ledger: &[Given],
    human_turn: u64,
) -> sync::Result<()> {
    let mut messages = Vec::new();
    for given in ledger {
        messages.extend(cx.replica.mail().get(given.id)?.map(|stored| (given.turn, stored)));
    }
    update(cx, agent, |depth| {
        depth.given(human_turn, 0);
        messages.iter().for_each(|(turn, stored)| depth.given(*turn, depth.of(stored)));
    })
}

/// Counts what an agent has read for itself. With no tab it has no turns, and each reading stands
/// for one.
pub fn count_reading(
    cx: &Context,
    tabs: &Tabs,
    reader: &Party,
    read: &[Stored],
) -> sync::Result<()> {
    let Party::Agent(agent) = *reader else { return Ok(()) };
    // What was typed has been counted, in the turn that it started.
    let untyped = read.iter().filter(|stored| stored.stage < Stage::Unconfirmed);
    update(cx, agent, |depth| {
        if let Some(deepest) = untyped.map(|stored| depth.of(stored)).max() {
            depth.deepest = deepest.max(tabs.of(agent).map_or(0, |_| depth.deepest));
        }
    })
}

/// A new tab's turns count from the start again.
pub fn handle_tab_started(cx: &Context, agent: AgentId) -> sync::Result<()> {
    update(cx, agent, |depth| (depth.turn, depth.deepest) = (0, 0))
}

/// A newly claimed task is fresh work, as a person's input is.
pub fn handle_task_taken(cx: &Context, agent: AgentId) -> sync::Result<()> {
    update(cx, agent, |depth| depth.deepest = 0)
}

/// A person lets the agent have all the mail that it is due so far.
pub fn release(cx: &Context, agent: AgentId) -> sync::Result<()> {
    let last = cx.replica.mail().last_arrival()?;
    update(cx, agent, |depth| (depth.deepest, depth.released) = (0, last))
}

/// The last arrival that a person has released.
pub fn released(cx: &Context, agent: AgentId) -> sync::Result<u64> {
    Ok(DEPTH.of_agent(agent).get_or_default(cx.store())?.released)
}

fn update(cx: &Context, agent: AgentId, change: impl FnOnce(&mut Depth)) -> sync::Result<()> {
    let stored = DEPTH.of_agent(agent);
    let before = stored.get_or_default(cx.store())?;
    let mut depth = before;
    change(&mut depth);
    if depth == before { Ok(()) } else { stored.set(cx.store(), &depth) }
}

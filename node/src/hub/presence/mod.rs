//! How each agent is, why its mail waits, and whether it needs a person. Every node works this out
//! for every agent; clients, `doctor` and `notify` only show it.

mod stalls;
#[cfg(test)]
mod tests;
mod view;
mod wait;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tabmesh_protocol::{
    EventKind,
    reply::{self, AgentState},
};
use tabmesh_sync::{self as sync, AgentId, NodeId, roster::Agent};
use tabmesh_terminal::wire::Trouble;

pub use self::{view::WITHHELD, wait::Wait};
use super::{
    approvals::Approvals,
    context::Context,
    delivery::Delivery,
    peers::Peers,
    sessions::Sessions,
    tabs::Tabs,
    validate::clip,
    wire::{Frame, MAX_TEXT, Presence},
};

/// The most agents that one peer may report.
const MAX_REPORTED: usize = 4_096;

#[derive(Default)]
pub struct Monitor {
    /// What each linked peer has said of its agents.
    reported: BTreeMap<NodeId, BTreeMap<AgentId, Presence>>,
    /// What peers have been told of each agent here.
    shared: BTreeMap<AgentId, Presence>,
    /// What the event log last said of each agent, so that only changes become events.
    announced: BTreeMap<AgentId, (AgentState, EventKind)>,
    /// For each agent that something holds up, when that becomes a stall, or `None` once it has.
    stalls: BTreeMap<AgentId, Option<Duration>>,
    /// Agents that have been seen either stalled or free, since this node was last out of touch with them.
    judged: BTreeSet<AgentId>,
}

/// The parts that each know something of an agent.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub peers: &'a Peers,
    pub tabs: &'a Tabs,
    pub delivery: &'a Delivery,
    pub sessions: &'a Sessions,
    pub approvals: &'a Approvals,
}

/// Answers questions about agents, and changes nothing.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub parts: Sources<'a>,
    monitor: &'a Monitor,
}

impl Monitor {
    pub fn view<'a>(&'a self, parts: Sources<'a>) -> View<'a> {
        View { parts, monitor: self }
    }

    pub fn handle_link(&mut self, cx: &mut Context, peer: NodeId, is_up: bool) {
        self.reported.remove(&peer);
        for (&agent, presence) in self.shared.iter().filter(|_| is_up) {
            tell(cx, peer, agent, Some(presence.clone()));
        }
    }

    pub fn handle_frame(
        &mut self,
        cx: &mut Context,
        peer: NodeId,
        agent: AgentId,
        presence: Option<Presence>,
    ) {
        let reported = self.reported.entry(peer).or_default();
        reported.remove(&agent);
        if let Some(presence) = presence.filter(|_| reported.len() < MAX_REPORTED) {
            let hold = presence.hold.map(|hold| clip(&hold, MAX_TEXT));
            let error = presence.trouble.error.map(|error| clip(&error, MAX_TEXT));
            let trouble = Trouble { error, ..presence.trouble };
            reported.insert(agent, Presence { hold, trouble, ..presence });
        }
        cx.mark_dirty(agent);
    }

    /// Brings peers, the stall's timer and the event log up to date with an agent.
    pub fn refresh(&mut self, cx: &mut Context, parts: Sources, agent: &Agent) -> sync::Result<()> {
        self.share(cx, parts, agent.id);
        self.time_stall(cx, parts, agent)?;
        if agent.is_forgotten() { Ok(()) } else { self.announce(cx, parts, agent) }
    }

    fn share(&mut self, cx: &mut Context, parts: Sources, agent: AgentId) {
        let tab = parts.tabs.of(agent).filter(|tab| tab.record.placed);
        let presence = tab.map(|tab| parts.for_peers(cx, tab));
        if self.shared.get(&agent) == presence.as_ref() {
            return;
        }
        self.shared.remove(&agent);
        self.shared.extend(presence.clone().map(|presence| (agent, presence)));
        parts.peers.linked().for_each(|peer| tell(cx, peer, agent, presence.clone()));
    }

    fn announce(&mut self, cx: &Context, parts: Sources, agent: &Agent) -> sync::Result<()> {
        let reply::Agent { name, node, state, held, error, stalled, needs_you, suspended, .. } =
            self.view(parts).summary(cx, agent)?;
        let event = |was| {
            let (name, node, held) = (name.clone(), node.clone(), held.clone());
            let (error, stalled, suspended) = (error.clone(), stalled.clone(), suspended.clone());
            EventKind::Agent { name, node, state, was, held, error, stalled, needs_you, suspended }
        };
        let last = self.announced.insert(agent.id, (state, event(None)));
        // Agents that were already stopped when the node started are not news.
        if last.as_ref().map_or(state != AgentState::Stopped, |(_, last)| *last != event(None)) {
            cx.emit(&event(last.map(|(was, _)| was)))?;
        }
        Ok(())
    }
}

fn tell(cx: &mut Context, peer: NodeId, agent: AgentId, presence: Option<Presence>) {
    let is_own = cx.replica.roster().is_own(peer);
    let presence = presence.map(|it| Presence { resets_at: it.resets_at.filter(|_| is_own), ..it });
    cx.send(peer, &Frame::Presence(agent, presence));
}

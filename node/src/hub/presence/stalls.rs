//! Agents that cannot go on without a person.

use std::time::Duration;

use tabmesh_protocol::reply::{AgentState, SuspensionCause};
use tabmesh_sync::{self as sync, roster::Agent};

use super::{Monitor, Sources, View};
use crate::hub::context::Context;

/// Most holds end by themselves, so one counts as a stall only after this long.
const PATIENCE: Duration = Duration::from_secs(60);

impl Monitor {
    pub fn poll(&mut self, cx: &mut Context) {
        for (&agent, due) in &mut self.stalls {
            cx.mark_all_dirty(due.take_if(|at| *at <= cx.now.steady).map(|_| agent));
        }
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.stalls.values().flatten().min().copied()
    }

    pub(super) fn time_stall(
        &mut self,
        cx: &Context,
        parts: Sources,
        agent: &Agent,
    ) -> sync::Result<()> {
        let is_free = agent.is_forgotten() || self.view(parts).holdup(cx, agent)?.is_none();
        if is_free {
            self.stalls.remove(&agent.id);
        } else {
            self.stalls.entry(agent.id).or_insert(Some(cx.now.steady + PATIENCE));
        }
        // A holdup that is found on getting in touch may be an old stall, which is timed afresh.
        if agent.is_forgotten() || self.view(parts).presence(cx, agent).is_provisional {
            self.judged.remove(&agent.id);
        } else if is_free || self.view(parts).stall(cx, agent)?.is_some() {
            self.judged.insert(agent.id);
        }
        Ok(())
    }
}

impl View<'_> {
    /// Why an agent cannot go on, worded as a cause, a semicolon and a fix.
    pub fn stall(self, cx: &Context, agent: &Agent) -> sync::Result<Option<String>> {
        let presence = self.presence(cx, agent);
        Ok(match presence.trouble.error {
            _ if presence.state == AgentState::Blocked => self.holdup(cx, agent)?,
            // A pause is its person's own doing, and a usage limit ends by itself.
            _ if let Some(it) =
                self.suspension(cx, agent).filter(|_| !presence.trouble.starting) =>
            {
                let is_running = presence.state != AgentState::Stopped;
                (is_running && it.cause == SuspensionCause::Budget).then_some(it.reason)
            }
            Some(error) => Some(format!(
                "its last turn failed: {}; see to that, and it goes on with its next turn",
                error.replace(';', ",").trim_end_matches('.')
            )),
            None if self.has_lasted(agent) => self.holdup(cx, agent)?,
            None => None,
        })
    }

    /// The person's own agents that do not count as stalled only because this node cannot tell yet.
    pub fn maybe_stalled(self, cx: &Context) -> sync::Result<Vec<String>> {
        let mut names = Vec::new();
        for agent in cx.replica.agents().current() {
            // `judged` is brought up to date only at the end of a step.
            let is_known =
                self.monitor.judged.contains(&agent.id) && !self.presence(cx, agent).is_provisional;
            if cx.replica.roster().is_own(agent.person)
                && !is_known
                && self.stall(cx, agent)?.is_none()
            {
                names.push(agent.label.clone());
            }
        }
        Ok(names)
    }

    /// Whether something has held the agent up for a whole minute.
    pub fn has_lasted(self, agent: &Agent) -> bool {
        self.monitor.stalls.get(&agent.id) == Some(&None)
    }

    /// What will be a stall if it lasts. Mail that waits for a turn to end is not.
    fn holdup(self, cx: &Context, agent: &Agent) -> sync::Result<Option<String>> {
        let presence = self.presence(cx, agent);
        Ok(match presence.state {
            AgentState::Working if !presence.trouble.unsure => None,
            AgentState::Blocked => Some(presence.hold.unwrap_or("a dialog is open".into())),
            _ if presence.trouble.starting => presence.hold,
            _ if self.suspension(cx, agent).is_some() => None,
            _ => self.held(cx, agent)?.map(|hold| format!("its mail is held: {hold}")),
        })
    }
}

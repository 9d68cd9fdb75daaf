//! The loop guard's count. Agents answer each other politely for ever, and slowly enough to
//! pass any rate limit, so what is counted is not time but messages since a person's input.

use serde::{Deserialize, Serialize};
use tabmesh_sync::{
    self as sync, AgentId,
    mail::{Party, Stage, Stored},
};
use tabmesh_terminal::wire::Given;

use crate::hub::Hub;

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::hub) struct Depth {
    /// The keeper's number for the agent's present turn.
    turn: u64,
    /// The deepest message that the agent was given in that turn.
    deepest: u32,
    /// A person has released the messages up to this arrival, which count as depth 0.
    pub released: u64,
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

fn key(agent: AgentId) -> String {
    format!("depth/{:x}", agent.0)
}

impl Hub {
    pub(in crate::hub) fn depth(&self, agent: AgentId) -> sync::Result<Depth> {
        Ok(self.store().local(&key(agent))?.unwrap_or_default())
    }

    fn update_depth(
        &self,
        agent: AgentId,
        change: impl FnOnce(&mut Depth) -> sync::Result<()>,
    ) -> sync::Result<()> {
        let before = self.depth(agent)?;
        let mut depth = before;
        change(&mut depth)?;
        if depth == before { Ok(()) } else { self.store().set_local(&key(agent), &depth) }
    }

    /// The depth of what `sender` writes now.
    pub(super) fn next_depth(&self, sender: &Party) -> sync::Result<u32> {
        let Party::Agent(agent) = *sender else { return Ok(0) };
        let depth = self.depth(agent)?;
        let mut next_turn = None;
        for id in self.letters_under_way(agent) {
            next_turn = self.replica.mail().get(id)?.map(|stored| depth.of(&stored)).max(next_turn);
        }
        Ok(next_turn.unwrap_or(depth.deepest).saturating_add(1))
    }

    pub(in crate::hub) fn follow_turns(
        &self,
        agent: AgentId,
        ledger: &[Given],
        human_turn: u64,
    ) -> sync::Result<()> {
        self.update_depth(agent, |depth| {
            depth.given(human_turn, 0);
            for given in ledger {
                if let Some(stored) = self.replica.mail().get(given.id)? {
                    depth.given(given.turn, depth.of(&stored));
                }
            }
            Ok(())
        })
    }

    /// Counts what an agent has read for itself. With no tab it has no turns, and each
    /// reading stands for one.
    pub(super) fn count_reading(&self, reader: &Party, read: &[Stored]) -> sync::Result<()> {
        let Party::Agent(agent) = *reader else { return Ok(()) };
        // What was typed has been counted, in the turn that it started.
        let untyped = read.iter().filter(|stored| stored.stage < Stage::Unconfirmed);
        self.update_depth(agent, |depth| {
            if let Some(deepest) = untyped.map(|stored| depth.of(stored)).max() {
                let so_far = self.tabs.of(agent).map_or(0, |_| depth.deepest);
                depth.deepest = deepest.max(so_far);
            }
            Ok(())
        })
    }

    /// For a new tab, whose turns count from the start again.
    pub(in crate::hub) fn reset_depth(&self, agent: AgentId) -> sync::Result<()> {
        self.update_depth(agent, |depth| {
            (depth.turn, depth.deepest) = (0, 0);
            Ok(())
        })
    }

    /// A newly claimed task is fresh work, as a person's input is.
    pub(in crate::hub) fn start_afresh_on_task(&self, holder: &Party) -> sync::Result<()> {
        let Party::Agent(agent) = *holder else { return Ok(()) };
        self.update_depth(agent, |depth| {
            depth.deepest = 0;
            Ok(())
        })
    }

    /// A person lets the agent have all the mail that it is due so far.
    pub(in crate::hub) fn release(&mut self, agent: AgentId) -> sync::Result<()> {
        self.dirty.insert(agent);
        self.update_depth(agent, |depth| {
            (depth.deepest, depth.released) = (0, self.replica.mail().last_arrival()?);
            Ok(())
        })
    }
}

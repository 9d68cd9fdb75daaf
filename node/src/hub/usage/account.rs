//! One tab's files, and whose requests they hold.

use serde::{Deserialize, Serialize};
use tabmesh_harness::usage::Request;
use tabmesh_protocol::TaskId;
use tabmesh_sync::{self as sync, AgentId, mail::Party, usage::Spend};

use super::pending::clip;
use crate::hub::{context::Context, metering::Source};

const MOST_TASKS: usize = 16;

/// What is stored of one tab. It outlasts the tab, until the last lines are read.
#[derive(Serialize, Deserialize)]
pub(super) struct Account {
    pub agent: AgentId,
    /// The one that was named last comes last.
    pub sources: Vec<Source>,
    /// What the agent has held, each from a wall time on.
    tasks: Vec<(u64, Option<TaskId>)>,
}

impl Account {
    pub fn open(cx: &Context, agent: AgentId) -> sync::Result<Self> {
        Ok(Self { agent, sources: Vec::new(), tasks: vec![(0, held_task(cx, agent)?)] })
    }

    /// Says whether the agent holds another task than before.
    pub fn note_task(&mut self, cx: &Context) -> sync::Result<bool> {
        let task = held_task(cx, self.agent)?;
        let is_news = self.tasks.last().is_none_or(|&(_, last)| last != task);
        if is_news {
            self.tasks.push((cx.now.wall, task));
            self.tasks.drain(..self.tasks.len().saturating_sub(MOST_TASKS));
        }
        Ok(is_news)
    }

    pub fn spend(&self, Request { at, model, tokens, cost }: Request, now: u64) -> Spend {
        let (at, [input, cached, output]) = (at.min(now), tokens.0);
        let task = self.tasks.iter().rfind(|(since, _)| *since <= at).and_then(|(_, task)| *task);
        Spend { at, agent: self.agent, model: model.map(clip), task, input, cached, output, cost }
    }
}

/// Of several, the one that it took last.
fn held_task(cx: &Context, agent: AgentId) -> sync::Result<Option<TaskId>> {
    let claims = cx.replica.claims();
    let mut held = claims.of(&Party::Agent(agent))?;
    held.retain(|claim| claim.is_held());
    held.sort_by_key(|claim| claim.fence.unwrap_or(u64::MAX));
    for claim in held.iter().rev() {
        if let Some(task) = claims.resources(claim)?.iter().find_map(|it| it.as_task()) {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

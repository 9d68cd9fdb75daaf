//! What a move needs of the tabs.

use tabmesh_sync::{self as sync, AgentId, NodeId, roster::Agent};

use super::{
    Tabs, conversations, hosting,
    recipe::{self, Recipe},
};
use crate::hub::{
    code_job::{Arrival, Environment, Program},
    context::Context,
};

impl Tabs {
    /// From now on the agent's tab is offered no mail, or is again.
    pub fn hold_for_move(&mut self, cx: &mut Context, agent: AgentId, to: Option<NodeId>) {
        for tab in
            self.open.values_mut().filter(|it| it.record.agent == agent && it.moving_to != to)
        {
            tab.moving_to = to;
            cx.mark_dirty(agent);
        }
    }

    /// Returns the environment that it was started in.
    pub fn stop_for_move(&mut self, cx: &mut Context, agent: AgentId) -> sync::Result<Environment> {
        let env = self.supervisor.environment(agent);
        match self.of(agent) {
            Some(tab) if tab.is_stopping => {}
            Some(tab) => self.order_stop(cx, tab.id)?,
            None => self.supervisor.cancel(cx, Some(agent))?,
        }
        Ok(env)
    }

    pub fn start_soon(
        &mut self,
        cx: &Context,
        agent: AgentId,
        env: Environment,
    ) -> sync::Result<()> {
        self.supervisor.start_soon(cx, agent, env)
    }

    pub fn is_starting(&self, agent: AgentId) -> bool {
        self.of(agent).map_or(self.is_about_to_restart(agent), |tab| !tab.record.placed)
    }

    /// Becomes the host of an agent that has been handed over.
    pub fn adopt(&self, cx: &mut Context, agent: &Agent, arrival: &Arrival) -> sync::Result<()> {
        let Program { command, harness, restart, automated, setup } = arrival.program.clone();
        let (cwd, worktree, preferred) = (arrival.cwd.clone(), arrival.worktree, Vec::new());
        recipe::forget(cx, agent.id)?;
        Recipe { command, harness, cwd, preferred, worktree, restart, automated, setup }
            .save(cx, agent.id)?;
        recipe::set_folder(cx, agent.id, arrival.folder.clone(), None)?;
        if let Some(conversation) = &arrival.belongings.conversation {
            conversations::set_conversation(cx, agent.id, conversation)?;
        }
        hosting::take_on(cx, agent)
    }
}

pub fn program_of(cx: &Context, agent: AgentId) -> sync::Result<Program> {
    let Recipe { command, harness, restart, automated, setup, .. } = Recipe::load(cx, agent)?;
    Ok(Program { command, harness, restart, automated, setup })
}

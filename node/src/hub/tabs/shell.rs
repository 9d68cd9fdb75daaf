//! `shell`: a tab of its own for a person's shell, where an agent works.

use tabmesh_protocol::{
    Code, Error, Name, limits,
    reply::Launched,
    request::{Run, Shell},
};
use tabmesh_sync::{self as sync, mail::Party};

use super::{Tab, Tabs, Wait, conversations, hosting, recipe, run::PATIENCE};
use crate::hub::{
    caller::Caller, context::Context, departures, error::Result, outcome::Outcome, peers::Peers,
};

/// Characters that are left for `-sh` and a number.
const SUFFIX: usize = 8;

impl Tabs {
    pub fn shell(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        call: &Shell,
    ) -> Result<Outcome<Wait>> {
        let agent = cx.names().find_agent(&call.name)?.clone();
        cx.scope = agent.root().map(Into::into);
        if agent.host != cx.me() {
            let name = agent.short_label().into();
            let call = Shell { name, caller_env: None, size: call.size };
            return peers.forward(cx, caller, agent.host, call, None);
        }
        let is_its = |tab: &&Tab| tab.record.shell_of == Some(agent.id) && !tab.is_stopping;
        if let Some(Tab { record, pid, .. }) = self.all().find(is_its) {
            let (&Some(pid), true) = (pid, record.placed) else { return Ok(still_starting()) };
            let (name, node) = (cx.names().label(&Party::Agent(record.agent)), cx.names().here());
            return Ok(Launched { name, node, pid, notes: Vec::new() }.into());
        }
        let run = Run {
            name: free_name(cx, &agent.name),
            cwd: Some(recipe::must_have_a_workplace(cx, agent.id)?.folder),
            caller_env: call.caller_env.clone(),
            size: call.size,
            ..Run::default()
        };
        let outcome = self.run(cx, peers, caller, &run)?;
        let started =
            self.all().find(|tab| !tab.record.placed && tab.record.name.as_str() == run.name);
        if let Some(id) = started.map(|tab| tab.id) {
            self.change_record(cx, id, |record| record.shell_of = Some(agent.id))?;
        }
        Ok(outcome)
    }
}

fn still_starting() -> Outcome<Wait> {
    let error = Error::new(Code::TimedOut, "its shell has not finished starting", "try again");
    Outcome::Retry(error, PATIENCE)
}

fn free_name(cx: &Context, agent: &Name) -> String {
    let stem = String::from_iter(agent.as_str().chars().take(limits::NAME - SUFFIX));
    let (mut name, mut number) = (format!("{stem}-sh"), 1);
    while cx.names().candidates(&name).iter().any(|it| cx.names().is_in_scope(it.root())) {
        number += 1;
        name = format!("{stem}-sh{number}");
    }
    name
}

/// A shell leaves no name behind, unless it is being moved or a harness has had a conversation in it.
pub fn handle_end(cx: &mut Context, Tab { record, .. }: &Tab) -> sync::Result<()> {
    let is_spent = record.shell_of.is_some()
        && cx.names().is_member()
        && departures::of(cx, record.agent)?.is_none()
        && conversations::last_conversation(cx, record.agent)?.is_none();
    let agent = cx.replica.agents().get(record.agent).filter(|it| is_spent && it.host == cx.me());
    agent.cloned().map_or(Ok(()), |agent| hosting::strike_off(cx, agent))
}

//! Views, commands and tools: who may use each, on which node, and what the host's answer becomes.

use std::time::Duration;

use serde_json::Value;
use tabmesh_protocol::{
    Code, Error, Remedy, Size, hint, limits,
    reply::{Plan, Slot, View, Work},
    request::{CallTool, Render, RunCommand},
};
use tabmesh_sync::roster::Agent;

use super::{
    Plugins, Wait,
    calls::Answer,
    offering::{self, Item},
    plan, text,
};
use crate::hub::{
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    outcome::Outcome,
    peers::Peers,
    validate,
};

const RENDER: Duration = Duration::from_secs(5);
/// Either may wait for a build, a model or a person.
const COMMAND_OR_TOOL: Duration = Duration::from_secs(60 * 60);

/// What a request has asked of the host.
#[derive(Debug)]
pub struct Asked {
    /// For errors.
    what: String,
    kind: Kind,
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    Render(Size),
    Command,
    Tool,
}

impl Kind {
    fn patience(self) -> Duration {
        if matches!(self, Self::Render(_)) { RENDER } else { COMMAND_OR_TOOL }
    }
}

impl Plugins {
    pub(super) fn render(
        &mut self,
        cx: &Context,
        peers: &Peers,
        caller: &Caller,
        call: &Render,
    ) -> Result<Outcome<Wait>> {
        let agent = call.agent.as_deref().map(|name| cx.names().find_agent(name)).transpose()?;
        let (label, size) = (agent.map(|agent| agent.label.clone()), call.size);
        if let Some(agent) = agent.filter(|agent| agent.host != cx.me()) {
            let call = Render { agent: label, ..call.clone() };
            return peers.forward(cx, caller, agent.host, call, None);
        }
        let views = &self.offering.views;
        let has_status = views.iter().any(|view| view.slot == Slot::Status);
        if call.view.is_none() && !has_status && !self.host.is_coming(cx) {
            return Ok(Plan::default().into());
        }
        if let Some(retry) = self.await_host(cx)? {
            return Ok(retry);
        }
        let view = call.view.as_deref().map(|name| offering::find(views.iter(), "view", name));
        let view = view.transpose()?;
        let what = view.map_or("the status line".into(), Item::describe);
        let work = Work::Render { view: view.map(|view| view.name.clone()), agent: label, size };
        self.ask(cx, caller, agent, work, Asked { what, kind: Kind::Render(size) })
    }

    pub fn find_panel(&self, name: &str) -> Result<&View> {
        let panels = self.offering.views.iter().filter(|view| view.slot == Slot::Panel);
        Ok(offering::find(panels, "panel", name)?)
    }

    pub(super) fn run_command(
        &mut self,
        cx: &Context,
        peers: &Peers,
        caller: &Caller,
        call: &RunCommand,
    ) -> Result<Outcome<Wait>> {
        let line = validate::prose("command", &call.line)?;
        let line = line.trim_start_matches([':', '/']).trim_start();
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if name.is_empty() {
            return refuse(Code::Usage, "the command is empty", "give its name");
        }
        if let Some(retry) = self.await_host(cx)? {
            return Ok(retry);
        }
        let command = offering::find(self.offering.commands.iter(), "command", name)?;
        let name = command.name.clone();
        let agent = match &call.agent {
            Some(agent) => Some(cx.names().find_agent(agent)?),
            None => own_agent(cx, caller),
        };
        if !command.for_agent {
            caller.must_be_a_person(&format!("run the command {name}"))?;
        } else if agent.is_none_or(|agent| caller.agent() != Some(agent.id)) {
            caller.must_be_a_person(&format!("run the command {name} on another"))?;
        }
        let label = agent.map(|agent| agent.label.clone());
        match agent {
            None if command.for_agent => {
                let hint = hint!("select one, or name it with {}", Remedy::give("agent", "agent"));
                refuse(Code::Usage, format!("the command {name} acts on an agent"), hint)
            }
            Some(agent) if command.for_agent && agent.host != cx.me() => {
                let call = RunCommand { agent: label, ..call.clone() };
                peers.forward(cx, caller, agent.host, call, None)
            }
            _ => {
                let asked = Asked { what: command.describe(), kind: Kind::Command };
                let work = Work::Command { name, argument: argument.trim().into(), agent: label };
                self.ask(cx, caller, agent, work, asked)
            }
        }
    }

    pub(super) fn call_tool(
        &mut self,
        cx: &Context,
        caller: &Caller,
        call: &CallTool,
    ) -> Result<Outcome<Wait>> {
        if let Some(retry) = self.await_host(cx)? {
            return Ok(retry);
        }
        let tool = offering::find(self.offering.tools.iter(), "tool", &call.name)?;
        call.arguments.values().try_for_each(validate::nesting)?;
        let agent = own_agent(cx, caller);
        let work = Work::Tool {
            name: tool.name.clone(),
            arguments: call.arguments.clone(),
            agent: agent.map(|agent| agent.label.clone()),
        };
        self.ask(cx, caller, agent, work, Asked { what: tool.describe(), kind: Kind::Tool })
    }

    fn ask(
        &mut self,
        cx: &Context,
        caller: &Caller,
        agent: Option<&Agent>,
        work: Work,
        asked: Asked,
    ) -> Result<Outcome<Wait>> {
        self.invoke(cx, caller, agent, work)?;
        let patience = asked.kind.patience();
        Ok(Outcome::Wait(Wait::Answer(asked), patience))
    }
}

fn own_agent<'a>(cx: &'a Context, caller: &Caller) -> Option<&'a Agent> {
    cx.replica.agents().get(caller.agent()?)
}

impl Asked {
    pub(super) fn conclude(&self, answer: Answer) -> Result<Outcome<Wait>> {
        let (what, hint) = (&self.what, "logs/plugins.log in the node's home may say more");
        let value = match answer {
            Answer::Value(value) => value,
            Answer::Raised(error) => {
                return refuse(Code::Failed, format!("{what} failed: {error}"), hint);
            }
            Answer::Lost(error) => {
                let message = format!("{what} did not finish: {error}");
                return Err(Error { message, ..error }.into());
            }
            Answer::Late => {
                let message = format!("{what} took more than {} s", self.kind.patience().as_secs());
                return refuse(Code::TimedOut, message, hint);
            }
        };
        match self.kind {
            Kind::Render(size) => plan::check(value, size).map(Outcome::from).or_else(|fault| {
                let hint = "mend the plugin, and run `tabmesh plugin reload`";
                refuse(Code::Invalid, format!("{what} gave a bad render plan: {fault}"), hint)
            }),
            Kind::Command => Ok(words(value).as_deref().map(text::prose).into()),
            Kind::Tool => match words(value).unwrap_or_default() {
                text if text.len() > limits::BODY => refuse(
                    Code::TooLarge,
                    format!("{what} gave more than 1 MiB"),
                    "ask it for less",
                ),
                text => Ok(text.into()),
            },
        }
    }
}

fn words(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

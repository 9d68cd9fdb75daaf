//! Asking plugins' approval rules about a permission request.

use std::time::Duration;

use serde_json::Value;
use tabmesh_protocol::{
    reply::{RuleAnswer, RuleRequest, Work},
    request::{Dialog, Permit},
};
use tabmesh_sync::roster::Agent;

use super::{
    Plugins,
    calls::Answer,
    host::{LOADING, State},
    text,
};
use crate::hub::{caller::Caller, context::Context, validate};

/// A rule may copy a file, or ask a model.
const RULE: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq)]
pub enum Opinion {
    None,
    Given(RuleAnswer),
    /// There may be a rule against it, which could not be asked.
    Unknown,
}

/// A permission request that waits for plugins' rules.
#[derive(Debug, Clone)]
pub struct Consultation {
    pub caller: Caller,
    pub call: Permit,
    stage: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Stage {
    New,
    AwaitingHost,
    Asked,
}

#[derive(Debug, PartialEq)]
pub enum Progress {
    Done(Opinion),
    /// Consult again in each step, and for the last time after this long.
    Wait(Duration),
    Pending,
}

impl Consultation {
    pub fn new(caller: &Caller, call: &Permit) -> Self {
        Self { caller: caller.clone(), call: call.clone(), stage: Stage::New }
    }
}

impl Plugins {
    pub fn consult(&mut self, cx: &Context, it: &mut Consultation, is_late: bool) -> Progress {
        let Consultation { caller, call, stage } = it;
        if *stage == Stage::Asked {
            let answer = self.calls.take_answer(caller.client, is_late);
            return answer.map_or(Progress::Pending, |answer| Progress::Done(opinion(answer)));
        }
        let is_denied = call.ruling.as_ref().is_some_and(|ruling| !ruling.allow);
        let matters = call.dialog != Dialog::Only && !is_denied && self.may_have_rules();
        let agent = caller.agent().and_then(|agent| cx.replica.agents().get(agent));
        let Some(agent) = agent.filter(|_| matters) else { return Progress::Done(Opinion::None) };
        if *self.host.state() == State::Ready {
            let work = request(agent, call).map(|request| Work::Rule { request });
            if work.is_some_and(|work| self.invoke(cx, caller, Some(agent), work).is_ok()) {
                *stage = Stage::Asked;
                return Progress::Wait(RULE);
            }
        }
        match std::mem::replace(stage, Stage::AwaitingHost) {
            _ if is_late || !self.host.is_coming(cx) => Progress::Done(Opinion::Unknown),
            Stage::New => Progress::Wait(LOADING),
            _ => Progress::Pending,
        }
    }

    fn may_have_rules(&self) -> bool {
        self.offering.has_rules || !self.is_offering_known
    }
}

/// `None` for one that the host could not read.
fn request(agent: &Agent, call: &Permit) -> Option<RuleRequest> {
    let input = match serde_json::from_str(&call.input) {
        _ if call.input.trim().is_empty() => Value::Null,
        input => input.ok().filter(|input| !validate::is_too_deep(input))?,
    };
    Some(RuleRequest {
        agent: agent.label.clone(),
        tool: call.tool.clone(),
        subject: call.subject.clone(),
        input,
        cwd: call.cwd.clone(),
        turn: call.turn.clone(),
        allowed_by: call.ruling.as_ref().map(|ruling| ruling.rule.clone()),
    })
}

fn opinion(answer: Answer) -> Opinion {
    let Answer::Value(value) = answer else { return Opinion::Unknown };
    match serde_json::from_value(value) {
        Ok(Some(RuleAnswer { plugin, verdict, reason })) => Opinion::Given(RuleAnswer {
            plugin: text::label(&plugin),
            verdict,
            reason: reason.as_deref().map(text::prose),
        }),
        Ok(None) => Opinion::None,
        Err(_) => Opinion::Unknown,
    }
}

//! Allowing a call for good, in its agent's project.

use tabmesh_harness::Rule;
use tabmesh_protocol::{
    reply::RuleVerdict,
    request::{Permit, Ruling},
};
use tabmesh_sync::AgentId;

use crate::hub::{caller::Caller, code_job::Always, context::Context, plugins::Opinion};

/// The request, with the ruling of its agent's project.
pub fn in_project(cx: &Context, caller: &Caller, call: &Permit) -> Permit {
    let rule = caller.agent().and_then(|agent| call.allowed_in.get(root(cx, agent)?));
    let allowed = rule.map(|rule| Ruling { allow: true, rule: rule.clone() });
    Permit { ruling: call.ruling.clone().or(allowed), ..call.clone() }
}

/// None where the rule would be overruled.
pub fn offer(cx: &Context, agent: AgentId, call: &Permit, opinion: &Opinion) -> Option<Always> {
    let plugin_asks = matches!(opinion, Opinion::Given(it) if it.verdict == RuleVerdict::Ask);
    let root = root(cx, agent).filter(|_| !call.must_ask && !plugin_asks)?;
    let rule = Rule::exactly(&call.tool, &call.subject);
    Some(Always { root: root.into(), project: cx.names().project(root), rule })
}

fn root(cx: &Context, agent: AgentId) -> Option<&str> {
    cx.replica.agents().get(agent)?.root()
}

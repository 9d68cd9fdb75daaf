//! `approvals`, `approve` and `deny`.

use serde_json::{Map, Value};
use tabmesh_protocol::{
    reply::{Approval, Decision},
    request::{Approvals, Decide, Decisions},
};

use crate::{
    context::Context,
    failure::Outcome,
    render::{age, indent, inline},
};

#[derive(clap::Args)]
pub struct List {
    /// Print what became of this node's latest requests, and who decided
    #[arg(long)]
    log: bool,
    /// How many of those [default: 50]
    #[arg(long, value_name = "N", requires = "log")]
    last: Option<u64>,
}

#[derive(clap::Args)]
pub struct Approve {
    /// The request
    id: String,
    /// Always, in the agent's project: add a rule for exactly this to its node's config.toml
    #[arg(long)]
    always: bool,
}

#[derive(clap::Args)]
pub struct Deny {
    /// The request
    id: String,
    /// What to tell the model
    reason: Option<String>,
}

pub fn list(cx: &Context, List { log, last }: List) -> Outcome {
    if log {
        return cx.print(&cx.call(Decisions { last })?, |log| match log[..] {
            [] => "no decisions".into(),
            _ => log.iter().map(decided).collect(),
        });
    }
    cx.print(&cx.call(Approvals {})?, |open| match open[..] {
        [] => "no open requests".into(),
        _ => open.iter().map(waiting).collect(),
    })
}

pub fn approve(cx: &Context, Approve { id, always }: Approve) -> Outcome {
    cx.print(&cx.call(Decide { id, allow: true, always, reason: None })?, decided)
}

pub fn deny(cx: &Context, Deny { id, reason }: Deny) -> Outcome {
    cx.print(&cx.call(Decide { id, allow: false, always: false, reason })?, decided)
}

fn waiting(approval: &Approval) -> String {
    let only = if approval.answerable { "" } else { "; only its own dialog can answer" };
    describe(approval, &format!("{}{only}", age(approval.at)))
}

fn decided(Decision { approval, resolution, by, decided_at }: &Decision) -> String {
    describe(approval, &format!("{resolution} by {by}, {}", age(*decided_at)))
}

fn describe(
    Approval { id, agent, node, tool, subject, input, .. }: &Approval,
    state: &str,
) -> String {
    let lines = [vec![subject.clone()], rest(input, subject)].concat();
    let text = Approval::escaped(&lines.join("\n"));
    format!("{}\n{}", inline(&format!("{id} {agent} on {node}, {tool}: {state}")), indent(&text))
}

/// A line for each of a tool's arguments that its subject does not show.
fn rest(input: &str, subject: &str) -> Vec<String> {
    match serde_json::from_str::<Map<String, Value>>(input) {
        _ if input == subject => Vec::new(),
        Ok(fields) => {
            let others = fields.iter().filter(|(_, value)| value.as_str() != Some(subject));
            others.map(|(name, value)| format!("{name}: {value}")).collect()
        }
        Err(_) => vec![input.into()],
    }
}

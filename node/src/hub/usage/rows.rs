//! The reply to `usage`: spends, added up by the keys that were asked for.

use std::collections::BTreeMap;

use tabmesh_protocol::{
    TaskId,
    reply::{ContextUse, UsageKey, UsageRow},
    request::Usage,
};
use tabmesh_sync::{self as sync, AgentId, mail::Party, roster::Agent, usage::Spend};

use super::{gauge, local, project_of, quotas, scan};
use crate::hub::context::Context;

const HOUR: u64 = 3_600_000;

/// Its fields are in the order by which rows are sorted.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    day: Option<String>,
    hour: Option<u64>,
    project: Option<String>,
    task: Option<TaskId>,
    /// A name that has been given up may be another agent's now.
    agent: Option<(String, AgentId)>,
    model: Option<String>,
}

struct Sum {
    tokens: [u64; 3],
    /// `None` if that of any part is unknown.
    cost: Option<f64>,
}

pub fn rows(cx: &Context, call: &Usage) -> sync::Result<Vec<UsageRow>> {
    let by = if call.by.is_empty() { &[UsageKey::Agent, UsageKey::Model][..] } else { &call.by };
    let mut sums = BTreeMap::<_, Option<Sum>>::new();
    scan(cx, call.since.unwrap_or(0)..call.until.unwrap_or(u64::MAX), |spend| {
        let sum = sums.entry(Group::of(cx, by, &spend)).or_default();
        let Sum { tokens, cost } = sum.get_or_insert(Sum { tokens: [0; 3], cost: Some(0.0) });
        for (sum, more) in tokens.iter_mut().zip([spend.input, spend.cached, spend.output]) {
            *sum = sum.saturating_add(more);
        }
        *cost = cost.zip(cost_of(cx, &spend)).map(|(cost, more)| cost + more);
    })?;
    for agent in cx.replica.agents().ever().filter(|_| by.contains(&UsageKey::Agent)) {
        if tells_nothing(cx, agent)? {
            sums.entry(Group::of_agent(cx, by, agent.id)).or_default();
        }
    }
    sums.into_iter().map(|(group, sum)| row(cx, group, sum)).collect()
}

impl Group {
    fn of_agent(cx: &Context, by: &[UsageKey], agent: AgentId) -> Self {
        let project = project_of(cx, agent).filter(|_| by.contains(&UsageKey::Project));
        let name = || match cx.replica.agents().get(agent) {
            Some(known) if !known.is_forgotten() => cx.names().address(known).into(),
            _ => cx.names().label(&Party::Agent(agent)),
        };
        Self {
            project: project.map(|root| cx.names().project(root)),
            agent: by.contains(&UsageKey::Agent).then(|| (name(), agent)),
            ..Self::default()
        }
    }

    fn of(cx: &Context, by: &[UsageKey], spend: &Spend) -> Self {
        let has = |key| by.contains(&key);
        Self {
            day: has(UsageKey::Day).then(|| local(cx, spend.at).date().to_string()),
            hour: has(UsageKey::Hour).then(|| spend.at - spend.at % HOUR),
            task: spend.task.filter(|_| has(UsageKey::Task)),
            model: spend.model.clone().filter(|_| has(UsageKey::Model)),
            ..Self::of_agent(cx, by, spend.agent)
        }
    }
}

/// Whether it is this person's, and what it runs has yet to tell of any tokens.
pub fn tells_nothing(cx: &Context, agent: &Agent) -> sync::Result<bool> {
    if agent.is_forgotten() || !cx.replica.roster().is_own(agent.person) {
        return Ok(false);
    }
    let is_another = |told: &str| agent.harness.as_ref().is_some_and(|it| it.as_str() != told);
    Ok(gauge(cx, agent.id)?.is_none_or(|gauge| is_another(&gauge.harness)))
}

/// In billionths.
pub fn cost_of(cx: &Context, spend: &Spend) -> Option<f64> {
    let price = spend.model.as_ref().and_then(|model| cx.config.prices.of(model));
    let priced = price.map(|price| price.of(spend.input, spend.cached, spend.output) * 1e9);
    priced.or(spend.cost.map(|cost| cost as f64))
}

fn row(cx: &Context, group: Group, sum: Option<Sum>) -> sync::Result<UsageRow> {
    let Group { day, hour, project, task, agent, model } = group;
    let [input, cached, output] = sum.as_ref().map_or([None; 3], |sum| sum.tokens.map(Some));
    let cost = sum.as_ref().and_then(|sum| sum.cost).map(|cost| cost.round() / 1e9);
    let (agent, id) = agent.unzip();
    let (context, quotas) = match id.filter(|_| sum.is_some()) {
        Some(id) => {
            let gauge = gauge(cx, id)?;
            let context =
                gauge.and_then(|it| Some(ContextUse { used: it.context?, window: it.window }));
            (context, quotas(cx, id)?)
        }
        None => (None, Vec::new()),
    };
    Ok(UsageRow {
        agent,
        model,
        input,
        cached,
        output,
        cost,
        project,
        task,
        day,
        hour,
        context,
        quotas,
    })
}

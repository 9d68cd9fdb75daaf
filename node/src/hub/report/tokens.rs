//! What each agent used in a period, and when.

use std::{collections::BTreeMap, ops::Range};

use tabmesh_protocol::reply::Used;
use tabmesh_sync::{self as sync, AgentId, roster::Agent, usage::Spend};

use crate::hub::{context::Context, usage};

const MOST_STEPS: u64 = 96;
const MINUTE: u64 = 60_000;

pub struct Tokens {
    /// In milliseconds. Spends are counted by the minute.
    pub step: u64,
    pub total: Used,
    by_agent: BTreeMap<AgentId, Used>,
    steps: usize,
}

impl Tokens {
    pub fn read(cx: &Context, period: &Range<u64>) -> sync::Result<Self> {
        let length = (period.end - period.start).max(1);
        let step = length.div_ceil(MOST_STEPS).next_multiple_of(MINUTE);
        let steps = length.div_ceil(step) as usize;
        let mut tokens = Self { step, total: Used::default(), by_agent: BTreeMap::new(), steps };
        usage::scan(cx, period.start..u64::MAX, |spend| {
            let index = (((spend.at - period.start) / step) as usize).min(steps - 1);
            let cost = usage::cost_of(cx, &spend).map(|billionths| billionths / 1e9);
            for used in [&mut tokens.total, tokens.by_agent.entry(spend.agent).or_default()] {
                if used.input.is_none() {
                    *used = Used { cost: Some(0.0), ..nothing(steps) };
                }
                add(used, &spend, index, cost);
            }
        })?;
        Ok(tokens)
    }

    /// With no spends, it has used nothing only if its harness is known to tell.
    pub fn take(&mut self, cx: &Context, agent: &Agent) -> sync::Result<Used> {
        Ok(match self.by_agent.remove(&agent.id) {
            Some(used) => used,
            None if agent.is_forgotten() || usage::tells_nothing(cx, agent)? => Used::default(),
            None => nothing(self.steps),
        })
    }
}

fn nothing(steps: usize) -> Used {
    Used { input: Some(0), cached: Some(0), output: Some(0), cost: None, series: vec![0; steps] }
}

fn add(used: &mut Used, spend: &Spend, index: usize, cost: Option<f64>) {
    let sum = |sum: Option<u64>, more| sum.map(|sum| sum.saturating_add(more));
    used.input = sum(used.input, spend.input);
    used.cached = sum(used.cached, spend.cached);
    used.output = sum(used.output, spend.output);
    used.cost = used.cost.zip(cost).map(|(cost, more)| cost + more);
    used.series[index] =
        used.series[index].saturating_add(spend.input).saturating_add(spend.output);
}

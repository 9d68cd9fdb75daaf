//! The tokens that this person's agents have used: what every machine has reported, and what this
//! one has counted since. [`Meter`] does the counting.

mod account;
mod meter;
mod pending;
mod rows;

use std::ops::Range;

use jiff::{Timestamp, ZonedDateTime};
use tabmesh_protocol::reply::Quota;
use tabmesh_sync::{
    self as sync, AgentId,
    roster::Agent,
    usage::{Gauge, Spend},
};

pub use self::{
    meter::{Meter, Wait, forget_progress},
    rows::{cost_of, rows, tells_nothing},
};
use super::context::Context;

/// Whose tokens count.
#[derive(Debug, Clone, Copy)]
pub enum Scope<'a> {
    Agent(AgentId),
    /// By its root commit.
    Project(&'a str),
    Person,
}

/// The input and output tokens since midnight.
pub fn today(cx: &Context, scope: Scope) -> sync::Result<u64> {
    let mut tokens = 0u64;
    scan(cx, day(cx), |spend| {
        let counts = match scope {
            Scope::Agent(agent) => spend.agent == agent,
            Scope::Project(root) => project_of(cx, spend.agent) == Some(root),
            Scope::Person => true,
        };
        if counts {
            tokens = tokens.saturating_add(spend.input).saturating_add(spend.output);
        }
    })?;
    Ok(tokens)
}

/// The wall times of today, in this machine's time zone.
pub fn day(cx: &Context) -> Range<u64> {
    let now = local(cx, cx.now.wall);
    let start = |day: ZonedDateTime| {
        u64::try_from(day.start_of_day().ok()?.timestamp().as_millisecond()).ok()
    };
    let end = now.tomorrow().ok().and_then(start);
    start(now).unwrap_or(0)..end.unwrap_or(u64::MAX)
}

/// Those that have not been reset since the harness told of them.
pub fn quotas(cx: &Context, agent: AgentId) -> sync::Result<Vec<Quota>> {
    let all = gauge(cx, agent)?.into_iter().flat_map(|gauge| gauge.quotas);
    let current = all.filter(|quota| quota.resets_at.is_none_or(|at| cx.now.wall < at));
    let shown = |sync::usage::Quota { name, used_percent, resets_at }| Quota {
        name,
        used_percent,
        resets_at,
    };
    Ok(current.map(shown).collect())
}

/// Visits what was spent in this span of wall time.
pub fn scan(cx: &Context, span: Range<u64>, mut visit: impl FnMut(Spend)) -> sync::Result<()> {
    cx.replica.usage().scan(span.start, span.end, &mut visit)?;
    let unsent = pending::unsent(cx)?.spends.into_iter();
    unsent.filter(|spend| span.contains(&spend.at)).for_each(visit);
    Ok(())
}

fn gauge(cx: &Context, agent: AgentId) -> sync::Result<Option<Gauge>> {
    match pending::unsent(cx)?.gauges.into_iter().find(|gauge| gauge.agent == agent) {
        None => cx.replica.usage().gauge(agent),
        unsent => Ok(unsent),
    }
}

fn project_of(cx: &Context, agent: AgentId) -> Option<&str> {
    cx.replica.agents().get(agent).and_then(Agent::root)
}

fn local(cx: &Context, wall: u64) -> ZonedDateTime {
    let moment = i64::try_from(wall).ok().and_then(|it| Timestamp::from_millisecond(it).ok());
    moment.unwrap_or(Timestamp::MAX).to_zoned_datetime(cx.config.zone.clone())
}

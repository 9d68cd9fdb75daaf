//! Providers' usage limits. When a turn fails, the harness's transcript is read for the time at
//! which one ends. That is done here and not in the keeper, so that it holds for every kind of agent.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tabmesh_protocol::{
    TabId,
    reply::{Suspension, SuspensionCause},
};
use tabmesh_sync::{self as sync, AgentId, Local, roster::Agent};
use tabmesh_terminal::wire::{Activity, Report, Waking};

use super::Delivery;
use crate::hub::{
    context::Context,
    event::Event,
    io::{Effect, FailedTurn, Reset},
    tab_record::Kind,
    tabs::{self, Tab, Tabs},
};

const LIMITS: Local<BTreeMap<AgentId, UsageLimit>> = Local::new("usage-limits");
/// No plan has a longer window than a month, so a later time is a mistake.
const LONGEST: Duration = Duration::from_hours(32 * 24);

/// Both are wall times.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct UsageLimit {
    pub resets_at: u64,
    /// Later, for a harness that goes on by itself and must be given the time to.
    pub ends_at: u64,
}

/// A tab's last turn, which has failed. The count of turns would not tell it from the next, since
/// that rises while the agent is still idle.
pub(super) struct Failure {
    error: String,
    is_being_read: bool,
}

/// Those of this node's agents that have yet to end.
pub fn usage_limits(cx: &Context) -> sync::Result<BTreeMap<AgentId, UsageLimit>> {
    let mut limits = LIMITS.get_or_default(cx.store())?;
    limits.retain(|_, limit| cx.now.wall < limit.ends_at);
    Ok(limits)
}

pub fn at_usage_limit(cx: &Context, Agent { label, .. }: &Agent, resets_at: u64) -> Suspension {
    let moment = Timestamp::from_millisecond(resets_at.cast_signed()).unwrap_or(Timestamp::MAX);
    let time = moment.to_zoned_datetime(cx.config.zone.clone()).strftime("%F %R %Z").to_string();
    let reason = format!(
        "{label} is at its usage limit until {time}; \
         it then goes on by itself, and `tabmesh deliver {label}` tries now"
    );
    Suspension { cause: SuspensionCause::UsageLimit, until: Some(resets_at), reason }
}

/// What the agent's keeper is to be told.
pub(super) fn waking(cx: &Context, agent: AgentId) -> sync::Result<Waking> {
    let goes_on = |limit: &UsageLimit| limit.ends_at > limit.resets_at;
    Ok(match cx.suspension(agent) {
        None => Waking::Allowed,
        Some(_) if usage_limits(cx)?.get(&agent).is_some_and(goes_on) => Waking::LeftToHarness,
        Some(_) => Waking::Suspended,
    })
}

pub(super) fn set(cx: &mut Context, agent: AgentId, limit: Option<UsageLimit>) -> sync::Result<()> {
    let mut limits = usage_limits(cx)?;
    if limits.remove(&agent) == limit {
        return Ok(());
    }
    limits.extend(limit.map(|limit| (agent, limit)));
    cx.publish(Event::UsageLimit);
    LIMITS.set(cx.store(), &limits)
}

impl Delivery {
    /// Whether a turn has failed, and it is not yet known if a usage limit was the cause.
    pub fn is_reading_failure(&self, tab: TabId) -> bool {
        self.queues
            .get(&tab)
            .and_then(|queue| queue.failure.as_ref())
            .is_some_and(|it| it.is_being_read)
    }

    /// Whether the tab's error is one that a person should see to.
    pub fn has_fault(&self, tab: TabId) -> bool {
        self.queues.get(&tab).is_some_and(|queue| queue.has_fault)
    }

    pub(super) fn follow_failures(
        &mut self,
        cx: &mut Context,
        tab: &Tab,
        report: &Report,
    ) -> sync::Result<()> {
        let (agent, turn, queue) = (tab.record.agent, report.turn, self.queue(tab.id));
        let is_idle = report.activity == Activity::Idle && !tab.record.displaced;
        let Some(error) = &report.trouble.error else {
            (queue.failure, queue.has_fault) = (None, false);
            // A turn has worked, as after its person has logged in to another account.
            return if is_idle && turn > 0 { set(cx, agent, None) } else { Ok(()) };
        };
        let failed = tabs::last_conversation(cx, agent)?.and_then(|it| {
            Some(FailedTurn { agent, harness: it.harness, transcript: it.transcript? })
        });
        match failed {
            None => queue.has_fault = true,
            Some(_) if !is_idle => queue.failure = None,
            Some(_) if queue.failure.as_ref().is_some_and(|failure| failure.error == *error) => {}
            Some(failed) => {
                queue.failure = Some(Failure { error: error.clone(), is_being_read: true });
                cx.effect(Effect::ReadLimit(tab.id, failed));
            }
        }
        Ok(())
    }

    /// With no time known, the gate's and the driver's back-off holds.
    pub fn handle_limit(
        &mut self,
        cx: &mut Context,
        tabs: &Tabs,
        id: TabId,
        (agent, reset): (AgentId, Option<Reset>),
    ) -> sync::Result<()> {
        cx.mark_dirty(agent);
        // A harness that was run for one turn has exited, and will not go on.
        let kind = tabs.get(id).map(|tab| tab.record.kind());
        let has_exited = matches!(kind, None | Some(Some(Kind::Driven { .. })));
        let plausible = cx.now.wall..cx.now.wall + LONGEST.as_millis() as u64;
        let limit =
            reset.filter(|it| plausible.contains(&it.at)).map(|Reset { at, goes_on_within }| {
                let grace =
                    if has_exited { 0 } else { goes_on_within.min(LONGEST).as_millis() as u64 };
                UsageLimit { resets_at: at, ends_at: at + grace }
            });
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.failure.iter_mut().for_each(|failure| failure.is_being_read = false);
            let report = tabs.get(id).and_then(|tab| tab.report.as_ref());
            queue.has_fault =
                limit.is_none() && report.is_some_and(|it| it.trouble.error.is_some());
        }
        set(cx, agent, limit)
    }
}

//! Which of this person's agents nothing may wake: those that are paused, over a budget, or at
//! their provider's usage limit.
//!
//! Each of their machines works that out from the same records, and puts it in the [`Context`],
//! where every part that would wake an agent looks.

mod budgets;
mod overruns;
mod requests;
mod rules;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, mem, time::Duration};

use tabmesh_protocol::{
    Change, MessageId,
    reply::{Subject, Suspension, SuspensionCause},
};
use tabmesh_sync::{self as sync, AgentId, Local, mail::Party, roster::Agent};

use self::{
    budgets::{Holder, own_agents},
    rules::Rules,
};
pub use self::{
    overruns::Overruns,
    requests::{declare, must_allow_delivery},
};
use super::{changes, context::Context, delivery, notices, usage};

/// The notices of the budgets that are spent, each to be withdrawn once that is no longer so.
const TOLD: Local<Vec<MessageId>> = Local::new("budget-notices");

pub struct Suspensions {
    rules: Rules,
    is_dirty: bool,
    /// The wall time at which the first of them ends by itself.
    next_end: Option<u64>,
    /// The version and the notice of each spent budget, if the person's mail may not match them.
    untold: Option<Vec<(String, String)>>,
}

impl Suspensions {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        Ok(Self { rules: Rules::read(cx)?, is_dirty: true, next_end: None, untold: None })
    }

    pub fn mark_dirty(&mut self) {
        self.is_dirty = true;
    }

    pub fn handle_usage(&mut self) {
        self.is_dirty |= self.rules.has_caps();
    }

    /// Its agents come along, and so must not be let loose.
    pub fn handle_left_mesh(&self, cx: &mut Context) -> sync::Result<()> {
        self.rules.carry_over(cx)
    }

    /// Whether any budget applies to an agent.
    pub fn is_capped(&self, cx: &Context, agent: AgentId) -> bool {
        let mut holders = cx.replica.agents().get(agent).into_iter().flat_map(Holder::around);
        holders.any(|holder| holder.cap(&self.rules).is_some())
    }

    pub fn poll(&mut self, cx: &mut Context) -> sync::Result<()> {
        // No event says that a key has come.
        let is_due = self.rules.lacks_a_key() || self.next_end.is_some_and(|at| at <= cx.now.wall);
        if mem::take(&mut self.is_dirty) || is_due {
            self.refresh(cx)?;
        }
        self.untold.take().map_or(Ok(()), |spent| tell(cx, spent))
    }

    pub fn next_wake(&self, cx: &Context) -> Option<Duration> {
        let at = if self.is_dirty { 0 } else { self.next_end? };
        Some(cx.now.steady + Duration::from_millis(at.saturating_sub(cx.now.wall)))
    }

    /// Works them all out afresh.
    pub fn refresh(&mut self, cx: &mut Context) -> sync::Result<()> {
        let rules = Rules::read(cx)?;
        if rules != self.rules {
            changes::emit(cx, Subject::Budgets, String::new(), change(cx, &self.rules, &rules))?;
            self.rules = rules;
        }
        let (day_ends, limits) = (usage::day(cx).end, delivery::usage_limits(cx)?);
        let mut spent = budgets::all(cx, &self.rules)?;
        spent.retain(|budget| budget.listed.is_spent);
        let of = |agent: &Agent| {
            let budget = || spent.iter().find(|budget| budget.holder.covers(agent));
            let limit = || limits.get(&agent.id).filter(|_| agent.host == cx.me());
            (self.rules.is_paused(agent).then(|| paused(agent)))
                .or_else(|| Some(budget()?.suspension(day_ends)))
                .or_else(|| Some(delivery::at_usage_limit(cx, agent, limit()?.resets_at)))
        };
        let now = BTreeMap::from_iter(own_agents(cx).filter_map(|it| Some((it.id, of(it)?))));

        let limits_end = limits.values().map(|limit| limit.ends_at);
        self.next_end = limits_end.chain((!spent.is_empty()).then_some(day_ends)).min();
        let told = spent.iter().filter(|budget| budget.cap.tokens.is_some()).map(|budget| {
            let reason = budget.suspension(day_ends).reason;
            (
                budget.cap.version.clone(),
                format!("Over budget: {reason}. Your own typing still works."),
            )
        });
        self.untold = Some(told.collect());

        let before = mem::replace(&mut cx.suspensions, now);
        let known = before.keys().chain(cx.suspensions.keys()).copied();
        let changed = Vec::from_iter(known.filter(|it| before.get(it) != cx.suspension(*it)));
        cx.mark_all_dirty(changed);
        Ok(())
    }
}

fn tell(cx: &mut Context, spent: Vec<(String, String)>) -> sync::Result<()> {
    // The same on all this person's machines, so that they tell once between them.
    let operator = Party::Operator(cx.replica.roster().person(cx.me()));
    let (before, mut told) = (TOLD.get_or_default(cx.store())?, Vec::new());
    for (version, text) in spent {
        let cause = ("budget", version, usage::day(cx).start);
        notices::send(cx, operator.clone(), &cause, text)?;
        told.push(notices::id(&operator, &cause));
    }
    for &stale in before.iter().filter(|id| !told.contains(id)) {
        notices::withdraw(cx, stale)?;
    }
    if told == before { Ok(()) } else { TOLD.set(cx.store(), &told) }
}

fn change(cx: &Context, before: &Rules, now: &Rules) -> Change {
    let paused_only_in = |one: &Rules, other: &Rules| {
        let paused = own_agents(cx).filter(|it| one.is_paused(it) && !other.is_paused(it));
        paused.map(|it| it.label.clone()).collect()
    };
    Change::Limits {
        paused: paused_only_in(now, before),
        resumed: paused_only_in(before, now),
        budgets: !now.has_same_caps(before),
        holders: budgets::changed(cx, before, now),
    }
}

fn paused(Agent { label, .. }: &Agent) -> Suspension {
    let reason = format!("{label} is paused; `tabmesh resume {label}` lets it go on");
    Suspension { cause: SuspensionCause::Paused, until: None, reason }
}

//! Ending a turn that runs on past a budget. A turn in a tab has no time limit, so a model that goes
//! in circles would otherwise spend all night.

use std::{collections::BTreeMap, time::Duration};

use tabmesh_protocol::reply::SuspensionCause;
use tabmesh_sync::{self as sync, AgentId};
use tabmesh_terminal::wire::Activity;

use crate::hub::{
    context::Context,
    tabs::{self, Tab, Tabs},
};

/// A turn may go on for this many times `remind_seconds`, to finish what it is doing.
const GRACE: u32 = 5;

/// When each such turn is to be interrupted.
#[derive(Default)]
pub struct Overruns(BTreeMap<AgentId, Duration>);

impl Overruns {
    pub fn poll(&mut self, cx: &mut Context, tabs: &Tabs) -> sync::Result<()> {
        let spent = cx.suspensions.iter().filter(|(_, it)| it.cause == SuspensionCause::Budget);
        let running = spent.filter_map(|(&agent, _)| tabs.of(agent)).filter(|it| is_unattended(it));
        let (before, now) = (std::mem::take(&mut self.0), cx.now.steady);
        for tab in Vec::from_iter(running) {
            let (agent, later) = (tab.record.agent, now + GRACE * cx.config.remind_after);
            let due = before.get(&agent).copied().unwrap_or(later);
            if due <= now {
                tab.interrupt(cx)?;
            }
            self.0.insert(agent, if due <= now { later } else { due });
        }
        Ok(())
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.0.values().min().copied()
    }
}

/// It is in a turn that no person has typed.
fn is_unattended(tab: &Tab) -> bool {
    let is_woken = tab.report.as_ref().is_some_and(|it| it.turn != it.human_turn);
    is_woken && tab.activity() == Some(Activity::Working) && tabs::must_be_ours(tab).is_ok()
}

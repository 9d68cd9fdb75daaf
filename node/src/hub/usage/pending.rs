//! What this node has counted and not yet reported to the person's other machines. A report is in
//! the journal for good, so there is one for each turn, and one a minute while a turn lasts.

use std::{mem, time::Duration};

use tabmesh_harness::usage::Level;
use tabmesh_sync::{
    self as sync, AgentId, Local,
    usage::{Gauge, Quota, Report, Spend},
};

use crate::hub::{context::Context, event::Event};

pub(super) const UNSENT: Local<Report> = Local::new("unsent-usage");
const LEAST_GAP: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MOST_SPENDS: usize = 512;
const MOST_QUOTAS: usize = 8;
const LONGEST_NAME: usize = 128;
const MINUTE: u64 = 60_000;

pub(super) fn unsent(cx: &Context) -> sync::Result<Report> {
    UNSENT.get_or_default(cx.store())
}

pub(super) struct Pending {
    report: Report,
    /// So many spends are of turns that have ended, and take no later request in.
    closed: usize,
    due: Option<Duration>,
    not_before: Duration,
}

impl Pending {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        let report = unsent(cx)?;
        let due = (report != Report::default()).then_some(Duration::ZERO);
        Ok(Self { closed: report.spends.len(), report, due, not_before: Duration::ZERO })
    }

    /// What `level` leaves out stays as this harness last told it.
    pub fn record(
        &mut self,
        cx: &mut Context,
        (agent, harness): (AgentId, &str),
        spends: Vec<Spend>,
        level: Level,
    ) -> sync::Result<()> {
        if spends.is_empty() && level == Level::default() {
            return Ok(());
        }
        let last = super::gauge(cx, agent)?.filter(|last| last.harness == harness);
        let quotas = level.quotas.into_iter().take(MOST_QUOTAS).map(|it| Quota {
            name: clip(it.name),
            used_percent: it.used_percent,
            resets_at: it.resets_at,
        });
        let quotas = Some(Vec::from_iter(quotas)).filter(|quotas| !quotas.is_empty());
        let gauge = Gauge {
            agent,
            harness: clip(harness.into()),
            context: level.context.or(last.as_ref().and_then(|it| it.context)),
            window: level.window.or(last.as_ref().and_then(|it| it.window)),
            quotas: quotas.or(last.as_ref().map(|it| it.quotas.clone())).unwrap_or_default(),
        };
        let gauge = Some(gauge).filter(|gauge| last.as_ref() != Some(gauge));
        if !spends.is_empty() || gauge.is_some() {
            self.add(cx, spends, gauge)?;
            cx.publish(Event::Usage(agent));
        }
        Ok(())
    }

    fn add(&mut self, cx: &Context, spends: Vec<Spend>, gauge: Option<Gauge>) -> sync::Result<()> {
        let key = |it: &Spend| (it.agent, it.task, it.at / MINUTE, it.cost.is_some());
        for new in spends {
            let mut open = self.report.spends[self.closed..].iter_mut();
            match open.find(|it| key(it) == key(&new) && it.model == new.model) {
                Some(sum) => {
                    sum.at = sum.at.max(new.at);
                    sum.input += new.input;
                    sum.cached += new.cached;
                    sum.output += new.output;
                    sum.cost = sum.cost.zip(new.cost).map(|(cost, more)| cost.saturating_add(more));
                }
                None => self.report.spends.push(new),
            }
        }
        if let Some(gauge) = gauge {
            self.report.gauges.retain(|it| it.agent != gauge.agent);
            self.report.gauges.push(gauge);
        }
        self.due.get_or_insert(cx.now.steady + LONGEST_WAIT);
        if self.report.spends.len() >= MOST_SPENDS {
            self.due = Some(Duration::ZERO);
        }
        UNSENT.set(cx.store(), &self.report)
    }

    /// A turn has ended.
    pub fn hurry(&mut self) {
        self.closed = self.report.spends.len();
        self.due = self.due.map(|due| due.min(self.not_before));
    }

    pub fn poll(&mut self, cx: &mut Context) -> sync::Result<()> {
        if self.due.take_if(|due| *due <= cx.now.steady).is_none() {
            return Ok(());
        }
        let Report { mut spends, gauges, .. } = mem::take(&mut self.report);
        while spends.len() > MOST_SPENDS {
            let spends = spends.split_off(spends.len() - MOST_SPENDS);
            cx.replica.report_usage(&Report { spends, ..Report::default() })?;
        }
        cx.replica.report_usage(&Report { spends, gauges, marks: None })?;
        (self.closed, self.not_before) = (0, cx.now.steady + LEAST_GAP);
        UNSENT.remove(cx.store())
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.due
    }
}

pub(super) fn clip(mut name: String) -> String {
    name.truncate(name.floor_char_boundary(LONGEST_NAME));
    name
}

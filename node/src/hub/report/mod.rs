//! `report`: what this person's agents did in a period, on all their machines.

#[cfg(test)]
mod tests;
mod timekeeper;
mod timeline;
mod tokens;
mod work;

use std::{ops::Range, time::Duration};

use tabmesh_protocol::{
    Code,
    reply::{AgentReport, Doing, Report},
    request,
};
use tabmesh_sync::{self as sync, mail::Party, roster::Agent};

pub use self::timekeeper::Timekeeper;
use self::tokens::Tokens;
use super::{
    caller::Caller,
    code_job::Summary,
    context::Context,
    error::{Result, refuse},
    outcome::Outcome,
    peers::Peers,
    presence::View,
    surveys::Surveys,
};

const DAY: u64 = 86_400_000;
/// How long a report waits for a first look at the agents' folders.
const PATIENCE: Duration = Duration::from_secs(3);

/// A report that has been asked for.
#[derive(Debug)]
pub struct Wait {
    pub caller: Caller,
    since: u64,
    scope: Option<String>,
    offered_to: Option<Caller>,
}

impl Wait {
    pub fn begin(
        cx: &mut Context,
        (peers, surveys): (&Peers, &mut Surveys),
        caller: &Caller,
        call: &request::Report,
    ) -> Result<Outcome<Self>> {
        let since = call.since.unwrap_or(cx.now.wall.saturating_sub(DAY));
        if since > cx.now.wall {
            let hint = "give an age such as 12h, or an earlier time; a time is read as UTC";
            return refuse(Code::Invalid, "that time is still to come", hint);
        }
        surveys.handle_listing(cx, peers);
        let (caller, scope, offered_to) = (caller.clone(), cx.scope.clone(), cx.offered_to.clone());
        Ok(Outcome::Wait(Self { caller, since, scope, offered_to }, PATIENCE))
    }

    /// After a restart, the changes of an agent that is stopped are not known until somebody asks.
    pub fn is_ready(cx: &Context, surveys: &Surveys) -> bool {
        let is_awaited =
            |it: &Agent| surveys.is_pending(it.id) && surveys.of(it) == Summary::default();
        !cx.replica.agents().current().any(is_awaited)
    }

    /// Runs `compose` with names and actions as they were asked for.
    pub fn in_scope<T>(&self, cx: &mut Context, compose: impl FnOnce(&mut Context) -> T) -> T {
        (cx.scope, cx.offered_to) = (self.scope.clone(), self.offered_to.clone());
        let composed = compose(cx);
        (cx.scope, cx.offered_to) = (None, None);
        composed
    }

    /// All but the open tasks and what needs the person, which their own parts give.
    pub fn compose(
        &self,
        cx: &Context,
        agents: View,
        surveys: &Surveys,
        timekeeper: &Timekeeper,
    ) -> sync::Result<Report> {
        let period: Range<u64> = self.since.min(cx.now.wall)..cx.now.wall;
        let is_in_reach = |node| node == cx.me() || agents.parts.peers.is_linked(node);
        let mut tokens = Tokens::read(cx, &period)?;
        let (mut finished, mut listed) = (work::finished(cx, period.start)?, Vec::new());
        for agent in cx.replica.agents().ever().filter(|it| cx.replica.roster().is_own(it.person)) {
            let marks = timekeeper.marks(cx, agent.id, period.start)?;
            let timeline = timeline::of(cx, marks, &period, is_in_reach(agent.host));
            let (finished, party) =
                (finished.remove(&agent.id).unwrap_or_default(), Party::Agent(agent.id));
            let report = AgentReport {
                name: match agent.is_forgotten() {
                    true => cx.names().label(&party),
                    false => cx.names().address(agent).into(),
                },
                project: agent.project.as_ref().map(|project| project.name.to_string()),
                node: cx.names().node(agent.host),
                state: agents.presence(cx, agent).state,
                to_land: work::unlanded(cx, agent, &finished, surveys.of(agent))?,
                finished,
                answered: cx.replica.mail().answered_since(&party, period.start)?,
                used: tokens.take(cx, agent)?,
                time: timeline::sums(&timeline),
                timeline: timeline::thinned(timeline),
            };
            listed.extend((!agent.is_forgotten() || has_taken_part(&report)).then_some(report));
        }
        listed.sort_by(|a, b| (&a.project, &a.name).cmp(&(&b.project, &b.name)));
        let machines = cx.replica.members().machines(cx.replica.roster().person(cx.me()));
        let offline = machines.into_iter().filter(|it| !is_in_reach(it.id));
        Ok(Report {
            since: period.start,
            until: period.end,
            step: tokens.step,
            agents: listed,
            used: tokens.total,
            offline: offline.map(|it| cx.names().node(it.id)).collect(),
            ..Report::default()
        })
    }
}

fn has_taken_part(report: &AgentReport) -> bool {
    let has_run = report.time.iter().any(|it| !matches!(it.doing, Doing::Stopped | Doing::Unknown));
    has_run || !report.finished.is_empty() || report.answered > 0 || report.used.input.is_some()
}

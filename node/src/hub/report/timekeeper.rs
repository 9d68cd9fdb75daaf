//! Marking what each agent of this node is doing.
//!
//! A change is only noted in memory, so it costs a message no write. Marks are published together
//! a little later, and what a crash loses of them counts as not known.

use std::{collections::BTreeMap, mem, time::Duration};

use tabmesh_protocol::{
    reply::{AgentState, Doing, SuspensionCause},
    request,
};
use tabmesh_sync::{
    self as sync, AgentId, Local,
    mail::{List, Party},
    roster::Agent,
    timesheet::Mark,
    usage::Report,
};

use crate::hub::{caller::Caller, context::Context, io::ClientId, presence::View};

/// The wall time up to which the published marks are known to be true.
const ALIVE: Local<u64> = Local::new("timesheet-alive");

/// A mark is published this soon, unless others have just been.
const DELAY: Duration = Duration::from_secs(2);
const LEAST_GAP: Duration = Duration::from_secs(15);
/// While an agent runs, [`ALIVE`] is set this often.
const PULSE: Duration = Duration::from_secs(60);
/// How long after `down` the tabs may still be ending.
const CLOSING: Duration = Duration::from_secs(30);

/// In milliseconds, like the next two. A shorter state may give its time to the one that follows.
const SHORTEST: u64 = 250;
/// A mark is repeated after so long, for peers that will have lost sight of this node.
const REPEAT: u64 = 30 * 60_000;
/// With no step for so long, the machine has slept.
const SLEEP: u64 = 90_000;

#[derive(Default)]
pub struct Timekeeper {
    latest: BTreeMap<AgentId, Mark>,
    unsent: Vec<Mark>,
    /// The agent and the question's recipient, for each request that waits for an answer.
    waits: BTreeMap<ClientId, (AgentId, Party)>,
    /// The wall time of the last step. `None` before the first.
    seen: Option<u64>,
    due: Option<Duration>,
    not_before: Duration,
    closing_until: Duration,
}

impl Timekeeper {
    pub fn handle_request(&mut self, cx: &mut Context, caller: &Caller, request: &request::Mail) {
        if let request::Mail::Answer(call) = request
            && let Some(agent) = caller.agent()
            && let Ok(question) = cx.names().find_message(&call.id)
        {
            self.waits.insert(caller.client, (agent, question.message.to));
            cx.mark_dirty(agent);
        }
    }

    pub fn handle_request_ended(&mut self, cx: &mut Context, client: ClientId) {
        cx.mark_all_dirty(self.waits.remove(&client).map(|(agent, _)| agent));
    }

    /// The node is about to end, so nothing can be left for later.
    pub fn handle_down(&mut self, cx: &mut Context) -> sync::Result<()> {
        self.closing_until = cx.now.steady + CLOSING;
        self.repeat(cx.now.wall, cx.now.wall);
        self.publish(cx)
    }

    pub fn refresh(&mut self, cx: &mut Context, agents: View, agent: &Agent) -> sync::Result<()> {
        if agent.host != cx.me() {
            self.latest.remove(&agent.id);
            return Ok(());
        }
        let (doing, on) = self.doing(cx, agents, agent)?;
        self.note(cx, Mark::new(cx.now.wall, agent.id, agent.place.term, doing, on))
    }

    pub fn poll(&mut self, cx: &mut Context) -> sync::Result<()> {
        let now = cx.now.wall;
        match self.seen.replace(now) {
            None => self.resume(cx)?,
            Some(seen) if now.saturating_sub(seen) > SLEEP => {
                let unknown = Vec::from_iter(self.running().map(|mark| unknown_from(seen, mark)));
                self.unsent.extend(unknown);
                self.repeat(now, now);
            }
            Some(_) => {}
        }
        if self.due.take_if(|due| *due <= cx.now.steady).is_some() {
            self.repeat(now.saturating_sub(REPEAT), now);
            self.publish(cx)?;
        }
        Ok(())
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.due
    }

    /// As [`sync::timesheet::Timesheet::since`], with those that have yet to be published.
    pub fn marks(&self, cx: &Context, agent: AgentId, since: u64) -> sync::Result<Vec<Mark>> {
        let mut marks = cx.replica.timesheet().since(agent, since)?;
        marks.extend(self.unsent.iter().filter(|mark| mark.agent == agent).cloned());
        marks.sort_by_key(|mark| mark.at);
        Ok(marks)
    }

    pub(super) fn note(&mut self, cx: &mut Context, mark: Mark) -> sync::Result<()> {
        let latest = self.latest.get(&mark.agent);
        if latest.is_some_and(|it| it.at_time(mark.at) == mark) {
            return Ok(());
        }
        let mut own = self.unsent.iter_mut().rev().filter(|it| it.agent == mark.agent);
        match own.next() {
            Some(last) if can_be_dropped(last, mark.at, own.map(|it| it.doing())) => {
                *last = mark.at_time(last.at);
            }
            _ => self.unsent.push(mark.clone()),
        }
        self.latest.insert(mark.agent, mark);
        if cx.now.steady < self.closing_until {
            return self.publish(cx);
        }
        self.publish_soon(cx);
        Ok(())
    }

    fn doing(
        &self,
        cx: &Context,
        agents: View,
        agent: &Agent,
    ) -> sync::Result<(Doing, Option<Party>)> {
        let presence = agents.presence(cx, agent);
        let awaiting = |party: Party| match cx.names().is_same(&Party::Operator(cx.me()), &party) {
            true => (Doing::AwaitsYou, None),
            false => (Doing::AwaitsAnswer, Some(party)),
        };
        let doing = match presence.state {
            AgentState::Stopped => Doing::Stopped,
            AgentState::Blocked => Doing::AwaitsYou,
            _ if presence.trouble.starting && agents.has_lasted(agent) => Doing::AwaitsYou,
            _ if let Some((_, to)) = self.waits.values().find(|(it, _)| *it == agent.id) => {
                return Ok(awaiting(to.clone()));
            }
            AgentState::Working => Doing::Working,
            _ if let Some(suspension) = cx.suspension(agent.id) => match suspension.cause {
                SuspensionCause::Budget => Doing::Budget,
                SuspensionCause::UsageLimit => Doing::UsageLimit,
                SuspensionCause::Paused | SuspensionCause::Private => Doing::Paused,
            },
            _ if presence.trouble.error.is_some() => Doing::Failing,
            AgentState::Undeclared | AgentState::Unreachable => Doing::Unknown,
            AgentState::Idle => {
                match cx.replica.mail().first(List::Awaited, &Party::Agent(agent.id), 1)?.pop() {
                    Some(question) => return Ok(awaiting(question.message.to)),
                    None => Doing::Idle,
                }
            }
        };
        Ok((doing, None))
    }

    /// Nothing is known of a running agent from when the last run of this node was last alive.
    fn resume(&mut self, cx: &mut Context) -> sync::Result<()> {
        let alive = ALIVE.get_or_default(cx.store())?;
        let here = cx.replica.agents().ever().filter(|agent| agent.host == cx.me());
        for agent in Vec::from_iter(here.map(|agent| agent.id)) {
            let Some(mut last) = cx.replica.timesheet().since(agent, u64::MAX)?.pop() else {
                continue;
            };
            if last.doing() != Doing::Stopped {
                last = unknown_from(alive.max(last.at), &last);
                self.unsent.push(last.clone());
                self.publish_soon(cx);
                cx.mark_dirty(agent);
            }
            self.latest.insert(agent, last);
        }
        Ok(())
    }

    fn running(&self) -> impl Iterator<Item = &Mark> {
        self.latest.values().filter(|it| !matches!(it.doing(), Doing::Stopped | Doing::Unknown))
    }

    /// Says again what each running agent is doing, if that was last said `before` a time.
    fn repeat(&mut self, before: u64, now: u64) {
        let old = self.running().filter(|mark| mark.at < before);
        for mark in Vec::from_iter(old.map(|mark| mark.at_time(now))) {
            self.unsent.push(mark.clone());
            self.latest.insert(mark.agent, mark);
        }
    }

    fn publish_soon(&mut self, cx: &Context) {
        let soon = self.not_before.max(cx.now.steady + DELAY);
        self.due = Some(self.due.map_or(soon, |due| due.min(soon)));
    }

    fn publish(&mut self, cx: &mut Context) -> sync::Result<()> {
        if !self.unsent.is_empty() {
            let marks = Some(mem::take(&mut self.unsent));
            cx.replica.report_usage(&Report { marks, ..Report::default() })?;
            self.not_before = cx.now.steady + LEAST_GAP;
        }
        let is_any_running = self.running().next().is_some();
        self.due = is_any_running.then_some(cx.now.steady + PULSE);
        self.due.map_or(Ok(()), |_| ALIVE.set(cx.store(), &cx.now.wall))
    }
}

/// A flurry of changes must be few marks. But that an agent has worked, waited or failed must show
/// however short it was, so such a state stays unless one of the `earlier` unsent marks has it too.
fn can_be_dropped(mark: &Mark, end: u64, mut earlier: impl Iterator<Item = Doing>) -> bool {
    let (doing, length) = (mark.doing(), mark.at.abs_diff(end));
    let is_a_gap = length == 0 || matches!(doing, Doing::Idle | Doing::Stopped | Doing::Unknown);
    length < SHORTEST && (is_a_gap || earlier.any(|it| it == doing))
}

fn unknown_from(at: u64, last: &Mark) -> Mark {
    Mark::new(at, last.agent, last.term, Doing::Unknown, None)
}

//! Choosing the agent for each ready task, and passing over one that does not take it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tabmesh_protocol::{
    TaskId,
    reply::{Why, WhyCause},
};
use tabmesh_sync::{
    self as sync, AgentId, Lane, Local,
    mail::Party,
    roster::Agent,
    work::{Dispatch, Outcome, Task},
};

use super::wakes;
use crate::hub::{
    context::Context,
    notices,
    peers::Peers,
    tasks::{
        self,
        attempts::{self, MOST_MISSES, OfferEnding},
    },
    worker::{Condition, Intake},
};

/// Offers wait for this much quiet, since a task is often linked or taken as soon as it is added.
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(3);
/// A node that has just started has yet to learn how its peers' agents are.
const WARM_UP: Duration = Duration::from_secs(5);

const FOLLOWED: Local<Vec<TaskId>> = Local::new("dispatched-tasks");

/// Every node follows the offers, since any may be the next dispatcher.
pub struct Offers {
    /// The open tasks of which there is anything to say, as last seen.
    followed: BTreeMap<TaskId, Option<Dispatch>>,
    /// The number of each task's present offer, and when that runs out.
    deadlines: BTreeMap<TaskId, (u32, Duration)>,
    /// When the next look was first asked for, and when it is due.
    look: Option<(Duration, Duration)>,
    /// The first of the deadlines, while this node is the dispatcher.
    expiry: Option<Duration>,
}

impl Offers {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        let followed = FOLLOWED.get_or_default(cx.store())?.into_iter().map(|id| (id, None));
        Ok(Self {
            followed: followed.collect(),
            deadlines: BTreeMap::new(),
            look: None,
            expiry: None,
        })
    }

    pub fn tasks(&self) -> impl Iterator<Item = TaskId> {
        self.followed.keys().copied()
    }

    pub fn schedule(&mut self, cx: &Context) {
        let now = cx.now.steady;
        let since = self.look.map_or(now, |(since, _)| since);
        self.look = Some((since, (now + QUIET).min(since + LONGEST_DELAY)));
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.look.map(|(_, due)| due).or(self.expiry)
    }

    pub fn follow(&mut self, cx: &mut Context, changed: &BTreeSet<TaskId>) -> sync::Result<()> {
        let mut must_save = false;
        for &id in changed {
            let task = cx.replica.tasks().get(id)?;
            let task = task.filter(|it| it.outcome == Outcome::Open);
            let now = task.map(|it| it.dispatch).filter(|it| *it != Dispatch::default());
            let before = self.followed.remove(&id);
            must_save |= before.is_some() != now.is_some();
            count_declines(cx, id, before.flatten().as_ref(), now.as_ref())?;
            cx.offers.remove(&id);
            cx.offers.extend(now.as_ref().and_then(|it| Some((id, it.offered_to?))));
            self.followed.extend(now.map(|it| (id, Some(it))));
        }
        self.schedule(cx);
        if must_save { FOLLOWED.set(cx.store(), &self.tasks().collect()) } else { Ok(()) }
    }

    /// Returns whether a look was due.
    pub fn poll(&mut self, cx: &mut Context, peers: &Peers) -> sync::Result<bool> {
        let now = cx.now.steady;
        if self.next_wake().is_none_or(|due| now < due) {
            return Ok(false);
        }
        (self.look, self.expiry) = (None, None);
        let is_cold = now < cx.started + WARM_UP && peers.ids(cx).any(|it| !peers.is_linked(it));
        if is_cold || peers.missing(cx, |it| [Lane::WORK, Lane::SHARED].contains(&it.lane)) > 0 {
            self.schedule(cx);
        } else if is_dispatcher(cx) {
            let engaged = self.review(cx)?;
            make_offers(cx, peers, engaged)?;
            self.tasks().try_for_each(|id| tell_if_stuck(cx, peers, id))?;
            self.expiry = self.deadlines.values().map(|&(_, at)| at).min();
        }
        Ok(true)
    }

    /// Ends the offers that have come to nothing, and returns the agents that have the rest.
    fn review(&mut self, cx: &mut Context) -> sync::Result<BTreeSet<AgentId>> {
        let (now, mut engaged, mut deadlines) = (cx.now.steady, BTreeSet::new(), BTreeMap::new());
        for id in Vec::from_iter(cx.offers.keys().copied()) {
            let Some(task) = cx.replica.tasks().get(id)? else { continue };
            let Dispatch { serial, offered_to: Some(agent), .. } = task.dispatch else { continue };
            if !attempts::is_ready(cx, &task)? {
                continue;
            }
            let known = self.deadlines.get(&id).filter(|(number, _)| *number == serial);
            let deadline = known.map_or(now + cx.config.remind_after, |&(_, at)| at);
            if let Some(ending) = ending(cx, &task, agent, deadline <= now)? {
                attempts::end_offer(cx, id, agent, ending)?;
                // Its count of declines is not up to date before the next look.
                engaged.extend((ending == OfferEnding::Declined).then_some(agent));
            } else {
                engaged.insert(agent);
                deadlines.insert(id, (serial, deadline));
            }
        }
        self.deadlines = deadlines;
        Ok(engaged)
    }
}

/// It is the most senior node in reach that hosts an agent which a task could wake. With no such
/// agent, all that is left to do is the same on every node.
fn is_dispatcher(cx: &Context) -> bool {
    let hosts = candidates(cx).filter_map(|(agent, ..)| cx.replica.members().get(agent.host));
    cx.names().is_member()
        && hosts.min_by_key(|it| it.seniority()).is_none_or(|it| it.id == cx.me())
}

fn candidates(cx: &Context) -> impl Iterator<Item = (&Agent, Intake, Condition)> {
    cx.workers.iter().filter_map(|(&id, worker)| {
        let agent = cx.replica.agents().get(id)?;
        let counts = match worker.intake {
            Intake::None => false,
            Intake::ByRole => !agent.place.roles.is_empty(),
            Intake::Driven => true,
        };
        counts.then_some((agent, worker.intake, worker.condition))
    })
}

fn ending(
    cx: &Context,
    task: &Task,
    id: AgentId,
    is_late: bool,
) -> sync::Result<Option<OfferEnding>> {
    let (Some(agent), Some(worker)) = (cx.replica.agents().get(id), cx.workers.get(&id)) else {
        return Ok(Some(OfferEnding::Missed));
    };
    Ok(match worker.condition {
        Condition::Suspended => Some(OfferEnding::Missed),
        _ if attempts::holds_a_task(cx, id)? => Some(OfferEnding::Withdrawn),
        // A link that has dropped for a moment is no reason to wake a second agent.
        _ if worker.intake == Intake::None => is_late.then_some(OfferEnding::Missed),
        _ if !attempts::is_meant_for(cx, task, agent) => Some(OfferEnding::Withdrawn),
        _ if !is_late => None,
        Condition::Failing => Some(OfferEnding::Missed),
        _ if wakes::was_seen(cx, task, id)? => Some(OfferEnding::Declined),
        _ => Some(OfferEnding::Missed),
    })
}

fn make_offers(
    cx: &mut Context,
    peers: &Peers,
    mut engaged: BTreeSet<AgentId>,
) -> sync::Result<()> {
    // A driven agent may have been told to work provisionally.
    let can_claim = tasks::can_claim(cx, peers)?;
    let free = candidates(cx).filter(|&(_, intake, condition)| {
        condition == Condition::Free && (can_claim || intake == Intake::Driven)
    });
    let mut free = Vec::from_iter(free.map(|(agent, intake, _)| (intake, agent.clone())));
    // Those that can take fewer kinds of task go first, which leaves the others for the rest.
    free.sort_by_key(|(intake, agent)| (*intake, agent.place.roles.len(), agent.name.clone()));
    for most_misses in [1, MOST_MISSES] {
        for (_, agent) in &free {
            if !engaged.contains(&agent.id)
                && let Some(task) = attempts::best_offer(cx, agent, most_misses)?
            {
                attempts::offer(cx, task, agent.id)?;
                engaged.insert(agent.id);
            }
        }
    }
    Ok(())
}

/// Tells the person whose task it is, once until they reopen it.
fn tell_if_stuck(cx: &mut Context, peers: &Peers, id: TaskId) -> sync::Result<()> {
    let Some(task) = cx.replica.tasks().get(id)? else { return Ok(()) };
    let person = task.authors.first().map(|&author| cx.replica.roster().person(author));
    let Some(person) = person.filter(|&it| !cx.replica.members().machines(it).is_empty()) else {
        return Ok(());
    };
    let person = Party::Operator(person);
    let Some(Why { cause, reason, needs_you: true, .. }) = tasks::why(cx, peers, &task, &person)?
    else {
        return Ok(());
    };
    let is_stuck = match cause {
        WhyCause::NotTaken | WhyCause::GivenUp => true,
        // While its agent is stopped, that agent's host tells.
        WhyCause::Kept => {
            task.dispatch.setback.is_some_and(|it| task.dispatch.passed.contains(&it.agent))
        }
        _ => false,
    };
    if !is_stuck {
        return Ok(());
    }
    let text = format!("Task {id}, {:?}, needs you: {reason}.", task.about.title);
    notices::send(cx, person, &("task stuck", id, task.dispatch.resets), text)
}

/// So that an agent which ignores its offers is not woken for every task that there is.
fn count_declines(
    cx: &mut Context,
    task: TaskId,
    before: Option<&Dispatch>,
    now: Option<&Dispatch>,
) -> sync::Result<()> {
    if let Some((before, now)) = before.zip(now) {
        let declined = before.offered_to.filter(|it| now.passed.contains(it));
        if let Some(worker) = declined.and_then(|it| cx.workers.get_mut(&it)) {
            worker.declines += 1;
        }
        if now.resets != before.resets {
            cx.workers.values_mut().for_each(|worker| worker.declines = 0);
        }
    }
    if let Some(Party::Agent(holder)) = tasks::claim_on(cx, task)?.map(|claim| claim.holder)
        && let Some(worker) = cx.workers.get_mut(&holder)
    {
        worker.declines = 0;
    }
    Ok(())
}

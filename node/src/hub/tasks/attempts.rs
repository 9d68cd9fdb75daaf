//! Which agents a task may wake, and the record of each attempt to get it done.

use tabmesh_protocol::TaskId;
use tabmesh_sync::{
    self as sync, AgentId, Document, Local,
    mail::Party,
    roster::Agent,
    work::{Dispatch, Outcome, Setback, Task},
};

use super::claim_on;
use crate::hub::{
    claims,
    context::Context,
    worker::{Intake, Worker},
};

const MOST_OFFERS: u32 = 5;
const MOST_LOSSES: u32 = 3;
/// Offers that do not get through to one agent, before it is passed over for good.
pub const MOST_MISSES: usize = 3;

/// For each agent: the depth of the last task that it took.
const DEPTH: Local<u32> = Local::new("task-depth");

/// How an offer has ended, if not with a claim.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OfferEnding {
    Declined,
    /// The agent never saw it, or could not act on it.
    Missed,
    /// The agent has taken other work.
    Withdrawn,
}

pub fn is_ready(cx: &Context, task: &Task) -> sync::Result<bool> {
    Ok(task.outcome == Outcome::Open && !task.is_blocked && claim_on(cx, task.id)?.is_none())
}

pub fn holds_a_task(cx: &Context, agent: AgentId) -> sync::Result<bool> {
    Ok(claims::held_by(cx, &Party::Agent(agent))?.iter().any(|(it, _)| it.as_task().is_some()))
}

/// By the rules of `task next`, but a task with no role is only for a driven agent: one in a tab
/// may be a person's own, who has not asked for work.
pub fn is_meant_for(cx: &Context, task: &Task, agent: &Agent) -> bool {
    let has_the_role = match &task.about.role {
        Some(role) => agent.place.roles.contains(role),
        None => cx.workers.get(&agent.id).is_some_and(|it| it.intake == Intake::Driven),
    };
    has_the_role
        && task.about.project.as_deref().zip(agent.root()).is_none_or(|(its, root)| its == root)
        && task.authors.iter().all(|&author| cx.replica.roster().reaches(author, agent.id))
}

/// Why a task is offered no more, if it is not.
pub fn given_up(cx: &Context, dispatch: &Dispatch) -> Option<String> {
    let Dispatch { offers, losses, depth, .. } = *dispatch;
    let most = cx.config.max_depth;
    (losses >= MOST_LOSSES)
        .then(|| format!("its holders have lost it {losses} times"))
        .or_else(|| (offers >= MOST_OFFERS).then(|| format!("it has been offered {offers} times")))
        .or_else(|| {
            let chain = "agents have added a chain of more than";
            (depth > most).then(|| format!("{chain} {most} tasks with no person taking part"))
        })
}

/// The only agent that may be offered a task, if there is one.
pub fn kept_for<'a>(cx: &'a Context, dispatch: &Dispatch) -> Option<&'a Agent> {
    let setback = dispatch.setback.filter(|it| it.is_kept)?;
    cx.replica.agents().get(setback.agent).filter(|agent| !agent.is_forgotten())
}

pub fn misses(dispatch: &Dispatch, agent: AgentId) -> usize {
    dispatch.missed.iter().filter(|&&it| it == agent).count()
}

/// The best task to offer an agent, of those whose offers it has missed fewer than `most_misses`
/// times.
pub fn best_offer(cx: &Context, agent: &Agent, most_misses: usize) -> sync::Result<Option<TaskId>> {
    let Some(worker) = cx.workers.get(&agent.id).filter(|it| !it.ignores_offers()) else {
        return Ok(None);
    };
    let roles = agent.place.roles.iter().map(Some);
    let roles = roles.chain((worker.intake == Intake::Driven).then_some(None));
    let best = cx.replica.tasks().best_where(agent.root(), roles, |_, authors, dispatch| {
        dispatch.offered_to.is_none()
            && !dispatch.passed.contains(&agent.id)
            && misses(dispatch, agent.id) < most_misses
            && kept_for(cx, dispatch).is_none_or(|it| it.id == agent.id)
            && given_up(cx, dispatch).is_none()
            && authors.iter().all(|&author| cx.replica.roster().reaches(author, agent.id))
    })?;
    Ok(if best.is_some() && holds_a_task(cx, agent.id)? { None } else { best })
}

/// The task that is worth a turn of a driven agent: the one on offer to it or, if it `may_choose`,
/// the best that is on offer to nobody.
pub fn due_to(cx: &Context, agent: AgentId, may_choose: bool) -> sync::Result<Option<TaskId>> {
    let Some(agent) = cx.replica.agents().get(agent) else { return Ok(None) };
    for (&id, _) in cx.offers.iter().filter(|(_, to)| **to == agent.id) {
        if let Some(task) = cx.replica.tasks().get(id)?
            && is_on_offer(cx, &task, agent)?
        {
            return Ok(Some(id));
        }
    }
    if may_choose { best_offer(cx, agent, usize::MAX) } else { Ok(None) }
}

/// Any member can write an offer, so its agent's host checks it again.
pub fn is_on_offer(cx: &Context, task: &Task, agent: &Agent) -> sync::Result<bool> {
    Ok(task.dispatch.offered_to == Some(agent.id)
        && is_meant_for(cx, task, agent)
        && !cx.workers.get(&agent.id).is_some_and(Worker::ignores_offers)
        && is_ready(cx, task)?)
}

pub fn offer(cx: &mut Context, task: TaskId, agent: AgentId) -> sync::Result<()> {
    update(cx, task, |it| {
        if it.offered_to.replace(agent) != Some(agent) {
            it.serial = it.serial.wrapping_add(1);
        }
    })
}

/// Does nothing unless the agent still has the offer.
pub fn end_offer(
    cx: &mut Context,
    task: TaskId,
    agent: AgentId,
    ending: OfferEnding,
) -> sync::Result<()> {
    update(cx, task, |it| match it.offered_to.take_if(|to| *to == agent).map(|_| ending) {
        Some(OfferEnding::Declined) => {
            it.offers = it.offers.saturating_add(1);
            it.passed.push(agent);
        }
        Some(OfferEnding::Missed) if misses(it, agent) < MOST_MISSES => it.missed.push(agent),
        _ => {}
    })
}

/// A driven agent has had its turn for a task. If that was long, the offer has run out meanwhile.
pub fn end_turn(cx: &mut Context, id: TaskId, agent: AgentId, is_spent: bool) -> sync::Result<()> {
    end_offer(cx, id, agent, if is_spent { OfferEnding::Declined } else { OfferEnding::Missed })?;
    let Some(task) = cx.replica.tasks().get(id)? else { return Ok(()) };
    let has_run_out = misses(&task.dispatch, agent) > 0 && !task.dispatch.passed.contains(&agent);
    if is_spent && has_run_out && is_ready(cx, &task)? {
        update(cx, id, |it| it.passed.push(agent))?;
    }
    Ok(())
}

/// Writes nothing for a task that has never been offered.
pub(super) fn note_taken(cx: &mut Context, task: TaskId, holder: &Party) -> sync::Result<()> {
    let mut depth = 0;
    update(cx, task, |it| {
        let was_woken = it.offered_to.take().is_some_and(|to| Party::Agent(to) == *holder);
        it.offers = it.offers.saturating_add(was_woken.into());
        it.setback = unkept(it.setback);
        depth = it.depth;
    })?;
    let Party::Agent(agent) = *holder else { return Ok(()) };
    let others = cx.offers.iter().filter(|&(&other, &to)| to == agent && other != task);
    for other in Vec::from_iter(others.map(|(&other, _)| other)) {
        end_offer(cx, other, agent, OfferEnding::Withdrawn)?;
    }
    DEPTH.of_agent(agent).set(cx.store(), &depth)
}

/// The depth of a task that `author` adds now.
pub(super) fn next_depth(cx: &Context, author: &Party) -> sync::Result<u32> {
    let Party::Agent(agent) = *author else { return Ok(0) };
    Ok(DEPTH.of_agent(agent).get(cx.store())?.map_or(0, |depth| depth.saturating_add(1)))
}

/// A person has the task offered afresh, to anyone.
pub(super) fn reset(cx: &mut Context, task: TaskId) -> sync::Result<()> {
    update(cx, task, |it| {
        let Dispatch { serial, offered_to, resets, setback, .. } = *it;
        let fresh = Dispatch {
            serial,
            offered_to,
            resets,
            setback: unkept(setback),
            ..Dispatch::default()
        };
        if fresh != *it {
            *it = Dispatch { resets: resets.wrapping_add(1), ..fresh };
        }
    })
}

pub fn unkept(setback: Option<Setback>) -> Option<Setback> {
    setback.map(|it| Setback { is_kept: false, ..it })
}

pub fn update(
    cx: &mut Context,
    id: TaskId,
    change: impl FnOnce(&mut Dispatch),
) -> sync::Result<()> {
    let Some(Task { dispatch: before, .. }) = cx.replica.tasks().get(id)? else { return Ok(()) };
    let mut dispatch = before.clone();
    change(&mut dispatch);
    if dispatch == before || !cx.names().is_member() {
        return Ok(());
    }
    cx.replica.set(&Document::Task(id), Dispatch::FIELD, &dispatch)
}

/// What wakes an agent. It has none of the task's own words, which come as a tool's result.
pub fn invitation(task: TaskId) -> String {
    format!(
        "A task is ready for you. Take it with the task tool's `next` and the id {task}, or with \
         `tabmesh task take {task}`, and end it with `done` or `fail`."
    )
}

//! Why a task is not done. Each node works that out from the records, and from how it sees the
//! agents.

use std::collections::BTreeSet;

use tabmesh_protocol::reply::{SuspensionCause, Why, WhyCause};
use tabmesh_sync::{
    self as sync, AgentId,
    mail::Party,
    roster::Agent,
    work::{Outcome, Setback, SetbackCause, Task},
};

use super::{
    attempts::{MOST_MISSES, given_up, is_meant_for, kept_for, misses},
    claim_on,
};
use crate::hub::{
    consent,
    context::Context,
    peers::Peers,
    validate::clip,
    worker::{Condition, Intake, Worker},
};

/// The most agents or tasks that a reason names.
const NAMED: usize = 5;
const LONGEST_NOTE: usize = 200;

/// `None` for a task that is done or deleted.
pub fn why(cx: &Context, peers: &Peers, task: &Task, reader: &Party) -> sync::Result<Option<Why>> {
    let found = match (task.outcome, claim_on(cx, task.id)?) {
        (Outcome::Done | Outcome::Deleted, _) => return Ok(None),
        (Outcome::Failed, _) => failed(cx, task, reader),
        (Outcome::Open, Some(claim)) => held(cx, task, &claim.holder),
        (Outcome::Open, None) if task.is_blocked => waits(cx, task)?,
        (Outcome::Open, None) => ready(cx, task, can_claim(cx, peers)?),
    };
    Ok(Some(Why { offers: task.dispatch.offers, ..found }))
}

/// Whether the arbiter is in reach, without which `task next` is refused.
pub fn can_claim(cx: &Context, peers: &Peers) -> sync::Result<bool> {
    let arbiter = cx.replica.claims().term()?.arbiter;
    Ok(arbiter == cx.me() || peers.is_linked(arbiter))
}

/// What became of a holder, to follow its name.
fn mishap(cause: SetbackCause) -> &'static str {
    match cause {
        SetbackCause::Idle => "sat idle on it",
        SetbackCause::Failing => "had its turns fail",
        SetbackCause::Suspended => "was paused, over a budget or at a usage limit",
        SetbackCause::Stopped => "stopped",
    }
}

fn failed(cx: &Context, task: &Task, reader: &Party) -> Why {
    let last = task.finishes.iter().max_by_key(|(_, finish)| finish.at);
    let by = Vec::from_iter(last.map(|(_, finish)| cx.names().label(&finish.by)));
    let note = last.filter(|(node, _)| consent::reaches(cx, *node, reader));
    let note = note.and_then(|(_, finish)| finish.note.trim().lines().next());
    let note = note.map(|it| format!(": {}", clip(it, LONGEST_NOTE).replace(';', ",")));
    let (id, note) = (task.id, note.unwrap_or_default());
    let reason = format!("{} failed it{note}; `tabmesh task reopen {id}` tries again", list(&by));
    for_a_person(because(WhyCause::Failed, reason, by))
}

fn waits(cx: &Context, task: &Task) -> sync::Result<Why> {
    let mut tasks = Vec::new();
    for &(id, _) in task.edges.iter().filter(|(_, is_ignored)| !is_ignored) {
        let is_over = cx.replica.tasks().get(id)?.is_some_and(|it| it.outcome >= Outcome::Done);
        tasks.extend((!is_over).then_some(id));
    }
    let reason = format!("it waits for {}", list(&tasks));
    Ok(Why { tasks, ..because(WhyCause::Waits, reason, Vec::new()) })
}

fn held(cx: &Context, task: &Task, holder: &Party) -> Why {
    use WhyCause::{HolderIdle, HolderStalled, InProgress};
    let (id, name) = (task.id, cx.names().label(holder));
    let agent = if let Party::Agent(id) = holder { cx.replica.agents().get(*id) } else { None };
    let condition = agent.and_then(|it| cx.workers.get(&it.id)).map(|it| it.condition);
    let (cause, state) = match agent.zip(condition) {
        None | Some((_, Condition::Busy)) => (InProgress, String::new()),
        Some((_, Condition::Free | Condition::Held)) => (HolderIdle, ", and is idle".into()),
        Some((agent, _)) => (HolderStalled, format!(", and {}", hindrance(cx, agent))),
    };
    let (mut reason, mut agents) = (format!("{name} holds it{state}"), vec![name]);
    let is_its = |it: &Setback| Party::Agent(it.agent) == *holder;
    let is_stuck = task.dispatch.setback.is_some_and(|it| it.is_kept && is_its(&it));
    if is_stuck {
        reason += &format!("; `tabmesh task release {id}` lets another have it");
    } else if let Some(Setback { agent, cause, .. }) =
        task.dispatch.setback.filter(|it| !is_its(it))
    {
        reason += &format!("; {} held it before, and {}", label(cx, agent), mishap(cause));
        agents.push(label(cx, agent));
    }
    // A pause is the person's own doing, and a usage limit ends by itself.
    let is_spent = agent
        .and_then(|it| cx.suspension(it.id))
        .is_some_and(|it| it.cause == SuspensionCause::Budget);
    let needs_you = is_stuck && (is_spent || condition != Some(Condition::Suspended));
    Why { needs_you, ..because(cause, reason, agents) }
}

fn ready(cx: &Context, task: &Task, can_claim: bool) -> Why {
    let (id, dispatch) = (task.id, &task.dispatch);
    let again = format!("`tabmesh task reopen {id}` offers it again");
    if let Some(name) = dispatch.offered_to.map(|agent| label(cx, agent)) {
        return because(WhyCause::Offered, format!("it is on offer to {name}"), vec![name]);
    }
    if let Some(cause) = given_up(cx, dispatch) {
        let reason = format!("{cause}, so it wakes nobody; {again}");
        return for_a_person(because(WhyCause::GivenUp, reason, Vec::new()));
    }
    let has_passed =
        |it: AgentId| dispatch.passed.contains(&it) || misses(dispatch, it) >= MOST_MISSES;
    let worker = |it: &Agent| cx.workers.get(&it.id).filter(|it| it.intake != Intake::None);
    let is_coming = |it: &Agent| {
        let comes = |it: &Worker| it.is_able() || it.condition == Condition::Suspended;
        !has_passed(it.id) && worker(it).is_some_and(comes)
    };
    if let Some(agent @ Agent { label: name, .. }) = kept_for(cx, dispatch) {
        let reason = format!(
            "{name} stopped while it held it, and may have work on it in its folder; \
             `tabmesh diff {name}` shows that, and `tabmesh task reopen {id}` lets another have it"
        );
        let kept = because(WhyCause::Kept, reason, vec![name.clone()]);
        return Why { needs_you: !is_coming(agent), ..kept };
    }

    let meant =
        Vec::from_iter(cx.replica.agents().current().filter(|it| is_meant_for(cx, task, it)));
    let names = |counts: &dyn Fn(&Agent) -> bool| {
        let names = meant.iter().filter(|it| counts(it)).map(|it| it.label.clone());
        Vec::from_iter(BTreeSet::from_iter(names))
    };
    let able = names(&|it| is_coming(it) && worker(it).is_some_and(Worker::is_able));
    let tried = names(&|it| {
        has_passed(it.id)
            || misses(dispatch, it.id) > 0
            || worker(it).is_some_and(Worker::ignores_offers)
    });
    let may_yet = |it: &&Agent| {
        is_coming(it) || !has_passed(it.id) && worker(it).is_some_and(|it| !it.ignores_offers())
    };
    if !able.is_empty() && !can_claim {
        let reason = "the arbiter is out of reach; `tabmesh arbiter` says more".into();
        because(WhyCause::NoArbiter, reason, able)
    } else if !able.is_empty() {
        because(WhyCause::Busy, format!("it waits until {} is free", list(&able)), able)
    } else if !tried.is_empty() && !meant.iter().any(may_yet) {
        let reason = format!("{} did not take it, and nobody else is left; {again}", list(&tried));
        for_a_person(because(WhyCause::NotTaken, reason, tried))
    } else if !meant.is_empty() {
        let all = names(&|it| !has_passed(it.id));
        let left = meant.iter().filter(|it| !has_passed(it.id));
        let each =
            BTreeSet::from_iter(left.map(|it| format!("{} {}", it.label, hindrance(cx, it))));
        let reason = format!("nobody can take it now: {}", list(&Vec::from_iter(each)));
        let needs_you = !meant.iter().any(|it| is_coming(it));
        Why { needs_you, ..because(WhyCause::Unavailable, reason, all) }
    } else if let Some(role) = &task.about.role {
        let reason = format!(
            "no agent that may take it has the role {role}; `tabmesh run NAME --role {role}` starts one"
        );
        for_a_person(because(WhyCause::NoAgent, reason, Vec::new()))
    } else {
        let reason = format!(
            "with no role, it wakes only a driven agent; `tabmesh task edit {id} --role ROLE` gives it one"
        );
        because(WhyCause::NoRole, reason, Vec::new())
    }
}

fn because(cause: WhyCause, reason: String, agents: Vec<String>) -> Why {
    Why { cause, reason, agents, tasks: Vec::new(), offers: 0, needs_you: false }
}

fn for_a_person(why: Why) -> Why {
    Why { needs_you: true, ..why }
}

fn label(cx: &Context, agent: AgentId) -> String {
    cx.names().label(&Party::Agent(agent))
}

/// It has no figures, since other people may read it.
fn hindrance(cx: &Context, agent: &Agent) -> &'static str {
    let Some(worker) = cx.workers.get(&agent.id) else { return "is stopped" };
    match (worker.condition, cx.suspension(agent.id).map(|it| it.cause)) {
        (Condition::Unreachable, _) => "is out of reach",
        (Condition::Suspended, Some(SuspensionCause::Paused)) => "is paused",
        (Condition::Suspended, Some(SuspensionCause::Budget)) => "is over its budget",
        (Condition::Suspended, _) if cx.replica.roster().is_own(agent.person) => {
            "is at a usage limit"
        }
        (Condition::Suspended, _) => "is suspended",
        (Condition::Failing, _) => "has turns that fail",
        (Condition::AtADialog, _) => "waits at a dialog",
        _ if worker.ignores_offers() => "leaves what it is offered",
        _ => "cannot be woken",
    }
}

fn list(items: &[impl ToString]) -> String {
    let more = (items.len() > NAMED).then(|| format!("{} more", items.len() - NAMED));
    Vec::from_iter(items.iter().take(NAMED).map(ToString::to_string).chain(more)).join(", ")
}

//! This node's agents that hold tasks, and what follows when one does not get on with it.
//!
//! A task is taken away only if that can lose nothing and gain something: the holder's folder is
//! as it was, and another agent could take it. Nothing here touches a file.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{
    TaskId,
    reply::{Changes, SuspensionCause, Why, WhyCause},
};
use tabmesh_sync::{
    self as sync, AgentId, Local,
    mail::{List, Party, Stage},
    roster::Agent,
    work::{ClaimId, Ending, Outcome, Resource, Setback, SetbackCause, Task},
};

use crate::hub::{
    claims::{self, Claims},
    context::Context,
    departures, notices,
    peers::Peers,
    surveys::Surveys,
    tasks::{self, attempts},
    worker::{Condition, Intake},
};

/// For each claim.
const REMINDERS: u8 = 2;
/// How many times `remind_after` a holder may be failing or suspended.
const PATIENCE: u8 = 5;

const WATCHED: Local<Vec<Holder>> = Local::new("task-holders");

pub struct Holders(Vec<Holder>);

#[derive(Serialize, Deserialize)]
struct Holder {
    task: TaskId,
    agent: AgentId,
    claim: ClaimId,
    /// The task is one that would wake it. Any other holder is typed nothing, and loses nothing.
    is_managed: bool,
    /// Those in its folder when it took the task.
    changes: Option<Changes>,
    /// It lost the task by stopping, and has yet to hear of that.
    is_untold: bool,
    has_stopped: bool,
    #[serde(skip)]
    lapse: Option<Lapse>,
}

/// A time in which a holder does not work on its task.
#[derive(Clone, Copy)]
struct Lapse {
    cause: SetbackCause,
    /// How many times `remind_after` it has lasted.
    periods: u8,
    /// `None` once all that can be done has been.
    due: Option<Duration>,
}

impl Holders {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        WATCHED.get_or_default(cx.store()).map(Self)
    }

    pub fn tasks(&self) -> impl Iterator<Item = TaskId> {
        self.0.iter().map(|it| it.task)
    }

    pub fn tasks_of(&self, agent: AgentId) -> impl Iterator<Item = TaskId> {
        self.0.iter().filter(move |it| it.agent == agent).map(|it| it.task)
    }

    /// Follows a change in a task, or in an agent that holds it.
    pub fn follow(
        &mut self,
        cx: &mut Context,
        surveys: &mut Surveys,
        id: TaskId,
    ) -> sync::Result<()> {
        let task = cx.replica.tasks().get(id)?;
        if let Some(claim) =
            tasks::claim_on(cx, id)?.filter(|claim| claim.node == cx.me() && claim.bound)
            && let Party::Agent(agent) = claim.holder
            && !self.0.iter().any(|it| it.claim == claim.id)
        {
            let changes = cx.replica.agents().get(agent).and_then(|it| surveys.of(it).changes);
            let (is_managed, is_untold, has_stopped, lapse) = Default::default();
            let (task, claim) = (id, claim.id);
            self.0.push(Holder {
                task,
                agent,
                claim,
                is_managed,
                changes,
                is_untold,
                has_stopped,
                lapse,
            });
        }
        let concerned = Vec::from_iter(self.0.extract_if(.., |it| it.task == id));
        if concerned.is_empty() {
            return Ok(());
        }
        for mut holder in concerned {
            let agent = cx.replica.agents().get(holder.agent).cloned();
            let agent = agent.filter(|it| it.host == cx.me() && !it.is_forgotten());
            if let Some((task, agent)) = task.as_ref().zip(agent)
                && holder.follow(cx, surveys, task, &agent)?
            {
                self.0.push(holder);
            } else {
                holder.withdraw_reminders(cx)?;
            }
        }
        WATCHED.set(cx.store(), &self.0)
    }

    pub fn poll(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        claims: &Claims,
        surveys: &Surveys,
    ) -> sync::Result<()> {
        for holder in &mut self.0 {
            if let Some(lapse) = holder.lapse
                && holder.due(surveys).is_some_and(|due| due <= cx.now.steady)
            {
                let lapse = Lapse { periods: lapse.periods.saturating_add(1), ..lapse };
                let goes_on = holder.act(cx, peers, claims, surveys, lapse)?;
                let due = goes_on.then(|| cx.now.steady + cx.config.remind_after);
                holder.lapse = Some(Lapse { due, ..lapse });
            }
        }
        Ok(())
    }

    pub fn next_wake(&self, surveys: &Surveys) -> Option<Duration> {
        self.0.iter().filter_map(|it| it.due(surveys)).min()
    }
}

impl Holder {
    /// Nothing is decided before its folder has been looked at.
    fn due(&self, surveys: &Surveys) -> Option<Duration> {
        self.lapse?.due.filter(|_| !surveys.is_pending(self.agent))
    }

    /// Returns whether it is still to be watched.
    fn follow(
        &mut self,
        cx: &mut Context,
        surveys: &mut Surveys,
        task: &Task,
        agent: &Agent,
    ) -> sync::Result<bool> {
        let Some(claim) = cx.replica.claims().get(self.claim)? else { return Ok(false) };
        let condition = cx.workers.get(&self.agent).map(|it| it.condition);
        if !self.has_stopped && claim.is_held() && task.outcome == Outcome::Open {
            let wakes = cx.workers.get(&self.agent).is_some_and(|it| it.intake != Intake::None);
            self.is_managed |= wakes && attempts::is_meant_for(cx, task, agent);
            let cause = condition.and_then(|condition| match condition {
                Condition::Free | Condition::Held => Some(SetbackCause::Idle),
                Condition::Failing => Some(SetbackCause::Failing),
                Condition::Suspended => Some(SetbackCause::Suspended),
                Condition::Busy | Condition::AtADialog | Condition::Unreachable => None,
            });
            if cause != self.lapse.map(|it| it.cause) {
                self.withdraw_reminders(cx)?;
                self.let_go(cx)?;
                self.begin(surveys, cause, cx.now.steady + cx.config.remind_after);
            }
            return Ok(true);
        }
        if !self.has_stopped {
            let is_moving = departures::of(cx, self.agent)?.is_some();
            if task.outcome != Outcome::Open || claim.ending != Some(Ending::Released) || is_moving
            {
                return self.let_go(cx).map(|()| false);
            }
            if claims::runs_here(cx, &claim.holder) || !self.is_managed {
                return self.note_release(cx).map(|()| false);
            }
            // Its folder has yet to be looked at, so for now it may have work there.
            self.note_loss(cx, SetbackCause::Stopped, true)?;
            self.withdraw_reminders(cx)?;
            (self.has_stopped, self.is_untold) = (true, true);
            self.begin(surveys, Some(SetbackCause::Stopped), cx.now.steady);
            return Ok(true);
        }
        let is_kept = task.outcome == Outcome::Open
            && task.dispatch.setback.is_some_and(|it| it.is_kept && it.agent == self.agent);
        if self.lapse.is_none() {
            self.begin(surveys, Some(SetbackCause::Stopped), cx.now.steady);
        }
        // Mail for a stopped agent would call its person.
        if self.is_untold && condition.is_some() {
            self.is_untold = false;
            self.tell_of_stop(cx, task)?;
        }
        Ok(self.is_untold || is_kept)
    }

    fn begin(&mut self, surveys: &mut Surveys, cause: Option<SetbackCause>, due: Duration) {
        self.lapse = cause.map(|cause| Lapse { cause, periods: 0, due: Some(due) });
        if cause.is_some() {
            surveys.touch(self.agent);
        }
    }

    /// Returns whether to look again after one more period.
    fn act(
        &self,
        cx: &mut Context,
        peers: &Peers,
        claims: &Claims,
        surveys: &Surveys,
        Lapse { cause, periods, .. }: Lapse,
    ) -> sync::Result<bool> {
        let (task, agent) =
            (cx.replica.tasks().get(self.task)?, cx.replica.agents().get(self.agent));
        let Some((task, agent)) = task.zip(agent) else { return Ok(false) };
        let changes = surveys.of(agent).changes.filter(|it| it.files > 0);
        let has_work = changes.is_some() && changes != self.changes;
        let me = Party::Agent(self.agent);
        match cause {
            SetbackCause::Stopped => {
                if !has_work {
                    self.let_go(cx)?;
                }
                // It may be back soon, as after a crash or a reboot.
                if periods > 1 && !cx.workers.contains_key(&self.agent) {
                    self.tell_person(cx, peers, cause)?;
                }
                return Ok(periods == 1);
            }
            SetbackCause::Idle if cx.replica.mail().count(List::Awaited, &me)? > 0 => {
                return Ok(true);
            }
            SetbackCause::Idle if self.remind(cx, periods)? => return Ok(true),
            SetbackCause::Idle => {}
            // The reminder is what has a failed turn tried again.
            SetbackCause::Failing if periods < PATIENCE => {
                return self.remind(cx, periods).map(|_| true);
            }
            SetbackCause::Suspended if periods < PATIENCE => return Ok(true),
            SetbackCause::Failing | SetbackCause::Suspended => {}
        }
        if self.is_managed && !has_work && self.has_a_successor(cx, &task) {
            return self.take_away(cx, peers, claims, &task, cause).map(|()| false);
        }
        let setback = Setback { agent: self.agent, cause, is_kept: true };
        attempts::update(cx, self.task, |it| it.setback = Some(setback))?;
        // A pause is its person's own doing, and a usage limit ends by itself.
        if cx.suspension(self.agent).is_none_or(|it| it.cause == SuspensionCause::Budget) {
            self.tell_person(cx, peers, cause)?;
        }
        // A successor may yet come.
        Ok(self.is_managed && !has_work)
    }

    /// Returns whether it is to have more time.
    fn remind(&self, cx: &mut Context, periods: u8) -> sync::Result<bool> {
        let (id, to) = (self.task, Party::Agent(self.agent));
        let is_held = cx.workers.get(&self.agent).is_some_and(|it| it.condition == Condition::Held);
        if !self.is_managed || is_held {
            return Ok(periods <= REMINDERS);
        }
        for count in 0..REMINDERS {
            match notices::stage(cx, &to, &self.reminder(count))? {
                Some(stage) if stage >= Stage::Unconfirmed => continue,
                Some(_) => return Ok(periods <= REMINDERS),
                None => {}
            }
            let text = format!(
                "You still hold task {id}. Go on with it, and end it with the task tool's `done` or \
                 `fail`, or give it back with `release`. If you need something first, ask for it."
            );
            return notices::send(cx, to, &self.reminder(count), text).map(|()| true);
        }
        Ok(false)
    }

    fn reminder(&self, count: u8) -> (&'static str, ClaimId, u8) {
        ("task reminder", self.claim, count)
    }

    fn withdraw_reminders(&self, cx: &mut Context) -> sync::Result<()> {
        let id = |count| notices::id(&Party::Agent(self.agent), &self.reminder(count));
        (0..REMINDERS).try_for_each(|count| notices::withdraw(cx, id(count)))
    }

    fn has_a_successor(&self, cx: &Context, task: &Task) -> bool {
        let others = cx.workers.iter().filter(|&(id, worker)| {
            *id != self.agent
                && !task.dispatch.passed.contains(id)
                && worker.intake != Intake::None
                && worker.is_able()
        });
        let mut others = others.filter_map(|(&id, _)| cx.replica.agents().get(id));
        attempts::given_up(cx, &task.dispatch).is_none()
            && others.any(|agent| attempts::is_meant_for(cx, task, agent))
    }

    fn take_away(
        &self,
        cx: &mut Context,
        peers: &Peers,
        claims: &Claims,
        task: &Task,
        cause: SetbackCause,
    ) -> sync::Result<()> {
        let (id, holder) = (self.task, Party::Agent(self.agent));
        let mut held = tasks::paths_held_for(cx, &holder, id, task.about.project.as_deref())?;
        held.extend(cx.replica.claims().get(self.claim)?.map(|it| (Resource::task(id), it)));
        claims.give_up(cx, peers, &holder, held)?;
        self.note_loss(cx, cause, false)?;
        let text =
            format!("Task {id} is no longer yours, and goes to another agent. Do no more on it.");
        notices::send(cx, holder, &("task lost", self.claim), text)
    }

    fn tell_of_stop(&self, cx: &mut Context, task: &Task) -> sync::Result<()> {
        let (id, to) = (self.task, Party::Agent(self.agent));
        if tasks::claim_on(cx, id)?.is_some_and(|claim| claim.holder == to) {
            return Ok(());
        }
        let is_free =
            attempts::is_ready(cx, task)? && attempts::given_up(cx, &task.dispatch).is_none();
        let advice = match is_free {
            true => {
                "To go on with it, first take it again with the task tool's `next` and that id."
            }
            false => "Do no more on it.",
        };
        let text =
            format!("You stopped while you held task {id}, so it is no longer yours. {advice}");
        notices::send(cx, to, &("task lost", self.claim), text)
    }

    fn tell_person(
        &self,
        cx: &mut Context,
        peers: &Peers,
        cause: SetbackCause,
    ) -> sync::Result<()> {
        let Some(task) = cx.replica.tasks().get(self.task)? else { return Ok(()) };
        let is_kept = attempts::kept_for(cx, &task.dispatch).is_some_and(|it| it.id == self.agent);
        let why = tasks::why(cx, peers, &task, &Party::Operator(cx.me()))?;
        let is_stranded = |why: &Why| why.cause == WhyCause::Unavailable && why.needs_you;
        let Some(why) = why.filter(|why| is_kept || is_stranded(why)) else { return Ok(()) };
        let text = format!("Task {}, {:?}, needs you: {}.", task.id, task.about.title, why.reason);
        notices::tell_operator(cx, &("task held up", self.claim, cause), text)
    }

    fn note_loss(&self, cx: &mut Context, cause: SetbackCause, is_kept: bool) -> sync::Result<()> {
        attempts::update(cx, self.task, |it| {
            it.losses = it.losses.saturating_add(1);
            it.setback = Some(Setback { agent: self.agent, cause, is_kept });
        })
    }

    /// It is not offered what it has given back.
    fn note_release(&self, cx: &mut Context) -> sync::Result<()> {
        self.let_go(cx)?;
        attempts::update(cx, self.task, |it| {
            it.passed
                .extend((self.is_managed && !it.passed.contains(&self.agent)).then_some(self.agent))
        })
    }

    /// The task is kept for it no longer.
    fn let_go(&self, cx: &mut Context) -> sync::Result<()> {
        attempts::update(cx, self.task, |it| {
            if it.setback.is_some_and(|it| it.agent == self.agent) {
                it.setback = attempts::unkept(it.setback);
            }
        })
    }
}

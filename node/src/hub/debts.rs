//! Questions that go unanswered: reminding the debtor, and telling the asker why.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::Serialize;
use tabmesh_protocol::{
    MessageId,
    reply::{AgentState, Kind},
};
use tabmesh_sync::{
    self as sync, AgentId,
    mail::{List, Message, Party, Stage, Stored},
    roster::{Agent, Tenure},
};

use super::{
    context::Context,
    notices,
    presence::{View, WITHHELD},
};

/// For each question, before its asker is told.
const REMINDERS: u8 = 2;

pub struct Debts {
    /// When each idle debtor of this node is next to be reminded.
    due: BTreeMap<AgentId, Duration>,
    /// This node's agents that were running at the last look, so that an exit is news.
    running: BTreeSet<AgentId>,
}

impl Debts {
    pub fn load(cx: &Context) -> Self {
        let running = cx.replica.agents().current().filter(|agent| runs_here(cx, agent));
        Self { due: BTreeMap::new(), running: running.map(|agent| agent.id).collect() }
    }

    /// Follows any change in an agent's state or mail.
    pub fn refresh(&mut self, cx: &mut Context, agents: View, agent: &Agent) -> sync::Result<()> {
        self.due.remove(&agent.id);
        match cx.suspension(agent.id) {
            Some(_) => tell_of_suspension(cx, agents, agent)?,
            None => tell_of_stall(cx, agents, agent)?,
        }
        tell_of_departure(cx, agent)?;
        if !runs_here(cx, agent) {
            let has_exited = self.running.remove(&agent.id) && agent.host == cx.me();
            return if has_exited { tell_of_exit(cx, agent) } else { Ok(()) };
        }
        self.running.insert(agent.id);
        let presence = agents.presence(cx, agent);
        let can_answer = presence.state == AgentState::Idle
            && presence.trouble.error.is_none()
            && cx.suspension(agent.id).is_none();
        if can_answer && !owed_by(cx, agent.id, 1)?.is_empty() {
            self.due.insert(agent.id, cx.now.steady + cx.config.remind_after);
        }
        Ok(())
    }

    pub fn poll(&mut self, cx: &mut Context) -> sync::Result<()> {
        let now = cx.now.steady;
        for (debtor, _) in self.due.extract_if(.., |_, due| *due <= now) {
            let mut seen = owed_by(cx, debtor, usize::MAX)?
                .into_iter()
                .filter(|it| it.stage >= Stage::Unconfirmed);
            seen.try_for_each(|question| remind(cx, &question.message))?;
        }
        Ok(())
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.due.values().min().copied()
    }
}

fn runs_here(cx: &Context, agent: &Agent) -> bool {
    agent.host == cx.me() && agent.place.tenure == Tenure::Running
}

fn owed_by(cx: &Context, debtor: AgentId, most: usize) -> sync::Result<Vec<Stored>> {
    cx.replica.mail().first(List::Owed, &Party::Agent(debtor), most)
}

/// `notice` gives each question's cause and text.
fn tell_askers<C: Serialize>(
    cx: &mut Context,
    questions: Vec<Stored>,
    notice: impl Fn(MessageId) -> (C, String),
) -> sync::Result<()> {
    questions.into_iter().try_for_each(|Stored { message, .. }| {
        let (cause, text) = notice(message.id);
        notices::send_about(cx, &message, &message.from, &cause, text)
    })
}

fn tell_of_exit(
    cx: &mut Context,
    Agent { id: debtor, label: name, .. }: &Agent,
) -> sync::Result<()> {
    tell_askers(cx, owed_by(cx, *debtor, usize::MAX)?, |id| {
        let text = format!(
            "{name} has exited without answering your question {id}. \
             It is still owed if {name} runs again; `tabmesh reassign {id} NAME` asks another."
        );
        (("exit", id), text)
    })
}

/// Each asker is told once of a failure, and once of any other stall.
fn tell_of_stall(cx: &mut Context, agents: View, agent: &Agent) -> sync::Result<()> {
    let trouble = agents.presence(cx, agent).trouble;
    // A notice costs its reader a turn, and most permission requests are answered at once.
    let is_news = trouble.error.is_some() || trouble.starting || agents.has_lasted(agent);
    let is_here = agents.parts.tabs.of(agent.id).is_some();
    let Some(stall) = agents.stall(cx, agent)?.filter(|_| is_news && is_here) else {
        return Ok(());
    };
    let (name, cause) = (&agent.label, stall.split_once("; ").map_or(&*stall, |(cause, _)| cause));
    tell_askers(cx, owed_by(cx, agent.id, usize::MAX)?, |id| {
        let text = format!(
            "{name} cannot answer your question {id} for now: {cause}. Its person has been told, \
             and the question stands; `tabmesh reassign {id} NAME` asks another."
        );
        (("stalled", id, trouble.error.is_some()), text)
    })
}

/// Only its own person's askers are told why. A turn under way may yet answer.
fn tell_of_suspension(cx: &mut Context, agents: View, agent: &Agent) -> sync::Result<()> {
    let is_here = agents.parts.tabs.of(agent.id).is_some();
    let is_news = is_here && agents.presence(cx, agent).state != AgentState::Working;
    let Some(suspension) = cx.suspension(agent.id).filter(|_| is_news).cloned() else {
        return Ok(());
    };
    for Stored { message, author, .. } in owed_by(cx, agent.id, usize::MAX)? {
        let reason = if cx.replica.roster().is_own(author) { &suspension.reason } else { WITHHELD };
        let (id, cause) = (message.id, reason.split_once("; ").map_or(reason, |(cause, _)| cause));
        let text = format!(
            "{} cannot answer your question {id} for now: {cause}. The question stands; \
             `tabmesh reassign {id} NAME` asks another.",
            agent.label
        );
        notices::send_about(cx, &message, &message.from, &("suspended", id), text)?;
    }
    Ok(())
}

/// The debtor's own node can no longer tell its askers, so each asker's node does.
fn tell_of_departure(cx: &mut Context, agent: &Agent) -> sync::Result<()> {
    let host = cx.replica.members().get(agent.host).filter(|it| it.removed && it.id != cx.me());
    let (name, Some(host)) = (&agent.label, host.map(|host| host.name.clone())) else {
        return Ok(());
    };
    let mut questions = owed_by(cx, agent.id, usize::MAX)?;
    questions.retain(|question| question.author == cx.me());
    tell_askers(cx, questions, |id| {
        let text = format!(
            "{name} has not answered your question {id}, and its node, {host}, \
             is no longer in the mesh. `tabmesh reassign {id} NAME` asks another."
        );
        (("departed", id), text)
    })
}

/// An agent of this node that has been given a question may be working on it.
pub fn tell_of_retraction(cx: &mut Context, question: &Message) -> sync::Result<()> {
    let &Message { id, kind: Kind::Ask, to: ref to @ Party::Agent(debtor), .. } = question else {
        return Ok(());
    };
    let (mail, agent) = (cx.replica.mail(), cx.replica.agents().get(debtor));
    let is_here = agent.is_some_and(|it| it.host == cx.me() && !it.is_forgotten());
    let was_given = mail.get(id)?.is_some_and(|it| it.stage >= Stage::Doubtful);
    if !is_here || !was_given || mail.answer(id)?.is_some() {
        return Ok(());
    }
    let text =
        format!("Question {id} has been retracted. You no longer owe it, so stop any work on it.");
    notices::send_about(cx, question, to, &("retracted", id), text)
}

fn remind(cx: &mut Context, question: &Message) -> sync::Result<()> {
    let Message { id, from, to, .. } = question;
    for count in 0..REMINDERS {
        let cause = ("reminder", id, count);
        match notices::stage(cx, to, &cause)? {
            Some(stage) if stage >= Stage::Unconfirmed => continue,
            Some(_) => return Ok(()),
            None => {}
        }
        let text = format!(
            "You still owe {} an answer to {id}. Answer or decline it with the reply tool or \
                 `tabmesh reply {id} TEXT`; `tabmesh show {id}` has the question.",
            cx.names().sender(question)
        );
        return notices::send_about(cx, question, to, &cause, text);
    }
    let text = format!(
        "{} is idle, and has not answered your question {id} after {REMINDERS} reminders. \
             `tabmesh reassign {id} NAME` asks another, and `tabmesh resolve {id}` withdraws it.",
        cx.names().label(to)
    );
    notices::send_about(cx, question, from, &("unheeded", id), text)
}

#[cfg(test)]
mod tests {
    use crate::hub::tabs::Tabs;
    use tabmesh_sync::mail::Entry;

    use super::*;
    use crate::hub::testing::*;

    #[test]
    fn a_debtor_is_reminded_twice_each_after_it_saw_the_last_and_then_the_asker_is_told() {
        let mut cx = context();
        let mut tabs = Tabs::load(&cx).unwrap();
        let (_, agent) = start_agent(&mut cx, &mut tabs, &run("ann"));
        let id = write(&mut cx, &agent, |it| it.kind = Kind::Ask);
        let question = cx.replica.mail().get(id).unwrap().unwrap().message;
        let told = |cx: &Context| [&question.to, &question.from].map(|to| notices(cx, to).len());
        for count in 0..REMINDERS {
            (0..2).for_each(|_| remind(&mut cx, &question).unwrap());
            assert_eq!(told(&cx), [usize::from(count) + 1, 0]);
            let id = notices::id(&question.to, &("reminder", id, count));
            cx.replica.append(Entry::Receipt { id, stage: Stage::Unconfirmed }).unwrap();
        }
        (0..2).for_each(|_| remind(&mut cx, &question).unwrap());
        assert_eq!(told(&cx), [2, 1]);
    }
}

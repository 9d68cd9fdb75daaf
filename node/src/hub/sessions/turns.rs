//! When an agent that is driven, or woken through its harness's queue, gets a turn.

use std::time::Duration;

use tabmesh_protocol::{
    Code, MessageId, TabId, TaskId, limits,
    reply::{Conversation, Turn, TurnEnded},
    request::{EndTurn, Ending},
};
use tabmesh_sync::{
    self as sync, AgentId, Local,
    mail::{List, Party, Stage},
};
use tabmesh_terminal::{gate, wire::Activity};

use super::{Sessions, Wait};
use crate::hub::{
    caller::Caller,
    context::Context,
    delivery::Delivery,
    error::{Result, refuse},
    outcome::{Outcome, done},
    personas, receipts,
    tab_record::Kind,
    tabs::{self, Tab, Tabs},
    tasks::attempts,
};

/// For each agent: the wall times of its turns in the last hour. The count has to hold across
/// drivers and nodes, whose own clocks each start at zero.
const TURNS: Local<Vec<u64>> = Local::new("turns");
const HOUR: u64 = 3_600_000;
/// The mail itself comes by the prompt hook, and so is in nobody's arguments.
const NUDGE: &str = "(tabmesh) You have mail. If none is shown here, call the inbox tool.";

/// Why a turn is worth starting.
#[derive(Default)]
struct Reasons {
    mail: bool,
    owed: Vec<MessageId>,
    task: Option<TaskId>,
}

impl Reasons {
    fn exist(&self) -> bool {
        self.mail || !self.owed.is_empty() || self.task.is_some()
    }

    /// What the prompt says besides the mail.
    fn urgings(&self) -> impl Iterator<Item = String> {
        let ids = Vec::from_iter(self.owed.iter().map(ToString::to_string)).join(", ");
        let owed = format!(
            "(tabmesh) You still owe an answer to {ids}. Read each with the show tool, \
             then answer or decline it with the reply tool."
        );
        let task = self.task.map(|id| format!("(tabmesh) {}", attempts::invitation(id)));
        (!self.owed.is_empty()).then_some(owed).into_iter().chain(task)
    }
}

impl Sessions {
    pub fn await_turn(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        caller: &Caller,
    ) -> Result<Outcome<Wait>> {
        let (&Tab { id, .. }, kind) = own_tab(tabs, caller)?;
        // If a turn is open, the reply that began it never reached the driver.
        if matches!(kind, Kind::Driven { .. }) {
            self.change(cx, tabs, id, |it| (it.activity, it.given) = (None, Vec::new()))?;
        }
        Ok(Outcome::Wait(Wait(id), Duration::MAX))
    }

    /// A tab that is no longer the agent's ends the wait too, and the next request says why.
    pub fn poll_wait(
        &mut self,
        cx: &Context,
        tabs: &Tabs,
        delivery: &Delivery,
        Wait(id): &Wait,
    ) -> Result<Outcome<Wait>> {
        match tabs.get(*id).filter(|tab| !tab.record.displaced) {
            Some(tab) if !self.reasons(cx, delivery, tab, false)?.exist() => Ok(Outcome::Pending),
            _ => done(),
        }
    }

    pub fn begin_turn(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        delivery: &Delivery,
        caller: &Caller,
    ) -> Result<Outcome> {
        let (tab, kind) = own_tab(tabs, caller)?;
        let (id, agent, run, reasons) =
            (tab.id, tab.record.agent, cx.run, self.reasons(cx, delivery, tab, true)?);
        if !reasons.exist() {
            return Ok(Turn::NothingToDo.into());
        }
        let conversation = tabs::last_conversation(cx, agent)?;
        let Kind::Driven { turns_per_hour, .. } = kind else {
            return Ok(self.wake(cx, tabs, id, conversation)?.into());
        };
        if let Some(seconds) = spend_turn(cx, agent, turns_per_hour)? {
            let pause = format!("it has had the {turns_per_hour} turns of one hour; mail follows");
            self.change(cx, tabs, id, |session| session.pause = Some(pause))?;
            return Ok(Turn::Later { seconds }.into());
        }

        reasons.task.map_or(Ok(()), |task| attempts::offer(cx, task, agent))?;
        let waiting = self.waiting(delivery, id);
        let (mail, count) = gate::batch(&waiting, cx.now.wall);
        let given = waiting[..count].iter().map(|message| message.id).collect();
        let prompt =
            Vec::from_iter((count > 0).then_some(mail).into_iter().chain(reasons.urgings()))
                .join("\n");
        self.change(cx, tabs, id, |session| {
            (session.activity, session.unheard) = (Some(Activity::Working), Some(run));
            (session.given, session.harness, session.pause) = (given, None, None);
            (session.turn, session.has_failed) = (session.turn + 1, false);
            session.reminded.extend(reasons.owed);
            session.task = reasons.task;
        })?;
        let model = personas::of_agent(cx, agent)?.and_then(|(_, it)| personas::model(&it));
        Ok(Turn::Now { prompt, conversation, model }.into())
    }

    pub fn end_turn(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        caller: &Caller,
        call: &EndTurn,
    ) -> Result<Outcome> {
        let (&EndTurn { ending, unless_unheard, ref error }, now) = (call, cx.now.wall);
        let (id, agent) = own_tab(tabs, caller).map(|(tab, _)| (tab.id, tab.record.agent))?;
        let session = &self.harness(id).session;
        // Hooks that found the node down could not say so.
        let heard = session.unheard != Some(cx.run);
        if unless_unheard && !heard {
            self.change(cx, tabs, id, |session| session.harness = None)?;
            return Ok(TurnEnded { heard, owed: Vec::new() }.into());
        }
        let spent = heard && matches!(ending, Ending::Finished | Ending::Interrupted);
        for &message in session.given.iter().filter(|_| spent) {
            receipts::advance(cx, message, Stage::Received)?;
        }
        if let Some(task) = session.task {
            attempts::end_turn(cx, task, agent, spent || ending == Ending::TimedOut)?;
        }
        let owed = seen_and_owed(cx, agent)?;
        self.change(cx, tabs, id, |session| {
            (session.activity, session.given, session.task) = (None, Vec::new(), None);
            session.reminded.retain(|id| spent && owed.contains(id));
            match ending {
                Ending::Finished if spent => session.succeed(),
                // A hook's reason is the better one.
                Ending::Failed | Ending::TimedOut if !session.has_failed => {
                    session.fail(error.as_deref().unwrap_or_default(), now)
                }
                _ => {}
            }
            if ending == Ending::Interrupted {
                session.reminded.clone_from(&owed);
            } else if !spent {
                session.pause = Some("its last turn failed; the driver will try again".into());
            }
        })?;
        Ok(TurnEnded { heard, owed }.into())
    }

    /// A driver that `is_beginning` a turn, as with `--once`, does not wait to be offered a task.
    fn reasons(
        &mut self,
        cx: &Context,
        delivery: &Delivery,
        tab: &Tab,
        is_beginning: bool,
    ) -> sync::Result<Reasons> {
        if cx.suspension(tab.record.agent).is_some() {
            return Ok(Reasons::default());
        }
        let mail = self.waiting(delivery, tab.id).iter().any(|message| message.wakes);
        let (agent, session) = (tab.record.agent, &self.harness(tab.id).session);
        if matches!(tab.record.kind(), Some(Kind::Driven { .. })) {
            let mut owed = seen_and_owed(cx, agent)?;
            owed.retain(|id| !session.reminded.contains(id));
            // Nor is one offered to a failing agent, which only another turn can mend.
            let task = attempts::due_to(cx, agent, is_beginning || session.error.is_some())?;
            return Ok(Reasons { mail, owed, task });
        }
        // A door takes a prompt at any time, and keeps it until the turn that runs is over.
        let has_door = matches!(tab.record.kind(), Some(Kind::Manual { door: true, .. }));
        let is_asleep = session.activity.is_none() && session.conversation.is_some();
        let can_wake = (has_door || is_asleep) && session.unheard != Some(cx.run);
        let mail = match session.error {
            Some(_) => session.activity.is_none() && (mail || !session.unfinished.is_empty()),
            None => mail,
        };
        Ok(Reasons { mail: mail && can_wake, ..Reasons::default() })
    }

    /// For a harness that was started by hand. After a failed turn, the prompt is a retry and
    /// brings no mail.
    fn wake(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        id: TabId,
        stored: Option<Conversation>,
    ) -> sync::Result<Turn> {
        let mark = MessageId::from_bits(cx.fresh_seed().0);
        let (run, now, session) = (cx.run, cx.now.wall, &self.harness(id).session);
        // The clock may have been set back, so a pause counts only if it is no longer than it can be.
        let pause = now + 1..=now + gate::retry_pause(session.retries).as_millis() as u64;
        let prompt = match session.error {
            Some(_) if pause.contains(&session.retry_at) => {
                return Ok(Turn::Later { seconds: (session.retry_at - now).div_ceil(1_000) });
            }
            Some(_) => gate::retry(mark, &session.unfinished),
            // A door drops a prompt that equals the one before.
            None => format!("{NUDGE} ({mark})"),
        };
        let conversation = stored
            .map(|it| Conversation { id: session.conversation.clone().unwrap_or(it.id), ..it });
        self.change(cx, tabs, id, |session| {
            (session.unheard, session.passed_over) = (Some(run), false);
            if session.error.is_some() {
                session.retries += 1;
                session.put_off_retry(now);
            }
        })?;
        Ok(Turn::Now { prompt, conversation, model: None })
    }
}

fn own_tab<'a>(tabs: &'a Tabs, caller: &Caller) -> Result<(&'a Tab, Kind)> {
    match caller.agent().and_then(|agent| tabs.of(agent)) {
        Some(tab) if let Some(kind) = tab.record.kind() => Ok((tab, kind)),
        _ => refuse(Code::Invalid, "this agent is not being driven", "start its driver again"),
    }
}

fn seen_and_owed(cx: &Context, agent: AgentId) -> sync::Result<Vec<MessageId>> {
    let owed = cx.replica.mail().first(List::Owed, &Party::Agent(agent), limits::INBOX)?;
    Ok(owed.iter().filter(|it| it.stage >= Stage::Typed).map(|it| it.message.id).collect())
}

/// Counts a turn, or says in how many seconds there is room for one.
fn spend_turn(cx: &Context, agent: AgentId, per_hour: usize) -> sync::Result<Option<u64>> {
    let (stored, now) = (TURNS.of_agent(agent), cx.now.wall);
    let mut turns = stored.get_or_default(cx.store())?;
    turns.retain(|&at| (at..at + HOUR).contains(&now));
    if let Some(excess) = turns.len().checked_sub(per_hour.max(1)) {
        return Ok(Some((turns[excess] + HOUR - now).div_ceil(1_000)));
    }
    turns.push(now);
    stored.set(cx.store(), &turns).map(|()| None)
}

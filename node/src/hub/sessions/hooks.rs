//! What the node makes of a harness's hooks. In a tab they give state and mail through the
//! keeper, and bring only the conversation here.

use std::mem;

use tabmesh_protocol::{
    MessageId, TabId,
    reply::Conversation,
    request::{Hook, Moment},
};
use tabmesh_sync::{self as sync, AgentId};
use tabmesh_terminal::{
    gate,
    wire::{self, Activity, Given},
};

use super::Sessions;
use crate::hub::{
    caller::Caller,
    context::Context,
    delivery::{self, Delivery},
    error::Result,
    event::Event,
    io::{self, Response},
    outcome::Outcome,
    tab_record::Kind,
    tabs::{self, Tab, Tabs},
};

const SILENCE: Option<String> = None;

impl Sessions {
    /// The reply is text for the model: a briefing if one is due, and an external agent's mail.
    pub fn hook(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        delivery: &Delivery,
        caller: &Caller,
        call: &Hook,
        brief: impl FnOnce(&Context, AgentId) -> Result<String>,
    ) -> Result<Outcome> {
        let tab = caller.agent().and_then(|agent| tabs.of(agent));
        let Some(tab) = tab.filter(|tab| self.is_its_harness(tab, call.pid)) else {
            return Ok(SILENCE.into());
        };
        let (id, agent, kind) = (tab.id, tab.record.agent, tab.record.kind());
        let conversation = call.conversation.clone().filter(|id| tabs::is_conversation_id(id));
        self.follow_conversation(cx, tab, call, conversation.clone())?;
        self.watch_turn(cx, tab, call)?;
        if let Some(file) = call.usage_file.clone() {
            cx.publish(Event::UsageFileNamed(id, file));
        }

        let mut takes_mail = false;
        match (kind, call.moment) {
            (Some(Kind::Manual { .. }), Moment::End)
                if conversation == self.harness(id).session.conversation =>
            {
                cx.publish(Event::TabEnded { tab: id, exit: None });
                return Ok(SILENCE.into());
            }
            (_, Moment::Switch | Moment::Subagent) => return Ok(SILENCE.into()),
            (None, _) | (_, Moment::End) => {}
            (Some(kind), moment) => {
                let now = cx.now.wall;
                self.change(cx, tabs, id, |it| {
                    takes_mail = it.follow(kind, call, conversation, now)
                })?;
                takes_mail &= carries_mail(kind, moment);
            }
        }

        let briefing = self.is_briefing_due(id, call).then(|| brief(cx, agent)).transpose()?;
        let mail = takes_mail.then(|| self.next_batch(cx, delivery, id, call.moment)).flatten();
        let Some((mail, ids)) = mail else { return Ok(briefing.into()) };
        self.hand_over(cx, tabs, id, agent, &ids)?;
        let text = Vec::from_iter(briefing.into_iter().chain([mail])).join("\n\n");
        Ok(Outcome::Done(Response::Reading { reply: io::reply(text), ids }))
    }

    /// Any other harness was started by the agent's own.
    fn is_its_harness(&mut self, tab: &Tab, pid: u32) -> bool {
        let own = tab.record.external.and_then(|external| match external.kind {
            Kind::Manual { .. } => Some(external.process.pid),
            Kind::Driven { .. } => self.harness(tab.id).session.harness,
        });
        own.is_none_or(|own| own == pid)
    }

    fn follow_conversation(
        &mut self,
        cx: &Context,
        tab: &Tab,
        call: &Hook,
        id: Option<String>,
    ) -> sync::Result<()> {
        let before = mem::replace(&mut self.harness(tab.id).conversation, id.clone());
        // Gemini CLI says that a person has resumed another only as it ends.
        let is_news = tab.record.external.is_none() && before.is_some() && before != id;
        let harness = call.harness.clone();
        let conversation = match (call.moment, call.source.as_deref(), id) {
            (Moment::End, ..) if !is_news => return Ok(()),
            // One with no prompt in it cannot be resumed.
            (Moment::Start, Some("clear"), _) | (Moment::Switch, _, None) => {
                Conversation::empty(harness)
            }
            (Moment::Start, Some("resume"), Some(id))
            | (Moment::Prompt | Moment::Woken | Moment::Switch | Moment::End, _, Some(id)) => {
                Conversation { harness, id, transcript: call.transcript.clone() }
            }
            _ => return Ok(()),
        };
        tabs::set_conversation(cx, tab.record.agent, &conversation)
    }

    fn is_briefing_due(&mut self, tab: TabId, call: &Hook) -> bool {
        let is_unbriefed = &mut self.harness(tab).is_unbriefed;
        *is_unbriefed |= call.moment == Moment::Start;
        (call.moment.is_prompt() || !call.brief_with_prompt) && mem::take(is_unbriefed)
    }

    /// FYIs alone go only with a prompt, when the agent is awake anyway.
    fn next_batch(
        &self,
        cx: &Context,
        delivery: &Delivery,
        tab: TabId,
        moment: Moment,
    ) -> Option<(String, Vec<MessageId>)> {
        let waiting = self.waiting(delivery, tab);
        waiting.iter().find(|message| message.wakes || moment.is_prompt())?;
        let (text, count) = gate::batch(&waiting, cx.now.wall);
        Some((text, waiting[..count].iter().map(|message| message.id).collect()))
    }

    fn hand_over(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        tab: TabId,
        agent: AgentId,
        ids: &[MessageId],
    ) -> sync::Result<()> {
        let session = &self.harness(tab).session;
        let given = ids.iter().map(|&id| Given {
            id,
            outcome: wire::Outcome::Received,
            turn: session.turn,
        });
        delivery::count_turns(cx, agent, &Vec::from_iter(given), session.human_turn)?;
        cx.publish(Event::Reading(ids.into()));
        self.change(cx, tabs, tab, |session| {
            session.activity = Some(Activity::Working);
            session.unfinished.extend(ids);
        })
    }
}

/// A driven turn has its mail in its prompt and ends when it is done, so further mail gets its own.
fn carries_mail(kind: Kind, moment: Moment) -> bool {
    match kind {
        Kind::Driven { .. } => moment == Moment::ToolDone,
        Kind::Manual { .. } => {
            moment.is_prompt() || matches!(moment, Moment::ToolDone | Moment::Stop)
        }
    }
}

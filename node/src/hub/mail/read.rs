//! `show`, `inbox`, and what needs a person.

use tabmesh_protocol::{
    limits,
    reply::{self, ConsentRequest, Inbox, Kind, Needs, Totals},
    request,
};
use tabmesh_sync::{
    self as sync,
    mail::{Access, Content, List, Party, Stage, Stored},
};

use super::{Mail, Wait};
use crate::hub::{
    caller::Caller,
    consent, delivery,
    error::Result,
    event::Event,
    io::{self, Response},
    outcome::Outcome,
    people, receipts,
};

/// A page of a stream, or a list of an inbox, ends with the body that passes this many bytes.
pub(super) const PAGE_BYTES: usize = 1 << 20;

/// Characters of a question that its answer quotes.
const QUOTED: usize = 200;

/// The start of a text, on one line.
fn opening(text: &str) -> String {
    let mut chars =
        text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let opening = String::from_iter(chars.by_ref().take(QUOTED));
    if chars.next().is_some() { opening + "…" } else { opening }
}

impl Mail<'_> {
    pub(super) fn present(&self, stored: &Stored) -> sync::Result<reply::Message> {
        let (message, mail) = (&stored.message, self.cx.replica.mail());
        let answer = if stored.settled { mail.answer(message.id)? } else { None };
        let Content { text, attachments } = mail.content_of(stored)?;
        let is_post = matches!(message.to, Party::Channel(_));
        let repeats =
            if is_post && text.contains('@') { self.repeats_of(message.id)? } else { Vec::new() };
        let post_kind = if is_post { self.post_kind(stored, &repeats)? } else { None };
        let mentions = self.heard(&text, &repeats);
        let quote = self.answered_by(stored)?.map(|it| mail.content_of(&it)).transpose()?;
        Ok(reply::Message {
            id: message.id,
            from: self.cx.names().sender(message),
            to: self.cx.names().label(&message.to),
            kind: message.kind,
            body: text,
            delivery: stored.stage.delivery(),
            sent_at: message.sent_at,
            re: message.re,
            owed: stored.is_owed(),
            answer: answer.map(|answer| answer.message.id),
            held: self.agents.hold_on(self.cx, stored),
            retracted: stored.access == Access::Retracted,
            attachments,
            quote: quote.map(|it| opening(&it.text)),
            post_kind,
            mentions,
            actions: self.offers(stored, &repeats)?,
            person: self.cx.names().other_person(stored.author),
        })
    }

    /// What a reply answers, if those are its recipient's own words to its sender.
    fn answered_by(&self, Stored { message, .. }: &Stored) -> sync::Result<Option<Stored>> {
        let re = message.re.filter(|_| matches!(message.kind, Kind::Reply | Kind::Decline));
        let (original, names) =
            (re.map(|re| self.cx.replica.mail().get(re)).transpose()?, self.cx.names());
        Ok(original.flatten().filter(|it| {
            it.access == Access::Open
                && names.is_same(&it.message.from, &message.to)
                && names.is_same(&it.message.to, &message.from)
        }))
    }

    /// Without the words, if those may not reach `reader`.
    pub(super) fn present_to(
        &self,
        reader: &Party,
        stored: &Stored,
    ) -> sync::Result<reply::Message> {
        let mut message = self.present(stored)?;
        if stored.access == Access::Open && !consent::may_read(self.cx, reader, stored) {
            (message.body, message.attachments) =
                (consent::withheld(self.cx, stored.author), Vec::new());
        }
        if self.answered_by(stored)?.is_some_and(|it| !consent::may_read(self.cx, reader, &it)) {
            message.quote = None;
        }
        Ok(message)
    }

    /// Presents a message as it stands once `reader` has seen it, and adds it to `read` if
    /// that is news.
    pub(super) fn read(
        &self,
        reader: &Party,
        stored: &Stored,
        read: &mut Vec<Stored>,
    ) -> sync::Result<reply::Message> {
        let is_shown =
            !stored.is_gated && matches!(stored.access, Access::Open | Access::Retracted);
        let is_its = self.cx.names().is_same(reader, &stored.message.to);
        // What a plugin has seen, its person has not.
        if stored.stage == Stage::Received || !is_its || !is_shown || self.cx.is_for_plugin {
            return self.present_to(reader, stored);
        }
        read.push(stored.clone());
        let mut seen = stored.clone();
        seen.stage = Stage::Received;
        self.present(&seen)
    }

    pub(super) fn start_reading(
        &mut self,
        reader: &Party,
        reply: impl serde::Serialize,
        read: &[Stored],
    ) -> Result<Outcome<Wait>> {
        if read.is_empty() {
            return Ok(reply.into());
        }
        delivery::count_reading(self.cx, self.agents.parts.tabs, reader, read)?;
        receipts::mark_dirty(self.cx, reader);
        let ids: Vec<_> = read.iter().map(|stored| stored.message.id).collect();
        self.cx.publish(Event::Reading(ids.clone()));
        Ok(Outcome::Done(Response::Reading { reply: io::reply(reply), ids }))
    }

    fn read_one(&mut self, reader: &Party, stored: &Stored) -> Result<Outcome<Wait>> {
        let mut read = Vec::new();
        let message = self.read(reader, stored, &mut read)?;
        self.start_reading(reader, message, &read)
    }

    pub fn show(&mut self, caller: &Caller, call: &request::Show) -> Result<Outcome<Wait>> {
        let stored = self.cx.names().find_message(&call.id)?;
        match call.peek {
            true => Ok(self.present_to(&caller.party, &stored)?.into()),
            false => self.read_one(&caller.party, &stored),
        }
    }

    pub fn inbox(&mut self, caller: &Caller) -> Result<Outcome<Wait>> {
        let mut read = Vec::new();
        let inbox = self.list_inbox(&caller.party, Some(&mut read))?;
        self.start_reading(&caller.party, inbox, &read)
    }

    /// The inbox, with nothing in it marked as read.
    pub fn peek(&self, caller: &Caller) -> Result<Outcome<Wait>> {
        Ok(self.list_inbox(&caller.party, None)?.into())
    }

    pub fn needs(&self, caller: &Caller) -> Result<Outcome<Wait>> {
        Ok(self.list_needs(caller)?.into())
    }

    pub fn list_needs(&self, caller: &Caller) -> Result<Needs> {
        let approvals = self.agents.parts.approvals.list(self.cx);
        let mut stalled = self.agents.list(self.cx, |_, agent| Ok(agent))?;
        stalled.retain(|agent| agent.needs_you);
        let asking =
            stalled.extract_if(.., |agent| approvals.iter().any(|it| it.agent == agent.name));
        let mut maybe_stalled = Vec::from_iter(asking.map(|agent| agent.name));
        maybe_stalled.extend(self.agents.maybe_stalled(self.cx)?);
        let (questions, owed) = self.inbox_list(&caller.party, &[List::Owed], None)?;
        let (mut notices, mut unread) =
            self.inbox_list(&caller.party, &[List::Unread(Kind::Notice)], None)?;
        // The notice of a spent budget gives the reason that its agents are listed with.
        let reasons = || stalled.iter().filter_map(|it| Some(&it.suspended.as_ref()?.reason));
        let is_repeat = |notice: &mut reply::Message| reasons().any(|it| notice.body.contains(it));
        unread -= notices.extract_if(.., is_repeat).count() as u64;
        let mut requests = Vec::new();
        for (other, people::Held { count: held, agents, first }) in people::held(self.cx)? {
            let Some(first) = first.filter(|_| people::is_undecided(self.cx, other)) else {
                continue;
            };
            let (person, first) =
                (self.cx.names().person(other), self.present_to(&caller.party, &first)?);
            requests.push(ConsentRequest {
                person,
                agents: agents.into_iter().collect(),
                held,
                first,
            });
            // Its notice says the same.
            let same = people::request_id(self.cx, other);
            unread -= notices.extract_if(.., |notice| notice.id == same).count() as u64;
        }
        let count = (approvals.len() + stalled.len() + requests.len()) as u64 + owed + unread;
        let mail = [questions, notices].concat();
        Ok(Needs { approvals, stalled, maybe_stalled, requests, mail, count })
    }

    /// Without `read`, to which it adds what the owner has now seen, this is only a look.
    fn list_inbox(&self, owner: &Party, mut read: Option<&mut Vec<Stored>>) -> sync::Result<Inbox> {
        use List::{Awaited, Owed, Unread};
        let mut list = |lists: &[List]| self.inbox_list(owner, lists, read.as_deref_mut());
        let (to_answer, owed) = list(&[Owed])?;
        let (to_consume, answers) = list(&[Kind::Reply, Kind::Decline].map(Unread))?;
        let (waiting_on, awaited) = list(&[Awaited])?;
        let (unread, others) = list(&[Kind::Message, Kind::Fyi, Kind::Notice].map(Unread))?;
        let totals =
            Totals { to_answer: owed, to_consume: answers, waiting_on: awaited, unread: others };
        let mut channels = self.channels(owner)?;
        channels.retain(|channel| channel.unread > 0);
        Ok(Inbox { to_answer, to_consume, waiting_on, unread, totals, channels })
    }

    /// The oldest messages of some lists taken together, and how many they hold in all.
    fn inbox_list(
        &self,
        owner: &Party,
        lists: &[List],
        mut read: Option<&mut Vec<Stored>>,
    ) -> sync::Result<(Vec<reply::Message>, u64)> {
        let (mut oldest, mut total) = (Vec::new(), 0);
        for alias in self.cx.names().aliases(owner) {
            for &list in lists {
                oldest.extend(self.cx.replica.mail().first(list, &alias, limits::INBOX)?);
                total += self.cx.replica.mail().count(list, &alias)?;
            }
        }
        oldest.sort_by_key(Stored::order);
        let (mut shown, mut bytes) = (Vec::new(), 0);
        for stored in oldest.iter().take(limits::INBOX) {
            let message = match &mut read {
                Some(read) => self.read(owner, stored, read)?,
                None => self.present(stored)?,
            };
            bytes += message.body.len();
            shown.push(message);
            if bytes > PAGE_BYTES {
                break;
            }
        }
        Ok((shown, total))
    }
}

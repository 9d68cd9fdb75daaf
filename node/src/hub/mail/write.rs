//! `send`, `ask`, `reply`, `resolve` and `retract`.

use tabmesh_protocol::{
    Code, MessageId,
    reply::{Attachment, Kind, Sent},
    request,
};
use tabmesh_sync::{
    self as sync,
    mail::{Entry, Follows, Message, Party, Stage, Stored},
    roster::Term,
};

use super::derived_id;
use crate::hub::{
    Hub, Result,
    caller::Caller,
    given, refuse,
    requests::{Outcome, done},
};

/// What a caller wants said.
#[derive(Clone, Copy)]
pub(super) struct Content<'a> {
    pub kind: Kind,
    pub re: Option<MessageId>,
    pub text: &'a str,
    pub attachments: &'a [Attachment],
    pub key: Option<&'a str>,
}

impl<'a> Content<'a> {
    pub fn new(
        kind: Kind,
        text: &'a str,
        attachments: &'a [Attachment],
        key: &'a Option<String>,
    ) -> Self {
        Self { kind, re: None, text, attachments, key: key.as_deref() }
    }
}

/// Code is left out, since no two bundles of it are alike.
fn files(attachments: &[Attachment]) -> Vec<&Attachment> {
    attachments.iter().filter(|attachment| attachment.code.is_none()).collect()
}

impl Hub {
    pub(in crate::hub) fn send(
        &mut self,
        caller: &Caller,
        call: &request::Send,
    ) -> Result<Outcome> {
        let kind = if call.fyi { Kind::Fyi } else { Kind::Message };
        self.address(caller, &call.to, Content::new(kind, &call.text, &call.attachments, &call.key))
    }

    pub(in crate::hub) fn ask(&mut self, caller: &Caller, call: &request::Ask) -> Result<Outcome> {
        self.address(
            caller,
            &call.to,
            Content::new(Kind::Ask, &call.text, &call.attachments, &call.key),
        )
    }

    fn address(&mut self, caller: &Caller, address: &str, content: Content) -> Result<Outcome> {
        let to = match self.channel_addressed(address)? {
            Some(channel) => Party::Channel(channel),
            None => self.recipient(address, &caller.party)?,
        };
        // A role may mean another agent by the time that a request is repeated.
        let is_same = |earlier: &Party| address.contains(':') || *earlier == to;
        let (id, is_new) = self.identify(&caller.party, content, is_same)?;
        match to {
            _ if !is_new => {}
            Party::Channel(channel) => self.publish(id, &caller.party, &channel, content)?,
            to => self.write_message(id, &caller.party, to, content)?,
        }
        self.sent(id)
    }

    pub(in crate::hub) fn reply(
        &mut self,
        caller: &Caller,
        call: &request::Reply,
    ) -> Result<Outcome> {
        let mut original = self.find_message(&call.id)?;
        let kind = if call.decline { Kind::Decline } else { Kind::Reply };
        let mut content = Content::new(kind, &call.text, &call.attachments, &call.key);
        if matches!(original.message.to, Party::Channel(_)) {
            let mut repeats = self.repeats_of(original.message.id)?.into_iter();
            match repeats.find(|repeat| self.is_same(&caller.party, &repeat.message.to)) {
                Some(mention) => original = mention,
                None => return self.reply_in_thread(caller, &original, content),
            }
        }
        let Message { id, kind, ref from, ref to, .. } = original.message;
        if matches!(kind, Kind::Notice | Kind::Post) {
            return refuse(
                Code::Invalid,
                format!("{id} takes no reply"),
                "use `tabmesh send` or `tabmesh post`",
            );
        }
        if !self.is_same(&caller.party, to) {
            let (to, you) = (self.label(to), self.label(&caller.party));
            return refuse(
                Code::Denied,
                format!("{id} was sent to {to}, and you are {you}"),
                "only its recipient can reply; use `tabmesh send`",
            );
        }
        if call.decline && kind != Kind::Ask {
            return refuse(
                Code::Invalid,
                format!("{id} is not a question, so it cannot be declined"),
                "nothing is owed for it",
            );
        }
        if !self.is_present(from) {
            let message = format!("{} is no longer in the mesh", self.label(from));
            return refuse(
                Code::NotFound,
                message,
                format!("`tabmesh resolve {id}` settles a question without a reply"),
            );
        }
        content.re = Some(id);
        let (reply, is_new) = self.identify(&caller.party, content, |earlier| earlier == from)?;
        if is_new {
            self.count_reading(&caller.party, std::slice::from_ref(&original))?;
            self.advance(id, Stage::Received)?;
            self.write_message(reply, &caller.party, from.clone(), content)?;
            self.echo_in_thread(reply, &caller.party, &original, content)?;
        }
        self.sent(reply)
    }

    pub(super) fn is_present(&self, party: &Party) -> bool {
        match party {
            Party::Agent(agent) => {
                self.replica.agents().get(*agent).is_none_or(|agent| !agent.is_forgotten())
            }
            _ => true,
        }
    }

    /// Checks what is to be said. Returns its id, and whether it has yet to be written.
    pub(super) fn identify(
        &mut self,
        from: &Party,
        content: Content,
        is_same_recipient: impl Fn(&Party) -> bool,
    ) -> Result<(MessageId, bool)> {
        self.must_be_a_member()?;
        given::body(content.text)?;
        given::attachments(content.attachments)?;
        let Some(key) = content.key else { return Ok((self.fresh_id(), true)) };
        let (id, mail) = (derived_id(&("key", from, key)), self.replica.mail());
        let Some(Stored { message, .. }) = mail.get(id)? else { return Ok((id, true)) };
        let is_same = (message.kind == Kind::Post
            || (message.kind, message.re) == (content.kind, content.re))
            && is_same_recipient(&message.to)
            && (mail.is_retracted(id)?
                || mail.body(id)? == content.text
                    && files(&mail.attachments(id.bits())?) == files(content.attachments));
        if !is_same {
            return refuse(
                Code::Conflict,
                format!("that key belongs to a different message, {id}"),
                "use a new key for a new message",
            );
        }
        Ok((id, false))
    }

    pub(super) fn write_message(
        &mut self,
        id: MessageId,
        from: &Party,
        to: Party,
        content: Content,
    ) -> sync::Result<()> {
        let message = self.compose(id, content.kind, from.clone(), to, content.re)?;
        self.attach_to(id.bits(), content.attachments)?;
        self.replica.append(Entry::Message { message, body: content.text.into() })
    }

    pub(super) fn sent(&mut self, id: MessageId) -> Result<Outcome> {
        self.digest()?;
        let stored = self.find_message(&id.to_string())?;
        let (to, held) = (self.label(&stored.message.to), self.hold_on(&stored));
        Ok(Sent { id, delivery: stored.stage.delivery(), to, held }.into())
    }

    pub(super) fn compose(
        &self,
        id: MessageId,
        kind: Kind,
        from: Party,
        to: Party,
        re: Option<MessageId>,
    ) -> sync::Result<Message> {
        let (mut term, mut follows) = (Term(0), Follows::default());
        if let Party::Agent(agent) = to {
            term = self.replica.agents().get(agent).map_or(term, |agent| agent.place.term);
            follows = self.predecessors(&from, &to)?;
        }
        let (depth, sent_at) = (self.next_depth(&from)?, self.now.wall);
        Ok(Message { id, kind, from, to, re, depth, term, follows, sent_at })
    }

    /// What the recipient's node must hold first: the sender's last message to it from any node,
    /// and a person's last from this one.
    fn predecessors(&self, from: &Party, to: &Party) -> sync::Result<Follows> {
        let mut lasts = Vec::new();
        for alias in self.aliases(from) {
            lasts.extend(self.replica.mail().last_between(&alias, to)?);
        }
        let latest = lasts.iter().map(Stored::order).max();
        lasts.retain(|last| Some(last.order()) == latest || last.author == self.replica.me());
        let tips = lasts.iter().flat_map(|last| {
            self.replica.tips_beside(last.author, last.clock).map(|tip| (last.author, tip))
        });
        Ok(Follows(tips.collect()))
    }

    /// The question with this id, or all that a post with this id asked, if they are the
    /// caller's to settle.
    pub(super) fn own_questions(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<(MessageId, Vec<Stored>)> {
        let stored = self.find_message(id)?;
        let Message { id, kind, .. } = stored.message;
        let mut questions = if kind == Kind::Post { self.repeats_of(id)? } else { vec![stored] };
        questions.retain(|question| question.message.kind == Kind::Ask);
        let Some(Message { from, to, .. }) = questions.first().map(|first| first.message.clone())
        else {
            return refuse(
                Code::Invalid,
                format!("{id} is not a question"),
                "nothing is owed for it",
            );
        };
        questions.retain(|Stored { message, .. }| {
            caller.agent().is_none() || [&message.from, &message.to].contains(&&caller.party)
        });
        if questions.is_empty() {
            let message = format!("{id} is between {} and {}", self.label(&from), self.label(&to));
            return refuse(Code::Denied, message, "only they or a person can settle it");
        }
        Ok((id, questions))
    }

    pub(in crate::hub) fn resolve(&mut self, caller: &Caller, id: &str) -> Result<Outcome> {
        let (id, questions) = self.own_questions(caller, id)?;
        for question in questions.iter().filter(|question| question.is_owed()) {
            self.replica.append(Entry::Resolve { id: question.message.id })?;
        }
        self.sent(id)
    }

    pub(super) fn retract(&mut self, caller: &Caller, id: &str) -> Result<Outcome> {
        self.must_be_a_member()?;
        let Message { id, from, .. } = self.find_message(id)?.message;
        if caller.agent().is_some() && caller.party != from {
            return refuse(
                Code::Denied,
                format!("{id} is from {}", self.label(&from)),
                "only they or a person can retract it",
            );
        }
        for id in self.same_words(id)? {
            if !self.replica.mail().is_retracted(id)? {
                self.replica.append(Entry::Retract { id })?;
            }
        }
        done()
    }
}

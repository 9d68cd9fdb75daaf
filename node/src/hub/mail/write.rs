//! `send`, `ask` and `reply`.

use tabmesh_protocol::{
    Code, MessageId, Remedy, hint,
    reply::{Action, Attachment, Kind, Sent},
    request,
};
use tabmesh_sync::{
    self as sync, AgentId, Seed,
    mail::{self, Access, Message, Party, Stage, Stored},
};

use super::{Mail, Wait};
use crate::hub::{
    attachments,
    caller::Caller,
    consent, delivery,
    envelope::{self, derived_seed},
    error::{Result, refuse},
    outcome::Outcome,
    receipts, validate,
};
use crate::secrets;

/// What a caller wants said.
#[derive(Clone, Copy)]
pub(super) struct Content<'a> {
    pub kind: Kind,
    pub re: Option<MessageId>,
    pub text: &'a str,
    pub attachments: &'a [Attachment],
    pub key: Option<&'a str>,
    /// The words are a plugin's, whoever is passing them on.
    pub repeats_a_plugin: bool,
}

/// Whether a request with a key has been made before.
pub(super) enum Identity {
    New(Seed),
    Written(MessageId),
}

impl<'a> Content<'a> {
    pub fn new(
        kind: Kind,
        text: &'a str,
        attachments: &'a [Attachment],
        key: &'a Option<String>,
    ) -> Self {
        Self { kind, re: None, text, attachments, key: key.as_deref(), repeats_a_plugin: false }
    }
}

/// Code is left out, since no two bundles of it are alike. Nor are two sealings of one file.
fn files(attachments: &[Attachment]) -> Vec<(&str, &str)> {
    let files = attachments.iter().filter(|attachment| attachment.code.is_none());
    files.map(|file| (&*file.name, &*file.hash)).collect()
}

/// For the sender of a message that seems to hold a credential.
pub(super) fn warning(id: MessageId, text: &str, attached: &[Attachment]) -> Option<String> {
    let is_named = |file: &Attachment| secrets::names_a_credential(file.name.as_ref());
    (secrets::holds_a_credential(text.as_bytes()) || attached.iter().any(is_named)).then(|| {
        format!(
            "that message seems to hold a credential; `tabmesh retract {id}` erases it on every node, \
            and if it has been read, replace the credential too"
        )
    })
}

impl Mail<'_> {
    pub fn send(&mut self, caller: &Caller, call: &request::Send) -> Result<Outcome<Wait>> {
        let kind = if call.fyi { Kind::Fyi } else { Kind::Message };
        self.address(caller, &call.to, Content::new(kind, &call.text, &call.attachments, &call.key))
    }

    pub fn ask(&mut self, caller: &Caller, call: &request::Ask) -> Result<Outcome<Wait>> {
        self.address(
            caller,
            &call.to,
            Content::new(Kind::Ask, &call.text, &call.attachments, &call.key),
        )
    }

    /// A question that the node puts in a caller's name.
    pub fn ask_agent(
        &mut self,
        from: &Party,
        agent: AgentId,
        text: &str,
        code: &[Attachment],
    ) -> Result<MessageId> {
        let to = Party::Agent(agent);
        if !self.cx.names().is_present(&to) {
            return refuse(
                Code::NotFound,
                "its agent is no longer in the mesh",
                "mend it yourself",
            );
        }
        let content = Content::new(Kind::Ask, text, code, &None);
        match self.identify(from, content, |_| true)? {
            Identity::New(seed) => Ok(self.write_message(seed, from, to, content)?),
            Identity::Written(id) => Ok(id),
        }
    }

    fn address(
        &mut self,
        caller: &Caller,
        address: &str,
        content: Content,
    ) -> Result<Outcome<Wait>> {
        let to = self.addressee(address, &caller.party)?;
        // A role may mean another agent by the time that a request is repeated.
        let is_same = |earlier: &Party| address.contains(':') || *earlier == to;
        let id = match (self.identify(&caller.party, content, is_same)?, to) {
            (Identity::Written(id), _) => id,
            (Identity::New(seed), Party::Channel(channel)) => {
                self.publish(seed, &caller.party, &channel, content)?
            }
            (Identity::New(seed), to) => self.write_message(seed, &caller.party, to, content)?,
        };
        self.sent(id, Some(content))
    }

    pub fn reply(&mut self, caller: &Caller, call: &request::Reply) -> Result<Outcome<Wait>> {
        let mut original = self.cx.names().find_message(&call.id)?;
        let kind = if call.decline { Kind::Decline } else { Kind::Reply };
        let mut content = Content::new(kind, &call.text, &call.attachments, &call.key);
        if matches!(original.message.to, Party::Channel(_)) {
            let mut repeats = self.repeats_of(original.message.id)?.into_iter();
            match repeats.find(|repeat| self.cx.names().is_same(&caller.party, &repeat.message.to))
            {
                Some(mention) => original = mention,
                None => return self.reply_in_thread(caller, &original, content),
            }
        }
        let Message { id, kind, ref from, .. } = original.message;
        self.may_reply(caller, &original)?;
        if call.decline && kind != Kind::Ask {
            return refuse(
                Code::Invalid,
                format!("{id} is not a question, so it cannot be declined"),
                "nothing is owed for it",
            );
        }
        content.re = Some(id);
        let seed = match self.identify(&caller.party, content, |earlier| earlier == from)? {
            Identity::New(seed) => seed,
            Identity::Written(reply) => return self.sent(reply, Some(content)),
        };
        let settled = self.how_settled(&original)?;
        // A person who was offered the question as owed has not seen that, and nobody takes an answer back by declining.
        if let Some(settled) =
            settled.as_ref().filter(|_| call.decline || caller.if_match.is_some())
        {
            let hint = hint!("nothing was sent; {} says more", Remedy::show(id));
            return refuse(Code::Conflict, settled, hint);
        }
        let read = std::slice::from_ref(&original);
        delivery::count_reading(self.cx, self.agents.parts.tabs, &caller.party, read)?;
        receipts::advance(self.cx, id, Stage::Received)?;
        let reply = self.write_message(seed, &caller.party, from.clone(), content)?;
        self.echo_in_thread(reply, &caller.party, &original, content)?;
        let mut sent = self.describe_sent(reply, Some(content))?;
        sent.warning =
            sent.warning.or(settled.map(|it| format!("{it}, so this is a further reply")));
        Ok(sent.into())
    }

    pub(super) fn may_reply(&self, caller: &Caller, original: &Stored) -> Result<()> {
        let Message { id, kind, ref from, ref to, .. } = original.message;
        if matches!(kind, Kind::Notice | Kind::Post) {
            return refuse(Code::Invalid, format!("{id} takes no reply"), "write a new message");
        }
        if !self.cx.names().is_same(&caller.party, to) {
            let (to, you) = (self.cx.names().label(to), self.cx.names().label(&caller.party));
            return refuse(
                Code::Denied,
                format!("{id} was sent to {to}, and you are {you}"),
                "only its recipient can reply; write a new message",
            );
        }
        if original.is_gated {
            return consent::refuse_unaccepted(self.cx, &id.to_string(), original.author);
        }
        if !self.cx.names().is_present(from) {
            let message = format!("{} is no longer in the mesh", self.cx.names().label(from));
            return refuse(
                Code::NotFound,
                message,
                hint!(
                    "{} settles a question without a reply",
                    Remedy::act(Action::Resolve, "resolve", id)
                ),
            );
        }
        Ok(())
    }

    /// For a question that is no longer owed.
    fn how_settled(&self, question: &Stored) -> sync::Result<Option<String>> {
        let Message { id, kind, .. } = question.message;
        if kind != Kind::Ask || !question.settled {
            return Ok(None);
        }
        let how = match self.cx.replica.mail().answer(id)?.map(|it| it.message.kind) {
            Some(Kind::Decline) => "declined",
            Some(_) => "answered",
            None => "withdrawn",
        };
        Ok(Some(format!("{id} has been {how} already")))
    }

    /// Checks what is to be said.
    pub(super) fn identify(
        &mut self,
        from: &Party,
        content: Content,
        is_same_recipient: impl Fn(&Party) -> bool,
    ) -> Result<Identity> {
        self.cx.names().must_be_a_member()?;
        validate::body(content.text)?;
        let seed = content.key.map(|key| derived_seed(&("key", from, key)));
        if let Some(seed) = seed
            && let Some(id) = self.sent_before(seed, from, content, is_same_recipient)?
        {
            return Ok(Identity::Written(id));
        }
        attachments::check(self.cx, content.attachments)?;
        Ok(Identity::New(seed.unwrap_or_else(|| self.cx.fresh_seed())))
    }

    fn sent_before(
        &self,
        seed: Seed,
        from: &Party,
        content: Content,
        is_same_recipient: impl Fn(&Party) -> bool,
    ) -> Result<Option<MessageId>> {
        let (mail, hint) = (self.cx.replica.mail(), "use a new key for a new message");
        let Some(stored) = envelope::written_with(self.cx, seed, seed.message_id(from))? else {
            let ids = [seed.message_id(from), MessageId::from_bits(seed.0)];
            if mail.is_pruned(ids[0])? || mail.is_pruned(ids[1])? {
                let message = "that key belongs to a message that was sent and has been pruned";
                return refuse(Code::Conflict, message, hint);
            }
            return Ok(None);
        };
        let (Message { id, kind, re, ref to, .. }, said) =
            (stored.message.clone(), mail.content_of(&stored)?);
        let is_same = (kind == Kind::Post || (kind, re) == (content.kind, content.re))
            && is_same_recipient(to)
            && (stored.access != Access::Open
                || said.text == content.text
                    && files(&said.attachments) == files(content.attachments));
        if !is_same {
            return refuse(
                Code::Conflict,
                format!("that key belongs to a different message, {id}"),
                hint,
            );
        }
        Ok(Some(id))
    }

    /// To a channel or a persona, it is a post, whatever the content's kind.
    pub(super) fn write_message(
        &mut self,
        seed: Seed,
        from: &Party,
        to: Party,
        content: Content,
    ) -> sync::Result<MessageId> {
        let is_post = matches!(to, Party::Channel(_) | Party::Persona(_));
        let kind = if is_post { Kind::Post } else { content.kind };
        let (delivery, tabs) = (self.agents.parts.delivery, self.agents.parts.tabs);
        let depth = match self.cx.is_for_plugin || content.repeats_a_plugin {
            true => delivery.next_plugin_depth(self.cx, tabs, &to)?,
            false => delivery.next_depth(self.cx, tabs, from)?,
        };
        let message = envelope::new(self.cx, seed, kind, from.clone(), to)?;
        let (id, text, attachments) = (message.id, content.text.into(), content.attachments.into());
        let message = Message { re: content.re, depth, ..message };
        self.cx.replica.send(seed, message, &mail::Content { text, attachments }).map(|()| id)
    }

    /// `content` is what the caller has just said, if anything.
    pub(super) fn sent(
        &mut self,
        id: MessageId,
        content: Option<Content>,
    ) -> Result<Outcome<Wait>> {
        Ok(self.describe_sent(id, content)?.into())
    }

    fn describe_sent(&mut self, id: MessageId, content: Option<Content>) -> Result<Sent> {
        // So that the reply can say that it has arrived.
        let message = self.cx.names().find_message(&id.to_string())?.message;
        receipts::note_arrival(self.cx, &message)?;
        let stored = self.cx.names().find_message(&id.to_string())?;
        let (to, held) =
            (self.cx.names().label(&message.to), self.agents.hold_on(self.cx, &stored));
        let delivery = stored.stage.delivery();
        let unheard = match (&message.to, content.filter(|it| it.kind != Kind::Fyi)) {
            (Party::Channel(channel), Some(it)) => self.unheard(&message.from, channel, it.text)?,
            _ => None,
        };
        let warning = content.and_then(|it| warning(id, it.text, it.attachments)).or(unheard);
        Ok(Sent { id, delivery, to, held, warning })
    }
}

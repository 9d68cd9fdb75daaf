//! `send`, `ask`, `reply`, `resolve` and `post`.

use rand::RngExt;
use tabmesh_protocol::{
    Code, MessageId, limits,
    reply::{Kind, Posted, Sent},
    request,
};
use tabmesh_sync::{
    self as sync, Journal, Lane,
    mail::{Entry, Follows, Message, Party, Stage, Stored},
    roster::Term,
};

use super::derived_id;
use crate::hub::{Hub, Result, caller::Caller, refuse, requests::Outcome};

/// A direct message that a caller wants sent.
struct Draft<'a> {
    kind: Kind,
    to: Party,
    /// A role may mean another agent by the time that a request is repeated.
    by_role: bool,
    re: Option<MessageId>,
    text: &'a str,
    key: Option<&'a str>,
}

fn check_text(text: &str) -> Result<()> {
    if text.len() > limits::BODY {
        let message =
            format!("the text has {} bytes, and a message holds at most 1 MiB", text.len());
        return refuse(Code::TooLarge, message, "put it in a file, and send the file's path");
    }
    if text.trim().is_empty() {
        return refuse(
            Code::Invalid,
            "the message is empty",
            "give its text, or `-` to read it from standard input",
        );
    }
    Ok(())
}

impl Hub {
    pub(in crate::hub) fn send(
        &mut self,
        caller: &Caller,
        call: &request::Send,
    ) -> Result<Outcome> {
        let kind = if call.fyi { Kind::Fyi } else { Kind::Message };
        self.address(caller, kind, &call.to, &call.text, call.key.as_deref())
    }

    pub(in crate::hub) fn ask(&mut self, caller: &Caller, call: &request::Ask) -> Result<Outcome> {
        self.address(caller, Kind::Ask, &call.to, &call.text, call.key.as_deref())
    }

    fn address(
        &mut self,
        caller: &Caller,
        kind: Kind,
        to: &str,
        text: &str,
        key: Option<&str>,
    ) -> Result<Outcome> {
        let (by_role, to) = (to.contains(':'), self.recipient(to, &caller.party)?);
        self.dispatch(caller, Draft { kind, to, by_role, re: None, text, key })
    }

    pub(in crate::hub) fn reply(
        &mut self,
        caller: &Caller,
        call: &request::Reply,
    ) -> Result<Outcome> {
        let original = self.find_message(&call.id)?;
        let Message { id, kind, ref from, ref to, .. } = original.message;
        if matches!(kind, Kind::Notice | Kind::Post) {
            return refuse(
                Code::Invalid,
                format!("{id} is a {kind}, which takes no reply"),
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
        check_text(&call.text)?;
        self.count_reading(&caller.party, std::slice::from_ref(&original))?;
        self.advance(id, Stage::Received)?;
        let kind = if call.decline { Kind::Decline } else { Kind::Reply };
        let (text, key) = (call.text.as_str(), call.key.as_deref());
        self.dispatch(
            caller,
            Draft { kind, to: from.clone(), by_role: false, re: Some(id), text, key },
        )
    }

    fn is_present(&self, party: &Party) -> bool {
        match party {
            Party::Agent(agent) => {
                self.replica.agents().get(*agent).is_none_or(|agent| !agent.is_forgotten())
            }
            _ => true,
        }
    }

    fn dispatch(&mut self, caller: &Caller, draft: Draft) -> Result<Outcome> {
        self.must_be_a_member()?;
        check_text(draft.text)?;
        let id = match draft.key {
            Some(key) => derived_id(&("key", &caller.party, key)),
            None => MessageId::from_bits(self.rng.random()),
        };
        if let Some(Stored { message, .. }) = self.replica.mail().get(id)? {
            let same = (message.kind, message.re) == (draft.kind, draft.re)
                && (draft.by_role || message.to == draft.to)
                && self.replica.mail().body(id)? == draft.text;
            if !same {
                return refuse(
                    Code::Conflict,
                    format!("that key belongs to a different message, {id}"),
                    "use a new key for a new message",
                );
            }
        } else {
            let message = self.compose(id, draft.kind, caller.party.clone(), draft.to, draft.re)?;
            self.replica.append(Entry::Message { message, body: draft.text.into() })?;
            self.digest()?;
        }
        self.sent(id)
    }

    fn sent(&self, id: MessageId) -> Result<Outcome> {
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
        let (mut term, mut follows) = (Term(0), None);
        if let Party::Agent(agent) = to {
            term = self.replica.agents().get(agent).map_or(term, |agent| agent.place.term);
            follows = self.predecessor(&from, &to)?;
        }
        let (depth, sent_at) = (self.next_depth(&from)?, self.now.wall);
        Ok(Message { id, kind, from, to, re, depth, term, follows, sent_at })
    }

    /// What the recipient's node must hold first, if the sender last wrote to it from
    /// another node. One node's records arrive in order by themselves.
    fn predecessor(&self, from: &Party, to: &Party) -> sync::Result<Option<Follows>> {
        let mut last = None;
        for alias in self.aliases(from) {
            last = [last, self.replica.mail().last_between(&alias, to)?]
                .into_iter()
                .flatten()
                .max_by_key(Stored::order);
        }
        let Some(node) = last.map(|last| last.author).filter(|&node| node != self.replica.me())
        else {
            return Ok(None);
        };
        let journal = Journal { lane: Lane::MAIL, author: node };
        let tip =
            self.replica.journals().tips(journal).pop().filter(|_| self.replica.shares(journal));
        Ok(tip.map(|tip| Follows { node, tip }))
    }

    pub(in crate::hub) fn resolve(&mut self, caller: &Caller, id: &str) -> Result<Outcome> {
        let stored = self.find_message(id)?;
        let Message { id, kind, ref from, ref to, .. } = stored.message;
        if kind != Kind::Ask {
            return refuse(
                Code::Invalid,
                format!("{id} is not a question"),
                "nothing is owed for it",
            );
        }
        if caller.agent().is_some() && ![from, to].contains(&&caller.party) {
            return refuse(
                Code::Denied,
                format!("{id} is between {} and {}", self.label(from), self.label(to)),
                "only they or a person can resolve it",
            );
        }
        if stored.is_owed() {
            self.replica.append(Entry::Resolve { id })?;
        }
        self.sent(id)
    }

    pub(in crate::hub) fn post(
        &mut self,
        caller: &Caller,
        call: &request::Post,
    ) -> Result<Outcome> {
        self.must_be_a_member()?;
        let channel = self.find_channel(&call.channel)?;
        if call.texts.len() > limits::POSTS {
            return refuse(
                Code::TooLarge,
                format!("one request posts at most {} messages", limits::POSTS),
                "split it",
            );
        }
        call.texts.iter().try_for_each(|text| check_text(text))?;
        let template =
            self.compose(MessageId::from_bits(0), Kind::Post, caller.party.clone(), channel, None)?;
        let mut ids = Vec::new();
        for text in &call.texts {
            let id = MessageId::from_bits(self.rng.random());
            self.replica.append(Entry::Message {
                message: Message { id, ..template.clone() },
                body: text.clone(),
            })?;
            ids.push(id);
        }
        Ok(Posted { ids }.into())
    }
}

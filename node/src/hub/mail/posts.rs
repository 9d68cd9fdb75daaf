//! Posting to a channel. A post is not typed into any tab. Each party that it mentions gets a
//! direct message that repeats it, and so has the gate, the receipts and the debt of any other.

use tabmesh_protocol::{
    Code, MessageId, limits,
    reply::{Kind, Posted},
    request,
};
use tabmesh_sync::{
    self as sync, Seed,
    mail::{ChannelId, Party, Stored},
};

use super::{
    Mail, Wait,
    mentions::at_words,
    write::{Content, Identity, warning},
};
use crate::hub::{
    caller::Caller,
    channels,
    envelope::{derived_seed, echo_seed},
    error::{Result, refuse},
    outcome::Outcome,
    personas, validate,
};

/// Bytes of a post that a mention repeats.
const REPEATED: usize = 64 << 10;

impl Mail<'_> {
    pub(super) fn post(&mut self, caller: &Caller, call: &request::Post) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let channel = channels::find(self.cx, &call.channel)?;
        if call.texts.len() > limits::POSTS {
            return refuse(
                Code::TooLarge,
                format!("one request posts at most {} messages", limits::POSTS),
                "split it",
            );
        }
        let mentions = call
            .texts
            .iter()
            .map(|text| validate::body(text).and_then(|()| self.mentions(&caller.party, text)));
        let mentions = mentions.collect::<Result<Vec<_>>>()?;
        self.enter_channel(&caller.party, &channel)?;
        let mut posted = Posted { ids: Vec::new(), warning: None };
        for (text, mentions) in call.texts.iter().zip(mentions) {
            let (seed, content) =
                (self.cx.fresh_seed(), Content::new(Kind::Message, text, &[], &None));
            let id = self.spread(seed, &caller.party, &channel, content, mentions)?;
            posted.ids.push(id);
            if posted.warning.is_none() {
                posted.warning =
                    warning(id, text, &[]).or(self.unheard(&caller.party, &channel, text)?);
            }
        }
        Ok(posted.into())
    }

    /// The content's kind is what it is to those mentioned.
    pub(super) fn publish(
        &mut self,
        seed: Seed,
        from: &Party,
        channel: &ChannelId,
        content: Content,
    ) -> Result<MessageId> {
        let mentions =
            if content.kind == Kind::Fyi { Vec::new() } else { self.mentions(from, content.text)? };
        if content.kind == Kind::Ask {
            // A mistyped name would leave its share of the question owed by nobody.
            at_words(content.text).try_for_each(|word| self.must_not_be_a_slip(word, from))?;
            if mentions.is_empty() {
                return refuse(
                    Code::Invalid,
                    "the question names nobody to answer it",
                    "mention each, as in `@reviewer`",
                );
            }
            for party in &mentions {
                if !self.may_hear(channel, party)? {
                    let name = self.cx.names().label(party);
                    let message =
                        format!("#{} is private, and {name} cannot read it", channel.name);
                    return refuse(Code::Denied, message, "its maker can add them to its readers");
                }
            }
        }
        self.enter_channel(from, channel)?;
        Ok(self.spread(seed, from, channel, content, mentions)?)
    }

    fn spread(
        &mut self,
        seed: Seed,
        from: &Party,
        channel: &ChannelId,
        content: Content,
        mentions: Vec<Party>,
    ) -> sync::Result<MessageId> {
        let id = self.write_message(seed, from, Party::Channel(channel.clone()), content)?;
        for to in mentions {
            if !self.may_hear(channel, &to)? {
                continue;
            }
            let (opening, rest) = content.text.split_at(content.text.floor_char_boundary(REPEATED));
            let pointer = if rest.is_empty() {
                String::new()
            } else {
                format!("… (`tabmesh show {id}` has the rest)")
            };
            let text = format!("In #{}: {opening}{pointer}", channel.name);
            self.write_message(
                derived_seed(&("mention", id, &to)),
                from,
                to,
                Content { re: Some(id), text: &text, ..content },
            )?;
        }
        Ok(id)
    }

    /// Adds to a persona's notes, which are posts that only it reads.
    pub fn note(&mut self, caller: &Caller, call: &request::Note) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let persona = Party::Persona(personas::named_or_own(self.cx, caller, &call.persona)?);
        validate::body(&call.text)?;
        let (seed, content) =
            (self.cx.fresh_seed(), Content::new(Kind::Post, &call.text, &[], &None));
        let id = self.write_message(seed, &caller.party, persona, content)?;
        Ok(Posted { ids: vec![id], warning: warning(id, &call.text, &[]) }.into())
    }

    pub(super) fn reply_in_thread(
        &mut self,
        caller: &Caller,
        post: &Stored,
        content: Content,
    ) -> Result<Outcome<Wait>> {
        let (Party::Channel(channel), Kind::Reply) = (&post.message.to, content.kind) else {
            return refuse(
                Code::Invalid,
                format!("{} asks nothing of you", post.message.id),
                "there is nothing to decline",
            );
        };
        let content = Content {
            kind: Kind::Message,
            re: post.message.re.or(Some(post.message.id)),
            ..content
        };
        let id = match self.identify(&caller.party, content, |it| *it == post.message.to)? {
            Identity::New(seed) => self.publish(seed, &caller.party, channel, content)?,
            Identity::Written(id) => id,
        };
        self.sent(id, Some(content))
    }

    /// The post that a message repeats, by way of any reassignments.
    fn post_behind(&self, stored: &Stored) -> sync::Result<Option<Stored>> {
        let mut stored = stored.clone();
        while let Some(re) = stored.message.re.filter(|_| stored.message.is_repeat())
            && let Some(earlier) =
                self.cx.replica.mail().get(re)?.filter(|earlier| earlier.clock < stored.clock)
            && self.have_one_sender(&earlier, &stored)
        {
            stored = earlier;
        }
        Ok((stored.message.kind == Kind::Post).then_some(stored))
    }

    /// The reply to a mention belongs in the channel too.
    pub(super) fn echo_in_thread(
        &mut self,
        reply: MessageId,
        from: &Party,
        original: &Stored,
        content: Content,
    ) -> sync::Result<()> {
        let Some(Stored { message: post, .. }) = self.post_behind(original)? else { return Ok(()) };
        if matches!(&post.to, Party::Channel(channel) if self.may_hear(channel, from)?) {
            let content = Content { re: post.re.or(Some(post.id)), ..content };
            self.write_message(echo_seed(reply), from, post.to, content)?;
        }
        Ok(())
    }

    pub(super) fn repeats_of(&self, id: MessageId) -> sync::Result<Vec<Stored>> {
        let mail = self.cx.replica.mail();
        let (original, mut found) = (mail.get(id)?, mail.repeating(id)?);
        found.retain(|stored| original.iter().all(|it| self.have_one_sender(it, stored)));
        Ok(found)
    }

    /// Anyone can write a message that claims to repeat another.
    fn have_one_sender(&self, one: &Stored, other: &Stored) -> bool {
        self.cx.names().is_same(&one.message.from, &other.message.from)
    }
}

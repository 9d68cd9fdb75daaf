//! `channel`: making one, changing it, and choosing who reads a private one.

use std::collections::BTreeSet;

use tabmesh_protocol::{
    Code, Name, Remedy, hint,
    reply::{Action, Actions, Channel},
    request,
};
use tabmesh_sync::{
    self as sync, Document, NodeId,
    mail::{ChannelId, Party},
};

use super::{Mail, Wait};
use crate::hub::{
    caller::Caller,
    channels, directory,
    error::{Result, refuse},
    idempotency::hash,
    offers::Offers,
    outcome::Outcome,
    validate,
};

const ARCHIVED: &str = "archived";
const TOPIC: &str = "topic";

fn topic(text: &str) -> Result<String> {
    if text.trim().is_empty() { Ok(String::new()) } else { validate::label("topic", text) }
}

impl Mail<'_> {
    /// The channel that an address means: `#NAME`, or a name that no agent has.
    pub(super) fn channel_addressed(&self, address: &str) -> Result<Option<ChannelId>> {
        let address = directory::tidy(address)?;
        let agent = self.cx.names().candidates(&address).pop();
        let anothers = agent.filter(|agent| !self.cx.replica.roster().is_own(agent.person));
        let is_name = address != directory::OPERATOR && address.parse::<Name>().is_ok();
        let named = match is_name && (agent.is_none() || anothers.is_some()) {
            true => channels::named(self.cx, &address)?,
            false => Vec::new(),
        };
        // Or anyone could read what is meant for a private channel, by naming an agent after it.
        if let Some(agent) = anothers.filter(|_| named.iter().any(|id| id.maker.is_some())) {
            let message = format!("{address} is both a private channel and another person's agent");
            let hint =
                format!("say `#{address}` or `{address}@{}`", self.cx.names().node(agent.host));
            return refuse(Code::Ambiguous, message, hint);
        }
        let is_channel = address.starts_with('#') || agent.is_none() && !named.is_empty();
        is_channel.then(|| channels::find(self.cx, &address)).transpose()
    }

    fn channel(&self, reader: &Party, id: &ChannelId) -> sync::Result<Channel> {
        let names = self.cx.names();
        let (joined, archived) = (channels::is_in(self.cx, reader, id)?, self.is_archived(id)?);
        let members = channels::members(self.cx, id)?;
        let present = members.iter().filter(|member| names.is_present(member));
        let mut topics = self.topics(id)?.into_iter();
        let readers = self.cx.replica.readers(&Party::Channel(id.clone()))?.map(|readers| {
            let maker = id.maker.map(|maker| names.person(maker));
            let others = BTreeSet::from_iter(readers.into_iter().map(|it| names.person(it)));
            let others = others.into_iter().filter(|name| Some(name) != maker.as_ref());
            maker.iter().cloned().chain(others).collect()
        });
        let unread = if joined && !archived {
            self.unread(reader, id, Channel::MOST_UNREAD)?
        } else {
            Vec::new()
        };
        Ok(Channel {
            name: names.label(&Party::Channel(id.clone())),
            topic: topics.next().unwrap_or_default(),
            other_topics: topics.collect(),
            archived,
            members: BTreeSet::from_iter(present.map(|it| names.label(it))).into_iter().collect(),
            joined,
            unread: unread.len(),
            readers,
            first_unread: unread.first().map(|post| post.message.id),
            actions: self.channel_offers(id, joined, archived)?,
        })
    }

    fn channel_offers(
        &self,
        id: &ChannelId,
        joined: bool,
        archived: bool,
    ) -> sync::Result<Actions> {
        let mut offers = Offers::default();
        if self.cx.offered_to.is_none() {
            return Ok(offers.0);
        }
        let is_a_member = || self.cx.names().must_be_a_member();
        let is_its_maker = || is_a_member().and(self.must_be_its_maker(id));
        offers.add(Action::Post, self.may_post(id))?;
        offers.add_for(&hash(&self.topics(id)?), Action::Edit, is_its_maker())?;
        if !channels::is_commons(id) {
            offers.add(if joined { Action::Leave } else { Action::Join }, is_a_member())?;
            offers
                .add(if archived { Action::Unarchive } else { Action::Archive }, is_its_maker())?;
        }
        if id.maker.is_some() {
            offers.add(Action::Readers, is_its_maker())?;
        }
        Ok(offers.0)
    }

    fn show_channel(&self, caller: &Caller, id: &ChannelId) -> Result<Outcome<Wait>> {
        Ok(self.channel(&caller.party, id)?.into())
    }

    pub(super) fn channels(&self, reader: &Party) -> sync::Result<Vec<Channel>> {
        channels::all(self.cx)?.iter().map(|id| self.channel(reader, id)).collect()
    }

    fn is_archived(&self, id: &ChannelId) -> sync::Result<bool> {
        let fields = self.cx.replica.fields(&Document::Channel(id.clone()))?;
        Ok(!channels::is_commons(id) && fields.get(ARCHIVED) == Some(true))
    }

    /// The one that wins, and then any that were set without knowledge of it.
    fn topics(&self, id: &ChannelId) -> sync::Result<Vec<String>> {
        let (replica, mut topics) = (&self.cx.replica, Vec::new());
        for sealed in replica.fields(&Document::Channel(id.clone()))?.all::<String>(TOPIC) {
            let topic = replica.open_text(&Party::Channel(id.clone()), &sealed)?;
            topics.extend(topic.filter(|topic| !topics.contains(topic)));
        }
        Ok(topics)
    }

    fn set_topic(&mut self, id: &ChannelId, topic: Option<String>) -> sync::Result<()> {
        let Some(topic) = topic else { return Ok(()) };
        let sealed = self.cx.replica.seal_text(&Party::Channel(id.clone()), &topic)?;
        self.cx.replica.set(&Document::Channel(id.clone()), TOPIC, &sealed)
    }

    pub(super) fn create_channel(
        &mut self,
        caller: &Caller,
        call: &request::ChannelCreate,
    ) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let name: Name = directory::tidy(&call.channel)?.trim_start_matches('#').parse()?;
        let topic = call.topic.as_deref().map(topic).transpose()?;
        if !channels::named(self.cx, name.as_str())?.is_empty() {
            return refuse(
                Code::Conflict,
                format!("#{name} exists already"),
                hint!("{} joins it", Remedy::act(Action::Join, "channel join", &name)),
            );
        }
        let id = ChannelId { name, maker: call.private.then(|| self.cx.me()) };
        self.cx.replica.set(&Document::Channel(id.clone()), ChannelId::MADE, &true)?;
        channels::set_member(self.cx, &caller.party, &id, true)?;
        self.set_topic(&id, topic)?;
        self.show_channel(caller, &id)
    }

    pub(super) fn set_channel(
        &mut self,
        caller: &Caller,
        call: &request::ChannelSet,
    ) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let id = channels::find(self.cx, &call.channel)?;
        let topic = call.topic.as_deref().map(topic).transpose()?;
        if channels::is_commons(&id) && (call.joined == Some(false) || call.archived == Some(true))
        {
            return refuse(
                Code::Invalid,
                "everyone is always in #commons",
                "a post there wakes only those that it mentions",
            );
        }
        if topic.is_some() || call.archived.is_some() {
            self.must_be_its_maker(&id)?;
        }
        caller.must_match(&hash(&self.topics(&id)?), format_args!("the topic of #{}", id.name))?;
        call.joined.map_or(Ok(()), |joined| self.set_member(&caller.party, &id, joined))?;
        self.set_topic(&id, topic)?;
        if call.read && !self.unread(&caller.party, &id, 1)?.is_empty() {
            self.mark_all_seen(&caller.party, &id)?;
        }
        if let Some(archived) = call.archived {
            self.cx.replica.set(&Document::Channel(id.clone()), ARCHIVED, &archived)?;
        }
        self.show_channel(caller, &id)
    }

    pub(super) fn set_readers(
        &mut self,
        caller: &Caller,
        call: &request::ChannelReaders,
    ) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let id = channels::find(self.cx, &call.channel)?;
        if id.maker.is_none() {
            let message = format!("#{} is public, so every member reads it", id.name);
            let hint = "make a private channel for some of them";
            return refuse(Code::Invalid, message, hint);
        }
        self.must_be_its_maker(&id)?;
        let find = |who: &String| self.cx.names().find_person(who);
        let added = call.add.iter().map(find).collect::<Result<Vec<_>>>()?;
        let removed = call.remove.iter().map(find).collect::<Result<Vec<_>>>()?;
        if removed.iter().any(|&person| self.cx.replica.roster().is_own(person)) {
            let hint =
                hint!("{} closes it", Remedy::act(Action::Archive, "channel archive", &id.name));
            return refuse(Code::Invalid, "a channel's maker always reads it", hint);
        }
        let topic = self.topics(&id)?.into_iter().next();
        added.iter().try_for_each(|&person| self.set_reader(&id, person, true))?;
        removed.iter().try_for_each(|&person| self.set_reader(&id, person, false))?;
        // Sealed afresh, for those who were added.
        self.set_topic(&id, topic)?;
        self.show_channel(caller, &id)
    }

    fn set_reader(&mut self, id: &ChannelId, person: NodeId, reads: bool) -> sync::Result<()> {
        let document = Document::Channel(id.clone());
        // They may have been named by another of their machines before.
        let known = self.cx.replica.fields(&document)?;
        let listed = known.under(ChannelId::READER).filter_map(|(_, node)| node.parse().ok());
        let theirs = listed.filter(|&node| self.cx.replica.roster().person(node) == person);
        for node in BTreeSet::from_iter(theirs.chain(reads.then_some(person))) {
            self.cx.replica.set(&document, &format!("{}{node}", ChannelId::READER), &reads)?;
        }
        Ok(())
    }

    fn must_be_its_maker(&self, id: &ChannelId) -> Result<()> {
        match id.maker.and_then(|maker| self.cx.names().other_person(maker)) {
            Some(maker) => refuse(
                Code::Denied,
                format!("#{} is a private channel of {maker}", id.name),
                "only they can change it",
            ),
            None => Ok(()),
        }
    }

    /// What was posted before a member came is history, and not unread.
    fn set_member(&mut self, party: &Party, id: &ChannelId, joined: bool) -> sync::Result<()> {
        if channels::is_in(self.cx, party, id)? == joined {
            return Ok(());
        }
        channels::set_member(self.cx, party, id, joined)?;
        if joined { self.mark_all_seen(party, id) } else { Ok(()) }
    }

    pub(super) fn may_post(&self, id: &ChannelId) -> Result<()> {
        self.cx.names().must_be_a_member()?;
        let name = &id.name;
        if self.is_archived(id)? {
            return refuse(
                Code::Invalid,
                format!("#{name} is archived"),
                hint!(
                    "{} opens it again",
                    Remedy::act(Action::Unarchive, "channel unarchive", name)
                ),
            );
        }
        if !channels::is_reader(self.cx, id, self.cx.me())? {
            let message = format!("#{name} is private, and you no longer read it");
            return refuse(Code::Denied, message, "its maker can add you again");
        }
        Ok(())
    }

    /// Whoever posts is in the channel.
    pub(super) fn enter_channel(&mut self, party: &Party, id: &ChannelId) -> Result<()> {
        self.may_post(id)?;
        self.set_member(party, id, true)?;
        Ok(self.pass_own_posts(party, id)?)
    }
}

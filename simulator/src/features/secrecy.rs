//! Private channels; and that no store holds what its person may not read, or the key to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tabmesh_protocol::{
    EventKind, MessageId, Request,
    reply::Kind,
    request::{self, Channels},
};
use tabmesh_sync::{
    Lane, NodeId,
    mail::{Access, ChannelId, Party},
};

use super::{Feature, stored};
use crate::world::{Call, Host, Observation, World, Written, trace};

const CHANNEL: &str = "inner";

/// One attempt to add a reader.
struct Adding {
    by: NodeId,
    reader: NodeId,
    /// Once it has been answered.
    record: Option<Written>,
    /// Each dropping that was done in knowledge of it.
    drops: Vec<Written>,
}

/// Words that only some people may read.
struct Secret {
    text: String,
    /// A key of each of them.
    readers: Vec<NodeId>,
    /// Whoever has this party reads it too.
    to: Party,
    /// The question whose words it repeats, if its asker has reassigned one.
    reassigns: Option<MessageId>,
}

#[derive(Default)]
pub struct Secrecy {
    addings: Vec<Adding>,
    /// For the request that each node has yet to answer: its [`Adding`], or those that it undoes.
    pending: BTreeMap<(Host, Duration), Vec<usize>>,
    /// For each post's text, the addings that its node knew to be undone.
    undone: BTreeMap<String, Vec<usize>>,
    /// With the author, since anyone can write under an id that is not theirs.
    secrets: BTreeMap<(MessageId, NodeId), Secret>,
    is_mending: bool,
}

impl Secret {
    /// A machine keeps its person's mail when it leaves.
    fn is_for(&self, world: &World, host: Host) -> bool {
        world.people.keys(host).iter().any(|&key| {
            world.people.owns(key, &self.to)
                || self.readers.iter().any(|&reader| world.people.are_one(key, reader))
        })
    }
}

fn channel_of(world: &World, host: Host) -> Option<ChannelId> {
    let all = world.replica(host).documents("channel").expect("it can be read");
    all.into_iter().find_map(|(document, _)| match document {
        tabmesh_sync::Document::Channel(id) if id.maker.is_some() => Some(id),
        _ => None,
    })
}

impl Secrecy {
    fn change_readers(&mut self, world: &mut World, host: Host) {
        let members = Vec::from_iter(world.replica(host).members().current().map(|it| it.id));
        let Some(reader) = world.dice.pick(members) else { return };
        let (by, who) = (world.replica(host).me(), vec![format!("{reader:.8}")]);
        let mut request = request::ChannelReaders { channel: CHANNEL.into(), ..Default::default() };
        let roster = world.replica(host).roster();
        let is_known = |it: &Adding| {
            roster.is_own(it.by)
                && roster.person(it.reader) == roster.person(reader)
                && it.record.is_some_and(|record| world.has_received(host, record))
        };
        let mut concerned =
            Vec::from_iter((0..self.addings.len()).filter(|&it| is_known(&self.addings[it])));
        if concerned.is_empty() || world.dice.one_in(4) {
            (request.add, concerned) = (who, vec![self.addings.len()]);
            self.addings.push(Adding { by, reader, record: None, drops: Vec::new() });
        } else {
            request.remove = who;
        }
        self.pending.insert((host, world.now), concerned);
        world.call(world.as_operator(host, request));
    }

    fn readers_changed(&mut self, world: &mut World, call: &Call, is_added: bool) {
        world.count(if is_added { "reader added" } else { "reader dropped" });
        let record = world.known(call.host, |it| [Lane::MEMBERS, Lane::SHARED].contains(&it.lane));
        for index in self.pending.remove(&(call.host, call.at)).unwrap_or_default() {
            match is_added {
                true => self.addings[index].record = Some(record),
                false => self.addings[index].drops.push(record),
            }
        }
    }

    fn post(&mut self, world: &mut World, host: Host) {
        let text = world.fresh_text();
        let is_undone = |it: &Adding| it.drops.iter().any(|&drop| world.has_received(host, drop));
        let undone = (0..self.addings.len()).filter(|&it| is_undone(&self.addings[it]));
        self.undone.insert(text.clone(), undone.collect());
        let post = request::Post { channel: CHANNEL.into(), texts: vec![text] };
        world.call(world.as_operator(host, post));
    }

    /// The first node to show a message is its author's, in the step that wrote it.
    fn shown(&mut self, world: &mut World, host: Host, id: MessageId) {
        let Some(shown) = stored(world, host, id).filter(|it| it.access == Access::Open) else {
            return;
        };
        let (to, mut readers) = (shown.message.to.clone(), vec![shown.author]);
        if let Some(secret) = self.secrets.get(&(id, shown.author)) {
            return check!(secret.is_for(world, host), "private by default", "n{host} reads {id}");
        }
        let text = world.replica(host).mail().body(id).expect("it can be read");
        match to {
            Party::Channel(ChannelId { maker: Some(maker), .. }) => {
                let undone = self.undone.get(&text).map_or(&[][..], Vec::as_slice);
                let added = self.addings.iter().enumerate().filter(|(index, it)| {
                    world.people.are_one(it.by, maker) && !undone.contains(index)
                });
                readers.extend(added.map(|(_, it)| it.reader).chain([maker]));
                world.count(if undone.is_empty() { "private post" } else { "post after a drop" });
            }
            Party::Channel(_) | Party::Persona(_) => return,
            _ => {}
        }
        // A notice's words are not unique, and a mention repeats a post that may be public.
        let is_marked = shown.message.from != Party::Mesh && !shown.message.is_repeat();
        let text = if is_marked && text.starts_with('m') { text } else { String::new() };
        let reassigns = shown.message.re.filter(|_| shown.message.kind == Kind::Ask);
        self.secrets.insert((id, shown.author), Secret { text, readers, to, reassigns });
    }

    /// Whether a question's asker has sent its words on to a machine's person.
    fn is_reassigned(&self, world: &World, (id, author): (MessageId, NodeId), host: Host) -> bool {
        self.secrets.iter().any(|(&name, it)| {
            it.reassigns == Some(id)
                && world.people.are_one(name.1, author)
                && (it.is_for(world, host) || self.is_reassigned(world, name, host))
        })
    }

    fn search(&self, world: &mut World, host: Host) {
        let sql = "SELECT id, author FROM messages
                   WHERE key IS NULL OR key IN (SELECT key FROM secrets)";
        let readable = world.rows::<(u64, NodeId)>(host, sql, []).into_iter();
        let readable = BTreeSet::from_iter(readable.map(|(id, by)| (MessageId::from_bits(id), by)));
        let image = world.image(host);
        for (name @ (id, _), secret) in &self.secrets {
            if secret.is_for(world, host) {
                continue;
            }
            world.count("store searched for another's mail");
            let is_plain = !secret.text.is_empty()
                && image.holds(trace(&secret.text))
                && !self.is_reassigned(world, *name, host);
            check!(!is_plain, "private by default", "n{host}'s store holds the text of {id}");
            check!(!readable.contains(name), "private by default", "n{host} has the key to {id}");
        }
    }
}

impl Feature for Secrecy {
    fn weight(&self) -> usize {
        5
    }

    fn act(&mut self, world: &mut World) {
        let Some(host) = world.any_host() else { return };
        let Some(ChannelId { maker: Some(maker), .. }) = channel_of(world, host) else {
            let (channel, topic) = (CHANNEL.into(), None);
            let create = request::ChannelCreate { channel, topic, private: true };
            return world.call(world.as_operator(host, create));
        };
        let home = world.people.host_of(maker).filter(|_| !world.dice.one_in(4)).unwrap_or(host);
        if world.machines[home].wakes_at > world.now {
            return;
        }
        if world.dice.one_in(2) {
            self.change_readers(world, home);
        }
        self.post(world, host);
        self.post(world, home);
    }

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        match observation {
            Observation::Answered { call, reply: Ok(_) } => {
                if let Request::Channels(Channels::ChannelReaders(change)) = &call.request {
                    self.readers_changed(world, call, change.remove.is_empty());
                }
            }
            &Observation::Event { host, what: EventKind::Message { id, .. } } => {
                self.shown(world, host, id)
            }
            _ => {}
        }
    }

    /// Removed machines are searched too, before they leave and empty their stores.
    fn mend(&mut self, world: &mut World) -> bool {
        if !std::mem::replace(&mut self.is_mending, true) {
            world.hosts().for_each(|host| self.search(world, host));
        }
        false
    }

    fn verify(&mut self, world: &mut World) {
        world.hosts().for_each(|host| self.search(world, host));
    }
}

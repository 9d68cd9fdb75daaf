//! `retract`: the words leave every store, also that of a node which was off.

use std::collections::{BTreeMap, BTreeSet};

use tabmesh_protocol::{
    MessageId, Request,
    reply::Kind,
    request::{self, Mail},
};
use tabmesh_sync::{
    NodeId,
    mail::{Access, Party},
};

use super::{Feature, has_set_aside, is_disowned, stored};
use crate::world::{Host, Observation, World, Written, trace};

struct Retraction {
    from: Party,
    author: NodeId,
    text: String,
    /// As it travels, which for sealed mail is all that a bystander has.
    content: Vec<u8>,
    by: NodeId,
    /// Only an owner has the right.
    as_owner: bool,
    /// Once it has been answered: all that its node held.
    records: Option<Written>,
    /// How many keys each machine had had when the message was retracted.
    keys: Vec<usize>,
    /// Machines that were in another mesh, or in none, by then.
    absent: BTreeSet<Host>,
}

#[derive(Default)]
pub struct Erasure(BTreeMap<(MessageId, Host), Retraction>);

impl Retraction {
    /// What a machine took along when it left is out of reach.
    fn reaches(&self, world: &World, host: Host) -> bool {
        let keys = world.people.keys(host).len();
        keys == 1 || self.keys.get(host) == Some(&keys) && !self.absent.contains(&host)
    }

    fn verify(&self, world: &mut World, id: MessageId) {
        let members = world.replica(world.anchor).members();
        let has_the_right = !self.as_owner || members.get(self.by).is_some_and(|it| it.is_owner);
        if !has_the_right
            || is_disowned(world, &self.from, self.author)
            || self.records.is_none_or(|it| world.may_be_lost(it))
        {
            return;
        }
        world.count("erasure checked");
        for host in world.hosts() {
            let held = stored(world, host, id);
            let is_pruned = world.replica(host).mail().is_pruned(id).expect("it can be read");
            let is_gone = held.as_ref().map_or(is_pruned, |it| it.access == Access::Retracted);
            let image = world.image(host);
            check!(is_gone, "retracted means gone", "n{host} has {id} as {held:?}");
            check!(!image.holds(&self.content), "retracted means gone", "n{host} stores {id}");
            check!(
                !self.reaches(world, host) || !image.holds(trace(&self.text)),
                "retracted means gone",
                "n{host}'s store holds {}, the text of {id}",
                self.text
            );
        }
    }
}

impl Feature for Erasure {
    fn weight(&self) -> usize {
        3
    }

    /// Anybody tries it on any message that they can read.
    fn act(&mut self, world: &mut World) {
        let Some(host) = world.any_host() else { return };
        let all = world.replica(host).mail().arrived_after(0, 1 << 20).expect("it can be read");
        let chosen = all.into_iter().filter(|it| {
            let is_words = it.message.kind != Kind::Notice && !it.message.is_repeat();
            is_words && it.access == Access::Open && !it.is_local
        });
        let Some(chosen) = world.dice.pick(chosen) else { return };
        let (id, node) = (chosen.message.id, world.replica(host));
        let (me, text) = (node.me(), node.mail().body(id).expect("it can be read"));
        let is_own =
            world.people.are_one(me, chosen.author) || world.people.owns(me, &chosen.message.from);
        if is_own || chosen.message.kind == Kind::Post && world.hostile != Some(me) {
            // A mention repeats its post, and goes with it.
            let repeats = node.mail().ever_referring_to(id).expect("it can be read").into_iter();
            let repeats =
                repeats.filter_map(|it| node.mail().envelope(it).expect("it can be read"));
            let repeats = repeats.filter(|(_, it)| it.is_repeat()).map(|(_, it)| it.id);
            let erased = Vec::from_iter(repeats.chain([id]));
            world.retracted.extend(erased);
        }
        let others = world.hosts().filter(|&it| world.people.keys(it).len() > 1);
        let retraction = Retraction {
            from: chosen.message.from,
            author: chosen.author,
            content: world.stored_content(host, id).expect("it is open"),
            by: me,
            as_owner: !is_own,
            records: None,
            keys: world.hosts().map(|it| world.people.keys(it).len()).collect(),
            absent: others.filter(|&it| has_set_aside(world, it, &text)).collect(),
            text,
        };
        // A mention's words may be repeated by a node that has yet to hear of the retraction.
        if retraction.text.starts_with('m') && world.hostile != Some(chosen.author) {
            self.0.entry((id, host)).or_insert(retraction);
        }
        // A search brings the index up to date.
        if let Some(searcher) = world.any_host() {
            let search = request::Search { text: "anything".into(), ..Default::default() };
            world.call(world.as_operator(searcher, search));
        }
        world.call(world.as_operator(host, request::Retract { id: id.to_string() }));
    }

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        if let Observation::Answered { call, reply: Ok(_) } = observation
            && let Request::Mail(Mail::Retract(request::Retract { id })) = &call.request
            && let Ok(id) = id.parse()
            && let Some(retraction) = self.0.get_mut(&(id, call.host))
            // A node that has left in the same step has sent it to nobody.
            && retraction.by == world.replica(call.host).me()
        {
            retraction.records.get_or_insert(world.known(call.host, |_| true));
        }
    }

    fn verify(&mut self, world: &mut World) {
        self.0.iter().for_each(|(&(id, _), retraction)| retraction.verify(world, id));
    }
}

//! Messages: kept once accepted, typed once and in order, with receipts that never overstate.

mod delivery;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tabmesh_protocol::{
    Code, Error, EventKind, MessageId, Request,
    reply::Kind,
    request::{self, Channels::Post, Mail as Verb},
};
use tabmesh_sync::{
    Lane, NodeId,
    mail::{Access, ChannelId, List, Party, Stage, Stored},
};

use super::{Feature, has_set_aside, is_disowned, is_for_a_former_person, stored};
use crate::world::{Call, Host, Observation, World, Written};

/// A node that has just started waits a second for its keepers, and one whose disk has
/// failed waits a second to try again.
const PROMPTLY: Duration = Duration::from_millis(2_500);

struct Accepted {
    at: Duration,
    text: String,
    stored: Stored,
    /// The sender's earlier messages to the same recipient, as far as its node held them.
    after: Vec<MessageId>,
    /// A machine of the person for whom it was sealed.
    reader: Option<NodeId>,
    /// The machines that its node took for removed, and so gave no key.
    shut_out: Vec<NodeId>,
    record: Written,
    /// Its sender's node lost its store between two attempts, and the key with it.
    has_lost_key: bool,
}

#[derive(Default)]
pub struct Mail {
    accepted: BTreeMap<MessageId, Accepted>,
    /// Texts that were refused, at their first and only attempt.
    refused: Vec<String>,
    /// With the time of the first attempt.
    retried: BTreeMap<String, Duration>,
    copies: BTreeMap<MessageId, Vec<delivery::Copy>>,
    /// When each was first confirmed.
    confirmed: BTreeMap<MessageId, Duration>,
    /// Shown to its recipient, or replied to.
    read: BTreeSet<MessageId>,
    holders: BTreeMap<MessageId, BTreeSet<Host>>,
}

fn text_of(request: &Request) -> Option<&str> {
    match request {
        Request::Mail(Verb::Send(request::Send { text, .. }))
        | Request::Mail(Verb::Ask(request::Ask { text, .. }))
        | Request::Mail(Verb::Reply(request::Reply { text, .. })) => Some(text),
        Request::Channels(Post(post)) => post.texts.first().map(String::as_str),
        _ => None,
    }
}

impl Mail {
    fn answered(
        &mut self,
        world: &mut World,
        call: &Call,
        reply: &Result<serde_json::Value, Error>,
    ) {
        let Some(text) = text_of(&call.request) else { return };
        let waited = world.waited(call);
        check!(
            waited < PROMPTLY && !reply.as_ref().is_err_and(|it| it.code == Code::Unreachable),
            "local work never waits",
            "{text} took {waited:?} and gave {reply:?}"
        );
        match reply {
            Ok(reply) => {
                let id = reply.get("id").unwrap_or(&reply["ids"][0]);
                let id = serde_json::from_value(id.clone()).expect("the reply names the message");
                self.accept(world, call, id, text);
                if let Ok(delivery) = serde_json::from_value(reply["delivery"].clone()) {
                    self.check_receipt(world, call.host, id, delivery);
                }
            }
            // The caller cannot know what happened, and the key makes it safe to ask again.
            Err(error) if error.code == Code::NodeDown => {
                let keyed = !matches!(call.request, Request::Channels(_));
                if keyed && !self.retried.contains_key(text) {
                    let delay = world.dice.millis(100..10_000);
                    world.call_after(delay, call.clone());
                }
                self.retried.entry(text.into()).or_insert(call.at);
            }
            Err(_) if self.retried.contains_key(text) => {}
            Err(_) => self.refused.push(text.into()),
        }
    }

    fn accept(&mut self, world: &mut World, call: &Call, id: MessageId, text: &str) {
        world.count("message accepted");
        let Some(new) = stored(world, call.host, id) else {
            if world.pruned.get(&id).is_some_and(|it| it.2.contains(&call.host)) {
                return;
            }
            if world.people.has_left_at(call.host, world.now)
                && has_set_aside(world, call.host, text)
            {
                return;
            }
            fail!("nothing accepted is lost", "{text} is not on n{}'s disk", call.host)
        };
        let is_earlier = |(&other, earlier): (&MessageId, &Accepted)| {
            let (theirs, ours) = (&earlier.stored.message, &new.message);
            let held =
                || stored(world, call.host, other).is_some_and(|it| it.arrival < new.arrival);
            ((&theirs.from, &theirs.to) == (&ours.from, &ours.to) && held()).then_some(other)
        };
        // A second attempt may be answered with what the first one wrote long ago.
        let tried_at = self.retried.get(text).copied();
        let after =
            self.accepted.iter().filter(|_| tried_at.is_none()).filter_map(is_earlier).collect();
        let has_lost_key =
            tried_at.is_some() && world.machines[call.host].lost_store_at >= tried_at;
        let lane = if new.message.kind == Kind::Post { Lane::POSTS } else { Lane::MAIL };
        let record = world.known(call.host, |it| {
            it.author == new.author && [lane, Lane::MAIL].contains(&it.lane)
        });
        let reader = world.replica(call.host).roster().person_of(&new.message.to);
        let removed = world.replica(call.host).members().ever().filter(|it| it.removed);
        let shut_out = removed.map(|it| it.id).collect();
        self.accepted.insert(
            id,
            Accepted {
                at: world.now,
                text: text.into(),
                stored: new,
                after,
                reader,
                shut_out,
                record,
                has_lost_key,
            },
        );
    }

    fn verify_kept(&self, world: &World, id: MessageId, accepted: &Accepted) {
        let (anchor, text) = (world.replica(world.anchor), &accepted.text);
        let Stored { message, author, .. } = &accepted.stored;
        if world.may_be_lost(accepted.record) || is_disowned(world, &message.from, *author) {
            return;
        }
        let author = *author;
        let pruners = world.pruned.get(&id).map_or(&[][..], |it| &it.2);
        for host in world.hosts().filter(|host| !pruners.contains(host)) {
            let (node, held) = (world.replica(host), stored(world, host, id));
            let is_reader = node.roster().is_own(author)
                || matches!(message.to, Party::Channel(ChannelId { maker: None, .. }))
                || accepted.reader.is_some_and(|it| node.roster().is_own(it));
            let is_kept = held.as_ref().is_some_and(|it| match it.access {
                Access::Open => node.mail().body(id).is_ok_and(|body| body == *text),
                Access::Retracted => world.retracted.contains(&id),
                Access::Locked => !is_reader || accepted.shut_out.contains(&node.me()),
                Access::Lacking => !pruners.is_empty() || world.retracted.contains(&id),
            });
            check!(is_kept, "nothing accepted is lost", "n{host} has {text}, {id}, as {held:?}");
        }
        if let Party::Agent(agent) = message.to
            && let Some(agent) = anchor.agents().get(agent).filter(|agent| {
                !agent.is_forgotten()
                    && anchor.members().contains(agent.host)
                    && Some(agent.person) == accepted.reader.map(|it| anchor.roster().person(it))
            })
            && message.kind != Kind::Fyi
        {
            // The copy that is typed. One that was kept on leaving may differ from the others.
            let host = world.people.host_of(agent.host).expect("a member has a machine");
            let held = stored(world, host, id);
            // Nobody can accept a person who has gone.
            let has_gone = anchor.members().machines(anchor.roster().person(author)).is_empty();
            let settled = held.is_none_or(|it| it.settled || it.is_gated && has_gone);
            let got = self.copies.contains_key(&id) || self.read.contains(&id);
            check!(got || settled, "all mail is typed", "{text}, {id}, never reached its agent");
        }
    }
}

impl Feature for Mail {
    fn weight(&self) -> usize {
        10
    }

    fn act(&mut self, world: &mut World) {
        let Some((host, tab)) = world.any_caller() else { return };
        let to = world.any_agent(host).filter(|_| !world.dice.one_in(12));
        let to = to.unwrap_or_else(|| format!("operator@n{}", world.dice.within(0..3)));
        let mut delay = Duration::ZERO;
        for _ in 0..world.dice.choose(&[1, 1, 2, 3]) {
            let (to, text) = (to.clone(), world.fresh_text());
            let key = Some(text.clone());
            let request: Request = match world.dice.within(0..12) {
                0 => request::Inbox {}.into(),
                1 => request::Post { channel: "commons".into(), texts: vec![text] }.into(),
                2..4 => request::Ask { to, text, key, ..Default::default() }.into(),
                kind => {
                    request::Send { to, text, key, fyi: kind == 4, ..Default::default() }.into()
                }
            };
            world.call_after(delay, Call { tab, ..world.as_operator(host, request) });
            delay += world.dice.any_scale(500);
        }
    }

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        match observation {
            Observation::Answered { call, reply } => self.answered(world, call, reply),
            Observation::Given { tab, messages } => {
                for &message in messages {
                    self.given(world, *tab, message);
                    if message.is_ask && !world.dice.one_in(4) {
                        let (id, text) = (message.id.to_string(), world.fresh_text());
                        let key = Some(text.clone());
                        let reply = request::Reply { id, text, key, ..Default::default() };
                        let delay = world.dice.any_scale(3_000);
                        world.call_after(delay, world.as_agent(*tab, reply));
                        self.read.insert(message.id);
                    }
                }
            }
            Observation::Confirmed { ids } => {
                ids.iter().for_each(|&id| _ = self.confirmed.entry(id).or_insert(world.now))
            }
            Observation::Read { ids } => self.read.extend(ids),
            Observation::Event { host, what: EventKind::Message { id, .. } } => {
                self.holders.entry(*id).or_default().insert(*host);
            }
            Observation::Event { host, what: EventKind::Delivery { id, delivery } } => {
                self.holders.entry(*id).or_default().insert(*host);
                self.check_receipt(world, *host, *id, *delivery)
            }
            _ => {}
        }
    }

    fn verify(&mut self, world: &mut World) {
        self.accepted.iter().for_each(|(&id, accepted)| self.verify_kept(world, id, accepted));
        let mut bodies = BTreeMap::new();
        for mail in world.hosts().map(|host| world.replica(host).mail()) {
            let all = mail.arrived_after(0, usize::MAX >> 1).expect("it can be read");
            for Stored { message, .. } in
                all.iter().filter(|it| it.access == Access::Open && !it.is_local)
            {
                let body = mail.body(message.id).expect("it can be read");
                check!(!self.refused.contains(&body), "a refusal has no effect", "{body} was sent");
                let is_sent = message.kind != Kind::Notice && !message.is_repeat();
                let is_new =
                    !is_sent || *bodies.entry(body.clone()).or_insert(message.id) == message.id;
                check!(is_new, "one key is one message", "{body} was sent twice");
            }
        }
        for node in world.hosts().map(|host| world.replica(host)) {
            for agent in node.agents().current().filter(|agent| agent.host == node.me()) {
                let waiting = node.mail().first(List::Waking, &Party::Agent(agent.id), 99);
                let untyped = waiting
                    .expect("it can be read")
                    .into_iter()
                    .find(|it| it.stage < Stage::Unconfirmed && !is_for_a_former_person(world, it));
                check!(
                    untyped.is_none(),
                    "all mail is typed",
                    "{} waits for {untyped:?}",
                    agent.label
                );
            }
        }
    }
}

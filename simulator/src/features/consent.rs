//! `accept`: no other person's words are given to an agent without its person's consent.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tabmesh_protocol::{
    EventKind, MessageId, Request, TabId,
    reply::Kind,
    request::{self, Persons},
};
use tabmesh_sync::{
    AgentId, NodeId,
    mail::{Party, Stored},
};

use super::{Feature, stored};
use crate::world::{Call, Host, Observation, World, Written};

/// About one question, they pass without consent.
const NOTICES: usize = 4;

/// One attempt to accept a person.
struct Yes {
    giver: NodeId,
    other: NodeId,
    agent: Option<AgentId>,
    /// Once it has been answered.
    record: Option<Written>,
    /// Each refusal that was made in knowledge of it.
    withdrawals: Vec<Written>,
}

#[derive(Default)]
pub struct Consent {
    yeses: Vec<Yes>,
    /// For the request that each node has yet to answer: its [`Yes`], or those that it withdraws.
    pending: BTreeMap<(Host, Duration), Vec<usize>>,
    /// The yeses that a machine knew to be withdrawn when a message came.
    void: BTreeMap<(Host, MessageId), Vec<usize>>,
    /// What each question has let through to a machine: answers, and notices.
    answers: BTreeMap<(Host, MessageId, bool), BTreeSet<MessageId>>,
    /// What has been given rightly, and so may be given again.
    given: BTreeSet<MessageId>,
    joins_seen: usize,
}

impl Consent {
    fn decide(&mut self, world: &mut World, host: Host, other: NodeId, undo: bool, one: bool) {
        let (node, at) = (world.replica(host), world.now);
        let giver = node.me();
        let own = node.agents().current().filter(|agent| node.roster().is_own(agent.person));
        let own = Vec::from_iter(own.filter(|_| one).map(|it| (it.id, it.label.clone())));
        let (agent, label) = world.dice.pick(own).unzip();
        if self.pending.contains_key(&(host, at)) {
            return;
        }
        let concerned = if undo {
            let roster = world.replica(host).roster();
            let is_withdrawn = |yes: &Yes| {
                (agent.is_none() || agent == yes.agent)
                    && roster.is_own(yes.giver)
                    && roster.person(yes.other) == roster.person(other)
                    && yes.record.is_some_and(|it| world.has_received(host, it))
            };
            (0..self.yeses.len()).filter(|&it| is_withdrawn(&self.yeses[it])).collect()
        } else {
            self.yeses.push(Yes { giver, other, agent, record: None, withdrawals: Vec::new() });
            vec![self.yeses.len() - 1]
        };
        // To withdraw it for one agent is to give it anew for the others.
        if undo && agent.is_some() {
            let is_for_all = |yes: &&Yes| {
                yes.agent.is_none()
                    && world.people.are_one(yes.giver, giver)
                    && world.people.are_one(yes.other, other)
            };
            if self.yeses.iter().any(|yes| is_for_all(&yes)) {
                let all = world.replica(host).agents().current().map(|it| Some(it.id));
                let yes = |agent| Yes { giver, other, agent, record: None, withdrawals: vec![] };
                self.yeses.extend(all.filter(|it| *it != agent).map(yes));
            }
        }
        self.pending.insert((host, at), concerned);
        world.deciders.insert(giver);
        let (who, agents) = (format!("{other:.8}"), label.into_iter().collect());
        world.call(world.as_operator(host, request::Accept { who, agents, undo }));
    }

    fn decided(&mut self, world: &mut World, call: &Call, undo: bool) {
        let record = world.known(call.host, |journal| journal.lane.is_roster());
        for index in self.pending.remove(&(call.host, call.at)).unwrap_or_default() {
            match undo {
                true => self.yeses[index].withdrawals.push(record),
                false => self.yeses[index].record = Some(record),
            }
        }
    }

    /// Takes up what was said with `invite --accept` and `join --accept`.
    fn follow_joins(&mut self, world: &mut World) {
        for &(giver, other) in &world.accepted_at_joining[self.joins_seen..] {
            self.yeses.push(Yes { giver, other, agent: None, record: None, withdrawals: vec![] });
        }
        self.joins_seen = world.accepted_at_joining.len();
    }

    fn arrived(&mut self, world: &World, host: Host, id: MessageId) {
        let is_void = |yes: &Yes| yes.withdrawals.iter().any(|&it| world.has_received(host, it));
        let void = (0..self.yeses.len()).filter(|&it| is_void(&self.yeses[it])).collect();
        self.void.entry((host, id)).or_insert(void);
    }

    /// Whether it is the first answer to a question of the agent's, or one of a few notices about it.
    fn is_awaited(&mut self, world: &World, host: Host, given: &Stored) -> bool {
        let Some(re) = given.message.re else { return false };
        let question = stored(world, host, re).map(|it| it.message);
        let question = question.or_else(|| world.pruned.get(&re).map(|it| it.0.clone()));
        let was_asked = question.is_some_and(|it| {
            (it.kind, &it.from) == (Kind::Ask, &given.message.to)
                && world.people.owns(given.author, &it.to)
        });
        let is_notice = given.message.kind == Kind::Notice;
        let passed = self.answers.entry((host, re, is_notice)).or_default();
        was_asked && {
            passed.insert(given.message.id);
            passed.len() <= if is_notice { NOTICES } else { 1 }
        }
    }

    fn check_given(&mut self, world: &mut World, tab: TabId, id: MessageId) {
        self.follow_joins(world);
        let (host, agent) = (world.keepers[&tab].host, world.keepers[&tab].agent);
        // An offer that a keeper holds can outlast its node's store.
        let Some(given) = stored(world, host, id) else { return };
        if world.people.owns(given.author, &Party::Agent(agent)) || !self.given.insert(id) {
            return;
        }
        let void = self.void.get(&(host, id));
        let covers = |(index, yes): (usize, &Yes)| {
            world.people.owns(yes.giver, &Party::Agent(agent))
                && world.people.are_one(yes.other, given.author)
                && yes.agent.is_none_or(|it| it == agent)
                && void.is_none_or(|void| !void.contains(&index))
        };
        if self.yeses.iter().enumerate().any(covers) {
            return world.count("accepted person's mail given");
        }
        check!(
            self.is_awaited(world, host, &given),
            "no words without consent",
            "{} was given {given:?}",
            world.keepers[&tab]
        );
        world.count("answer given without consent");
    }
}

impl Feature for Consent {
    fn weight(&self) -> usize {
        3
    }

    fn act(&mut self, world: &mut World) {
        let Some(host) = world.any_host() else { return };
        let node = world.replica(host);
        let others = node.members().current().map(|it| it.id);
        let others = Vec::from_iter(others.filter(|&it| !node.roster().is_own(it)));
        let Some(other) = world.dice.pick(others) else { return };
        let (undo, one) = (world.dice.one_in(3), world.dice.one_in(3));
        self.decide(world, host, other, undo, one);
    }

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        match observation {
            Observation::Answered { call, reply: Ok(_) } => {
                if let Request::Persons(Persons::Accept(accept)) = &call.request {
                    world.count(if accept.undo { "consent withdrawn" } else { "consent given" });
                    self.decided(world, call, accept.undo);
                }
            }
            &Observation::Event { host, what: EventKind::Message { id, .. } } => {
                self.arrived(world, host, id)
            }
            Observation::StoreLost { host, .. } => self.void.retain(|(at, _), _| at != host),
            Observation::Given { tab, messages } => {
                messages.iter().for_each(|it| self.check_given(world, *tab, it.id))
            }
            _ => {}
        }
    }

    /// Each person accepts whoever is waiting, so that all mail can be typed.
    fn mend(&mut self, world: &mut World) -> bool {
        let mut is_busy = false;
        for host in world.hosts() {
            let node = world.replica(host);
            let hosted = node.agents().current().filter(|agent| agent.host == node.me());
            let gated = hosted.flat_map(|it| node.mail().gated(it.id).expect("it can be read"));
            let people = gated.map(|(author, _)| node.roster().person(author));
            let waiting = people.filter_map(|it| Some(node.members().machines(it).first()?.id));
            if let Some(other) = waiting.min() {
                world.count("mail held for consent");
                self.decide(world, host, other, false, false);
                is_busy = true;
            }
        }
        is_busy
    }
}

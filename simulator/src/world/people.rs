//! Whose each key and each agent is, going by what operators did and not by what any node says.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tabmesh_sync::{AgentId, NodeId, mail::Party};

use super::{Host, World};

#[derive(Default)]
pub struct People {
    /// Every key that a machine has had, in order.
    keys: BTreeMap<Host, Vec<NodeId>>,
    /// When each machine took its last.
    rekeyed: BTreeMap<Host, Duration>,
    /// For each key, the one that stands for all that have been joined to it with `--mine`.
    persons: BTreeMap<NodeId, NodeId>,
    /// The keys whose people an agent has belonged to: the one that made it, and each under which a
    /// machine took it along on leaving.
    makers: BTreeMap<AgentId, Vec<NodeId>>,
    /// Each agent, with every machine on which it has had a tab.
    tabs: BTreeSet<(AgentId, Host)>,
}

impl People {
    fn person(&self, node: NodeId) -> NodeId {
        self.persons.get(&node).copied().unwrap_or(node)
    }

    pub fn are_one(&self, a: NodeId, b: NodeId) -> bool {
        self.person(a) == self.person(b)
    }

    /// A node has asked to join as a machine of its inviter's person.
    pub(super) fn bond(&mut self, node: NodeId, inviter: NodeId) {
        let (old, new) = (self.person(node), self.person(inviter));
        self.persons.insert(old, new);
        self.persons.values_mut().filter(|it| **it == old).for_each(|it| *it = new);
    }

    pub fn keys(&self, host: Host) -> &[NodeId] {
        &self.keys[&host]
    }

    pub fn has_left_at(&self, host: Host, time: Duration) -> bool {
        self.keys[&host].len() > 1 && self.rekeyed[&host] == time
    }

    pub fn host_of(&self, node: NodeId) -> Option<Host> {
        self.keys.iter().find(|(_, keys)| keys.contains(&node)).map(|(&host, _)| host)
    }

    /// Whether a key is of a person whose mail this party's is, or has been.
    pub fn owns(&self, node: NodeId, party: &Party) -> bool {
        match party {
            Party::Operator(other) => self.are_one(node, *other),
            Party::Agent(id) => self.makers(*id).any(|maker| self.are_one(node, maker)),
            _ => false,
        }
    }

    /// Whether it is an agent that a machine has taken along on leaving, so that two people may each
    /// have it.
    pub fn was_taken_along(&self, party: &Party) -> bool {
        matches!(party, Party::Agent(id) if self.makers(*id).count() > 1)
    }

    /// Whether it is an agent that this key's person has only by having taken it along.
    pub fn is_taken_by(&self, party: &Party, node: NodeId) -> bool {
        let is_first = |id| self.makers(id).next().is_some_and(|it| self.are_one(it, node));
        self.owns(node, party) && matches!(party, Party::Agent(id) if !is_first(*id))
    }

    pub fn has_run_on(&self, agent: AgentId, host: Host) -> bool {
        self.tabs.contains(&(agent, host))
    }

    fn makers(&self, agent: AgentId) -> impl Iterator<Item = NodeId> {
        self.makers.get(&agent).into_iter().flatten().copied()
    }
}

impl World {
    pub(super) fn note_key(&mut self, host: Host) {
        let (me, people) = (self.replica(host).me(), &mut self.people);
        let keys = people.keys.entry(host).or_default();
        if keys.last() == Some(&me) {
            return;
        }
        keys.push(me);
        people.rekeyed.insert(host, self.now);
        let tabs = self.keepers.iter().filter(|(_, keeper)| keeper.host == host);
        for (tab, was) in Vec::from_iter(tabs.map(|(&tab, keeper)| (tab, keeper.agent))) {
            // After `leave --copy`, each tab has a new agent.
            let agent = self.agent_of(host, tab).unwrap_or(was);
            self.keepers.entry(tab).and_modify(|keeper| keeper.agent = agent);
            self.people.tabs.insert((agent, host));
            let makers = self.people.makers.entry(agent).or_default();
            makers.extend((!makers.contains(&me)).then_some(me));
        }
    }

    pub(super) fn note_launch(&mut self, host: Host, agent: AgentId) {
        let me = self.replica(host).me();
        self.people.tabs.insert((agent, host));
        self.people.makers.entry(agent).or_insert_with(|| [me].into());
        // An agent goes along if it is started in the very step in which its machine leaves.
        if let [.., old, _] = self.people.keys[&host][..]
            && self.people.rekeyed[&host] == self.now
            && self.people.owns(old, &Party::Agent(agent))
        {
            self.people.makers.entry(agent).or_default().push(me);
        }
        let is_own = self.people.owns(me, &Party::Agent(agent));
        check!(is_own, "yours stays yours", "n{host} runs {agent:?}, which is another person's");
    }
}

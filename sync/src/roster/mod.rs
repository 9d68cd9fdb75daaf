//! Who is in the mesh, and what each may do: the [`Members`] and their people, the [`Agents`], and
//! whom each person has accepted. It is read from the views, and kept in memory.

pub(crate) mod acts;
mod agents;
mod consent;
mod elders;
mod entry;
mod labels;
mod members;
pub(crate) mod placements;
mod projects;
mod trust;

pub use acts::{Admission, Bond};
pub use agents::{Agent, Agents, Birth, Handover, Placement, Tenure, Term};
pub use consent::{Consent, Consents};
pub(crate) use elders::Elder;
pub(crate) use entry::{Entry, project};
pub use members::{Contact, Lease, Member, Members};
pub use projects::{Project, Projects};
pub(crate) use trust::Trust;

use crate::{AgentId, NodeId, mail::Party};

/// A person is named by one of their machines, which [`Roster::person`] gives.
pub struct Roster {
    pub(crate) me: NodeId,
    pub(crate) founder: NodeId,
    pub(crate) trust: Trust,
    pub(crate) members: Members,
    pub(crate) projects: Projects,
    pub(crate) agents: Agents,
    pub(crate) consents: Consents,
}

impl Roster {
    pub(crate) fn empty(me: NodeId, founder: NodeId) -> Self {
        let (trust, members, projects, agents, consents) = Default::default();
        Self { me, founder, trust, members, projects, agents, consents }
    }

    /// The same for all the machines of one person, those that have been removed too.
    pub fn person(&self, node: NodeId) -> NodeId {
        self.trust.person(node)
    }

    /// Whether a node belongs to the same person as this one.
    pub fn is_own(&self, node: NodeId) -> bool {
        self.trust.is_same_person(self.me, node)
    }

    pub fn is_owner(&self, node: NodeId) -> bool {
        self.trust.is_owner(node)
    }

    /// Whether a node was in this mesh before format 2.
    pub(crate) fn is_elder(&self, node: NodeId) -> bool {
        self.trust.is_elder(node)
    }

    /// The person whose mail this party's is.
    pub fn person_of(&self, party: &Party) -> Option<NodeId> {
        match *party {
            Party::Operator(node) => Some(self.person(node)),
            Party::Agent(id) => self.agents.get(id).map(|agent| agent.person),
            Party::Channel(_) | Party::Persona(_) | Party::Mesh => None,
        }
    }

    /// Whether a node may act for a party: its person, or one of that person's agents.
    pub fn speaks_for(&self, node: NodeId, party: &Party) -> bool {
        match *party {
            Party::Operator(other) => self.trust.is_same_person(node, other),
            Party::Agent(id) => self.agents.get(id).is_some_and(|it| it.obeys(&self.trust, node)),
            Party::Channel(_) | Party::Persona(_) | Party::Mesh => false,
        }
    }

    /// What the person of `giver` has said of the person of `other`.
    pub fn consent(&self, giver: NodeId, other: NodeId) -> Consent {
        self.consents.get(&self.trust, giver, other)
    }

    /// Whether words that a node has written may reach an agent's prompt.
    pub fn reaches(&self, author: NodeId, agent: AgentId) -> bool {
        // One that is not on the roster yet is being started here.
        let person = self.agents.get(agent).map_or(self.me, |agent| agent.person);
        self.trust.is_same_person(person, author) || self.consent(person, author).covers(agent)
    }
}

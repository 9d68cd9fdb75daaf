//! What this node says of the roster.

use serde_json::json;
use tabmesh_protocol::Name;

use super::Replica;
use crate::{
    AgentId, Lane, NodeId, Result, Seed,
    documents::Document,
    entry::Entry,
    roster::{
        self, Admission, Agent, Birth, Bond, Consent, Contact, Lease, Member, Placement,
        acts::{self, Act},
        placements,
    },
};

impl Replica {
    /// Publishes this node's name, its whereabouts, and the key for which mail is sealed.
    pub fn describe(&mut self, name: Name, contact: Contact) -> Result<()> {
        let (me, key) = (self.me(), self.state.vault.public());
        self.set_all(
            &Document::Member(me),
            [(Member::NAME, json!(name)), (Member::KEY, json!(key))],
        )?;
        match self.members().get(me) {
            Some(listed) if listed.contact == contact => Ok(()),
            _ => self.append_roster(roster::Entry::Contact(contact)),
        }
    }

    /// Tells the members how long this node's claims last from now on, in a record of its own.
    pub fn announce_lease(&mut self, lease: Lease) -> Result<()> {
        self.set(&Document::Member(self.me()), Member::LEASE, &lease)?;
        self.seal(Lane::MEMBERS)
    }

    /// This node's word that it belongs to the same person as `inviter`.
    pub fn bond(&self, inviter: NodeId) -> Bond {
        Bond::sign(&self.state.key, inviter)
    }

    pub fn admit(&mut self, admission: Admission) -> Result<()> {
        self.act(Act::Admit(admission))
    }

    /// Makes the person of `node` an owner.
    pub fn promote(&mut self, node: NodeId) -> Result<()> {
        self.act(Act::Promote(node))
    }

    /// Puts a member out. It may be this node.
    pub fn remove(&mut self, node: NodeId) -> Result<()> {
        let seen = acts::all(&self.store)?.into_iter().filter(|signed| signed.concerns(node));
        self.act(Act::Remove { node, seen: seen.map(|signed| signed.id).collect() })
    }

    /// Says whether the person of `other` is accepted for one of this person's agents, or for all.
    pub fn set_consent(
        &mut self,
        other: NodeId,
        agent: Option<AgentId>,
        is_given: bool,
    ) -> Result<()> {
        let roster = self.roster();
        let machines = self.members().ever().filter(|it| it.person == roster.person(other));
        let fields = Vec::from_iter(
            machines.map(|it| it.id).chain([other]).map(|it| Consent::field(it, agent)),
        );
        // That person may have been named by another machine before.
        let known = self.fields(&Document::Person)?;
        let named = Consent::field(other, agent);
        let stale = fields.iter().filter(|field| **field != named && known.author(field).is_some());
        self.set_all(
            &Document::Person,
            stale.chain([&named]).map(|field| (&**field, json!(is_given))),
        )
    }

    /// `seed` is the one that its id was made with, if that was on this node.
    pub fn create_agent(&mut self, agent: AgentId, seed: Option<Seed>, name: Name) -> Result<()> {
        self.set(&Document::Agent(agent), Agent::NAME, &name)?;
        self.append_roster(roster::Entry::Born(Birth { agent, seed, place: None }))
    }

    pub fn place_agent(&mut self, agent: AgentId, place: Placement) -> Result<()> {
        let id = self.unique();
        let placed = placements::placing(&self.store, self.me(), id, agent, place)?;
        self.append_roster(roster::Entry::Placed(placed))
    }

    pub(crate) fn act(&mut self, act: Act) -> Result<()> {
        self.append_roster(roster::Entry::Act(act))
    }

    pub(super) fn append_roster(&mut self, entry: roster::Entry) -> Result<()> {
        self.append_entry(&Entry::Roster(entry), None)
    }
}

//! This node among the others: who they are, which are in reach, and what they may do here.

mod admission;
mod departure;
mod joining;
mod links;
mod profile;
mod status;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Error, request};
use tabmesh_sync::{self as sync, Exchange, NodeId, Store, mail::Party, roster::Contact};

pub(super) use links::Presence;

use super::{
    ClientId, Effect, Hub, Input, Network, Now, Result,
    caller::Caller,
    requests::{Outcome, done},
};

const PARTING: Duration = Duration::from_secs(1);

/// Who may come in, and who may control this node's tabs. It is never replicated.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Access {
    /// The node has invited or joined, and so has reason to listen.
    pub networked: bool,
    pub tickets: Vec<admission::Issued>,
    /// `allow` and `disallow`, which overrule a shared operator.
    pub grants: BTreeMap<NodeId, bool>,
    /// The record of what was withdrawn has been lost, so a shared operator grants nothing.
    #[serde(default)]
    pub needs_allow: bool,
}

impl Access {
    pub const KEY: &str = "access";
}

/// What keeps the mail of a mesh that this node has left readable.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Past {
    /// The keys by which this node's operator was known.
    pub operators: Vec<NodeId>,
    pub labels: Vec<(Party, String)>,
}

impl Past {
    const KEY: &str = "past";
}

#[derive(Default)]
pub(super) struct Mesh {
    pub access: Access,
    pub past: Past,
    /// Nodes to link with until the roster says who they are.
    introductions: Vec<(NodeId, Contact)>,
    pub exchange: Exchange,
    links: BTreeMap<NodeId, links::Link>,
    /// The last few runs of each peer, by which two copies of one home show themselves.
    runs: BTreeMap<NodeId, Vec<u64>>,
    twins: BTreeSet<NodeId>,
    incompatible: BTreeSet<NodeId>,
    /// Peers that have refused us as a stranger since they last linked.
    disowning: BTreeSet<NodeId>,
    /// Peers that were put out while linked, and until when the link stays to tell them so.
    parting: BTreeMap<NodeId, Duration>,
    /// The node that this step has put out, and that is to be told so if it is linked.
    removing: Option<NodeId>,
    /// What the drivers were last asked for.
    network: Option<Network>,
    listening: Option<Result<Contact, Error>>,
    /// The roster or the access has changed since the network was planned, and since the
    /// lifeline was made.
    replan: bool,
    changed: bool,
    /// The roster may be wrong about this node.
    needs_repair: bool,
    next_repair: Duration,
    /// Peers hold records of ours that we lack, as after a restore.
    pub recovering: bool,
}

impl Mesh {
    pub const INTRODUCTIONS: &str = "introductions";

    pub fn load(store: &Store) -> sync::Result<Self> {
        Ok(Self {
            access: store.local(Access::KEY)?.unwrap_or_default(),
            past: store.local(Past::KEY)?.unwrap_or_default(),
            introductions: store.local(Self::INTRODUCTIONS)?.unwrap_or_default(),
            replan: true,
            needs_repair: true,
            ..Self::default()
        })
    }

    /// Forgets all but what the drivers have said of the network.
    pub fn reload(&mut self, store: &Store) -> sync::Result<()> {
        *self = Self { listening: self.listening.take(), ..Self::load(store)? };
        Ok(())
    }

    /// Takes in what is said only once, and so must outlast a step that fails.
    pub fn observe(&mut self, input: &Input) {
        match input {
            Input::Listening(listening) => {
                self.listening = Some(listening.clone());
                (self.needs_repair, self.next_repair) = (true, Duration::ZERO);
            }
            Input::Incompatible { peer } => drop(self.incompatible.insert(*peer)),
            Input::Disowned(peer) => drop(self.disowning.insert(*peer)),
            _ => {}
        }
    }

    pub fn next_wake(&self, now: Now) -> Option<Duration> {
        let repair = (self.needs_repair && !self.recovering).then_some(self.next_repair);
        let expiries =
            self.network.iter().flat_map(|network| &network.tickets).filter_map(|secret| {
                let ticket = self.access.tickets.iter().find(|ticket| ticket.secret == *secret)?;
                Some(now.steady + Duration::from_millis(ticket.expires.saturating_sub(now.wall)))
            });
        expiries
            .chain(repair)
            .chain(self.parting.values().copied())
            .chain(self.exchange.poll_timeout())
            .min()
    }

    pub fn is_linked(&self, node: NodeId) -> bool {
        self.links.contains_key(&node)
    }

    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }
}

impl Hub {
    pub(super) fn serve_mesh(
        &mut self,
        client: ClientId,
        caller: &Caller,
        request: &request::Mesh,
    ) -> Result<Outcome> {
        use request::Mesh::*;
        match request {
            Status(_) => self.report_status(),
            Person(call) => caller.must_be_a_person(&call.action).and_then(|()| done()),
            Down(call) => self.down(caller, call),
            Invite(call) => self.invite(caller, call),
            Join(call) => self.join(client, caller, call),
            Remove(call) => self.remove(caller, &call.node),
            Leave(call) => self.leave(caller, call.force),
            Allow(call) => self.grant(caller, &call.node, true),
            Disallow(call) => self.grant(caller, &call.node, false),
            Events(call) => self.events(call),
        }
    }

    pub(super) fn roster_changed(&mut self) -> sync::Result<()> {
        self.mesh.exchange.handle_roster_change(&self.replica);
        (self.mesh.replan, self.mesh.needs_repair) = (true, true);
        let gone: Vec<_> =
            self.mesh.links.keys().copied().filter(|&peer| !self.is_peer(peer)).collect();
        for peer in gone {
            self.link_down(peer)?;
            self.effects.push(Effect::Revoke(peer));
            // One that has left knows already, and waits for the link to close.
            if self.mesh.removing == Some(peer) {
                self.mesh.parting.insert(peer, self.now.steady + PARTING);
            }
        }
        self.dirty.extend(self.replica.agents().ever().map(|agent| agent.id));
        Ok(())
    }

    fn is_removed(&self) -> bool {
        !self.replica.members().contains(self.replica.me())
    }

    fn is_peer(&self, node: NodeId) -> bool {
        let introduced = || self.mesh.introductions.iter().any(|(id, _)| *id == node);
        node != self.replica.me()
            && self.replica.members().get(node).map_or_else(introduced, |member| !member.removed)
    }

    /// The nodes to link with.
    pub(super) fn contacts(&self) -> Vec<(NodeId, Contact)> {
        let mut contacts = BTreeMap::from_iter(self.mesh.introductions.iter().cloned());
        for member in self.replica.members().current() {
            // The founder is a member before anything is known of it.
            if member.contact != Contact::default() || !contacts.contains_key(&member.id) {
                contacts.insert(member.id, member.contact.clone());
            }
        }
        contacts.into_iter().filter(|(id, _)| self.is_peer(*id)).collect()
    }

    pub(super) fn plan_network(&mut self) -> sync::Result<()> {
        self.mesh.replan |=
            self.mesh.parting.extract_if(.., |_, until| *until <= self.now.steady).count() > 0;
        let tickets = self.mesh.access.tickets.iter().filter(|ticket| ticket.is_open(self.now));
        let tickets: Vec<_> = tickets.map(|ticket| ticket.secret).collect();
        let planned = self.mesh.network.as_ref().map_or(&[][..], |network| &network.tickets);
        if !std::mem::take(&mut self.mesh.replan) && tickets == planned {
            return Ok(());
        }
        self.mesh.changed = true;
        let mut members = self.contacts();
        let parting = self.mesh.parting.keys().filter_map(|&peer| self.replica.members().get(peer));
        members.extend(parting.map(|peer| (peer.id, peer.contact.clone())));
        let network = (self.mesh.access.networked || !members.is_empty()).then(|| Network {
            identity: self.replica.identity().clone(),
            members,
            tickets,
        });
        if network != self.mesh.network {
            if network.is_none() {
                self.mesh.listening = None;
            }
            self.mesh.network.clone_from(&network);
            self.effects.insert(0, Effect::Network(network));
        }
        Ok(())
    }

    fn save_access(&mut self) -> sync::Result<()> {
        self.mesh.replan = true;
        self.store().set_local(Access::KEY, &self.mesh.access)
    }

    pub(super) fn may_control(&self, node: NodeId) -> bool {
        let members = self.replica.members();
        let granted = self.mesh.access.grants.get(&node).copied();
        members.contains(node)
            && granted.unwrap_or_else(|| {
                !self.mesh.access.needs_allow && members.share_an_operator(self.replica.me(), node)
            })
    }

    pub(super) fn grant(&mut self, caller: &Caller, node: &str, allowed: bool) -> Result<Outcome> {
        caller.must_be_a_person("grant or withdraw control")?;
        let node = self.find_other_node(node)?;
        self.mesh.access.grants.insert(node, allowed);
        self.save_access()?;
        if !allowed {
            self.effects.push(Effect::Revoke(node));
        }
        done()
    }
}

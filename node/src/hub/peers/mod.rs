//! The other nodes: which to link with, which are in reach, and the records that pass between us.

mod control;
mod link;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use tabmesh_protocol::{Code, Conditions, Envelope, Error, Listing, Remedy, Request, hint};
use tabmesh_sync::{self as sync, Exchange, Journal, Local, NodeId, Store, roster::Contact};

pub use self::control::not_allowed;
use super::{
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    event::Event,
    io::{Effect, Response},
    outcome::Outcome,
};

/// How long the link to a node that we have removed stays, so that it can be told.
const DRAINING: Duration = Duration::from_secs(1);
/// A node that a verb has just started gets this long to link with its peers.
const FIRST_LINK: Duration = Duration::from_secs(2);

/// Nodes to link with until the roster says who they are.
const INTRODUCTIONS: Local<Vec<(NodeId, Contact)>> = Local::new("introductions");

/// The roster of a store that has been replaced may lack these.
pub fn restore_contacts(store: &Store, contacts: &[(NodeId, Contact)]) -> sync::Result<()> {
    INTRODUCTIONS.set(store, &contacts.to_vec())
}

#[derive(Default)]
pub struct Peers {
    introductions: Vec<(NodeId, Contact)>,
    exchange: Exchange,
    /// Each link, with how far the peer's clock is ahead of ours in milliseconds.
    links: BTreeMap<NodeId, Option<i64>>,
    /// The last few runs of each peer, by which two copies of one home show themselves.
    runs: BTreeMap<NodeId, Vec<u64>>,
    cloned: BTreeSet<NodeId>,
    /// Until when this node believes that its own home runs twice.
    twin_until: Option<Duration>,
    /// Each with whether it is the one that is behind.
    incompatible: BTreeMap<NodeId, bool>,
    /// Peers that have refused us as a stranger since they last linked.
    disowning: BTreeSet<NodeId>,
    /// The node that this step has removed.
    removing: Option<NodeId>,
    /// Peers that were removed while linked, and until when the link stays.
    draining: BTreeMap<NodeId, Duration>,
    denials: control::Denials,
    is_recovering: bool,
}

impl Peers {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        Ok(Self { introductions: INTRODUCTIONS.get_or_default(cx.store())?, ..Self::default() })
    }

    pub fn is_linked(&self, node: NodeId) -> bool {
        self.links.contains_key(&node)
    }

    /// Whether it is up, and shares no wire version with this node.
    pub fn is_incompatible(&self, node: NodeId) -> bool {
        self.incompatible.contains_key(&node)
    }

    pub fn linked(&self) -> impl Iterator<Item = NodeId> {
        self.links.keys().copied()
    }

    pub fn clock_skew_ms(&self, peer: NodeId) -> Option<i64> {
        *self.links.get(&peer)?
    }

    /// Peers hold records of ours that we lack, as after a restore.
    pub fn is_recovering(&self) -> bool {
        self.is_recovering
    }

    /// A peer has lately seen two copies of this node's home running.
    pub fn has_a_twin(&self) -> bool {
        self.twin_until.is_some()
    }

    /// How many records peers are known to hold, of the journals chosen, that we lack.
    pub fn missing(&self, cx: &Context, counts: impl Fn(Journal) -> bool) -> u64 {
        self.exchange.missing(&cx.replica, counts)
    }

    /// The nodes to link with.
    pub fn contacts(&self, cx: &Context) -> Vec<(NodeId, Contact)> {
        let mut contacts = BTreeMap::from_iter(self.introductions.iter().cloned());
        for member in cx.replica.members().current() {
            // The founder is a member before anything is known of it.
            if member.contact != Contact::default() || !contacts.contains_key(&member.id) {
                contacts.insert(member.id, member.contact.clone());
            }
        }
        contacts.into_iter().filter(|(id, _)| self.is_peer(cx, *id)).collect()
    }

    pub fn ids(&self, cx: &Context) -> impl Iterator<Item = NodeId> + use<> {
        self.contacts(cx).into_iter().map(|(id, _)| id)
    }

    pub fn introduced(&self) -> impl Iterator<Item = NodeId> {
        self.introductions.iter().map(|(id, _)| *id)
    }

    pub fn draining(&self) -> impl Iterator<Item = NodeId> {
        self.draining.keys().copied()
    }

    pub fn introduce(&mut self, cx: &Context, node: NodeId, contact: Contact) -> sync::Result<()> {
        self.introductions = vec![(node, contact)];
        INTRODUCTIONS.set(cx.store(), &self.introductions)
    }

    /// Removes a node from the mesh. If it is linked, it is told.
    pub fn remove(&mut self, cx: &mut Context, node: NodeId) -> sync::Result<()> {
        // Its admission was lost with a store, so no change in the roster will end its link.
        if cx.replica.members().get(node).is_none() {
            self.introductions.retain(|(id, _)| *id != node);
            INTRODUCTIONS.set(cx.store(), &self.introductions)?;
            self.handle_link_down(cx, node)?;
        }
        self.removing = Some(node);
        cx.replica.remove(node)
    }

    /// For a node that leaves its mesh.
    pub fn forget_all(&mut self, cx: &mut Context) -> sync::Result<()> {
        for peer in Vec::from_iter(self.linked()) {
            self.handle_link_down(cx, peer)?;
        }
        *self = Self::default();
        INTRODUCTIONS.remove(cx.store())
    }

    pub fn handle_roster_change(&mut self, cx: &mut Context) -> sync::Result<()> {
        self.exchange.handle_roster_change(&cx.replica);
        for peer in Vec::from_iter(self.linked().filter(|&peer| !self.is_peer(cx, peer))) {
            self.handle_link_down(cx, peer)?;
            cx.effect(Effect::Revoke(peer));
            // One that has left knows already, and waits for the link to close.
            if self.removing == Some(peer) {
                self.draining.insert(peer, cx.now.steady + DRAINING);
            }
        }
        Ok(())
    }

    pub fn poll(&mut self, cx: &mut Context) {
        if self.twin_until.take_if(|until| *until <= cx.now.steady).is_some() {
            cx.publish(Event::Twin);
        }
        self.is_recovering = self.missing(cx, |journal| journal.author == cx.me()) > 0;
    }

    /// Returns whether any link is to close.
    pub fn finish_draining(&mut self, now: Duration) -> bool {
        self.draining.extract_if(.., |_, until| *until <= now).count() > 0
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.draining
            .values()
            .copied()
            .chain(self.twin_until)
            .chain(self.exchange.poll_timeout())
            .min()
    }

    /// Has another node serve a request.
    pub fn forward<W>(
        &self,
        cx: &Context,
        caller: &Caller,
        node: NodeId,
        request: impl Into<Request>,
        caller_cwd: Option<PathBuf>,
    ) -> Result<Outcome<W>> {
        let name = cx.names().node(node);
        if caller.via.is_some() {
            // This node's own rights on a third are not the caller's to use.
            return refuse(Code::Conflict, format!("that agent has moved to {name}"), "try again");
        }
        if let Some(retry) = self.await_link(cx, node) {
            return Ok(retry);
        }
        let tab = caller.is_agent.then(String::new);
        let conditions = Conditions {
            idempotency_key: caller.key.as_ref().map(|key| key.id.clone()),
            if_match: caller.if_match.clone(),
        };
        let project = cx.scope.clone();
        let envelope = Box::new(Envelope { tab, project, conditions, ..Envelope::new(request) });
        Ok(Outcome::Done(Response::Forward { node, envelope, caller_cwd }))
    }

    /// What becomes of a request that needs a node which is out of reach.
    pub fn await_link<W>(&self, cx: &Context, node: NodeId) -> Option<Outcome<W>> {
        (!self.is_linked(node)).then(|| {
            let message = format!("{} is out of reach", cx.names().node(node));
            let error = Error::new(
                Code::Unreachable,
                message,
                hint!("{} shows the links", Remedy::list(Listing::Nodes)),
            );
            Outcome::Retry(error, (cx.started + FIRST_LINK).saturating_sub(cx.now.steady))
        })
    }

    fn is_peer(&self, cx: &Context, node: NodeId) -> bool {
        let is_introduced = || self.introduced().any(|id| id == node);
        node != cx.me()
            && cx.replica.members().get(node).map_or_else(is_introduced, |member| !member.removed)
    }
}

//! This node in its mesh: who may come in, who may control its tabs, and joining and leaving.

mod access;
mod admission;
mod departure;
mod handshake;
mod joining;
mod profile;
mod status;
#[cfg(test)]
mod tests;
mod tunnels;

use std::{mem, time::Duration};

use tabmesh_protocol::{Code, Error};
use tabmesh_sync::{self as sync, NodeId, roster::Contact};

pub use self::access::{restore_logins, void_access};
use self::{access::Access, handshake::PATIENCE, joining::Join};
use super::{
    context::Context,
    error::Result,
    io::{ClientId, Effect, Network},
    outcome::{Outcome, done},
    peers::Peers,
    repair::RepairTimer,
    tabs::Tabs,
};

#[derive(Debug)]
pub enum Wait {
    /// For the inviter's answer.
    Admission,
    /// For the roster, after that answer.
    Roster { inviter: NodeId },
    /// For peers to acknowledge that this node has left.
    Leave { is_copy: bool },
}

#[derive(Default)]
pub struct Membership {
    access: Access,
    join: Option<Join>,
    /// What the drivers were last asked for.
    network: Option<Network>,
    /// Neither the roster nor the access has changed since then.
    is_planned: bool,
    /// One of them has changed since the recovery file was made.
    has_changed: bool,
    profile: RepairTimer,
}

impl Membership {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        Ok(Self { access: Access::load(cx.store())?, ..Self::default() })
    }

    pub fn may_control(&self, cx: &Context, node: NodeId) -> bool {
        let members = cx.replica.members();
        let is_own = !self.access.needs_allow && cx.replica.roster().is_own(node);
        members.contains(node) && self.access.grants.get(&node).copied().unwrap_or(is_own)
    }

    pub fn denied(&self) -> Vec<NodeId> {
        self.access.grants.iter().filter(|(_, allowed)| !**allowed).map(|(&node, _)| node).collect()
    }

    pub fn needs_allow(&self) -> bool {
        self.access.needs_allow
    }

    pub fn take_changed(&mut self) -> bool {
        mem::take(&mut self.has_changed)
    }

    /// `allow` and `disallow`.
    pub fn grant(&mut self, cx: &mut Context, node: &str, allowed: bool) -> Result<Outcome<Wait>> {
        let node = cx.names().find_other_node(node)?;
        self.change_access(cx, |access| access.grants.insert(node, allowed))?;
        if !allowed {
            cx.effect(Effect::Revoke(node));
        }
        done()
    }

    pub fn poll_wait(
        &mut self,
        cx: &mut Context,
        peers: &mut Peers,
        tabs: &Tabs,
        wait: &Wait,
        is_late: bool,
    ) -> Result<Outcome<Wait>> {
        match *wait {
            Wait::Admission => self.poll_admission(cx, peers, is_late),
            Wait::Roster { inviter } => match joining::has_roster(cx, peers, inviter, is_late)? {
                true => self.status(cx, peers, tabs),
                false => Ok(Outcome::Pending),
            },
            Wait::Leave { is_copy } => self.poll_leave(cx, peers, is_copy, is_late),
        }
    }

    pub fn handle_listening(&mut self) {
        self.profile = RepairTimer::default();
    }

    pub fn handle_roster_change(&mut self) {
        (self.is_planned, self.has_changed) = (false, true);
        self.profile.request();
    }

    pub fn handle_request_ended(&mut self, client: ClientId) {
        self.join.take_if(|join| join.client == client);
    }

    /// Makes the roster tell the truth about this node, once the node has all its own records.
    pub fn poll(&mut self, cx: &mut Context, peers: &Peers) -> sync::Result<()> {
        if !peers.is_recovering() && self.profile.is_due(cx.now.steady) {
            self.profile.checked(profile::repair(cx)?, cx.now.steady);
        }
        Ok(())
    }

    pub fn next_wake(&self, cx: &Context, peers: &Peers) -> Option<Duration> {
        let is_planned = |secret| self.network.iter().any(|it| it.tickets.contains(secret));
        let open = self.access.tickets.iter().filter(|ticket| is_planned(&ticket.secret));
        let expiries = open.map(|ticket| {
            cx.now.steady + Duration::from_millis(ticket.expires.saturating_sub(cx.now.wall))
        });
        expiries.chain(self.profile.deadline().filter(|_| !peers.is_recovering())).min()
    }

    /// Tells the drivers whom to link with and which tickets to take, if that has changed.
    pub fn plan_network(&mut self, cx: &mut Context, peers: &mut Peers) {
        let has_drained = peers.finish_draining(cx.now.steady);
        let open = self.access.tickets.iter().filter(|ticket| ticket.is_open(cx.now));
        let tickets = Vec::from_iter(open.map(|ticket| ticket.secret));
        let planned = self.network.as_ref().map_or(&[][..], |network| &network.tickets);
        if self.is_planned && !has_drained && tickets == planned {
            return;
        }
        self.is_planned = true;

        let mut members = peers.contacts(cx);
        let draining = peers.draining().filter_map(|peer| cx.replica.members().get(peer));
        members.extend(draining.map(|peer| (peer.id, peer.contact.clone())));
        let logins = self.logins(|node| members.iter().any(|(id, _)| *id == node), &tickets);
        let network = (self.access.networked || !members.is_empty()).then(|| Network {
            identity: cx.replica.identity().clone(),
            id: cx.me(),
            members,
            tickets,
            logins,
        });
        if network != self.network {
            if network.is_none() {
                cx.listening = None;
            }
            self.network.clone_from(&network);
            cx.effect_first(Effect::Network(network));
        }
    }

    fn change_access<T>(
        &mut self,
        cx: &Context,
        change: impl FnOnce(&mut Access) -> T,
    ) -> sync::Result<()> {
        change(&mut self.access);
        (self.is_planned, self.has_changed) = (false, true);
        self.access.save(cx.store())
    }

    /// Where this node listens, or the wait until it does.
    fn listen(&mut self, cx: &Context) -> Result<Result<Contact, Outcome<Wait>>> {
        self.change_access(cx, |access| access.networked = true)?;
        let slow = || Error::new(Code::TimedOut, "the network did not start", "see the node's log");
        Ok(cx.listening.clone().transpose()?.ok_or_else(|| Outcome::Retry(slow(), PATIENCE)))
    }

    /// For either side of a join. To call a node one's own is also to consent to its control.
    fn welcome(
        &mut self,
        cx: &mut Context,
        node: NodeId,
        is_own: bool,
        accept: bool,
    ) -> sync::Result<()> {
        if is_own && self.access.needs_allow {
            self.change_access(cx, |access| *access.grants.entry(node).or_insert(true))?;
        }
        if accept && !is_own { cx.replica.set_consent(node, None, true) } else { Ok(()) }
    }
}

/// Whether the roster holds a valid admission of this node.
fn is_admitted(cx: &Context) -> bool {
    cx.replica.members().get(cx.me()).is_some_and(|me| me.depth.is_some())
}

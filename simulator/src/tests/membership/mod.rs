//! Coming into a mesh, going out of it, and what its nodes know of each other.

mod control;
mod joining;
mod leaving;
mod links;
mod names;
mod removal;
mod status;
mod tickets;

use tabmesh_node::hub::Effect;
use tabmesh_protocol::request::{Invite, Join, Remove};

use super::story::Simulation;
use crate::world::Host;

fn join(ticket: &str) -> Join {
    Join { ticket: ticket.into(), mine: false, accept: false }
}

fn remove(node: &str) -> Remove {
    Remove { node: node.into() }
}

impl Simulation {
    /// A ticket for a colleague's machine.
    fn ticket(&mut self, host: Host) -> String {
        self.ok(host, Invite::default()).ticket
    }

    pub(super) fn colleague(&mut self, inviter: Host) -> Host {
        let (host, ticket) = (self.machine(), self.ticket(inviter));
        self.spread(host, join(&ticket));
        host
    }

    /// How many tickets a node's network lets strangers ask to join with.
    fn open_tickets(&self, host: Host) -> usize {
        self.world.network.plan(host).map_or(0, |plan| plan.tickets.len())
    }

    pub(super) fn peers(&mut self, host: Host) -> Vec<String> {
        self.status(host).peers.into_iter().map(|peer| peer.name).collect()
    }

    /// How many frames a node has sent to another.
    fn frames(&self, from: Host, to: Host) -> usize {
        let is_it = |it: &Effect| matches!(it, Effect::Send(peer, _) if *peer == self.id(to));
        self.effects(from).filter(|(_, effect)| is_it(effect)).count()
    }

    /// Whether a node has ended a peer's requests and attachments.
    fn has_revoked(&self, host: Host, peer: Host) -> bool {
        self.effects(host).any(|(_, it)| matches!(it, Effect::Revoke(id) if *id == self.id(peer)))
    }
}

//! How long a confirmed claim stays so.
//!
//! A node counts its lease from when it sent the renewal, and the arbiter from when it got it.
//! So the holder has always stopped calling a claim confirmed before the arbiter lets it lapse.

use std::{collections::BTreeMap, time::Duration};

use tabmesh_protocol::reply::ClaimStatus;
use tabmesh_sync::{
    self as sync, NodeId,
    work::{ArbiterTerm, Claim, ClaimField, Ending},
};

use super::{Claims, notes::send_note};
use crate::hub::{context::Context, lease, peers::Peers, wire::Note};

/// An arbiter that wakes this much later than it meant to has been asleep.
const OVERSLEPT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Leases {
    /// When this node sent the last renewal that the arbiter answered.
    renewed: Option<Duration>,
    /// When it last sent one to the present arbiter, on the present link.
    asked: Option<Duration>,
    /// As arbiter: when it started, woke or began its term, and when it heard from each node.
    since: Option<Duration>,
    heard: BTreeMap<NodeId, Duration>,
    unanswered: BTreeMap<NodeId, Duration>,
}

impl Leases {
    pub fn handle_new_term(&mut self) {
        (self.asked, self.since) = (None, None);
    }

    pub fn handle_link(&mut self, peer: NodeId, term: Option<&ArbiterTerm>) {
        self.unanswered.remove(&peer);
        self.asked.take_if(|_| term.is_some_and(|term| term.arbiter == peer));
    }

    pub fn handle_renew(&mut self, peer: NodeId, sent: Duration) {
        self.unanswered.insert(peer, sent);
    }

    pub fn note_renewal(&mut self, sent: Duration) {
        self.renewed = self.renewed.max(Some(sent));
    }

    pub fn note_heard(&mut self, node: NodeId, now: Duration) {
        self.heard.insert(node, now);
    }
}

impl Claims {
    pub fn status(&self, cx: &Context, peers: &Peers, claim: &Claim) -> sync::Result<ClaimStatus> {
        let is_confirmed = claim.fence.is_some()
            && (claim.node != cx.me()
                || self.own_term(cx, peers)?.is_some()
                || self.is_renewed(cx, peers, claim)?);
        Ok(if is_confirmed { ClaimStatus::Confirmed } else { ClaimStatus::Provisional })
    }

    /// `planned` is when this was next meant to run.
    pub(super) fn poll_leases(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        planned: Option<Duration>,
    ) -> sync::Result<()> {
        let now = cx.now.steady;
        if self.own_term(cx, peers)?.is_none() {
            self.leases.since = None;
            return self.renew(cx, peers);
        }
        self.leases.since.take_if(|_| planned.is_some_and(|planned| now > planned + OVERSLEPT));
        let since = *self.leases.since.get_or_insert(now);
        for (peer, sent) in std::mem::take(&mut self.leases.unanswered) {
            self.leases.note_heard(peer, now);
            send_note(cx, peer, Note::Renewed(sent))?;
        }
        let me = cx.me();
        for node in cx.replica.claims().nodes()?.into_iter().filter(|&node| node != me) {
            let heard = self.leases.heard.get(&node).map_or(since, |&heard| heard.max(since));
            self.let_lapse(cx, node, heard)?;
        }
        Ok(())
    }

    fn is_renewed(&self, cx: &Context, peers: &Peers, claim: &Claim) -> sync::Result<bool> {
        let lease = claim.lease.min(lease::in_force(cx, peers)?);
        // Each of two copies of a home would take the claim to be its own.
        let renewed = self.leases.renewed.filter(|_| !peers.has_a_twin());
        // The margin is for clocks that run at different rates.
        Ok(renewed.is_some_and(|sent| cx.now.steady < sent + lease - lease / 50))
    }

    fn let_lapse(&mut self, cx: &mut Context, node: NodeId, heard: Duration) -> sync::Result<()> {
        while let Some(claim) = cx.replica.claims().shortest_lease(node)? {
            if cx.now.steady < heard + claim.lease {
                // Often enough to tell a sleep from a wait.
                self.wake_by((heard + claim.lease).min(cx.now.steady + claim.lease / 3));
                break;
            }
            cx.replica.add_to_claim(claim.id, ClaimField::End(Ending::Lapsed))?;
        }
        Ok(())
    }

    fn renew(&mut self, cx: &mut Context, peers: &Peers) -> sync::Result<()> {
        let (ArbiterTerm { arbiter, after, .. }, now) =
            (cx.replica.claims().term()?, cx.now.steady);
        self.is_behind |= arbiter == cx.me() && !cx.replica.has_reached(&after)?;
        let claim =
            cx.replica.claims().shortest_lease(cx.me())?.filter(|_| peers.is_linked(arbiter));
        let Some(claim) = claim else { return Ok(()) };
        let interval = claim.lease.min(lease::in_force(cx, peers)?) / 3;
        if self.leases.asked.is_none_or(|asked| asked + interval <= now) {
            self.leases.asked = Some(now);
            send_note(cx, arbiter, Note::Renew(now))?;
        }
        self.wake_by(self.leases.asked.unwrap_or(now) + interval);
        Ok(())
    }
}

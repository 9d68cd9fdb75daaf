//! How long a confirmed claim stays so.
//!
//! A node counts its lease from when it sent the renewal, and the arbiter from when it got it.
//! So the holder has always stopped calling a claim confirmed before the arbiter lets it lapse.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tabmesh_protocol::reply::ClaimStatus;
use tabmesh_sync::{
    self as sync, NodeId,
    work::{Claim, Ending, Entry, Seat},
};

use super::Note;
use crate::hub::Hub;

/// An arbiter that wakes this much later than it meant to has been asleep.
const OVERSLEPT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Leases {
    /// When this node sent the last renewal that the arbiter answered.
    pub renewed: Option<Duration>,
    /// When it last sent one to the present arbiter, on the present link.
    asked: Option<Duration>,
    /// As arbiter: when it started, woke or took the seat, and when it heard from each node.
    since: Option<Duration>,
    pub heard: BTreeMap<NodeId, Duration>,
    pub unanswered: BTreeMap<NodeId, Duration>,
}

impl Leases {
    pub fn seat_changed(&mut self) {
        (self.asked, self.since) = (None, None);
    }

    pub fn link_changed(&mut self, peer: NodeId, seat: Option<&Seat>) {
        self.unanswered.remove(&peer);
        if seat.is_some_and(|seat| seat.arbiter == peer) {
            self.asked = None;
        }
    }
}

impl Hub {
    pub(super) fn status_of(&self, claim: &Claim) -> sync::Result<ClaimStatus> {
        // The margin is for clocks that run at different rates.
        let lease = claim.lease - claim.lease / 50;
        let is_renewed =
            self.work.leases.renewed.is_some_and(|sent| self.now.steady < sent + lease);
        let confirmed = claim.fence.is_some()
            && (claim.node != self.replica.me() || is_renewed || self.own_seat()?.is_some());
        Ok(if confirmed { ClaimStatus::Confirmed } else { ClaimStatus::Provisional })
    }

    pub(super) fn renewed(&mut self, by: NodeId, sent: Duration) {
        if self.work.seat.as_ref().is_some_and(|seat| seat.arbiter == by) && sent <= self.now.steady
        {
            self.work.leases.renewed = self.work.leases.renewed.max(Some(sent));
        }
    }

    /// `planned` is when this was next meant to run.
    pub(super) fn tend_leases(&mut self, planned: Option<Duration>) -> sync::Result<()> {
        let now = self.now.steady;
        if self.own_seat()?.is_none() {
            self.work.leases.since = None;
            return self.renew();
        }
        if planned.is_some_and(|planned| now > planned + OVERSLEPT) {
            self.work.leases.since = None;
        }
        let since = *self.work.leases.since.get_or_insert(now);
        for (peer, sent) in std::mem::take(&mut self.work.leases.unanswered) {
            self.work.leases.heard.insert(peer, now);
            self.send_note(peer, Note::Renewed(sent))?;
        }
        let me = self.replica.me();
        for node in self.replica.claims().nodes()?.into_iter().filter(|&node| node != me) {
            let heard = self.work.leases.heard.get(&node).map_or(since, |&heard| heard.max(since));
            while let Some(claim) = self.replica.claims().shortest_lease(node)? {
                if now < heard + claim.lease {
                    // Often enough to tell a sleep from a wait.
                    self.work.wake_by((heard + claim.lease).min(now + claim.lease / 3));
                    break;
                }
                self.replica.append_work(Entry::End { id: claim.id, ending: Ending::Lapsed })?;
            }
        }
        Ok(())
    }

    /// Puts aside the claims of the mesh in which this node has just ceased to be `member`.
    pub(in crate::hub) fn disown_claims(
        &mut self,
        mesh: NodeId,
        member: NodeId,
    ) -> sync::Result<()> {
        let claims = self.replica.claims().all()?;
        for (resource, claim) in claims.iter().filter(|(_, claim)| claim.node == member) {
            self.tell_of_loss(claim, &resource.to_string(), "this node has left the mesh")?;
            self.replica.append_work(Entry::End { id: claim.id, ending: Ending::Released })?;
        }
        let ids = BTreeSet::from_iter(claims.iter().map(|(_, claim)| claim.id));
        ids.into_iter().try_for_each(|id| self.replica.append_work(Entry::Disown { id, mesh }))
    }

    fn renew(&mut self) -> sync::Result<()> {
        let (claims, now) = (self.replica.claims(), self.now.steady);
        let Seat { arbiter, after, .. } = claims.seat()?;
        if arbiter == self.replica.me() {
            self.work.is_behind |= !self.replica.has_reached(&after)?;
        }
        let Some(claim) = claims.shortest_lease(self.replica.me())? else { return Ok(()) };
        if !self.mesh.is_linked(arbiter) {
            return Ok(());
        }
        let due =
            self.work.leases.asked.map(|asked| asked + claim.lease / 3).filter(|&due| now < due);
        self.work.wake_by(due.unwrap_or(now + claim.lease / 3));
        if due.is_none() {
            self.work.leases.asked = Some(now);
            self.send_note(arbiter, Note::Renew(now))?;
        }
        Ok(())
    }
}

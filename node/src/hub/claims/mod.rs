//! Who holds each path, name and task.
//!
//! A claim is a document that starts with its node's bid. The arbiter adds its verdict, so that
//! travels by any path that records do. Only leases, which must prove that two nodes were in
//! touch at a known moment, go over the link itself.

mod arbiter;
mod bids;
mod judge;
mod leases;
mod losses;
mod notes;
mod recovery;
mod release;
mod requests;
mod resources;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tabmesh_protocol::TaskId;
use tabmesh_sync::{
    self as sync, NodeId,
    work::{ArbiterTerm, ClaimId, Resource},
};

pub use self::{
    arbiter::{latest_term, restore_term},
    bids::{PendingBid, Verdict, place_bid},
    judge::runs_here,
    losses::{conflict, handle_left_mesh},
    notes::send_note,
    recovery::plan_recovery,
    release::{offer_release, releaser, version},
    requests::Wait,
    resources::{held_by, own_claim},
};
use super::{context::Context, io::ClientId, peers::Peers};

/// The longest that a request waits for the arbiter.
pub const PATIENCE: Duration = Duration::from_secs(2);

/// None of this outlasts a restart, and none needs to: without it, this node confirms less.
#[derive(Default)]
pub struct Claims {
    /// As of the last poll.
    term: Option<ArbiterTerm>,
    recovery: Option<recovery::Recovery>,
    leases: leases::Leases,
    notes: notes::Queue,
    /// The requests that wait for a verdict, and will pass it on themselves.
    bids: BTreeMap<ClientId, ClaimId>,
    /// Claims of which something new has been said.
    changed: BTreeSet<ClaimId>,
    /// The roster has changed since claims were checked against it.
    must_check_holders: bool,
    /// Nothing has happened since the last poll.
    is_clean: bool,
    /// Something waits for records, so each step should look.
    is_behind: bool,
    wake: Option<Duration>,
}

impl Claims {
    pub fn handle_claim_change(&mut self, id: ClaimId) {
        self.changed.insert(id);
        self.mark_dirty();
    }

    /// Claims on a task end when it is deleted.
    pub fn handle_task_change(&mut self, cx: &Context, task: TaskId) -> sync::Result<()> {
        for (_, claim) in cx.replica.claims().overlapping(&Resource::task(task))? {
            self.changed.extend(judge::has_outlived_its_task(cx, &claim)?.then_some(claim.id));
        }
        Ok(())
    }

    pub fn handle_roster_change(&mut self) {
        self.must_check_holders = true;
        self.mark_dirty();
    }

    pub fn handle_link(&mut self, peer: NodeId) {
        self.notes.forget(peer);
        self.leases.handle_link(peer, self.term.as_ref());
        self.recovery.iter_mut().for_each(|recovery| recovery.handle_link(peer));
        self.mark_dirty();
    }

    pub fn handle_request_ended(&mut self, client: ClientId) {
        self.bids.remove(&client);
    }

    pub fn mark_dirty(&mut self) {
        self.is_clean = false;
    }

    /// A loser is told in the commit that records its loss, or a crash could come between. So the
    /// hub polls again for as long as this holds.
    pub fn is_dirty(&self) -> bool {
        !self.is_clean
    }

    /// Writes whatever this node now has to say: as arbiter, as fallback, and for its own holders.
    pub fn poll(&mut self, cx: &mut Context, peers: &Peers) -> sync::Result<()> {
        if self.is_clean && !self.is_behind && self.wake.is_none_or(|wake| cx.now.steady < wake) {
            return Ok(());
        }
        let planned = self.wake.take();
        (self.is_clean, self.is_behind) = (true, peers.is_recovering());
        if self.term.is_none() {
            self.resume_recovery(cx)?;
        }
        self.follow_term(cx)?;
        self.read_notes(cx)?;
        self.poll_recovery(cx, peers)?;
        // Bids come first. One shows that its node is there, even if it came through a third.
        self.judge_bids(cx, peers)?;
        self.poll_leases(cx, peers, planned)?;
        self.follow_changes(cx, peers)
    }

    pub fn next_wake(&self, now: Duration) -> Option<Duration> {
        if self.is_clean { self.wake } else { Some(now) }
    }

    fn wake_by(&mut self, moment: Duration) {
        self.wake = Some(self.wake.map_or(moment, |wake| wake.min(moment)));
    }
}

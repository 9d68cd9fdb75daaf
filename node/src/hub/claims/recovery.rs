//! The recovery period. After a takeover or a restore, members may hold confirmed claims that this
//! node has never seen. It confirms nothing until each has passed a sync barrier with it, or can
//! no longer be calling any claim confirmed.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};
use tabmesh_sync::{self as sync, Local, NodeId, Store, roster::Lease};

use super::{Claims, arbiter, notes::send_note};
use crate::hub::{context::Context, era, peers::Peers, wire::Note};

const STORED: Local<Recovery> = Local::new("claims/doubt");
/// The last replacement of the store for which a recovery period has been begun.
const ANSWERED: Local<Option<u64>> = Local::new("claims/replaced-at");

#[derive(Default, Serialize, Deserialize)]
pub struct Recovery {
    /// The arbiter that was declared gone.
    gone: Option<NodeId>,
    #[serde(skip)]
    since: Option<Duration>,
    #[serde(skip)]
    asked: BTreeSet<NodeId>,
    #[serde(skip)]
    heard: BTreeSet<NodeId>,
}

/// Has the next start begin one.
pub fn plan_recovery(store: &Store) -> sync::Result<()> {
    STORED.set(store, &STORED.get_or_default(store)?)
}

impl Recovery {
    pub fn handle_link(&mut self, peer: NodeId) {
        self.asked.remove(&peer);
    }

    pub fn handle_barrier_passed(&mut self, peer: NodeId) {
        self.heard.insert(peer);
    }

    /// Whom it waits for, if anyone.
    pub fn explain(&self, cx: &Context, peers: &Peers) -> sync::Result<Option<String>> {
        let unheard = self.unheard(cx, peers);
        if let Some(name) = successor(cx, &unheard)?.map(|node| cx.names().node(node)) {
            return Ok(Some(format!(
                "{name} was the arbiter when this node lost its store, and is out of reach; \
                 if it is gone for good, `tabmesh remove {name}`"
            )));
        }
        let names = Vec::from_iter(unheard.iter().map(|&peer| cx.names().node(peer))).join(", ");
        let seconds = longest_lease(cx, &unheard)?.as_secs();
        Ok((!unheard.is_empty()).then(|| {
            format!(
                "this node is the new arbiter, and confirms once it has heard from {names}, \
                 or after a lease of {seconds} s"
            )
        }))
    }

    fn unheard(&self, cx: &Context, peers: &Peers) -> Vec<NodeId> {
        peers
            .ids(cx)
            .filter(|peer| Some(*peer) != self.gone && !self.heard.contains(peer))
            .collect()
    }
}

impl Claims {
    /// At the start: goes on with a period that was under way, or begins one for a new store.
    pub(super) fn resume_recovery(&mut self, cx: &Context) -> sync::Result<()> {
        let replaced_at = era::replaced_at(cx.store())?;
        if replaced_at != ANSWERED.get(cx.store())?.flatten() {
            ANSWERED.set(cx.store(), &replaced_at)?;
            return self.begin_recovery(cx, None);
        }
        STORED.get(cx.store()).map(|stored| self.recovery = stored)
    }

    pub(super) fn begin_recovery(
        &mut self,
        cx: &Context,
        gone: Option<NodeId>,
    ) -> sync::Result<()> {
        STORED.set(cx.store(), self.recovery.insert(Recovery { gone, ..Recovery::default() }))
    }

    pub(super) fn poll_recovery(&mut self, cx: &mut Context, peers: &Peers) -> sync::Result<()> {
        let Some(recovery) = &mut self.recovery else { return Ok(()) };
        let (unheard, now) = (recovery.unheard(cx, peers), cx.now.steady);
        let until = *recovery.since.get_or_insert(now) + longest_lease(cx, &unheard)?;
        // No lease runs out while a successor renews it.
        if now < until && !unheard.is_empty() || successor(cx, &unheard)?.is_some() {
            for peer in
                unheard.into_iter().filter(|&it| peers.is_linked(it) && recovery.asked.insert(it))
            {
                send_note(cx, peer, Note::Barrier)?;
            }
            if now < until {
                self.wake_by(until);
            }
            return Ok(());
        }
        if peers.is_recovering() { Ok(()) } else { self.end_recovery(cx) }
    }

    fn end_recovery(&mut self, cx: &mut Context) -> sync::Result<()> {
        let was_forced = self.recovery.take().is_some_and(|recovery| recovery.gone.is_some());
        STORED.remove(cx.store())?;
        // Its fences must pass all that it gave, or has now heard of.
        let term = cx.replica.claims().term()?;
        let is_fresh = was_forced && cx.replica.claims().last_fence()? < term.first_fence();
        // A takeover that was lost with the store is made again.
        if [term.arbiter, arbiter::latest_term(cx)?.arbiter].contains(&cx.me()) && !is_fresh {
            arbiter::open_epoch(cx)?;
        }
        arbiter::forget_lost_term(cx)?;
        self.follow_term(cx)
    }
}

/// The arbiter of a term of which this node has lost all other word, if it is among `unheard`.
fn successor(cx: &Context, unheard: &[NodeId]) -> sync::Result<Option<NodeId>> {
    let latest = arbiter::latest_term(cx)?;
    let is_lost = unheard.contains(&latest.arbiter) && cx.replica.claims().term()? < latest;
    Ok(is_lost.then_some(latest.arbiter))
}

/// For how long any of these nodes may go on calling a claim confirmed. Each has its own setting.
fn longest_lease(cx: &Context, nodes: &[NodeId]) -> sync::Result<Duration> {
    let members = cx.replica.members();
    let announced =
        nodes.iter().map(|&id| members.get(id).map_or(Lease::DEFAULT, |it| it.lease).current);
    // An announcement may have yet to arrive, but a bid says too.
    let bids = cx.replica.claims().all()?.into_iter().filter(|(_, it)| nodes.contains(&it.node));
    Ok(announced.chain(bids.map(|(_, claim)| claim.lease)).fold(cx.config.lease, Ord::max))
}

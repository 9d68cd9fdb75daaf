//! Which node orders claims, and when it may.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Code, Error, reply, request};
use tabmesh_sync::{
    self as sync, Frontier, NodeId,
    work::{Entry, Seat},
};

use super::{Note, PATIENCE};
use crate::hub::{
    Hub, Result,
    caller::Caller,
    lifeline::{LOST_SEAT, REPLACED_AT},
    refuse,
    requests::Outcome,
};

/// A node that has just started gives its links this long before it does without the arbiter.
const FIRST_LINKS: Duration = Duration::from_millis(1_500);
/// The key of the last [`REPLACED_AT`] that has been answered with a doubt.
const DOUBTED_AT: &str = "claims/replaced-at";

/// After a takeover or a restore, members may hold confirmed claims that this node has never
/// seen. It confirms nothing until each has said what it knows, or their leases have run out.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Doubt {
    /// The arbiter that was declared gone.
    gone: Option<NodeId>,
    #[serde(skip)]
    since: Option<Duration>,
    #[serde(skip)]
    asked: BTreeSet<NodeId>,
    #[serde(skip)]
    pub heard: BTreeSet<NodeId>,
}

impl Doubt {
    const KEY: &str = "claims/doubt";

    pub fn link_changed(&mut self, peer: NodeId) {
        self.asked.remove(&peer);
    }
}

impl Hub {
    pub(super) fn follow_seat(&mut self) -> sync::Result<()> {
        if self.work.seat.is_none() {
            let replaced_at: Option<u64> = self.store().local(REPLACED_AT)?;
            if replaced_at != self.store().local(DOUBTED_AT)?.flatten() {
                self.store().set_local(DOUBTED_AT, &replaced_at)?;
                self.store().set_local(Doubt::KEY, &Doubt::default())?;
            }
            self.work.doubt = self.store().local(Doubt::KEY)?;
        }
        let (members, seat) = (self.replica.members(), self.replica.claims().seat()?);
        let is_vacant = members.get(seat.arbiter).is_some_and(|arbiter| arbiter.removed);
        if is_vacant && self.senior(|_| true) == Some(self.replica.me()) {
            self.take_over(&seat)?;
        }
        let seat = Some(self.replica.claims().seat()?);
        if seat != self.work.seat {
            self.work.leases.seat_changed();
            self.work.seat = seat;
        }
        Ok(())
    }

    fn take_over(&mut self, from: &Seat) -> sync::Result<()> {
        let doubt = Doubt { gone: Some(from.arbiter), ..Doubt::default() };
        self.store().set_local(Doubt::KEY, &doubt)?;
        self.work.doubt = Some(doubt);
        self.open_epoch()
    }

    /// The seat, or the later one that this node knew of before it lost its store.
    pub(in crate::hub) fn latest_seat(&self) -> sync::Result<Seat> {
        let seat = Seat { after: Frontier::default(), ..self.replica.claims().seat()? };
        Ok(self.store().local(LOST_SEAT)?.into_iter().fold(seat, Seat::max))
    }

    /// The member that holds a seat which this node has lost all other word of.
    fn unheard_successor(&self) -> sync::Result<Option<NodeId>> {
        let latest = self.latest_seat()?;
        Ok(Some(latest.arbiter)
            .filter(|arbiter| self.unheard().contains(arbiter))
            .filter(|_| self.replica.claims().seat().is_ok_and(|seat| seat < latest)))
    }

    fn open_epoch(&mut self) -> sync::Result<()> {
        let (me, after) = (self.replica.me(), Frontier::default());
        let epoch =
            self.latest_seat()?.epoch.max((self.replica.claims().last_fence()? >> 32) as u32) + 1;
        self.seat(Seat { epoch, opener: me, handovers: 0, arbiter: me, after })
    }

    fn seat(&mut self, seat: Seat) -> sync::Result<()> {
        self.replica.append_work(Entry::Seat { mesh: self.replica.identity().founder, seat })
    }

    fn unheard(&self) -> Vec<NodeId> {
        let Some(doubt) = &self.work.doubt else { return Vec::new() };
        let peers = self.contacts().into_iter().map(|(peer, _)| peer);
        peers.filter(|peer| Some(*peer) != doubt.gone && !doubt.heard.contains(peer)).collect()
    }

    pub(super) fn tend_doubt(&mut self) -> sync::Result<()> {
        if self.work.doubt.is_none() {
            return Ok(());
        }
        let (unheard, successor, now) =
            (self.unheard(), self.unheard_successor()?, self.now.steady);
        let Some(doubt) = &mut self.work.doubt else { return Ok(()) };
        let until = *doubt.since.get_or_insert(now) + self.config.lease;
        // No lease runs out while a successor renews it.
        if now < until && !unheard.is_empty() || successor.is_some() {
            let to_ask = unheard
                .into_iter()
                .filter(|&peer| self.mesh.is_linked(peer) && doubt.asked.insert(peer));
            let to_ask = Vec::from_iter(to_ask);
            if now < until {
                self.work.wake_by(until);
            }
            return to_ask.into_iter().try_for_each(|peer| self.send_note(peer, Note::RollCall));
        }
        if self.mesh.recovering {
            return Ok(());
        }
        let was_forced = self.work.doubt.take().is_some_and(|doubt| doubt.gone.is_some());
        self.store().remove_local(Doubt::KEY)?;
        // Its fences must pass all that it gave, or has now heard of.
        let (seat, last_fence) =
            (self.replica.claims().seat()?, self.replica.claims().last_fence()?);
        let is_fresh = was_forced && last_fence < seat.first_fence();
        // A takeover that was lost with the store is made again.
        if [seat.arbiter, self.latest_seat()?.arbiter].contains(&self.replica.me()) && !is_fresh {
            self.open_epoch()?;
        }
        self.store().remove_local(LOST_SEAT)?;
        self.follow_seat()
    }

    /// The most senior of the members chosen: the nearest to the founder, then the least id.
    fn senior(&self, among: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let members = self.replica.members().current().filter(|member| among(member.id));
        members.map(|member| (member.depth.unwrap_or(u32::MAX), member.id)).min().map(|(_, id)| id)
    }

    /// The seat, if this node has it and may act on it.
    pub(super) fn own_seat(&self) -> sync::Result<Option<Seat>> {
        let (me, seat) = (self.replica.me(), self.replica.claims().seat()?);
        let acts = seat.arbiter == me
            && self.work.seat.is_some()
            && self.work.doubt.is_none()
            && !self.mesh.recovering
            && self.replica.members().contains(me)
            && self.replica.has_reached(&seat.after)?;
        Ok(acts.then_some(seat))
    }

    /// Whether it falls to this node to grant provisional claims, given that it cannot confirm.
    pub(super) fn stands_in(&mut self) -> sync::Result<bool> {
        let (me, arbiter) = (self.replica.me(), self.replica.claims().seat()?.arbiter);
        if arbiter == me || self.mesh.is_linked(arbiter) {
            return Ok(arbiter == me && self.work.doubt.is_some());
        }
        if self.now.steady < self.started + FIRST_LINKS {
            self.work.wake_by(self.started + FIRST_LINKS);
            return Ok(false);
        }
        Ok(self
            .senior(|node| node == me || self.mesh.is_linked(node))
            .is_none_or(|node| node == me))
    }

    /// Why nothing can be confirmed for this node, as far as it knows.
    pub(super) fn obstacle_to_confirming(&self) -> sync::Result<Option<String>> {
        let (members, arbiter) = (self.replica.members(), self.replica.claims().seat()?.arbiter);
        if arbiter != self.replica.me() {
            let away = || format!("the arbiter, {}, is out of reach", members.name(arbiter));
            return Ok((!self.mesh.is_linked(arbiter)).then(away));
        }
        if self.own_seat()?.is_some() {
            return Ok(None);
        }
        if let Some(name) = self.unheard_successor()?.map(|successor| members.name(successor)) {
            return Ok(Some(format!(
                "{name} was the arbiter when this node lost its store, and is out of reach; \
                 if it is gone for good, `tabmesh remove {name}`"
            )));
        }
        let unheard = Vec::from_iter(self.unheard().into_iter().map(|peer| members.name(peer)));
        Ok(Some(match unheard.join(", ") {
            names if names.is_empty() => {
                "this node is the arbiter, but lacks earlier claims".into()
            }
            names => format!(
                "this node is the new arbiter, and confirms once it has heard from {names}, \
                 or after a lease of {} s",
                self.config.lease.as_secs()
            ),
        }))
    }

    /// For a request that is no use without the arbiter: the wait for it, if it is not at hand.
    pub(super) fn await_arbiter(&self, hint: &str) -> sync::Result<Option<Outcome>> {
        let Some(obstacle) = self.obstacle_to_confirming()? else { return Ok(None) };
        let patience = match self.replica.claims().seat()?.arbiter == self.replica.me() {
            true => PATIENCE,
            false => (self.started + PATIENCE).saturating_sub(self.now.steady),
        };
        Ok(Some(Outcome::Retry(Error::new(Code::Unreachable, obstacle, hint), patience)))
    }

    pub(super) fn arbiter(&mut self, caller: &Caller, call: &request::Arbiter) -> Result<Outcome> {
        let me = self.replica.me();
        let node =
            call.node.as_ref().map(|node| self.find_node(node).map(|node| node.id)).transpose()?;
        let seat = self.replica.claims().seat()?;
        if let Some(node) = node.or(call.force.then_some(me)).filter(|&node| node != seat.arbiter) {
            caller.must_be_a_person("choose the arbiter")?;
            self.must_be_a_member()?;
            let (old, new) =
                (self.replica.members().name(seat.arbiter), self.replica.members().name(node));
            if seat.arbiter == me {
                if let Some(wait) = self.await_arbiter("hand over after that")? {
                    return Ok(wait);
                }
                if !self.mesh.is_linked(node) {
                    return refuse(
                        Code::Unreachable,
                        format!("{new} is out of reach"),
                        "hand over to a node that is online",
                    );
                }
                self.work.leases.renewed = Some(self.now.steady);
                let (handovers, after) =
                    (seat.handovers.saturating_add(1), self.replica.frontier()?);
                self.seat(Seat { handovers, arbiter: node, after, ..seat })?;
            } else if call.force && node == me {
                self.take_over(&seat)?;
            } else {
                let hint = format!(
                    "run `tabmesh arbiter {new}` on {old}; if {old} is gone for good, \
                     run `tabmesh arbiter --force` on {new}"
                );
                return refuse(
                    Code::Denied,
                    format!("{old} is the arbiter, and only it can hand over"),
                    hint,
                );
            }
        }
        let Seat { arbiter, epoch, .. } = self.replica.claims().seat()?;
        let (node, obstacle) =
            (self.replica.members().name(arbiter), self.obstacle_to_confirming()?);
        Ok(reply::Arbiter { node, epoch, obstacle }.into())
    }
}

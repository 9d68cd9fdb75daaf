//! Sorts an agent's mail into what is free and what is held, so that each sender's order is kept.

use std::collections::BTreeSet;

use tabmesh_protocol::{MessageId, reply::Kind};
use tabmesh_sync::{
    self as sync, Journal, Lane, NodeId,
    mail::{Access, List, Party, Stored},
    roster::Agent,
};
use tabmesh_terminal::wire::MAX_OFFERED;

use crate::hub::context::Context;

/// Why one message, and so all after it from the same sender, cannot be offered yet.
pub enum Obstacle {
    /// A client is reading it, and may yet fail to.
    BeingRead,
    /// Its content or its key has yet to reach this node.
    Unreadable,
    TooDeep,
    /// A tab that the agent has left behind on this node is in the middle of typing it.
    InOldTab,
    /// The sender knew of a move that we have yet to hear of.
    Moved,
    /// An earlier message, which that node wrote, may not have come yet.
    Follows(NodeId),
}

pub type Held = (Stored, Obstacle);

pub struct Sorter<'a> {
    pub cx: &'a Context,
    pub agent: &'a Agent,
    /// In the tab's ledger, and so not to be offered again.
    pub given: BTreeSet<MessageId>,
    pub being_read: &'a BTreeSet<MessageId>,
    pub in_old_tabs: &'a BTreeSet<MessageId>,
    /// A person has let go of the messages up to this arrival.
    pub released: u64,
}

impl Sorter<'_> {
    /// The oldest mail that is free, and what holds each sender that was met on the way to it.
    pub fn sort(&self) -> sync::Result<(Vec<Stored>, Vec<Held>)> {
        let mut held = Vec::new();
        loop {
            let mut free = self.oldest_free(List::Waking, &mut held)?;
            free.extend(self.oldest_free(List::Fyis, &mut held)?);
            // What turns out to be behind held mail has taken places that belong to others.
            if !free.iter().any(|stored| self.is_behind(stored, &held)) {
                free.sort_by_key(Stored::order);
                held.sort_by_key(|(stored, _)| stored.order());
                let mut senders = BTreeSet::new();
                held.retain(|(stored, _)| senders.insert(stored.message.from.clone()));
                return Ok((free, held));
            }
        }
    }

    /// As much of one list as fits in an offer.
    fn oldest_free(&self, list: List, held: &mut Vec<Held>) -> sync::Result<Vec<Stored>> {
        let mut oldest = Vec::<Stored>::new();
        self.cx.replica.mail().scan_senders(list, &Party::Agent(self.agent.id), |stored| {
            let place = oldest.partition_point(|it| it.order() < stored.order());
            if place == MAX_OFFERED || self.is_behind(&stored, held) {
                return Ok(false);
            }
            // A release lets later mail pass one that cannot be read. It follows once it can.
            // One that never can must not hold its sender's mail for good.
            let is_passed = is_unreadable(&stored)
                && (stored.arrival <= self.released
                    || self.cx.replica.is_sealed_for_good(&stored)?);
            // A retraction takes a message out of the gate, but gives its sender no way in.
            let is_unwanted = stored.access == Access::Retracted
                && !self.cx.replica.roster().reaches(stored.author, self.agent.id);
            if is_passed || is_unwanted || self.given.contains(&stored.message.id) {
                return Ok(true);
            }
            if let Some(obstacle) = self.obstacle(&stored)? {
                held.push((stored, obstacle));
                return Ok(false);
            }
            oldest.insert(place, stored);
            oldest.truncate(MAX_OFFERED);
            Ok(true)
        })?;
        Ok(oldest)
    }

    /// A person is one sender, on whichever machine.
    fn is_behind(&self, stored: &Stored, held: &[Held]) -> bool {
        held.iter().any(|(held, _)| {
            held.order() < stored.order()
                && self.cx.names().is_same(&held.message.from, &stored.message.from)
        })
    }

    fn obstacle(&self, stored: &Stored) -> sync::Result<Option<Obstacle>> {
        let (replica, Stored { message, arrival, .. }) = (&self.cx.replica, stored);
        if is_unreadable(stored) {
            return Ok(Some(Obstacle::Unreadable));
        }
        if self.being_read.contains(&message.id) {
            return Ok(Some(Obstacle::BeingRead));
        }
        // A person must be able to let it go, since what it waits for may be lost with a store.
        if *arrival <= self.released {
            return Ok(None);
        }
        if self.in_old_tabs.contains(&message.id) {
            return Ok(Some(Obstacle::InOldTab));
        }
        if message.term > self.agent.top_term {
            return Ok(Some(Obstacle::Moved));
        }
        for &(author, tip) in &message.follows.0 {
            let journal = Journal { lane: Lane::MAIL, author };
            if replica.members().get(author).is_some() && !replica.holds(journal, tip)? {
                return Ok(Some(Obstacle::Follows(author)));
            }
        }
        let is_too_deep = message.depth > self.cx.config.max_depth && message.kind != Kind::Fyi;
        Ok(is_too_deep.then_some(Obstacle::TooDeep))
    }
}

fn is_unreadable(stored: &Stored) -> bool {
    matches!(stored.access, Access::Locked | Access::Lacking)
}

//! What a node needs in order to carry on when its store is lost or replaced.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tabmesh_protocol::{Happening, TabId, reply::Subject};
use tabmesh_sync::{
    self as sync, Identity, NodeId, Replica, Store,
    roster::{Contact, Term},
    work::Seat,
};

use super::{
    Effect, Hub,
    mesh::{Access, Mesh},
    tabs::{Tab, TabRecord, Tabs},
};

/// Kept in a file beside the store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lifeline {
    identity: Identity,
    peers: Vec<(NodeId, Contact)>,
    /// Withdrawn control has to outlast the store, or losing the store would restore it.
    denied: Vec<NodeId>,
    needs_allow: bool,
    tabs: BTreeMap<TabId, TabRecord>,
    /// Under which each tab holds its agent.
    terms: Vec<(TabId, Term)>,
    /// A restored node would otherwise take up a seat that it had handed over, or repeat an epoch.
    seat: Option<Seat>,
    /// The latest that the store has known.
    era: u64,
}

const ERA_BITS: u32 = 32;

/// The high bits of a Lamport counter. A node whose store is replaced starts a new era, which
/// spreads as any counter does. So what it writes from then on sorts after all that it has
/// forgotten, and a message of an earlier era is one that it may have typed and forgotten.
pub(super) fn era(clock: u64) -> u64 {
    clock >> ERA_BITS
}

/// The key of the wall time at which the store was last replaced.
pub(super) const REPLACED_AT: &str = "replaced-at";
/// The key of the seat as it was then, until this node has caught up with it.
pub(super) const LOST_SEAT: &str = "claims/lost-seat";
/// The key of the terms that tabs held then.
const TERMS: &str = "terms";

impl Lifeline {
    /// Readies a store that stands in for the node's own: an empty one, or a backup. Its
    /// tickets and grants may have been used or withdrawn since, so they are void.
    pub fn graft(lifeline: Option<Self>, store: &Store, wall: u64) -> sync::Result<()> {
        let identity: Option<Identity> = store.local(Identity::KEY)?;
        // The time in minutes stands in for a lifeline that was lost with its machine.
        let era = lifeline.as_ref().map_or(0, |own| own.era + 1).max(wall / 60_000).min(1 << 29);
        store.set_local(Replica::CLOCK_FLOOR, &(era << ERA_BITS))?;
        // These run on this machine, whichever node the backup is of.
        let mut tabs = lifeline.as_ref().map(|own| own.tabs.clone()).unwrap_or_default();
        let lifeline =
            lifeline.filter(|own| identity.is_none_or(|other| other.secret == own.identity.secret));
        let mut access: Access = store.local(Access::KEY)?.unwrap_or_default();
        access.tickets.clear();
        access.grants.retain(|_, allowed| !*allowed);
        access.needs_allow = lifeline.as_ref().is_none_or(|own| own.needs_allow);

        if let Some(lifeline) = lifeline {
            store.set_local(Identity::KEY, &lifeline.identity)?;
            store.set_local(Mesh::INTRODUCTIONS, &lifeline.peers)?;
            store.set_local(TERMS, &lifeline.terms)?;
            lifeline.seat.map_or(Ok(()), |seat| store.set_local(LOST_SEAT, &seat))?;
            access.grants.extend(lifeline.denied.into_iter().map(|node| (node, false)));
        }
        // The roster in this store may not know these agents, so their tabs claim them anew.
        tabs.values_mut().for_each(|tab| tab.placed = tab.displaced);
        store.set_local(Tabs::KEY, &tabs)?;
        store.set_local(Access::KEY, &access)?;
        store.set_local(REPLACED_AT, &wall)?;
        // No node logs an event every microsecond, so these cursors pass all that it has given,
        // and a client that brings an old one is told that it has missed some.
        let first = json!(Happening::Changed { subject: Subject::Claims, name: String::new() });
        store.execute("DELETE FROM events", [])?;
        store.execute(
            "INSERT INTO events VALUES (?, ?, ?)",
            ((wall * 1_000).min(1 << 52), wall, first.to_string()),
        )?;
        store.commit()
    }
}

impl Hub {
    /// The term of a tab that has outlived a store. Claiming a lower one would give its agent
    /// back to an earlier host, and a higher one would take it from a later.
    pub(super) fn earlier_term(&self, tab: TabId) -> sync::Result<Option<Term>> {
        let terms: Vec<(TabId, Term)> = self.store().local(TERMS)?.unwrap_or_default();
        Ok(terms.into_iter().find(|(of, _)| *of == tab).map(|(_, term)| term))
    }

    pub(super) fn keep_lifeline(&mut self) {
        let (era, seat) = (era(self.replica.clock()), self.latest_seat().ok());
        let changed = self.tabs.take_changed() | self.mesh.take_changed();
        if !changed
            && self.lifeline.as_ref().is_some_and(|kept| (kept.era, &kept.seat) == (era, &seat))
        {
            return;
        }
        let denied = self.mesh.access.grants.iter().filter(|(_, allowed)| !**allowed);
        let term = |tab: &Tab| {
            let listed = self
                .replica
                .agents()
                .get(tab.record.agent)
                .and_then(|it| it.place_on(self.replica.me()));
            let term = listed.filter(|_| tab.record.placed).map(|place| place.term);
            Some((tab.id, term.or_else(|| self.earlier_term(tab.id).ok()?)?))
        };
        let lifeline = Lifeline {
            identity: self.replica.identity().clone(),
            peers: self.contacts(),
            denied: denied.map(|(&node, _)| node).collect(),
            needs_allow: self.mesh.access.needs_allow,
            tabs: self.tabs.records(),
            terms: self.tabs.all().filter_map(term).collect(),
            seat,
            era,
        };
        if self.lifeline.as_ref() != Some(&lifeline) {
            self.effects.insert(0, Effect::Lifeline(Box::new(lifeline.clone())));
            self.lifeline = Some(lifeline);
        }
    }
}

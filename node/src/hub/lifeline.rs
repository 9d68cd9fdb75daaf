//! What a node needs in order to carry on when its store is lost or replaced.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::TabId;
use tabmesh_sync::{self as sync, Identity, NodeId, Store, roster::Contact};

use super::{
    Effect, Hub,
    mesh::{Access, Mesh},
    tabs::{TabRecord, Tabs},
};

/// Kept in a file beside the store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lifeline {
    identity: Identity,
    peers: Vec<(NodeId, Contact)>,
    /// Withdrawn control has to outlast the store, or losing the store would restore it.
    denied: Vec<NodeId>,
    tabs: BTreeMap<TabId, TabRecord>,
}

/// The key of the wall time at which the store was last replaced.
pub(super) const REPLACED_AT: &str = "replaced-at";

impl Lifeline {
    /// Readies a store that stands in for the node's own: an empty one, or a backup. Its
    /// tickets and grants may have been used or withdrawn since, so they are void.
    pub fn graft(lifeline: Option<Self>, store: &Store, wall: u64) -> sync::Result<()> {
        let identity: Option<Identity> = store.local(Identity::KEY)?;
        let lifeline =
            lifeline.filter(|own| identity.is_none_or(|other| other.secret == own.identity.secret));
        let mut access: Access = store.local(Access::KEY)?.unwrap_or_default();
        access.tickets.clear();
        access.grants.retain(|_, allowed| !*allowed);
        let mut tabs = BTreeMap::new();
        if let Some(lifeline) = lifeline {
            store.set_local(Identity::KEY, &lifeline.identity)?;
            store.set_local(Mesh::INTRODUCTIONS, &lifeline.peers)?;
            access.grants.extend(lifeline.denied.into_iter().map(|node| (node, false)));
            tabs = lifeline.tabs;
        }
        // The roster in this store may not know these agents, so their tabs claim them anew.
        tabs.values_mut().for_each(|tab| tab.placed = tab.displaced);
        store.set_local(Tabs::KEY, &tabs)?;
        store.set_local(Access::KEY, &access)?;
        store.set_local(REPLACED_AT, &wall)?;
        store.commit()
    }
}

impl Hub {
    pub(super) fn keep_lifeline(&mut self) {
        if self.lifeline.is_some() && !self.tabs.take_changed() && !self.mesh.take_changed() {
            return;
        }
        let denied = self.mesh.access.grants.iter().filter(|(_, allowed)| !**allowed);
        let lifeline = Lifeline {
            identity: self.replica.identity().clone(),
            peers: self.contacts(),
            denied: denied.map(|(&node, _)| node).collect(),
            tabs: self.tabs.records(),
        };
        if self.lifeline.as_ref() != Some(&lifeline) {
            self.effects.insert(0, Effect::Lifeline(Box::new(lifeline.clone())));
            self.lifeline = Some(lifeline);
        }
    }
}

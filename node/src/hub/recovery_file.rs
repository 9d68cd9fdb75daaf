//! What a node needs in order to carry on when its store is lost or replaced.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{TabId, request::Login};
use tabmesh_sync::{
    Identity, NodeId,
    roster::{Contact, Term},
    work::ArbiterTerm,
};

use super::tab_record::TabRecord;

/// Kept beside the store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecoveryFile {
    /// That of the store beside it. It is absent in format 1.
    #[serde(default)]
    pub(super) format: Option<u32>,
    pub(super) identity: Identity,
    pub(super) peers: Vec<(NodeId, Contact)>,
    /// Withdrawn control has to outlast the store, or losing the store would restore it.
    pub(super) denied: Vec<NodeId>,
    pub(super) needs_allow: bool,
    /// Without them, a node that only SSH links to its peers could not refill from them.
    #[serde(default)]
    pub(super) logins: Vec<(NodeId, Login)>,
    pub(super) tabs: BTreeMap<TabId, TabRecord>,
    /// Under which each tab holds its agent.
    pub(super) terms: Vec<(TabId, Term)>,
    /// A restored node would otherwise act as the arbiter after handing over, or repeat an epoch.
    #[serde(rename = "seat")]
    pub(super) arbiter: Option<ArbiterTerm>,
    /// The latest that the store has known.
    pub(super) era: u64,
}

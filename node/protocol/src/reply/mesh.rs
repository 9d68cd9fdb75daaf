//! The node and its mesh.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Actions;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub node: String,
    /// The node's public key.
    pub id: String,
    pub pid: u32,
    pub version: String,
    /// Where it listens. Empty until it has invited or joined.
    pub addresses: Vec<String>,
    pub peers: Vec<Peer>,
    /// About how many journal records peers hold that this node has yet to fetch.
    pub behind: u64,
    /// Of the last event. Following from it misses nothing that happens after this reply.
    pub cursor: u64,
    /// What a person should know, each with its fix.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Peer {
    pub name: String,
    /// Its public key.
    pub id: String,
    pub online: bool,
    /// Belongs to the same operator.
    pub mine: bool,
    /// May control this node's tabs.
    pub allowed: bool,
    /// The address, relay or tunnel that the link uses.
    pub path: Option<String>,
    pub rtt_ms: Option<f64>,
    /// Journal records of this node's that it is not known to hold.
    pub backlog: u64,
    /// How far its clock was ahead of this node's when they linked.
    pub clock_skew_ms: Option<i64>,
    /// Of tabmesh, when it last connected.
    pub version: Option<String>,
    #[serde(default, skip_serializing_if = "Actions::is_empty")]
    pub actions: Actions,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Invitation {
    pub ticket: String,
    /// Seconds until it expires.
    pub expires: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Added {
    /// With which that node is to join, unless it has.
    pub ticket: Option<String>,
    /// Nothing was done: that node must `leave` first, which gives it a new id.
    pub was_removed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tunnelled {
    /// The id of the node that has answered.
    pub node: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pruned {
    /// That were dropped, or would be.
    pub messages: u64,
    /// Old enough, but some member has yet to get them from this node.
    pub unsent: u64,
    /// Old enough, but unread, owed, or a persona's notes.
    pub open: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Removed {
    /// If it was another person's, the machines by which they are still a member.
    pub remaining: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Left {
    /// This home is a copy, or two copies of it were running. So the old key is still a member, and
    /// the agents have stayed with it.
    pub as_copy: bool,
}

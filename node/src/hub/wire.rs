//! What linked nodes say to each other, in postcard. Variants are only added at the end, and a
//! frame that cannot be read is from a later version and is skipped.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{
    ApprovalId,
    reply::{AgentState, Approval},
};
use tabmesh_sync::{
    self as sync, AgentId, Frontier,
    work::{Write, WriteId},
};
use tabmesh_terminal::wire::{Trouble, added};

use super::{code_job::Summary, worker::Intake};

/// The most bytes that are kept of any text in a frame.
pub const MAX_TEXT: usize = 512;

#[derive(Debug, Serialize, Deserialize)]
pub enum Frame {
    /// The first frame on a link.
    Hello {
        run: u64,
        version: String,
        /// The sender's wall time.
        wall: u64,
    },
    Sync(sync::Frame),
    /// A change in one of the sender's agents; `None` once it has no tab.
    Presence(AgentId, Option<Presence>),
    /// A permission request on the sender, which we may control; `None` once it has closed.
    Approval(ApprovalId, Option<Approval>),
    /// With all that the sender knew of claims when it sent this.
    Arbiter(Frontier, Note),
    /// The sender has seen this run of the receiver take turns with another.
    Twin {
        run: u64,
    },
    /// The branch of one of the sender's agents.
    Branch(AgentId, Summary),
    /// Somebody on the sender is looking at the list of agents.
    Listing,
    /// Whether the receiver may control the sender's tabs.
    Control(bool),
    /// The review comments that the sender kept for an agent which is now the receiver's, as JSON.
    Comments(AgentId, String),
    /// The sender has stored the comments whose JSON has this hash.
    CommentsStored(AgentId, [u8; 32]),
}

/// How an agent is at the moment. It goes over the wire and never into a document.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Presence {
    pub state: AgentState,
    /// Why mail would wait.
    pub hold: Option<String>,
    pub pid: Option<u32>,
    #[serde(deserialize_with = "added")]
    pub trouble: Trouble,
    /// Nothing wakes it.
    #[serde(deserialize_with = "added")]
    pub is_suspended: bool,
    /// The wall time at which its usage limit ends. Only its own person's machines are told.
    #[serde(deserialize_with = "added")]
    pub resets_at: Option<u64>,
    #[serde(deserialize_with = "added")]
    pub intake: Intake,
    /// The rest stands in for a report that has yet to come.
    #[serde(deserialize_with = "added")]
    pub is_provisional: bool,
}

impl Presence {
    pub fn new(state: AgentState, hold: Option<String>) -> Self {
        let (pid, trouble, is_suspended, resets_at, intake, is_provisional) = Default::default();
        Self { state, hold, pid, trouble, is_suspended, resets_at, intake, is_provisional }
    }

    /// A dialog needs a person whatever else holds the agent, and so is what is said of it.
    pub fn is_at_a_dialog(&self) -> bool {
        self.state == AgentState::Blocked || self.trouble.starting
    }
}

/// What nodes say to the arbiter, and it to them.
#[derive(Debug, Serialize, Deserialize)]
pub enum Note {
    /// Sent at this moment by the sender's clock, which the answer repeats.
    Renew(Duration),
    Renewed(Duration),
    /// From an arbiter that is recovering. The answer shows that it holds all that the peer does.
    Barrier,
    BarrierPassed,
    /// Make this write if what it replaces is all that the key holds.
    Swap(Write),
    Stale(WriteId),
}

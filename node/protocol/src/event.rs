//! What a node reports as it happens.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ApprovalId, Change, MessageId,
    reply::{AgentState, Approval, Delivery, Kind, Subject},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Rises by one with each event on this node, across restarts.
    pub cursor: u64,
    /// Milliseconds since the Unix epoch, by this node's clock.
    pub at: u64,
    #[serde(flatten)]
    pub what: EventKind,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventKind {
    /// This node now holds the message, and can read it; `show` gives its body.
    Message {
        id: MessageId,
        kind: Kind,
        from: String,
        to: String,
    },
    Delivery {
        id: MessageId,
        delivery: Delivery,
    },
    /// The question is no longer owed.
    Settled {
        id: MessageId,
    },
    /// The message's text and attachments have been erased.
    Retracted {
        id: MessageId,
    },
    Agent {
        name: String,
        node: String,
        state: AgentState,
        /// Its state in the last such event, unless this is the first since the node started.
        #[serde(default)]
        was: Option<AgentState>,
        held: Option<String>,
        #[serde(default)]
        error: Option<String>,
        #[serde(default)]
        stalled: Option<String>,
        #[serde(default)]
        needs_you: bool,
        #[serde(default)]
        suspended: Option<crate::reply::Suspension>,
    },
    Peer {
        name: String,
        online: bool,
    },
    /// Something that the mesh shares is different now. Its own request gives all of it.
    Changed {
        subject: Subject,
        name: String,
        /// Absent if that is not this node's to tell.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        change: Option<Change>,
    },
    /// A harness here, or on a node that this one may control, asks for a permission.
    ApprovalOpened {
        approval: Approval,
    },
    /// It has been answered, is no longer asked, or its node is out of reach.
    ApprovalClosed {
        id: ApprovalId,
    },
    /// From a later version.
    #[serde(other)]
    Unknown,
}

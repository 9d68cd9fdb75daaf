//! What a node reports as it happens.

use serde::{Deserialize, Serialize};

use crate::{
    MessageId,
    reply::{AgentState, Delivery, Kind, Subject},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Rises by one with each event on this node, across restarts.
    pub cursor: u64,
    /// Milliseconds since the Unix epoch, by this node's clock.
    pub at: u64,
    #[serde(flatten)]
    pub what: Happening,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Happening {
    /// This node now holds the message; `show` gives its body.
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
    Agent {
        name: String,
        node: String,
        state: AgentState,
        held: Option<String>,
    },
    Peer {
        name: String,
        online: bool,
    },
    /// Something that the mesh shares is different now; its own request says how.
    Changed {
        subject: Subject,
        name: String,
    },
    /// From a later version.
    #[serde(other)]
    Unknown,
}

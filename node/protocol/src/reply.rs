//! Everything that a node can answer.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, MessageId};

/// One line from the node. A request gets `ok` or `error`; a stream sends items first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line<T> {
    Ok(T),
    Item(T),
    Error(Error),
    /// The end of a stream.
    End {},
}

macro_rules! replies {
    ($($variant:ident($type:ty),)*) => {
        /// Any reply. On the socket it is just the value inside: the request gives its type.
        #[derive(Debug, Clone, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Reply {
            $($variant($type),)*
        }

        $(
            impl From<$type> for Reply {
                fn from(reply: $type) -> Self {
                    Self::$variant(reply)
                }
            }
        )*
    };
}

replies! {
    Done(Done),
    Status(Status),
    Invitation(Invitation),
    Event(crate::Event),
    Launched(Launched),
    Agents(Vec<Agent>),
    Screen(Screen),
    Sent(Sent),
    Message(Message),
    Inbox(Inbox),
    Posted(Posted),
}

/// An enum whose variants read the same in JSON and in prose.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$meaning:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$meaning])* #[serde(rename = $word)] $variant,)*
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)*
                })
            }
        }
    };
}

words! {
    AgentState {
        Idle = "idle",
        Working = "working",
        /// Waiting for a person, as at a permission dialog.
        Blocked = "blocked",
        /// The tab is open, but nothing in it has said that it consumes messages.
        Undeclared = "undeclared",
        Stopped = "stopped",
        /// Last known to be running, on a node that is out of reach.
        Unreachable = "unreachable",
    }
}

words! {
    Kind {
        Message = "message",
        /// Wakes nobody; rides along with the next message that does.
        Fyi = "fyi",
        /// Owed until answered, declined or resolved.
        Ask = "ask",
        Reply = "reply",
        Decline = "decline",
        /// From tabmesh itself.
        Notice = "notice",
        Post = "post",
    }
}

words! {
    /// The furthest stage that this node knows a message to have reached.
    Delivery {
        /// On the sender's disk.
        Queued = "queued",
        /// On the recipient's node.
        Arrived = "arrived",
        Typed = "typed",
        /// The harness confirmed it, or the recipient read it.
        Received = "received",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Done {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    /// What a person should know, each with its fix.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub name: String,
    /// Its public key.
    pub id: String,
    pub online: bool,
    /// Belongs to the same operator.
    pub mine: bool,
    /// May control this node's tabs.
    pub allowed: bool,
    /// The address or relay that the link uses.
    pub path: Option<String>,
    pub rtt_ms: Option<f64>,
    /// Journal records of this node's that it is not known to hold.
    pub backlog: u64,
    /// Of tabmesh, when it last connected.
    pub version: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invitation {
    pub ticket: String,
    /// Seconds until it expires.
    pub expires: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launched {
    pub name: String,
    pub node: String,
    pub pid: u32,
    /// What the user should expect, such as a harness's trust prompts.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    pub name: String,
    pub node: String,
    pub state: AgentState,
    /// Why mail waits, and what would release it.
    pub held: Option<String>,
    /// Of the tab's program, on that node.
    pub pid: Option<u32>,
    pub roles: Vec<String>,
    /// This agent is the caller.
    pub you: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Screen {
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sent {
    pub id: MessageId,
    pub delivery: Delivery,
    /// Whom the address turned out to mean.
    pub to: String,
    /// Why it will wait, if that is already known.
    pub held: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub id: MessageId,
    pub from: String,
    pub to: String,
    pub kind: Kind,
    /// Exactly as sent. It may hold control characters.
    pub body: String,
    pub delivery: Delivery,
    /// Milliseconds since the Unix epoch, by the sender's clock.
    pub sent_at: u64,
    /// The message that this one replies to.
    pub re: Option<MessageId>,
    /// A question that is still owed.
    pub owed: bool,
    /// The first reply to a question.
    pub answer: Option<MessageId>,
    /// Why it waits, and what would release it.
    pub held: Option<String>,
}

/// Each list holds its oldest messages, up to [`crate::limits::INBOX`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inbox {
    pub to_answer: Vec<Message>,
    pub to_consume: Vec<Message>,
    pub waiting_on: Vec<Message>,
    pub unread: Vec<Message>,
    pub totals: Totals,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub to_answer: u64,
    pub to_consume: u64,
    pub waiting_on: u64,
    pub unread: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Posted {
    pub ids: Vec<MessageId>,
}

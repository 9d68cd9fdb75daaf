//! What the logs hold. These types are a stored format: variants and fields are only ever
//! added at the end, and an entry that cannot be read is kept but has no effect.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Serialize};
use tabmesh_protocol::{
    MessageId, Name,
    reply::{Attachment, Delivery, Kind},
};

use crate::{AgentId, Lane, NodeId, Tip, roster::Term, store::stored_as_postcard};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    Message {
        message: Message,
        body: String,
    },
    Receipt {
        id: MessageId,
        stage: Stage,
    },
    /// A question is settled without an answer.
    Resolve {
        id: MessageId,
    },
    /// Hides a message, and settles it if it is a question.
    Retract {
        id: MessageId,
    },
    /// Written just before what it belongs to: a message, or the end of a task.
    Attach {
        owner: u64,
        attachments: Vec<Attachment>,
    },
    /// The reader has seen what one node posted in a channel, up to a Lamport counter.
    Seen {
        reader: Party,
        channel: Party,
        author: NodeId,
        clock: u64,
    },
}

impl Entry {
    pub(crate) fn lane(&self) -> Lane {
        match self {
            Self::Message { message: Message { kind: Kind::Post, .. }, .. } => Lane::POSTS,
            Self::Seen { .. } => Lane::POSTS,
            _ => Lane::MAIL,
        }
    }
}

/// All of a message but its body.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub id: MessageId,
    #[serde(with = "kind")]
    pub kind: Kind,
    pub from: Party,
    pub to: Party,
    pub re: Option<MessageId>,
    /// Messages since a person last took part, for the loop guard.
    pub depth: u32,
    /// The recipient's term, as the sender knew it.
    pub term: Term,
    pub follows: Follows,
    /// Milliseconds since the Unix epoch. Only ever displayed.
    pub sent_at: u64,
}

impl Message {
    /// Whether it repeats the message that `re` names: a post for someone that it mentions,
    /// or a question for its new recipient.
    pub fn is_repeat(&self) -> bool {
        self.re.is_some() && matches!(self.kind, Kind::Message | Kind::Ask)
    }
}

/// The records of mail journals to hold before typing a message. There are some if its sender last
/// wrote to that recipient from another node, or on another fork of this one's journal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Follows(pub Vec<(NodeId, Tip)>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Party {
    Agent(AgentId),
    /// The person to whom this node belongs.
    Operator(NodeId),
    Channel(Name),
    /// The source of notices.
    Mesh,
    /// A persona's notes are posts to it.
    Persona(Name),
}

/// How far a message has come. It only rises, so receipts merge in any order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    Queued = 0,
    Arrived = 1,
    /// A tab died without saying whether it had typed this.
    Doubtful = 2,
    /// Typed into a harness that has not confirmed it. A later tab types it again.
    Unconfirmed = 3,
    Typed = 4,
    Received = 5,
}

impl Stage {
    const ALL: [Self; 6] = [
        Self::Queued,
        Self::Arrived,
        Self::Doubtful,
        Self::Unconfirmed,
        Self::Typed,
        Self::Received,
    ];

    pub fn delivery(self) -> Delivery {
        match self {
            Self::Queued => Delivery::Queued,
            Self::Arrived | Self::Doubtful => Delivery::Arrived,
            Self::Unconfirmed | Self::Typed => Delivery::Typed,
            Self::Received => Delivery::Received,
        }
    }
}

/// Kinds by a code of their own, so the stored format does not follow the client protocol.
pub(super) mod kind {
    use serde::{Deserialize, Deserializer, Serializer, de};
    use tabmesh_protocol::reply::Kind;

    const BY_CODE: [Kind; 7] =
        [Kind::Ask, Kind::Reply, Kind::Decline, Kind::Message, Kind::Notice, Kind::Fyi, Kind::Post];

    pub fn code(kind: Kind) -> u8 {
        BY_CODE.iter().position(|&listed| listed == kind).expect("every kind is listed") as u8
    }

    pub fn of(code: u8) -> Option<Kind> {
        BY_CODE.get(usize::from(code)).copied()
    }

    pub fn serialize<S: Serializer>(kind: &Kind, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(code(*kind))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Kind, D::Error> {
        of(u8::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("unknown kind"))
    }
}

impl ToSql for Stage {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        (*self as u8).to_sql(slot)
    }
}

impl FromSql for Stage {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let code = u8::column_result(value)?;
        Self::ALL.get(usize::from(code)).copied().ok_or(FromSqlError::OutOfRange(code.into()))
    }
}

stored_as_postcard!(Party, Follows);

//! A message without its content, and who and what it is between.

use std::fmt;

use minicbor::{Decode, Encode};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Serialize};
use tabmesh_protocol::{
    MessageId, Name,
    reply::{Delivery, Kind},
};

use crate::{AgentId, NodeId, Seed, Tip, codec::plain, roster::Term, store::stored_as_postcard};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub id: MessageId,
    pub kind: Kind,
    pub from: Party,
    pub to: Party,
    pub re: Option<MessageId>,
    /// Messages since a person last took part, for the loop guard.
    pub depth: u32,
    /// The recipient's term, as the sender knew it.
    pub term: Term,
    pub follows: Follows,
    /// Milliseconds since the Unix epoch. It is displayed, and decides what is old enough to prune.
    pub sent_at: u64,
}

impl Message {
    /// A plugin writes from its person's mailbox. What the person writes has depth 0.
    pub fn is_from_a_plugin(&self) -> bool {
        matches!(self.from, Party::Operator(_)) && self.depth > 0
    }

    /// Whether it repeats the message that `re` names: a post for someone that it mentions,
    /// or a question for its new recipient.
    pub fn is_repeat(&self) -> bool {
        self.re.is_some() && matches!(self.kind, Kind::Message | Kind::Ask)
    }
}

impl Seed {
    /// The id that only this sender can prove to be its own.
    pub fn message_id(self, from: &Party) -> MessageId {
        MessageId::from_bits(self.bound_to(from).cast_unsigned())
    }

    /// Any node may write a notice, so its id is bound to its recipient.
    pub fn notice_id(self, to: &Party) -> MessageId {
        MessageId::from_bits(self.bound_to(&(Party::Mesh, to)).cast_unsigned())
    }

    pub(super) fn id_for(self, from: &Party, to: &Party) -> MessageId {
        if *from == Party::Mesh { self.notice_id(to) } else { self.message_id(from) }
    }
}

/// The records of mail journals to hold before typing a message. There are some if its sender last
/// wrote to that recipient from another node.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Follows(pub Vec<(NodeId, Tip)>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode)]
#[cbor(flat)]
pub enum Party {
    #[n(0)]
    Agent(#[n(0)] AgentId),
    /// The person to whom this node belongs.
    #[n(1)]
    Operator(#[n(0)] NodeId),
    #[n(2)]
    Channel(#[n(0)] ChannelId),
    /// The source of notices.
    #[n(3)]
    Mesh,
    /// A persona's notes are posts to it.
    #[n(4)]
    Persona(#[cbor(n(0), with = "plain")] Name),
}

/// Public channels are known by name alone. A private one is its maker's, so that nobody can take
/// it over by making another of that name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode)]
pub struct ChannelId {
    #[cbor(n(0), with = "plain")]
    pub name: Name,
    #[n(1)]
    pub maker: Option<NodeId>,
}

impl ChannelId {
    /// The field that every channel's document has.
    pub const MADE: &str = "made";
    /// Followed by a node: the field that says, true or false, whether its person reads a private
    /// channel.
    pub const READER: &str = "reader/";

    pub fn public(name: Name) -> Self {
        Self { name, maker: None }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        Some(match text.split_once('@') {
            Some((name, maker)) => {
                Self { name: name.parse().ok()?, maker: Some(maker.parse().ok()?) }
            }
            None => Self::public(text.parse().ok()?),
        })
    }
}

impl fmt::Display for ChannelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.maker {
            Some(maker) => write!(f, "{}@{maker}", self.name),
            None => write!(f, "{}", self.name),
        }
    }
}

/// How far a message has come. It only rises, so receipts merge in any order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Encode, Decode)]
#[cbor(index_only)]
pub enum Stage {
    #[n(0)]
    Queued = 0,
    #[n(1)]
    Arrived = 1,
    /// A tab died without saying whether it had typed this.
    #[n(2)]
    Doubtful = 2,
    /// Typed into a harness that has not confirmed it. A later tab types it again.
    #[n(3)]
    Unconfirmed = 3,
    #[n(4)]
    Typed = 4,
    #[n(5)]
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

const KINDS: [Kind; 7] =
    [Kind::Ask, Kind::Reply, Kind::Decline, Kind::Message, Kind::Notice, Kind::Fyi, Kind::Post];

/// A code of our own, so that the stored format does not follow the client protocol.
impl plain::Plain for Kind {
    type Form = u8;

    fn form(&self) -> u8 {
        KINDS.iter().position(|listed| listed == self).expect("every kind is listed") as u8
    }

    fn of(code: u8) -> Option<Self> {
        KINDS.get(usize::from(code)).copied()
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

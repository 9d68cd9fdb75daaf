//! Messages.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Actions, Attachment};
use crate::MessageId;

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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sent {
    pub id: MessageId,
    pub delivery: Delivery,
    /// Whom the address turned out to mean.
    pub to: String,
    /// Why it will wait, if that is already known.
    pub held: Option<String>,
    /// Its text seems to hold a credential, a mention in it has reached nobody, or its question had
    /// been settled. This says what to do.
    #[serde(default)]
    pub warning: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// What it replies to; for a mention or a reassigned question, what it repeats.
    pub re: Option<MessageId>,
    /// A question that is still owed.
    pub owed: bool,
    /// The first reply to a question.
    pub answer: Option<MessageId>,
    /// Why it waits, and what would release it.
    pub held: Option<String>,
    /// It has been erased, so the body says only that.
    pub retracted: bool,
    pub attachments: Vec<Attachment>,
    /// Whose words these are, if they are another person's than this node's.
    #[serde(default)]
    pub person: Option<String>,
    /// For a reply or a decline: the start of what it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// For a post that is a question, or the answer to one: `ask`, `reply` or `decline`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub post_kind: Option<Kind>,
    /// For a post: the words after `@`, in lower case, that reached somebody. Any other is only text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mentions: Vec<String>,
    #[serde(default, skip_serializing_if = "Actions::is_empty")]
    pub actions: Actions,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Retracted {
    /// Where its words may still be, since tabmesh cannot erase them there.
    #[serde(default)]
    pub out_of_reach: Vec<String>,
}

/// Each list holds its oldest messages, up to [`crate::limits::INBOX`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Inbox {
    pub to_answer: Vec<Message>,
    pub to_consume: Vec<Message>,
    pub waiting_on: Vec<Message>,
    pub unread: Vec<Message>,
    pub totals: Totals,
    /// The caller's channels that have unread posts.
    pub channels: Vec<Channel>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    pub to_answer: u64,
    pub to_consume: u64,
    pub waiting_on: u64,
    pub unread: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Posted {
    pub ids: Vec<MessageId>,
    /// As for [`Sent::warning`].
    #[serde(default)]
    pub warning: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Channel {
    pub name: String,
    pub topic: String,
    pub archived: bool,
    /// Empty for `commons`, which everyone is in.
    pub members: Vec<String>,
    /// The caller is in it.
    pub joined: bool,
    /// Posts that the caller has not read, counted up to [`Channel::MOST_UNREAD`].
    pub unread: usize,
    /// If it is private, the people who may read it, with its maker first.
    #[serde(default)]
    pub readers: Option<Vec<String>>,
    /// Topics that were set without knowledge of this one. Setting one ends that.
    #[serde(default)]
    pub other_topics: Vec<String>,
    /// The oldest post that the caller has not read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_unread: Option<MessageId>,
    #[serde(default, skip_serializing_if = "Actions::is_empty")]
    pub actions: Actions,
}

impl Channel {
    pub const MOST_UNREAD: usize = 100;
}

/// All that waits for a person, each list more urgent than the next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Needs {
    pub approvals: Vec<super::Approval>,
    /// The person's own agents that cannot go on, but for those that have an approval above.
    pub stalled: Vec<super::Agent>,
    /// The names of others in which a stall may go on: they have an approval above, or the node has
    /// yet to see how they are since it started or lost touch with them.
    #[serde(default)]
    pub maybe_stalled: Vec<String>,
    #[serde(default)]
    pub requests: Vec<super::ConsentRequest>,
    /// The oldest questions to answer, and then unread notices.
    pub mail: Vec<Message>,
    /// Of all but `maybe_stalled`, with the questions that `mail` has no room for.
    pub count: u64,
}

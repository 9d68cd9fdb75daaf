//! Messages.

use crate::reply::{self, Attachment};

requests! {
    Mail:

    /// To a channel, it is a post.
    Send {
        pub to: String,
        pub text: String,
        pub fyi: bool,
        pub attachments: Vec<Attachment>,
        /// The same key twice, from one sender, is one message.
        pub key: Option<String>,
    } -> reply::Sent, allow [Agent, Browser];

    /// In a channel, each agent that the text mentions owes an answer.
    Ask {
        pub to: String,
        pub text: String,
        pub attachments: Vec<Attachment>,
        pub key: Option<String>,
    } -> reply::Sent, allow [Agent, Browser];

    /// Waits for the answer to a question of the caller's, and consumes it.
    Answer {
        pub id: String,
        pub seconds: f64,
    } -> reply::Message, allow [Agent];

    /// To a post, it goes in that post's thread.
    Reply {
        pub id: String,
        pub text: String,
        pub decline: bool,
        pub attachments: Vec<Attachment>,
        pub key: Option<String>,
    } -> reply::Sent, allow [Agent, Browser];

    /// Settles a question without an answer.
    Resolve { pub id: String } -> reply::Sent, allow [Agent, Browser];

    /// Counts as reading the message when the caller is its recipient.
    Show {
        pub id: String,
        /// It does not count.
        pub peek: bool,
    } -> reply::Message, allow [Agent, Browser];

    /// Counts as reading the messages that it lists.
    Inbox {} -> reply::Inbox, allow [Agent];

    /// As `inbox`, but nothing counts as read.
    Peek {} -> reply::Inbox, allow [Agent, Browser];

    /// All that waits for a person.
    Needs {} -> reply::Needs, allow [Agent, Browser];

    /// The latest direct messages to and from a party, oldest first. None counts as read.
    Conversation {
        pub with: String,
        /// With anyone, and not only with the caller.
        pub all: bool,
        /// How many at most; 50 if absent.
        pub last: Option<usize>,
        /// Only messages that come before this one.
        pub before: Option<String>,
        /// Start with this message, and not with the latest.
        pub from: Option<String>,
    } -> Vec<reply::Message>, allow [Agent, Browser];

    /// Withdraws a question from whoever owes it, and asks another.
    Reassign {
        pub id: String,
        pub to: String,
    } -> reply::Sent, allow [Agent, Browser];

    /// Erases a message's text and attachments, on every node.
    Retract { pub id: String } -> reply::Retracted, allow [Agent, Browser];

    /// The latest messages that hold all the words, oldest first.
    Search {
        pub text: String,
        /// Look in this channel alone.
        pub channel: Option<String>,
        /// How many at most; 50 if absent.
        pub last: Option<usize>,
        /// Only messages that come before this one.
        pub before: Option<String>,
    } -> Vec<reply::Message>, allow [Agent, Browser];

    /// Waits until an agent is idle with no mail on its way, or is blocked or gone.
    Wait {
        pub name: String,
        /// For ever if absent.
        pub seconds: Option<f64>,
    } -> reply::Agent, allow [Agent];
}

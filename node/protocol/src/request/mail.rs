//! Messages.

use crate::reply;

requests! {
    Mail:

    Send {
        pub to: String,
        pub text: String,
        pub fyi: bool,
        /// The same key twice, from one sender, is one message.
        pub key: Option<String>,
    } -> reply::Sent;

    Ask {
        pub to: String,
        pub text: String,
        pub key: Option<String>,
    } -> reply::Sent;

    /// Waits for the answer to a question of the caller's, and consumes it.
    Answer {
        pub id: String,
        pub seconds: f64,
    } -> reply::Message;

    Reply {
        pub id: String,
        pub text: String,
        pub decline: bool,
        pub key: Option<String>,
    } -> reply::Sent;

    /// Settles a question without an answer.
    Resolve { pub id: String } -> reply::Sent;

    /// Counts as reading the message when the caller is its recipient.
    Show { pub id: String } -> reply::Message;

    /// Counts as reading the messages that it lists.
    Inbox {} -> reply::Inbox;

    /// Posts each text as one message, all or none.
    Post {
        pub channel: String,
        pub texts: Vec<String>,
    } -> reply::Posted;

    /// A stream of a channel's messages, oldest first.
    Log {
        pub channel: String,
        /// How many to start with; 50 if absent.
        pub last: Option<usize>,
        pub follow: bool,
    } -> reply::Message;
}

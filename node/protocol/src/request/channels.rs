//! Channels.

use crate::reply;

requests! {
    Channels:

    /// Posts each text as one message, all or none. A post wakes only those that it mentions.
    Post {
        pub channel: String,
        pub texts: Vec<String>,
    } -> reply::Posted, allow [Agent];

    /// A stream of a channel's messages, oldest first.
    Log {
        pub channel: String,
        /// How many to start with; 50 if absent.
        pub last: Option<usize>,
        pub follow: bool,
        /// Start with the oldest that the caller has not read, and not with the latest.
        pub unread: bool,
        /// Only posts that come before this one.
        pub before: Option<String>,
        /// Start with this post, and not with the latest.
        pub from: Option<String>,
        /// None counts as read.
        pub peek: bool,
        /// Only this post's thread.
        pub thread: Option<String>,
        /// Every post, none of which counts as read.
        pub export: bool,
    } -> reply::Message, allow [Agent, Browser];

    ChannelList {} -> Vec<reply::Channel>, allow [Agent, Browser];

    /// Makes a channel, with the caller in it.
    ChannelCreate {
        pub channel: String,
        pub topic: Option<String>,
        /// Only this person, and those whom they add, can read it.
        pub private: bool,
    } -> reply::Channel, allow [Agent, Browser];
    /// Says who reads a private channel from now on. Only its maker may.
    ChannelReaders {
        pub channel: String,
        /// Each is a person, or any of their nodes.
        pub add: Vec<String>,
        pub remove: Vec<String>,
    } -> reply::Channel, allow [Browser], action "change who reads a channel";
    /// Changes what is given, and nothing else.
    ChannelSet {
        pub channel: String,
        /// Whether the caller is in it.
        pub joined: Option<bool>,
        pub topic: Option<String>,
        pub archived: Option<bool>,
        /// Count every post that is here as read by the caller.
        pub read: bool,
    } -> reply::Channel, allow [Agent, Browser];
}

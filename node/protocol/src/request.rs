//! Everything that a client can ask. Names, addresses and ids travel as the user typed
//! them: the node is the one place that reads them.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Event, Size, reply};

/// One request line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    /// The [`crate::VERSION`] that the client speaks.
    pub v: u32,
    /// The caller's `TABMESH_TAB`. The node trusts the caller's ancestry first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tab: Option<String>,
    /// An agent of this node for the operator to act as.
    #[serde(default, rename = "as", skip_serializing_if = "Option::is_none")]
    pub acting_as: Option<String>,
    #[serde(flatten)]
    pub request: Request,
}

/// A request, tied to the type of its reply.
pub trait Call: Into<Request> {
    type Reply: DeserializeOwned;
}

macro_rules! requests {
    ($($(#[$doc:meta])* $name:ident { $($fields:tt)* } -> $reply:ty;)*) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "op", rename_all = "snake_case")]
        pub enum Request {
            $($name($name),)*
        }

        $(
            $(#[$doc])*
            #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
            #[serde(default)]
            pub struct $name { $($fields)* }

            impl From<$name> for Request {
                fn from(call: $name) -> Self {
                    Self::$name(call)
                }
            }

            impl Call for $name {
                type Reply = $reply;
            }
        )*
    };
}

requests! {
    Status {} -> reply::Status;

    /// Ends the node, after replying.
    Down {
        /// End its tabs first.
        pub all: bool,
    } -> reply::Done;

    Invite {
        pub mine: bool,
        /// Seconds until the ticket expires; an hour if absent.
        pub expires: Option<u64>,
    } -> reply::Invitation;

    /// Replies once this node is admitted and holds the roster.
    Join {
        pub ticket: String,
        pub mine: bool,
    } -> reply::Status;

    /// Puts another node out of the mesh.
    Remove { pub node: String } -> reply::Done;

    /// Takes this node out of the mesh, and gives it a new key.
    Leave {
        /// Leave even though no member is in reach to be told.
        pub force: bool,
    } -> reply::Done;

    /// Lets another node control this node's tabs.
    Allow { pub node: String } -> reply::Done;

    Disallow { pub node: String } -> reply::Done;

    /// A stream of the events after `since`. Without `since`, it starts at the oldest
    /// event that is kept or, with `follow`, at the present.
    Events {
        pub since: Option<u64>,
        pub follow: bool,
    } -> Event;

    /// Starts an agent in a new tab.
    Run {
        pub name: String,
        /// The node to run it on; this one if absent.
        pub on: Option<String>,
        /// Empty for the harness's own command, or else what the agent last ran there, or
        /// else the user's shell.
        pub command: Vec<String>,
        pub harness: Option<String>,
        /// Replace the agent's roles, unless empty.
        pub roles: Vec<String>,
        pub takeover: bool,
        /// The folder that the user asked for, as typed.
        pub cwd: Option<PathBuf>,
        /// The caller's own folder. It never leaves this node.
        pub caller_cwd: Option<PathBuf>,
        /// The caller's environment. It never leaves this node.
        pub caller_env: Option<BTreeMap<String, String>>,
        /// Set by the node that forwards the request: where the caller is in its repository.
        pub checkout: Option<Checkout>,
        pub size: Option<Size>,
    } -> reply::Launched;

    Agents {} -> Vec<reply::Agent>;

    /// Releases mail held by a draft or by the loop guard.
    Deliver { pub name: String } -> reply::Done;

    /// After the reply the connection carries [`crate::FromViewer`] and [`crate::ToViewer`].
    Attach {
        pub name: String,
        pub size: Size,
    } -> reply::Done;

    Screen {
        pub name: String,
        pub history: bool,
    } -> reply::Screen;

    /// Replies once the agent's tab has ended.
    Stop { pub name: String } -> reply::Done;

    /// Gives up a stopped agent's name. Its messages stay in the history.
    Forget { pub name: String } -> reply::Done;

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

/// A folder in a git repository, named so that it means the same in every clone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    pub root_commit: String,
    /// Relative to the top of the work tree.
    pub folder: PathBuf,
}

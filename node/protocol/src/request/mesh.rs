//! The node and its mesh.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Event, reply};

/// How this node logs in to another machine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Login {
    /// `[USER@]HOST`, as `ssh` takes it.
    pub destination: String,
    /// The caller's `PATH`, on which `ssh` is.
    pub path: Option<String>,
    /// The caller's `SSH_AUTH_SOCK`.
    pub agent_socket: Option<String>,
}

requests! {
    Mesh:

    Status {} -> reply::Status, allow [Agent, Browser];

    /// Fails if the caller is an agent. For what a client does to the home by itself.
    Person {
        /// Completes "an agent cannot …".
        pub action: String,
    } -> reply::Done, allow [Agent];

    /// Ends the node, after replying.
    Down {
        /// End its tabs first.
        pub all: bool,
    } -> reply::Done, allow [Agent];

    Invite {
        pub mine: bool,
        /// Seconds until the ticket expires; an hour if absent.
        pub expires: Option<u64>,
        /// Accept the person who joins with it.
        pub accept: bool,
    } -> reply::Invitation, allow [Browser], action "invite a machine";

    /// Replies once this node is admitted and holds the roster.
    Join {
        pub ticket: String,
        pub mine: bool,
        /// Accept the person who made the ticket.
        pub accept: bool,
    } -> reply::Status, action "join a mesh";

    /// From now on, reaches a node of yours over SSH whenever nothing else does. Replies once it can.
    Add {
        /// That node's id.
        pub node: String,
        /// The name that it is to have.
        pub name: String,
        /// It lists peers.
        pub has_joined: bool,
        pub login: Login,
        /// Only refuse what would be refused.
        pub dry_run: bool,
    } -> reply::Added, action "add a machine";

    /// After the reply, the connection carries the packets of the link to another node. Of this
    /// machine's callers, only a person may make it.
    Tunnel {
        /// That node's id.
        pub peer: String,
    } -> reply::Tunnelled, allow [Agent, Member];

    /// Puts another node out of the mesh.
    Remove { pub node: String } -> reply::Removed, action "remove a node";

    /// Takes this node out of the mesh, and gives it a new key.
    Leave {
        /// Leave even though no member is in reach to be told.
        pub force: bool,
        /// Give each tab a new agent and tell no member, as a copy of a home needs. Its original stays one.
        pub copy: bool,
    } -> reply::Left, action "leave the mesh";

    /// Lets another node control this node's tabs.
    Allow { pub node: String } -> reply::Done, action "grant or withdraw control";

    Disallow { pub node: String } -> reply::Done, action "grant or withdraw control";

    /// Frees this node's disk of messages that are sent, read and settled.
    Prune {
        /// Those sent before this time, in milliseconds since the Unix epoch.
        pub before: u64,
        /// Only count.
        pub dry_run: bool,
    } -> reply::Pruned, action "prune";
    /// A stream of what was shared in the meshes that this node has left.
    Former {} -> serde_json::Value, action "export a former mesh";
    /// A stream of the events after `since`. Without `since`, it starts at the oldest
    /// event that is kept or, with `follow`, at the present.
    Events {
        pub since: Option<u64>,
        pub follow: bool,
    } -> Event, allow [Agent, Browser];
}

//! The node and its mesh.

use crate::{Event, reply};

requests! {
    Mesh:

    Status {} -> reply::Status;

    /// Fails if the caller is an agent. For what a client does to the home by itself.
    Person {
        /// Completes "an agent cannot …".
        pub action: String,
    } -> reply::Done;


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
}

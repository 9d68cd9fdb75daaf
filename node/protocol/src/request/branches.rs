//! An agent's work in git: looking at it, landing it, and moving with it. `name` is an agent's
//! address. `caller_env` never leaves this node.

use std::collections::BTreeMap;

use crate::reply;

requests! {
    Branches:

    /// An agent's work, committed or not, against where it branched. `name` may be a finished task.
    Diff {
        pub name: String,
        /// Leave out the patch.
        pub stat: bool,
        /// Give the start of the patch as spans too.
        pub colour: bool,
    } -> reply::Diff, allow [Agent, Browser, Controller];

    /// Merges that work into the branch of the caller's folder, or else of this machine's clone,
    /// if it passes the check there. Closing the connection gives it up.
    Land {
        pub name: String,
        /// A shell command, in place of `check` in a trusted `tabmesh.toml`. For people only.
        pub check: Option<String>,
        /// Only say where it would land, and under which check.
        pub dry_run: bool,
        pub caller_env: Option<BTreeMap<String, String>>,
    } -> reply::Landed, allow [Agent, Browser];

    /// Commits all the changes in the calling agent's own work tree. It runs no hook.
    Commit {
        pub message: String,
        pub caller_env: Option<BTreeMap<String, String>>,
    } -> reply::Committed, allow [Agent];

    /// Replies once the agent has started on that node. Closing the connection calls it off, unless
    /// it has been handed over.
    Move {
        pub name: String,
        pub to: String,
        /// Go without the conversation.
        pub fresh: bool,
        pub caller_env: Option<BTreeMap<String, String>>,
    } -> reply::Launched, allow [Browser, Controller], action "move an agent";

    /// The agents' own work trees on a node; this one if absent.
    WorktreeList { pub on: Option<String> } -> Vec<reply::OwnTree>, allow [Agent, Browser, Controller];

    /// Fails if it is in use, or holds work that has not landed.
    WorktreeRemove {
        /// Its agent's name, or its path.
        pub name: String,
        pub on: Option<String>,
    } -> reply::OwnTree, allow [Browser, Controller], action "remove a work tree";

    /// From a peer: which of these commits this node's clone has.
    CommitsHeld {
        pub root_commit: String,
        pub commits: Vec<String>,
    } -> Vec<String>, allow [Agent, Member];

    /// From a peer that lacks what a message's code builds on. Git objects follow the reply.
    History {
        pub id: String,
        pub commits: Vec<String>,
    } -> reply::Done, allow [Agent, Member];

    /// From a peer that is about to `run` an agent here. If the reply is true, it sends git objects.
    Provide {
        pub name: String,
        pub worktree: bool,
        pub origin: reply::Origin,
    } -> bool, allow [Controller];

    /// From a peer that is landing the work of the agent with this id. Git objects follow the reply.
    TakeWork { pub agent: String } -> reply::Snapshot, allow [Controller];

    /// From a peer that has landed this commit.
    WorkLanded {
        pub agent: String,
        pub commit: String,
    } -> reply::Done, allow [Controller];

    /// From the node to which the agent with this id is moving. The move goes on over the connection.
    Depart {
        pub agent: String,
        pub fresh: bool,
    } -> reply::Done, allow [Controller];
}

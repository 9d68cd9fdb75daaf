//! Claims, tasks and the store.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Checkout;
use crate::reply::{self, Attachment};

requests! {
    Work:

    /// Takes all the resources or none.
    Claim {
        #[serde(flatten)]
        pub resources: Resources,
        /// Fail where the claim would be provisional.
        pub confirmed: bool,
    } -> Vec<reply::Claim>, allow [Agent, Browser];

    /// Gives up the caller's claims on these resources, and on what lies under them.
    Release {
        #[serde(flatten)]
        pub resources: Resources,
        /// Give up all of the caller's claims.
        pub all: bool,
    } -> Vec<reply::Claim>, allow [Agent, Browser, Controller];

    /// The claims that overlap these resources, or every claim if none is given.
    Claims {
        #[serde(flatten)]
        pub resources: Resources,
    } -> Vec<reply::Claim>, allow [Agent, Browser];

    /// Says which node orders claims, after making it `node` if that is given.
    Arbiter {
        pub node: Option<String>,
        /// Assert that the present arbiter is gone, and take over here.
        pub force: bool,
    } -> reply::Arbiter, allow [Agent, Browser];

    TaskAdd {
        pub title: String,
        pub details: String,
        pub after: Vec<String>,
        /// Only an agent with this role is given it.
        pub role: Option<String>,
    } -> reply::Task, allow [Agent, Browser];

    /// Changes what is given. An empty role clears it.
    TaskEdit {
        pub id: String,
        pub title: Option<String>,
        pub details: Option<String>,
        pub role: Option<String>,
    } -> reply::Task, allow [Agent, Browser];

    /// What came after it waits for it no more, and whoever holds it is told.
    TaskDelete { pub id: String } -> reply::Done, allow [Agent, Browser];

    /// Adds or removes one edge of the graph.
    TaskLink {
        pub id: String,
        pub after: String,
        pub remove: bool,
    } -> reply::Task, allow [Agent, Browser];

    /// Claims the ready task with the longest chain behind it.
    TaskNext {
        /// Claim this one instead.
        pub id: Option<String>,
        /// Go on without the arbiter.
        pub provisional: bool,
    } -> reply::Task, allow [Agent, Browser];

    /// Records that the caller, which holds the task's claim, has finished it or failed.
    TaskFinish {
        pub id: String,
        pub failed: bool,
        pub note: String,
        /// The commit that holds the work. The node resolves it in `caller_cwd`, if given.
        pub commit: Option<String>,
        /// Unless code is attached, the work in this folder is kept for `land`.
        pub caller_cwd: Option<PathBuf>,
        /// Says where git finds its settings. It never leaves this node.
        pub caller_env: Option<BTreeMap<String, String>>,
        /// The node sets it where `commit` was left to it. It is never on the socket.
        #[serde(skip)]
        pub is_head: bool,
        pub attachments: Vec<Attachment>,
    } -> reply::Task, allow [Agent, Browser];

    TaskRelease { pub id: String } -> reply::Task, allow [Agent, Browser, Controller];

    TaskReopen { pub id: String } -> reply::Task, allow [Agent, Browser];

    TaskShow { pub id: String } -> reply::Task, allow [Agent, Browser];

    /// The latest tasks of the caller's project, oldest first.
    TaskList {
        /// Those of every project.
        pub all: bool,
        /// Leave out those that are done.
        pub unfinished: bool,
        /// How many at most; 1,000 if absent.
        pub last: Option<usize>,
        /// Only tasks that were added before this one.
        pub before: Option<String>,
    } -> Vec<reply::Task>, allow [Agent, Browser];

    StoreGet { pub key: String } -> reply::Stored, allow [Agent, Browser];

    /// Replaces every value of the key that this node holds.
    StoreSet {
        pub key: String,
        pub value: Value,
        /// The value as JSON text, in place of that. No number in it is rounded.
        pub json: Option<String>,
        /// Remove the key instead.
        pub delete: bool,
        /// Go through the arbiter, and fail unless this is the key's version. A new key has 0.
        pub if_version: Option<u64>,
        /// Fail if this node holds a value for the key. It needs no arbiter.
        pub only_new: bool,
    } -> reply::Stored, allow [Agent, Browser];

    /// The first 10,000 keys that start with a prefix.
    StoreList {
        pub prefix: String,
        /// Only keys that sort after this one.
        pub after: Option<String>,
    } -> Vec<String>, allow [Agent, Browser];
}

/// What a claim can be on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Resources {
    /// Absolute paths on this machine, which the node turns into `places`.
    pub paths: Vec<PathBuf>,
    /// As `paths`, but one that is a link means the link, as in a commit.
    pub entries: Vec<PathBuf>,
    pub places: Vec<Checkout>,
    pub names: Vec<String>,
}

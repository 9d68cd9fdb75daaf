//! Agents and their tabs.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Size, reply};

requests! {
    Tabs:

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
        pub persona: Option<String>,
        /// If absent, what it was last given when it runs as it last did.
        pub restart: Option<Restart>,
        /// Run it in a git work tree of its own, made from the repository around its folder.
        pub worktree: bool,
        /// Start it here though it runs on another node, or is stopped on one despite `keep_host`.
        pub takeover: bool,
        /// Fail if it is a stopped agent of another node, whose work and conversation would stay there.
        pub keep_host: bool,
        /// The folder that the user asked for, as typed.
        pub cwd: Option<PathBuf>,
        /// The caller's own folder. It never leaves this node.
        pub caller_cwd: Option<PathBuf>,
        /// The caller's environment. It never leaves this node.
        pub caller_env: Option<BTreeMap<String, String>>,
        /// Set by the caller's node: where the caller is in its repository.
        pub checkout: Option<Checkout>,
        /// Set by the node that forwards the request: the commit at which a new work tree starts, and
        /// the command that its person trusts to set one up.
        pub start: Option<String>,
        pub setup: Option<String>,
        pub size: Option<Size>,
    } -> reply::Launched, allow [Agent, Browser, Controller];

    /// Opens a shell in an agent's folder, on its host, as a tab of its own. If that is open already,
    /// the reply names it. It leaves nothing behind when it ends.
    Shell {
        pub name: String,
        /// The caller's environment. It never leaves this node.
        pub caller_env: Option<BTreeMap<String, String>>,
        pub size: Option<Size>,
    } -> reply::Launched, allow [Browser, Controller], action "open a shell";

    Agents {} -> Vec<reply::Agent>, allow [Agent, Browser];

    /// Releases mail held by a draft or by the loop guard.
    Deliver { pub name: String } -> reply::Done, allow [Browser, Controller],
        action "release held mail";

    /// After the reply the connection carries [`crate::FromViewer`] and [`crate::ToViewer`].
    Attach {
        pub name: String,
        pub size: Size,
    } -> reply::Done, allow [Browser, Controller], action "type into a tab";

    Screen {
        pub name: String,
        pub history: bool,
    } -> reply::Screen, allow [Agent, Browser, Controller];

    /// Replies once the agent's tab has ended.
    Stop { pub name: String } -> reply::Done, allow [Agent, Browser, Controller];

    /// Cancels the agent's turn, if it is in one.
    Interrupt { pub name: String } -> reply::Interrupted, allow [Agent, Browser, Controller];

    /// Gives up a stopped agent's name. Its messages stay in the history.
    Forget { pub name: String } -> reply::Done, allow [Browser], action "forget an agent";
}

/// When an agent whose tab has ended is started again. `stop` never leads to that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Restart {
    Never,
    OnFailure,
    Always,
}

/// A folder in a git repository, named so that it means the same in every clone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checkout {
    pub root_commit: String,
    /// Relative to the top of the work tree.
    pub folder: PathBuf,
}

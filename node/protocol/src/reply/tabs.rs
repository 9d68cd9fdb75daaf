//! Agents and their tabs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Actions, Suspension};

words! {
    AgentState {
        Idle = "idle",
        Working = "working",
        /// Waiting for a person, as at a permission dialog.
        Blocked = "blocked",
        /// The tab is open, but nothing in it has said that it consumes messages.
        Undeclared = "undeclared",
        Stopped = "stopped",
        /// Last known to be running, on a node that is out of reach.
        Unreachable = "unreachable",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Launched {
    pub name: String,
    pub node: String,
    pub pid: u32,
    /// What the user should expect, such as a harness's trust prompts.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    /// Its address, for this caller.
    pub name: String,
    #[serde(default)]
    pub project: Option<String>,
    /// That of the folder in which it works, as its host last said.
    #[serde(default)]
    pub branch: Option<String>,
    #[serde(default)]
    pub changes: Option<super::Changes>,
    pub node: String,
    pub state: AgentState,
    /// Why mail waits, and what would release it.
    pub held: Option<String>,
    /// Why its last turn failed, until a turn works.
    #[serde(default)]
    pub error: Option<String>,
    /// Why it cannot go on: a failed turn, a dialog, a spent budget, or mail that has been held for a minute.
    #[serde(default)]
    pub stalled: Option<String>,
    /// It has stalled, and is an agent of this node's person.
    #[serde(default)]
    pub needs_you: bool,
    /// Why nothing wakes it: a pause, a budget or a usage limit.
    #[serde(default)]
    pub suspended: Option<Suspension>,
    /// Of the tab's program, on that node.
    pub pid: Option<u32>,
    pub roles: Vec<String>,
    /// Messages to it that it has not received.
    pub unread: u64,
    /// Questions to it that are still open.
    pub owes: u64,
    /// This agent is the caller.
    pub you: bool,
    /// Whose it is, if it is another person's than this node's.
    #[serde(default)]
    pub person: Option<String>,
    #[serde(default, skip_serializing_if = "Actions::is_empty")]
    pub actions: Actions,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Screen {
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Interrupted {
    /// Not if it was in no turn.
    pub interrupted: bool,
}

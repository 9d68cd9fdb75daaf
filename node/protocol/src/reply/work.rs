//! Claims, tasks and the store.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Actions, Attachment, Why};
use crate::{MessageId, TaskId};

words! {
    /// A kind of thing that the mesh shares.
    Subject {
        Claims = "claims",
        Task = "task",
        Store = "store",
        Channel = "channel",
        Persona = "persona",
        File = "file",
        /// The members, who owns the mesh, who is accepted, or whose mail waits for that.
        People = "people",
        /// An agent's branch, or how much it has changed.
        Branch = "branch",
        /// The tokens of one of this person's agents.
        Usage = "usage",
        /// This person's budgets, or which of their agents are paused.
        Budgets = "budgets",
    }
}

words! {
    ClaimStatus {
        /// Granted without the arbiter, or not renewed with it in time. It may yet be lost.
        Provisional = "provisional",
        Confirmed = "confirmed",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// A path from the top of its repository, a name, or `task ID`.
    pub resource: String,
    /// For a path, the root commit of its repository.
    pub repository: Option<String>,
    /// That repository's name.
    #[serde(default)]
    pub project: Option<String>,
    pub holder: String,
    pub node: String,
    pub status: ClaimStatus,
    /// Greater than that of every claim that was confirmed before it.
    pub fence: Option<u64>,
    /// The holder is the caller.
    pub you: bool,
    /// The task that it is a claim on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    #[serde(default, skip_serializing_if = "Actions::is_empty")]
    pub actions: Actions,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Arbiter {
    pub node: String,
    /// Rises with each forced takeover.
    pub epoch: u32,
    /// Why this node's claims would be provisional, if they would.
    pub obstacle: Option<String>,
}

words! {
    TaskState {
        /// A task that it comes after is not done.
        Blocked = "blocked",
        Ready = "ready",
        Claimed = "claimed",
        Done = "done",
        Failed = "failed",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub id: TaskId,
    pub title: String,
    pub state: TaskState,
    pub holder: Option<String>,
    /// Of the holder's claim.
    pub status: Option<ClaimStatus>,
    pub fence: Option<u64>,
    /// Empty in a list.
    pub details: String,
    pub role: Option<String>,
    #[serde(default)]
    pub project: Option<String>,
    pub after: Vec<TaskId>,
    /// Edges that closed a cycle when two nodes met, and so do not count.
    pub ignored: Vec<TaskId>,
    /// Since it was last reopened. With more than one, it was finished twice across a cut.
    pub finished: Vec<Finish>,
    /// How it had ended each time that it was reopened, oldest first. Empty in a list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Finish>,
    pub attachments: Vec<Attachment>,
    /// Where none of those is code: the message that holds its work, for its finisher's person.
    #[serde(default)]
    pub work: Option<MessageId>,
    /// Why it is not done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<Why>,
    /// Whose words its title and details are, if they are another person's than this node's.
    #[serde(default)]
    pub person: Option<String>,
    #[serde(default, skip_serializing_if = "Actions::is_empty")]
    pub actions: Actions,
}

/// What the signed record of a task's end says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finish {
    pub by: String,
    /// The node that signed it.
    pub node: String,
    pub failed: bool,
    pub note: String,
    pub commit: Option<String>,
    /// Of the claim, if that was confirmed.
    pub fence: Option<u64>,
    /// Milliseconds since the Unix epoch.
    pub at: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stored {
    /// The latest of the values; null for a key that has been deleted.
    pub value: Value,
    /// The number of writes to the key that this node holds.
    pub version: u64,
    /// The other values, which were written without knowledge of this one.
    pub conflicts: Vec<Value>,
    /// The value and then each conflict, as JSON text. Above, a number with more digits than 64 bits
    /// hold is rounded, and here it is as it was written.
    #[serde(default)]
    pub json: Vec<String>,
    #[serde(default, skip_serializing_if = "Actions::is_empty")]
    pub actions: Actions,
}

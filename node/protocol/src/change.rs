//! What a `changed` event says has happened. The log of events is never erased, and every agent
//! can read it, so it holds names and numbers, and nobody's text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{RevisionId, reply::Changes};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "what", rename_all = "snake_case")]
#[schemars(rename = "EventChange")]
pub enum Change {
    /// A task, a persona or a channel. Only the node is known, and not who on it.
    Added {
        node: String,
    },
    Edited {
        fields: Vec<String>,
        node: String,
    },
    Deleted {
        node: String,
    },

    /// A task's offer, which has ended if there is no `to`.
    Offered {
        to: Option<String>,
    },
    Done {
        by: String,
    },
    Failed {
        by: String,
    },
    Reopened {
        node: String,
    },
    Landed {
        node: String,
    },

    /// A claim, or the claim on a task, waits for the arbiter.
    Requested {
        holder: String,
        resources: Vec<String>,
    },
    /// It is held, with the first few of its `resources`.
    Claimed {
        holder: String,
        resources: Vec<String>,
        provisional: bool,
    },
    Released {
        holder: String,
        resources: Vec<String>,
    },
    /// It was refused or taken away. Without `to`, it ran out, or its task or node is gone.
    Lost {
        holder: String,
        resources: Vec<String>,
        to: Option<String>,
    },
    Arbiter {
        node: String,
    },

    /// A key of the store.
    Written {
        version: u64,
        deleted: bool,
    },
    /// A file, or a persona's instructions.
    Revised {
        revision: RevisionId,
        by: String,
    },
    /// An agent's branch, as it is now.
    Branch {
        branch: Option<String>,
        changes: Option<Changes>,
    },
    /// The tokens that an agent has used since its last such event.
    Used {
        input: u64,
        cached: u64,
        output: u64,
    },
    /// `changed` are those whose machines, rights or held mail are different.
    People {
        joined: Vec<String>,
        left: Vec<String>,
        changed: Vec<String>,
    },
    /// `budgets` says whether any has been set or removed.
    Limits {
        paused: Vec<String>,
        resumed: Vec<String>,
        budgets: bool,
        /// Whose those are, such as `all agents`, `project shop` and `agent builder`.
        #[serde(default)]
        holders: Vec<String>,
    },
    /// The store has been replaced, so anything may be different.
    Restored,
    /// From a later version.
    #[serde(other)]
    Unknown,
}

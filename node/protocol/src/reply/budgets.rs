//! Budgets, and why an agent is not woken.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error};

words! {
    SuspensionCause {
        Paused = "paused",
        Budget = "budget",
        /// Its provider's.
        UsageLimit = "usage_limit",
        /// It is another person's agent, and the cause is their business.
        Private = "private",
    }
}

/// Nothing wakes the agent, and its mail keeps. Its person's own typing still works.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Suspension {
    pub cause: SuspensionCause,
    /// When it ends by itself, in milliseconds since the Unix epoch.
    pub until: Option<u64>,
    /// The cause, a semicolon and the remedy.
    pub reason: String,
}

impl Suspension {
    pub fn refusal(&self, code: Code) -> Error {
        let (cause, remedy) = self.reason.split_once("; ").unwrap_or((&self.reason, ""));
        Error::new(code, cause, remedy)
    }
}

words! {
    BudgetScope {
        /// All of this person's agents together.
        All = "all",
        Project = "project",
        Agent = "agent",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Budget {
    pub scope: BudgetScope,
    /// Of the project or the agent.
    pub name: Option<String>,
    /// Input and output tokens a day. Null while this machine lacks the key to the number, and
    /// the budget then counts as spent.
    pub tokens: Option<u64>,
    /// Today, on all of this person's machines.
    pub used: u64,
    pub is_spent: bool,
    /// It comes from a `tabmesh.toml`.
    pub is_declared: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pauses {
    /// `pause --all` is in force, and so holds for an agent that is started later.
    pub all: bool,
    /// This person's agents that are paused.
    pub paused: Vec<String>,
    /// The machines that are out of reach, and will hear of it when they return.
    pub offline: Vec<String>,
    /// What the person should know, such as that there was nothing to resume.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

//! Tokens, their cost, and how much room is left.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::TaskId;

words! {
    UsageKey {
        Agent = "agent",
        Model = "model",
        Project = "project",
        /// The one that the agent held at the time.
        Task = "task",
        /// In the time zone of the node that is asked.
        Day = "day",
        Hour = "hour",
    }
}

/// A key that the rows are not divided by is null. So is a figure that is unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UsageRow {
    pub agent: Option<String>,
    pub model: Option<String>,
    /// Without those that `cached` counts.
    pub input: Option<u64>,
    pub cached: Option<u64>,
    pub output: Option<u64>,
    /// By the user's prices, or else the harness's own figure.
    pub cost: Option<f64>,
    pub project: Option<String>,
    pub task: Option<TaskId>,
    /// Such as `2026-01-31`.
    pub day: Option<String>,
    /// When it begins, in milliseconds since the Unix epoch.
    pub hour: Option<u64>,
    /// These two are the agent's, as its harness last said.
    pub context: Option<ContextUse>,
    pub quotas: Vec<Quota>,
}

/// In tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ContextUse {
    pub used: u64,
    pub window: Option<u64>,
}

/// One limit of the account that a harness is logged in to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Quota {
    pub name: String,
    pub used_percent: u32,
    /// Milliseconds since the Unix epoch.
    pub resets_at: Option<u64>,
}

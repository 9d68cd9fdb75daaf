//! The tokens that this person's agents use.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reply;

requests! {
    Spending:

    /// On all of this person's machines, also those that are out of reach.
    Usage {
        /// Milliseconds since the Unix epoch.
        pub since: Option<u64>,
        pub until: Option<u64>,
        /// There is a row for each combination of these. If empty, for each agent and model.
        pub by: Vec<reply::UsageKey>,
    } -> Vec<reply::UsageRow>, allow [Agent, Browser];

    /// What this person's agents did, on all their machines, and what needs the person now.
    Report {
        /// Milliseconds since the Unix epoch. By default, a day ago.
        pub since: Option<u64>,
    } -> reply::Report, allow [Browser], action "read the report";

    /// What a harness says of its context and quotas, other than in its transcript. At the end of
    /// a turn of an agent that has a budget, it returns once that turn's tokens are counted.
    CountUsage {
        pub ends_turn: bool,
        pub window: Option<u64>,
        pub quotas: Vec<reply::Quota>,
    } -> reply::Done, allow [Agent];
}

/// A file in which a harness records its requests to a model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UsageFile {
    pub harness: String,
    pub path: PathBuf,
    pub conversation: Option<String>,
    /// In bytes, when the harness named it. If this is the first time, they are not the agent's.
    pub length: Option<u64>,
    pub is_subagents: bool,
}

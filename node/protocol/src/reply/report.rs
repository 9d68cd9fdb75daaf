//! What this person's agents did in a period. Times are milliseconds since the Unix epoch.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AgentState, Changes, Needs, Task};
use crate::TaskId;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ReportInfo")]
pub struct Report {
    pub since: u64,
    pub until: u64,
    /// The milliseconds that each number of a `series` covers. The first begins at `since`.
    pub step: u64,
    /// By project and name.
    pub agents: Vec<AgentReport>,
    /// The sum of what is known of all the agents.
    pub used: Used,
    /// Those that are not done, of every project, oldest first. Each has its `why`.
    pub tasks: Vec<Task>,
    /// There are older ones than `tasks` has room for.
    pub has_more_tasks: bool,
    pub needs: Needs,
    /// This person's machines that are out of reach, and so may have more to tell.
    pub offline: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentReport {
    /// Its address, for this caller.
    pub name: String,
    pub project: Option<String>,
    /// Where and how it is now.
    pub node: String,
    pub state: AgentState,
    /// The tasks that it finished or failed in the period, oldest first.
    pub finished: Vec<Finished>,
    /// Questions.
    pub answered: u64,
    pub to_land: Vec<Unlanded>,
    pub used: Used,
    /// The longest first. They add up to the length of `timeline`.
    pub time: Vec<TimeSpent>,
    /// With no gap up to `until`. It begins after `since` if the agent did. If there are more than
    /// a few hundred stretches, short ones are folded into their neighbours.
    pub timeline: Vec<Stretch>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finished {
    pub task: TaskId,
    pub title: String,
    pub failed: bool,
    pub note: String,
    pub at: u64,
}

/// The work of a finished task, or else the changes in the agent's folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unlanded {
    /// For `diff` and `land`.
    pub name: String,
    pub task: Option<TaskId>,
    /// The task's, or else the name of the branch.
    pub title: String,
    pub changes: Option<Changes>,
    pub command: String,
}

/// Tokens, as in `usage`. A figure that is unknown is null.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Used {
    pub input: Option<u64>,
    pub cached: Option<u64>,
    pub output: Option<u64>,
    pub cost: Option<f64>,
    /// Input and output in each `step` of the period. Empty if they are unknown.
    pub series: Vec<u64>,
}

words! {
    Doing {
        Working = "working",
        Idle = "idle",
        /// Blocked on its person, at an approval, a dialog or a question.
        AwaitsYou = "awaits_you",
        /// Blocked on the answer of whoever `on` names.
        AwaitsAnswer = "awaits_answer",
        UsageLimit = "usage_limit",
        Budget = "budget",
        Paused = "paused",
        /// Its last turn had failed.
        Failing = "failing",
        Stopped = "stopped",
        /// Its node was down or has not told yet, or its program does not say.
        Unknown = "unknown",
    }
}

impl Doing {
    pub fn is_blocked(self) -> bool {
        !matches!(self, Self::Working | Self::Idle | Self::Stopped | Self::Unknown)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TimeSpent {
    pub doing: Doing,
    pub on: Option<String>,
    /// Both in words, such as `blocked on reviewer`.
    pub label: String,
    pub millis: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stretch {
    pub since: u64,
    pub until: u64,
    pub doing: Doing,
    pub on: Option<String>,
}

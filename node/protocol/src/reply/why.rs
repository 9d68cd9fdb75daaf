//! Why a task is not done.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::TaskId;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Why {
    pub cause: WhyCause,
    /// One line. Any remedy follows a semicolon.
    pub reason: String,
    /// Those that the reason is about.
    pub agents: Vec<String>,
    /// The tasks that it waits for.
    pub tasks: Vec<TaskId>,
    /// How many offers of it agents have spent a turn on.
    pub offers: u32,
    /// It will not get done unless a person acts.
    pub needs_you: bool,
}

words! {
    WhyCause {
        /// A task that it comes after is not done.
        Waits = "waits",
        Failed = "failed",
        /// It has no role, and no driven agent is there to take it.
        NoRole = "no_role",
        /// No agent has its role, is in its project and has accepted its author.
        NoAgent = "no_agent",
        /// All that could take it are stopped, out of reach, suspended or failing.
        Unavailable = "unavailable",
        /// It goes to the next agent that is free.
        Busy = "busy",
        /// Nobody could claim it, since the arbiter is out of reach.
        NoArbiter = "no_arbiter",
        Offered = "offered",
        /// Every running agent that could take it has had its chance.
        NotTaken = "not_taken",
        /// It has been tried too often, and is offered no more.
        GivenUp = "given_up",
        /// Its holder stopped with work in its folder, so it is offered to no other.
        Kept = "kept",
        InProgress = "in_progress",
        HolderIdle = "holder_idle",
        /// Its holder is failing, suspended, at a dialog or out of reach.
        HolderStalled = "holder_stalled",
    }
}

//! Whom a task has been offered to, and what came of that. It is one field of the task's document,
//! and so a stored format that every member can read.

use serde::{Deserialize, Serialize};

use crate::AgentId;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dispatch {
    /// The number of the latest offer. It never starts again.
    pub serial: u32,
    /// Who has that offer, until it ends. It counts only while the task is ready.
    pub offered_to: Option<AgentId>,
    /// The offers that an agent has spent a turn on.
    pub offers: u32,
    /// Those that saw an offer and left it, or that held the task and let it go.
    pub passed: Vec<AgentId>,
    /// An agent, for each offer that did not get through to it.
    pub missed: Vec<AgentId>,
    /// How many holders have lost it.
    pub losses: u32,
    pub setback: Option<Setback>,
    /// How many tasks in a row led to this one, each added by the taker of the last.
    pub depth: u32,
    /// The times that a person has started these counts again.
    pub resets: u32,
}

impl Dispatch {
    pub const FIELD: &str = "dispatch";
}

/// What last kept a holder from finishing the task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setback {
    pub agent: AgentId,
    pub cause: SetbackCause,
    /// The task stays with that agent, and is offered to no other.
    pub is_kept: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SetbackCause {
    Idle,
    Failing,
    Suspended,
    Stopped,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_stays_readable() {
        let stored = r#"{"depth":4,"losses":1,"missed":[3],"offered_to":1,"offers":2,"passed":[2],
            "resets":5,"serial":7,"setback":{"agent":2,"cause":"failing","is_kept":true}}"#;
        let setback = Setback { agent: AgentId(2), cause: SetbackCause::Failing, is_kept: true };
        let dispatch = Dispatch {
            serial: 7,
            offered_to: Some(AgentId(1)),
            offers: 2,
            passed: vec![AgentId(2)],
            missed: vec![AgentId(3)],
            losses: 1,
            setback: Some(setback),
            depth: 4,
            resets: 5,
        };
        assert_eq!(serde_json::from_str::<Dispatch>(stored).unwrap(), dispatch);
    }
}

//! A running agent, as one that might be given a task.

use serde::{Deserialize, Serialize};

/// An agent that leaves this many offers in a row is woken for no more.
const MOST_DECLINES: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Worker {
    pub intake: Intake,
    pub condition: Condition,
    /// The offers that it has left since it last took a task or was started.
    pub declines: u32,
}

impl Worker {
    pub fn ignores_offers(&self) -> bool {
        self.declines >= MOST_DECLINES
    }

    /// Whether it is free, or will be with nobody's help.
    pub fn is_able(&self) -> bool {
        matches!(self.condition, Condition::Free | Condition::Held | Condition::Busy)
            && !self.ignores_offers()
    }
}

/// Which tasks wake an agent. It goes over the wire.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Intake {
    /// Nothing can wake it, or its host is out of reach or of a version that takes no offers.
    #[default]
    None,
    /// Those for one of its roles.
    ByRole,
    /// Those, and the ones with no role, since it is driven.
    Driven,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    /// Mail would start a turn at once.
    Free,
    /// It is idle, but mail would wait, as behind a person's draft.
    Held,
    Busy,
    AtADialog,
    Failing,
    Suspended,
    Unreachable,
}

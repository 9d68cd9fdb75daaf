//! What the hub and the driver that reads transcripts tell each other.

use serde::{Deserialize, Serialize};
use tabmesh_harness::usage::{Progress, Reading};
use tabmesh_protocol::{TabId, request::UsageFile};

/// A file, and the span of wall time in which its requests are one agent's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub file: UsageFile,
    pub since: u64,
    pub until: Option<u64>,
    pub progress: Progress,
}

/// One look at a tab's files.
#[derive(Debug, Clone)]
pub struct Round {
    pub id: u64,
    pub tab: TabId,
    pub sources: Vec<Source>,
    /// A turn that began at this wall time is ending, and its last line may be yet to come.
    pub ending: Option<u64>,
}

/// The round with each source's new progress, and what was found in each.
#[derive(Debug, Clone)]
pub struct Counted {
    pub round: Round,
    pub readings: Vec<Reading>,
}

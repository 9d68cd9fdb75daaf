//! What the old host of a move says to the new one.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::reply::{Origin, Snapshot};

use crate::hub::code_job::{Belongings, Program};

/// While the agent still runs. If the new host can run it too, the objects of its `HEAD` follow.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub attempt: u32,
    pub program: Program,
    pub origin: Option<Origin>,
    /// From the top of its work tree if it has one, and else absolute.
    pub folder: PathBuf,
}

/// Once it has stopped. The objects of `work` follow, and then the bytes of `files`.
#[derive(Serialize, Deserialize)]
pub struct Cargo {
    pub belongings: Belongings,
    pub work: Option<Work>,
    /// Those of its conversation, each with its length. The first is the transcript.
    pub files: Vec<(PathBuf, u64)>,
    pub notes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Work {
    pub snapshot: Snapshot,
    /// A commit that holds its index.
    pub staged: String,
    pub merging: Option<String>,
    /// Where it branched.
    pub base: String,
    /// Where its own work began.
    pub start: Option<String>,
}

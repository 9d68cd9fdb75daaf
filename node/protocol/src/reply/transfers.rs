//! Attachments.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    /// As its sender named it. It is not to be trusted as a path.
    pub name: String,
    pub size: u64,
    /// BLAKE3, in hex.
    pub hash: String,
    /// Set if this is a git bundle of its sender's work, and not a file to save.
    pub code: Option<Snapshot>,
    /// How it travels. An attachment is sent on as it was given, with this.
    #[serde(default)]
    pub sealed: Option<Sealed>,
}

/// An attachment's file as nodes hold it, and its key. Both are in hex.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sealed {
    pub hash: String,
    pub size: u64,
    pub key: String,
}

/// A branch and its uncommitted work. Bundles are applied in the order attached.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub root_commit: String,
    pub branch: Option<String>,
    pub head: String,
    /// A commit on top of `head` that holds the work tree.
    pub work: String,
    /// The first of the uncommitted changes, each as a status letter, a space and a path.
    pub changes: Vec<String>,
    /// How many there are in all.
    pub changed: usize,
    /// Untracked files that look like credentials, and were not sent.
    #[serde(default)]
    pub withheld: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub bytes: u64,
    pub total: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorkTree {
    pub path: PathBuf,
    #[serde(flatten)]
    pub snapshot: Snapshot,
}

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

/// A branch and its uncommitted work. Bundles are applied in the order attached, and the last says
/// what they come to. They leave out the history that their reader has.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub root_commit: String,
    pub branch: Option<String>,
    pub head: String,
    /// The commit that holds the work tree: `head`, or one on top of it.
    pub work: String,
    /// The first of the uncommitted changes, each as a status letter, a space and a path.
    pub changes: Vec<String>,
    /// How many there are in all.
    pub changed: usize,
    /// What was not sent: untracked files that look like credentials and, with a closing `/`,
    /// repositories inside this one.
    #[serde(default)]
    pub withheld: Vec<String>,
    /// The `work` of the message that this answers, if it was made from that.
    #[serde(default)]
    pub base: Option<String>,
    /// Commits in this bundle whose parents its sender lacks.
    #[serde(default)]
    pub shallow: Vec<String>,
    /// It is the branch on which its reader's work is to land, so `apply` begins a merge of it.
    #[serde(default)]
    pub is_target: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Applied {
    /// The top of the work tree.
    pub folder: PathBuf,
    /// Each is a status letter, a space and a path.
    pub changes: Vec<String>,
    /// A merge has been begun, which the next commit ends.
    pub is_merging: bool,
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

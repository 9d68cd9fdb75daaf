//! An agent's work in git.

use std::{fmt, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far an agent's work is from where it branched.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    /// The commit at which it branched.
    pub base: String,
    pub files: u64,
    /// Lines.
    pub added: u64,
    pub removed: u64,
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { files: 0, .. } => f.write_str("no changes"),
            Self { files: 1, added, removed, .. } => write!(f, "1 file +{added} -{removed}"),
            Self { files, added, removed, .. } => write!(f, "{files} files +{added} -{removed}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    pub branch: Option<String>,
    #[serde(flatten)]
    pub changes: Changes,
    pub paths: Vec<ChangedFile>,
    pub patch: String,
    /// With `colour`: the spans of the patch's first lines. They hold its exact text, control
    /// characters too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Vec<super::Span>>,
    /// What is no part of the work, as in a [`Snapshot`].
    pub withheld: Vec<String>,
}

/// A binary file has no lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    pub added: u64,
    pub removed: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Landed {
    /// The agent's address, or `task ID`.
    pub name: String,
    /// The work tree, and its branch.
    pub folder: PathBuf,
    pub branch: String,
    /// The branch's commit now.
    pub commit: String,
    /// Not in a dry run, nor if the branch had all of the work already.
    pub landed: bool,
    pub changes: Changes,
    pub check: Option<String>,
    /// As in a diff.
    pub withheld: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Committed {
    pub commit: String,
    #[serde(flatten)]
    pub snapshot: super::Snapshot,
}

/// A work tree that `run --worktree` or `move` has made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OwnTree {
    pub path: PathBuf,
    /// The name of the agent that it was made for.
    pub agent: String,
    pub project: Option<String>,
    pub branch: Option<String>,
    /// Why it would not be removed.
    pub kept: Option<String>,
}

/// What a node needs in order to make a clone like its peer's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub root_commit: String,
    /// For its folder.
    pub name: String,
    pub head: String,
    pub branch: Option<String>,
    /// Each name with its URL, less any password or token.
    pub remotes: Vec<(String, String)>,
}

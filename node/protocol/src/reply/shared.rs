//! Personas and shared files.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Actions;
use crate::RevisionId;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Persona {
    pub name: String,
    pub description: String,
    pub instructions: String,
    pub roles: Vec<String>,
    pub harness: Option<String>,
    pub model: Option<String>,
    /// Places in the instructions where two edits of the same lines stand between markers.
    pub conflicts: usize,
    /// For each field that was set twice while apart, its other values. Setting it ends that.
    #[serde(default)]
    pub other_values: BTreeMap<String, Vec<String>>,
    /// Whose it is, if it is another person's than this node's.
    #[serde(default)]
    pub person: Option<String>,
    /// That of the `tabmesh.toml` which declares it.
    #[serde(default)]
    pub project: Option<String>,
    #[serde(default, skip_serializing_if = "Actions::is_empty")]
    pub actions: Actions,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    #[serde(flatten)]
    pub persona: Persona,
    /// Keys of the front matter that a persona does not hold.
    pub ignored: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct File {
    pub name: String,
    pub text: String,
    /// The versions that were merged to give this text.
    pub versions: Vec<RevisionId>,
    /// Places where two edits of the same lines stand between markers.
    pub conflicts: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    pub version: RevisionId,
    pub parents: Vec<RevisionId>,
    pub by: String,
    /// Milliseconds since the Unix epoch.
    pub at: u64,
}

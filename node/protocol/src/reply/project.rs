//! What a project's file declares.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::request::{PersonaSet, Run};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Team {
    /// Each with the Markdown file to import first, if it has one.
    pub personas: Vec<(Option<PathBuf>, PersonaSet)>,
    pub agents: Vec<Run>,
}

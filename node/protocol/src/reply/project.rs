//! What a project's file declares.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::request::{PersonaImport, PersonaSet, Run};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Team {
    /// The project in which these requests are to be made.
    #[serde(default)]
    pub project: Option<String>,
    /// To be made first.
    pub imports: Vec<PersonaImport>,
    pub personas: Vec<PersonaSet>,
    pub agents: Vec<Run>,
}

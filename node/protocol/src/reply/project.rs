//! What a project's file declares.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::request::{PersonaImport, PersonaSet, Run};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Team {
    /// To be made first.
    pub imports: Vec<PersonaImport>,
    pub personas: Vec<PersonaSet>,
    pub agents: Vec<Run>,
}

//! What a plugin wants drawn: components in rectangles of cells, as plain values.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Rect;

/// One that a client is given has been checked: each rectangle lies within the size that was
/// asked for, and no text holds a control character.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// Later ones are drawn over earlier ones.
    pub items: Vec<Placed>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Placed {
    pub rect: Rect,
    #[serde(flatten)]
    pub component: Component,
}

/// What does not fit its rectangle is cut off.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Component {
    Text {
        lines: Vec<Vec<Phrase>>,
        /// Break long lines between words.
        #[serde(default)]
        wrap: bool,
    },
    /// A border along the rectangle's edge.
    Box {
        #[serde(default)]
        title: String,
    },
    /// Each column is as wide as its widest cell.
    Table {
        #[serde(default)]
        header: Vec<String>,
        rows: Vec<TableRow>,
    },
    Gauge {
        /// From 0 to 1.
        ratio: f64,
        #[serde(default)]
        label: String,
        #[serde(default)]
        tone: Tone,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TableRow {
    pub cells: Vec<Phrase>,
    /// A line for the `:` line, which choosing the row runs.
    #[serde(default)]
    pub command: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Phrase {
    pub text: String,
    #[serde(default)]
    pub tone: Tone,
}

/// What text means. The viewer's theme chooses how that looks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Accent,
    Good,
    Warning,
    Bad,
}

//! Harnesses' turns and permission requests.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ApprovalId, MessageId};

/// The agent that a harness is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Seat")]
pub struct Binding {
    pub name: String,
    pub node: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    NothingToDo,
    /// The hour's turns are used up.
    Later {
        seconds: u64,
    },
    Now {
        prompt: String,
        conversation: Option<Conversation>,
        model: Option<Model>,
    },
}

/// A harness's own id for a conversation. It never leaves the node's machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Conversation {
    pub harness: String,
    /// Empty if the person has cleared it, and said nothing since.
    pub id: String,
    /// The file in which the harness records it, if that is known.
    #[serde(default)]
    pub transcript: Option<PathBuf>,
}

impl Conversation {
    pub fn empty(harness: String) -> Self {
        Self { harness, id: String::new(), transcript: None }
    }
}

/// A persona's model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    pub name: String,
    /// The one harness that it is meant for, if the persona names one.
    pub harness: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TurnEnded {
    /// The harness's hooks showed that it took the prompt.
    pub heard: bool,
    /// Questions that the agent has been given and has not settled.
    pub owed: Vec<MessageId>,
}

/// A harness asks whether it may use a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub id: ApprovalId,
    pub agent: String,
    pub node: String,
    pub tool: String,
    /// The command, path or address that it is about. It may hold control characters.
    pub subject: String,
    /// The tool's arguments as JSON, cut to [`crate::limits::APPROVAL_TEXT`].
    pub input: String,
    /// Milliseconds since the Unix epoch, by that node's clock.
    pub at: u64,
    /// If not, only the harness's own dialog can answer it.
    pub answerable: bool,
    /// The project in which it can be allowed for good. Absent if no rule could do that.
    #[serde(default)]
    pub always_in: Option<String>,
}

impl Approval {
    /// The subject or input for a terminal. Whoever approves must see all that is there, so what
    /// is unsafe is escaped and not dropped.
    pub fn escaped(text: &str) -> String {
        let escape = |c: char| match c {
            '\n' | '\\' | '\'' | '"' => c.into(),
            _ => c.escape_debug().to_string(),
        };
        text.chars().map(escape).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub allow: bool,
    pub reason: String,
}

words! {
    Resolution {
        Allowed = "allowed",
        Denied = "denied",
        /// Left to the harness, which does not say what came of it.
        Closed = "closed",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    #[serde(flatten)]
    pub approval: Approval,
    pub resolution: Resolution,
    /// A person as `operator@NODE`, a rule, or the harness.
    pub by: String,
    pub decided_at: u64,
}

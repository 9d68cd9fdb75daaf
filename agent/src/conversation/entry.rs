//! One line of a conversation's file. This is a stored format: fields and variants are only added.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    /// The first line.
    Header { version: u32 },
    /// A person's words, or mail.
    Prompt { text: String },
    Reply {
        /// As `PROVIDER/MODEL`.
        model: String,
        text: String,
        calls: Vec<Call>,
        usage: Option<Usage>,
        /// The reply with its provider's signatures, which that provider wants back. If it can no
        /// longer be read, the text and the calls stand in for it.
        #[serde(default, skip_serializing_if = "Value::is_null")]
        signed: Value,
    },
    /// How the next call was settled, and by whom.
    Decision { tool: String, allow: bool, reason: String },
    /// Each call of a reply gets one, in their order.
    Result {
        tool: String,
        subject: String,
        text: String,
        failed: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        diff: Option<String>,
    },
    /// It replaces all that came before, but for the last `kept` of the entries that the model is shown.
    Summary { model: String, text: String, usage: Option<Usage>, kept: usize },
    End {
        ending: Ending,
        /// When the usage limit that it has met ends, in seconds since the Unix epoch.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        resets_at: Option<u64>,
    },
}

/// An entry as it is written. One that has tokens also has what the node needs to count them.
#[derive(Serialize)]
pub(super) struct Line<'a> {
    #[serde(flatten)]
    entry: &'a Entry,
    /// Milliseconds since the Unix epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    window: Option<u64>,
}

impl<'a> Line<'a> {
    pub fn new(entry: &'a Entry, window: Option<u64>) -> Self {
        let has_tokens = matches!(
            entry,
            Entry::Reply { usage: Some(_), .. } | Entry::Summary { usage: Some(_), .. }
        );
        let at = has_tokens.then(tabmesh_protocol::now);
        Self { entry, at, window: window.filter(|_| has_tokens) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// A string, if the model wrote no JSON object.
    pub arguments: Value,
}

/// The tokens of one request, as its provider counted them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Without those that `cached` counts.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Finished,
    Cancelled,
    /// With the cause and the fix.
    Failed(String),
}

impl From<tabmesh_protocol::Error> for Ending {
    fn from(error: tabmesh_protocol::Error) -> Self {
        Self::Failed(format!("{}; {}", error.message, error.hint))
    }
}

impl Entry {
    /// The entry in words, if the model is shown it.
    pub(crate) fn recital(&self) -> Option<String> {
        Some(match self {
            Self::Prompt { text } => format!("[user]\n{text}"),
            Self::Reply { text, calls, .. } => {
                let calls =
                    calls.iter().map(|it| format!("\n[calls {}] {}", it.tool, it.arguments));
                format!("[agent]\n{text}{}", String::from_iter(calls))
            }
            Self::Result { tool, text, .. } => format!("[result of {tool}]\n{text}"),
            Self::Summary { text, .. } => format!("[summary of what came before]\n{text}"),
            Self::Header { .. } | Self::Decision { .. } | Self::End { .. } => return None,
        })
    }
}

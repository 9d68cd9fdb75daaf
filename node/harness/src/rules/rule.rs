//! One rule, as it is written.

use std::fmt;

use serde::Deserialize;
use toml_edit::{InlineTable, Value};
use wildmatch::WildMatch;

/// `TOOL`, `TOOL(PATTERN)`, or a table for a subject in which `*` and `?` are no wildcards.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub struct Rule {
    tool: String,
    pub(super) subject: Subject,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Subject {
    Any,
    Like(String),
    Exactly(String),
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = r#"a rule is "TOOL", "TOOL(PATTERN)" or { tool = "TOOL", exactly = "TEXT" }"#)]
enum Written {
    Text(String),
    Table { tool: String, exactly: String },
}

impl TryFrom<Written> for Rule {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let text = match &written {
            Written::Table { tool, exactly } => return Ok(Self::exactly(tool, exactly)),
            Written::Text(text) => text.trim(),
        };
        let (tool, subject) = match text.strip_suffix(')').and_then(|call| call.split_once('(')) {
            Some((tool, pattern)) => (tool.trim(), Subject::Like(pattern.trim().into())),
            None => (text, Subject::Any),
        };
        if tool.is_empty() || tool.contains([' ', '(', ')']) {
            return Err(format!("the rule {text:?} is not TOOL or TOOL(PATTERN)"));
        }
        Ok(Self { tool: tool.into(), subject })
    }
}

impl Rule {
    /// The narrowest one that covers a call.
    pub fn exactly(tool: &str, subject: &str) -> Self {
        Self { tool: tool.trim().into(), subject: Subject::Exactly(subject.trim().into()) }
    }

    pub(super) fn is_for(&self, tool: &str) -> bool {
        match self.subject {
            Subject::Exactly(_) => self.tool.eq_ignore_ascii_case(tool),
            _ => WildMatch::new_case_insensitive(&self.tool).matches(tool),
        }
    }

    /// For config.toml. It is a string wherever that means the same.
    pub fn to_toml(&self) -> Value {
        match &self.subject {
            Subject::Exactly(text)
                if text.contains(['*', '?']) || self.tool.contains(['*', '?', ' ', '(', ')']) =>
            {
                InlineTable::from_iter([("tool", &self.tool), ("exactly", text)]).into()
            }
            _ => self.to_string().into(),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.subject {
            Subject::Any => f.write_str(&self.tool),
            Subject::Like(text) | Subject::Exactly(text) => write!(f, "{}({text})", self.tool),
        }
    }
}

//! The one error type that crosses the socket.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Hint, Remedy, hint, limits};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hint: String,
    /// The commands and options that the hint names, for a client that has others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(serialize_with = "write_remedies", deserialize_with = "read_remedies")]
    pub remedies: Vec<Remedy>,
}

/// They are only in JSON. Keepers and peers also send errors in postcard, where a struct's
/// fields are fixed.
fn write_remedies<S: Serializer>(remedies: &[Remedy], to: S) -> Result<S::Ok, S::Error> {
    if to.is_human_readable() { remedies.serialize(to) } else { to.serialize_unit() }
}

fn read_remedies<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Remedy>, D::Error> {
    if from.is_human_readable() { Vec::deserialize(from) } else { Ok(Vec::new()) }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The command line or request is malformed.
    Usage,
    /// A value is well formed but cannot be used.
    Invalid,
    NotFound,
    Ambiguous,
    TooLarge,
    /// The caller may not do this.
    Denied,
    /// Someone else holds it, or it has already been done differently.
    Conflict,
    TimedOut,
    /// Another node cannot be reached.
    Unreachable,
    /// This machine's node is not running, or went away before it answered.
    NodeDown,
    /// The other side speaks, or the store was written by, a later version.
    Version,
    /// The store could not be read or written. The request had no effect.
    Storage,
    /// Anything else, including a code from a later version.
    #[serde(other)]
    Failed,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<Hint>) -> Self {
        let Hint { text: hint, remedies } = hint.into();
        Self { code, message: message.into(), hint, remedies }
    }

    pub fn with_hint(self, hint: impl Into<Hint>) -> Self {
        Self::new(self.code, self.message, hint)
    }

    /// A failure of the system underneath: "cannot `action`: `cause`".
    pub fn cannot(action: impl Display, cause: impl Display, hint: impl Into<Hint>) -> Self {
        Self::new(Code::Failed, format!("cannot {action}: {cause}"), hint)
    }

    pub fn request_too_large() -> Self {
        let message = format!("a request holds at most {} bytes", limits::LINE);
        let hint = hint!(
            "a message holds at most 1 MiB; send a larger file with {}",
            Remedy::give("attachments", "attach")
        );
        Self::new(Code::TooLarge, message, hint)
    }

    pub fn newer_request(version: u32) -> Self {
        let message = format!(
            "the request has protocol version {version}, and the node speaks {}",
            crate::VERSION
        );
        Self::new(
            Code::Version,
            message,
            "upgrade tabmesh on that node's machine, and run `tabmesh restart` there",
        )
    }

    pub fn exit_status(&self) -> u8 {
        match self.code {
            Code::Usage => 2,
            Code::Conflict => 3,
            Code::TimedOut => 4,
            _ => 1,
        }
    }
}

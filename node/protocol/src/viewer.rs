//! What follows a successful `attach` on the same connection, in both directions.

use data_encoding::BASE64;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A terminal's size in cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Default for Size {
    fn default() -> Self {
        Self { cols: 120, rows: 40 }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FromViewer {
    /// Bytes from the viewer's terminal.
    Input(
        #[serde(with = "base64")]
        #[schemars(with = "String", extend("contentEncoding" = "base64"))]
        Vec<u8>,
    ),
    Resize(Size),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToViewer {
    /// Bytes for the viewer's terminal. The first restore the screen and its modes.
    Output(
        #[serde(with = "base64")]
        #[schemars(with = "String", extend("contentEncoding" = "base64"))]
        Vec<u8>,
    ),
    /// The tab's program has exited, with this status as a shell would report it.
    Exited(i32),
}

impl ToViewer {
    /// Completes "its program …". `stop` hangs up, and kills a program that stays.
    pub fn ending(status: i32) -> String {
        match status {
            0 => "has ended".into(),
            129 => "was stopped".into(),
            137 => "was killed".into(),
            _ => format!("ended with status {status}"),
        }
    }

    /// Its JSON and a newline. serde_json would look through all the output for what to escape,
    /// which takes longer than encoding it.
    pub fn line(&self) -> String {
        match self {
            Self::Output(bytes) => format!("{{\"output\":\"{}\"}}\n", BASE64.encode(bytes)),
            Self::Exited(status) => format!("{{\"exited\":{status}}}\n"),
        }
    }
}

/// Base 64 in JSON, plain bytes in binary formats.
mod base64 {
    use super::BASE64;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&BASE64.encode(bytes))
        } else {
            serializer.serialize_bytes(bytes)
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        if deserializer.is_human_readable() {
            BASE64.decode(String::deserialize(deserializer)?.as_bytes()).map_err(de::Error::custom)
        } else {
            serde_bytes::deserialize(deserializer)
        }
    }
}

#[test]
fn a_line_is_what_serde_would_write() {
    for said in [ToViewer::Output((0..=255).collect()), ToViewer::Exited(-1)] {
        assert_eq!(said.line(), serde_json::to_string(&said).unwrap() + "\n");
    }
}

//! The model that `--mock` plays.

use std::{fs, path::Path, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};
use tabmesh_protocol::{Code, Error, Result};

use super::{Failure, Remedy, Reply};
use crate::conversation::Call;

const FORMAT: &str =
    r#"each line is one reply, as {"text":"…"}, {"tool":"ls","arguments":{}} or {"error":"…"}"#;

pub struct Script(Vec<Line>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    #[serde(default)]
    text: String,
    tool: Option<String>,
    arguments: Option<Value>,
    error: Option<String>,
    /// The error is a usage limit, which ends after this many seconds.
    retry_after: Option<u64>,
}

impl Script {
    pub fn read(path: &Path) -> Result<Self> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::cannot(format_args!("read the script {}", path.display()), cause, FORMAT)
        };
        let text = fs::read_to_string(path).map_err(|cause| failed(&cause))?;
        let lines = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        lines.into_iter().collect::<Result<_, _>>().map(Self).map_err(|cause| failed(&cause))
    }

    /// The reply to the request that has this many before it.
    pub fn reply(&self, number: usize) -> Result<Reply, Failure> {
        let Some(Line { text, tool, arguments, error, retry_after }) = self.0.get(number) else {
            return Ok(Reply { text: "The script has ended.".into(), ..Reply::default() });
        };
        if let Some(error) = error {
            let remedy = retry_after.map(Duration::from_secs).map_or(Remedy::None, Remedy::Wait);
            let error = Error::new(Code::Failed, error, "the script says so");
            return Err(Failure { error, remedy });
        }
        let arguments = arguments.clone().unwrap_or(json!({}));
        let call = tool.clone().map(|tool| Call { id: format!("call_{number}"), tool, arguments });
        Ok(Reply { text: text.clone(), calls: call.into_iter().collect(), ..Reply::default() })
    }
}

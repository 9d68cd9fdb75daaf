//! How a turn ended, from the file of JSON lines in which its harness records the conversation.
//! Some harnesses say so nowhere else.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Only the end of a transcript is read, so a long conversation costs no more than a short one.
const TAIL: u64 = 1 << 20;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Format {
    /// A later line that holds one of these shows a turn under way.
    pub running: Vec<String>,
    /// A line that holds one of these ends a turn.
    pub ended: Vec<String>,
    /// The JSON pointer to the reason in that line, if the turn failed. Empty if no line has one.
    #[serde(default)]
    pub error: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Turn {
    Running,
    Ended { error: Option<String> },
}

/// The end of a transcript, and nothing of its first `after` bytes.
pub fn tail(transcript: &Path, after: u64) -> io::Result<String> {
    let (mut file, mut tail) = (File::open(transcript)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL).max(after)))?;
    file.take(TAIL).read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).into())
}

impl Format {
    /// By what follows its first `after` bytes, since a turn's first line may be written late.
    pub fn last_turn(&self, transcript: &Path, after: u64) -> io::Result<Turn> {
        let holds = |line: &str, marks: &[String]| marks.iter().any(|mark| line.contains(mark));
        for line in tail(transcript, after)?.lines().rev() {
            // A line that is half written is no JSON yet.
            if holds(line, &self.ended)
                && let Ok(line) = serde_json::from_str::<Value>(line)
            {
                let error = line.pointer(&self.error).and_then(Value::as_str);
                return Ok(Turn::Ended { error: error.map(Into::into) });
            }
            if holds(line, &self.running) {
                break;
            }
        }
        Ok(Turn::Running)
    }

    /// Why the last turn failed, if the transcript says that it did.
    pub fn last_error(&self, transcript: &Path) -> Option<String> {
        match (!self.error.is_empty()).then(|| self.last_turn(transcript, 0)) {
            Some(Ok(Turn::Ended { error })) => error,
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn the_last_line_that_starts_or_ends_a_turn_decides() {
        let format = Format {
            running: vec![r#""type":"start""#.into()],
            ended: vec![r#""type":"end""#.into()],
            error: "/error".into(),
        };
        let ended = |error: Option<&str>| Turn::Ended { error: error.map(Into::into) };
        let mut file = tempfile::NamedTempFile::new().unwrap();
        for (written, turn) in [
            (&*format!("{}\n", "語".repeat(TAIL as usize)), Turn::Running),
            ("{\"type\":\"end\",\"err", Turn::Running),
            ("or\":\"400\"}\n{\"type\":\"usage\"}\n", ended(Some("400"))),
            ("{\"type\":\"start\"}\n", Turn::Running),
            ("{\"said\":\"\\\"type\\\":\\\"end\\\"\"}\n", Turn::Running),
            ("{\"type\":\"end\",\"error\":null}\r\n", ended(None)),
        ] {
            file.write_all(written.as_bytes()).unwrap();
            assert_eq!(format.last_turn(file.path(), 0).unwrap(), turn);
        }
        let length = file.as_file().metadata().unwrap().len();
        assert_eq!(format.last_turn(file.path(), length).unwrap(), Turn::Running);
    }
}

//! What a verb printed, and ways to check it.

use std::{fmt, process::Child};

use serde_json::Value;

pub fn keys(object: &Value) -> Vec<&str> {
    let mut keys: Vec<_> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys
}

#[track_caller]
pub fn assert_has(object: &Value, fields: &[&str]) {
    assert!(fields.iter().all(|field| object.get(field).is_some()), "{fields:?} in {object}");
}

pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self}");
        self.stdout
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.stdout)?;
        if !self.stderr.is_empty() {
            write!(f, "[stderr]\n{}", self.stderr)?;
        }
        write!(f, "[exit {}]", self.status)
    }
}

/// A snapshot with ids, pids and ages masked.
macro_rules! snapshot {
    ($($arguments:tt)*) => {
        insta::with_settings!({ filters => vec![
            (r"\b[0-9a-hjkmnp-tv-z]{12}\b", "ID"),
            (r"pid \d+", "pid PID"),
            (r"\d+[sm] ago", "AGE"),
        ]}, { insta::assert_snapshot!($($arguments)*) })
    };
}
pub(crate) use snapshot;

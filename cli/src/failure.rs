//! How a verb ends early, and how that is told.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Code, Error, Hint};

use crate::{output, render};

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    Error(Error),
    /// An exit status. There is nothing to tell, or nobody to tell it to.
    Silent(u8),
}

/// An error as `--json` prints it.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub error: Error,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<Hint>) -> Self {
        Self::Error(Error::new(code, message, hint))
    }

    pub fn report(self, json: bool) -> u8 {
        let error = match self {
            // The hint is in this client's terms already.
            Self::Error(error) => Error { remedies: Vec::new(), ..error },
            Self::Silent(status) => return status,
        };
        let status = error.exit_status();
        let text = if json { output::to_json(&Report { error }) } else { render::error(&error) };
        let _ = io::stderr().write_all((text + "\n").as_bytes());
        status
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// clap writes the cause as one paragraph, then its tips and the usage as others.
impl From<clap::Error> for Failure {
    fn from(error: clap::Error) -> Self {
        let text = error.to_string();
        let mut paragraphs = text.split("\n\n").map(|paragraph| {
            let words = paragraph.split_whitespace();
            Vec::from_iter(words.filter(|word| !matches!(*word, "error:" | "tip:"))).join(" ")
        });
        let message = paragraphs.next().unwrap_or_default();
        let hint = paragraphs.next().filter(|hint| !hint.starts_with("For more"));
        let hint = hint.map(|hint| hint.replacen("Usage:", "usage:", 1) + "; ").unwrap_or_default();
        Self::new(Code::Usage, message, hint + "`--help` says more")
    }
}

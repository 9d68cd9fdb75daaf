//! What a keeper needs to know of one harness. It is a part of that harness's description, whose
//! keys `docs/custom-harness.md` explains.

use std::{fmt, time::Duration};

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::{transcript::Format, wire::added};

/// A profile ends the frame that holds it, so it can grow by [`crate::wire::added`] fields.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub harness: String,
    /// Between the harness's reading a paste and Enter.
    pub enter_pause: Option<Duration>,
    /// Matches the rows around the cursor when the input box is empty.
    pub empty_box: Option<Pattern>,
    /// Matches them during a turn, in which some harnesses show an empty box too.
    pub busy: Option<Pattern>,
    /// The titles of dialogs that come before its prompt.
    pub startup_dialogs: Vec<String>,
    /// Finds the id of the conversation in the window's title.
    pub title: Option<Pattern>,
    pub transcript: Option<Format>,
    /// It may be declared, and report, before a start-up dialog. Only its empty prompt tells.
    #[serde(deserialize_with = "added")]
    pub box_first: bool,
    /// It attaches the file that `@name` names even after a backslash, but not after this.
    #[serde(deserialize_with = "added")]
    pub before_at: Option<char>,
}

impl Profile {
    /// A prompt in which no `@` attaches a file.
    pub fn escape(&self, prompt: &str) -> String {
        let mut escaped = String::with_capacity(prompt.len());
        for c in prompt.chars() {
            if c == '@' && !escaped.ends_with(|last: char| last.is_ascii_alphanumeric()) {
                escaped.extend(self.before_at);
            }
            escaped.push(c);
        }
        escaped
    }
}

/// A regular expression in which `^` and `$` are the ends of a row.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(Regex);

impl Pattern {
    pub fn find<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.0.find(text).map(|found| found.as_str())
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        RegexBuilder::new(&source).multi_line(true).build().map(Self)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().into()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_str().fmt(f)
    }
}

//! What goes into a runtime, and what comes out.

use std::{path::PathBuf, time::Duration};

use serde_json::Value;

use crate::conversation::{Ending, Entry};

#[derive(Debug, Clone, PartialEq)]
pub enum Input {
    /// A person's words, or mail. It starts a turn, or steers the one that runs.
    Prompt(String),
    /// Replaces the conversation so far with a summary. This and the next two wait for the turn's end.
    Compact,
    /// Starts a new conversation.
    Clear,
    Model(String),
    Cancel,
    /// To the [`Request`] with this id, if that is still open.
    Answer(u64, Answer),
    /// Cancels any turn, and ends the runtime.
    Quit,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Allow,
    /// With words for the model.
    Deny(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// It is in the conversation's file. Those of a resumed conversation come first.
    Recorded(Entry),
    /// It can take work. This comes again whenever the model changes.
    Ready {
        model: String,
    },
    /// A turn or a compaction is under way.
    Began,
    Ended(Ending),
    /// A prompt waits for the turn's next step.
    Queued(String),
    /// More of the reply, which is recorded once it is whole.
    Streamed(String),
    /// The reply so far is void.
    Retrying {
        cause: String,
        pause: Duration,
    },
    Compacting,
    /// Only a person can settle this call. An [`Entry::Decision`] follows.
    Asked(Request),
    Running {
        tool: String,
        subject: String,
    },
    /// How much of the model's context is in use, in tokens.
    Context {
        used: u64,
        window: u64,
    },
    Cleared,
    Notice(String),
}

/// A tool call that is held.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub id: u64,
    pub tool: String,
    /// The command or the path that it is about.
    pub subject: String,
    pub input: Value,
    /// What it would change.
    pub diff: Option<String>,
    /// It needs no person, unless a rule says so.
    pub is_routine: bool,
    /// It changes nothing.
    pub only_reads: bool,
    pub cwd: PathBuf,
    /// The same for each call of one turn.
    pub turn: String,
}

//! Checking what a request gives, before anything is written.

use std::{fmt::Display, time::Duration};

use serde_json::Value;
use tabmesh_protocol::{Code, Hint, Name, Remedy, hint, limits};

use super::error::{Result, refuse};

/// JSON readers stop at some depth (serde_json at 128), and a reply wraps a value in more.
const MOST_LEVELS: usize = 100;

pub fn body(text: &str) -> Result<()> {
    if text.len() > limits::BODY {
        let message =
            format!("the text has {} bytes, and a message holds at most 1 MiB", text.len());
        let hint =
            hint!("put it in a file, and send that with {}", Remedy::give("attachments", "attach"));
        return refuse(Code::TooLarge, message, hint);
    }
    if text.trim().is_empty() {
        return refuse(Code::Invalid, "the message is empty", "give it some text");
    }
    Ok(())
}

/// The start of a text that is only shown, and so is cut and not refused.
pub fn clip(text: &str, limit: usize) -> String {
    text[..text.floor_char_boundary(limit)].into()
}

/// One line that is not empty, without its outer spaces.
pub fn label(what: &str, text: &str) -> Result<String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.len() > limits::LABEL {
        return refuse(
            Code::TooLarge,
            format!("a {what} holds at most {} bytes", limits::LABEL),
            "shorten it",
        );
    }
    if text.is_empty() || text.contains(char::is_control) {
        return refuse(Code::Invalid, format!("{text:?} is no {what}"), "give one line of text");
    }
    Ok(text.into())
}

/// Any text, with plain line ends and without its outer spaces.
pub fn prose(what: &str, text: &str) -> Result<String> {
    if text.len() > limits::PROSE {
        let message = format!("the {what} may hold at most {} KiB", limits::PROSE >> 10);
        return refuse(Code::TooLarge, message, "move the rest to a shared file");
    }
    Ok(text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n"))
}

pub fn nesting(value: &Value) -> Result<()> {
    if is_too_deep(value) {
        let message = format!("a value is nested at most {MOST_LEVELS} deep");
        return refuse(Code::Invalid, message, "flatten it, or store it as a string");
    }
    Ok(())
}

pub fn is_too_deep(value: &Value) -> bool {
    levels(value) > MOST_LEVELS
}

fn levels(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(levels).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(levels).max().unwrap_or(0),
        _ => 0,
    }
}

pub fn role(text: &str) -> Result<Name> {
    Ok(text.trim().to_lowercase().trim_start_matches("role:").parse()?)
}

pub fn seconds(seconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds).or_else(|_| {
        refuse(Code::Usage, format!("{seconds} is not a time to wait"), "give a number of seconds")
    })
}

/// The one id among those that start with what was typed.
pub fn only<T: Display>(
    what: &str,
    typed: &str,
    mut found: Vec<T>,
    hint: impl Into<Hint>,
) -> Result<T> {
    let typed: String = typed.trim().chars().take(32).collect();
    match found.len() {
        0 => refuse(Code::NotFound, format!("no {what} has the id {typed:?}"), hint),
        1 => Ok(found.remove(0)),
        _ => {
            let ids = Vec::from_iter(found.iter().map(ToString::to_string)).join(" or ");
            refuse(
                Code::Ambiguous,
                format!("several ids start with {typed:?}"),
                format!("give more of it, as in {ids}"),
            )
        }
    }
}

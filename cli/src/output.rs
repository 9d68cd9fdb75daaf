//! Standard output and error. A reader that has gone ends the verb quietly.

use std::{
    fmt::Write as _,
    io::{self, IsTerminal, Write},
};

use serde::Serialize;
use tabmesh_protocol::Error;
use tabmesh_terminal::text::safe;

use crate::failure::{Failure, Outcome};

/// Writes `text` as it is: what a peer wrote must have been through [`crate::render`].
pub fn write(text: &str) -> Outcome {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(|e| match e.kind() {
        io::ErrorKind::BrokenPipe => Failure::Silent(0),
        _ => Error::cannot("write the output", e, "the verb itself has taken effect").into(),
    })
}

/// Writes a file's text: exactly, unless a terminal would obey it.
pub fn document(text: &str) -> Outcome {
    if io::stdout().is_terminal() { line(safe(text)) } else { write(text) }
}

/// Writes `text` and ends its last line.
pub fn line(text: impl Into<String>) -> Outcome {
    let mut text = text.into();
    if !text.ends_with('\n') {
        text.push('\n');
    }
    write(&text)
}

/// Tells the person something that is no part of the verb's result.
pub fn note(text: &str) {
    let _ = io::stderr().write_all(format!("note: {}\n", safe(text)).as_bytes());
}

/// JSON lets DEL and the C1 controls stand bare, and a terminal would obey them.
pub fn to_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("replies are plain data with string keys");
    json.chars().fold(String::with_capacity(json.len() + 1), |mut escaped, c| {
        if c.is_control() {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
        escaped
    })
}

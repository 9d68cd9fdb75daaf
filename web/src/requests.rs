//! Which requests a page may make, and what the server fills in for it.
//!
//! A page acts as the operator and as nobody else. It cannot speak for a harness, end the node,
//! change who is in the mesh beyond inviting, or have the node write to a path.

use std::path::Path;

use serde_json::{Map, Value, json};
use tabmesh_protocol::{Code, Error, Result};

use crate::Launchpad;

/// Those that have one answer, or a stream that ends.
#[rustfmt::skip]
pub const CALLS: &[&str] = &[
    "status", "invite",
    "agents", "run", "stop", "interrupt", "deliver", "forget", "screen",
    "approvals", "decide", "decisions",
    "send", "ask", "reply", "resolve", "reassign", "retract",
    "show", "peek", "conversation", "search", "fetch",
    "log", "channel_list", "channel_create", "channel_set",
    "open", "close", "focus", "rows", "find",
    "comments", "comment_add", "comment_edit", "review_submit",
    "claim", "claims", "release", "arbiter",
    "task_add", "task_link", "task_list", "task_show",
    "task_next", "task_finish", "task_release", "task_reopen",
    "store_get", "store_set", "store_list",
    "persona_list", "persona_get", "persona_set", "persona_remove", "note", "notes",
    "file_get", "file_put", "file_list", "file_history",
];

/// Those that keep their connection.
pub const STREAMS: &[&str] = &["events", "attach", "follow_layout"];

/// Fields that say who the caller is, or where on this machine it stands.
const PRIVATE: &[&str] =
    &["as", "tab", "caller_cwd", "caller_env", "checkout", "within", "paths", "entries"];

/// The request to give the node, if its op is one of `ops`.
pub fn admit(text: &[u8], ops: &[&str], launchpad: &Launchpad) -> Result<Value> {
    let fields: Map<_, _> = serde_json::from_slice(text).map_err(|cause| {
        Error::new(Code::Usage, format!("cannot read the request: {cause}"), "send a JSON object")
    })?;
    let mut request = Value::Object(fields);
    let op = request["op"].as_str().unwrap_or_default().to_owned();
    if !ops.contains(&&*op) {
        return Err(denied(format!("a browser cannot make the request {op:?}")));
    }
    let private_here: &[_] = match &*op {
        "open" => &["command"],
        "arbiter" => &["node", "force"],
        "log" => &["follow", "export"],
        _ => &[],
    };
    if let Some(field) = PRIVATE.iter().chain(private_here).find(|it| request.get(it).is_some()) {
        return Err(denied(format!("a browser cannot give {op:?} the field {field:?}")));
    }
    match &*op {
        "run" => {
            request["command"] = json!(words(request["command"].as_str().unwrap_or_default())?);
            // No shell has expanded `~`. The agent's host does, if nothing is put before it.
            if !request["cwd"].as_str().is_some_and(|cwd| Path::new(cwd).starts_with("~")) {
                request["caller_cwd"] = json!(launchpad.cwd.as_ref().and_then(|cwd| cwd.to_str()));
            }
            request["caller_env"] = json!(launchpad.env);
        }
        // As text, since JavaScript would round a large integer.
        "store_set" => request["value"] = value(request["value"].as_str().unwrap_or("null"))?,
        _ => {}
    }
    Ok(request)
}

fn words(command: &str) -> Result<Vec<String>> {
    if let Some(operator) = shell_operator(command) {
        let message = format!("the command has `{operator}`, and no shell reads it");
        let hint = "write `sh -c '…'` around the command, or quote what is only an argument";
        return Err(Error::new(Code::Usage, message, hint));
    }
    shell_words::split(command).map_err(|_| {
        Error::new(Code::Usage, "the command has an unclosed quote", "quote as in a shell")
    })
}

/// The first unquoted character at which a shell would pipe, redirect or start another command.
fn shell_operator(command: &str) -> Option<char> {
    let (mut characters, mut quote) = (command.chars(), None);
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (None, '\'' | '"') => quote = Some(character),
            (None, '|' | '&' | ';' | '<' | '>') => return Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    None
}

fn value(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|cause| {
        let hint = "put text in double quotes";
        Error::new(Code::Invalid, format!("the value is not JSON: {cause}"), hint)
    })
}

fn denied(message: String) -> Error {
    Error::new(Code::Denied, message, "use the command line for that")
}

#[cfg(test)]
mod tests {
    use super::words;

    #[test]
    fn what_only_a_shell_could_run_is_refused_unless_quoted() {
        for command in ["a | b", "a&&b", "a; b", "a >b", r"a '\' <b", r#"a "'" | b"#] {
            assert!(words(command).is_err_and(|error| error.hint.contains("sh -c")), "{command}");
        }
        let quoted = words(r#"a '|' "\";" \>"#);
        assert!(quoted.is_ok_and(|words| words == ["a", "|", "\";", ">"]));
    }
}

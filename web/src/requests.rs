//! Which requests a page may make, and what the server fills in for it.
//!
//! A page acts as the operator and as nobody else. It cannot speak for a harness, end the node,
//! change who is in the mesh beyond inviting, or have the node write to a path.

use serde_json::{Map, Value, json};
use tabmesh_protocol::{Code, Error, Result, command};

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
            request["command"] =
                json!(command::words(request["command"].as_str().unwrap_or_default())?);
            request["caller_cwd"] = json!(launchpad.cwd.as_ref().and_then(|cwd| cwd.to_str()));
            request["caller_env"] = json!(launchpad.env);
        }
        // As text, since JavaScript would round a large integer.
        "store_set" => request["value"] = value(request["value"].as_str().unwrap_or("null"))?,
        _ => {}
    }
    Ok(request)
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

//! Which requests a page may make, and what the server fills in for it.
//!
//! A page acts as the operator and as nobody else. It cannot speak for a harness, end the node,
//! change who is in the mesh beyond inviting, or have the node write to a path.

use serde_json::{Map, Value, json};
use tabmesh_protocol::{Code, Error, Request, Result, command, request::Role};

use crate::Launchpad;

/// The requests that keep their connection, for good or for minutes. As posts they would use up the
/// six connections that a browser makes to one server, and some browsers would time them out.
const STREAMS: &[&str] =
    &["events", "attach", "follow_layout", "follow_extensions", "land", "move", "run_command"];

/// Fields that say who the caller is, or where on this machine it stands. A page has no
/// folder, and names a `project` instead.
const PRIVATE: &[&str] =
    &["as", "tab", "in", "caller_cwd", "caller_env", "checkout", "within", "paths", "entries"];

#[derive(Clone, Copy, PartialEq)]
pub enum Carrier {
    Post,
    Socket,
}

/// The request to give the node, if it allows a browser and has come the right way.
pub fn admit(text: &[u8], carrier: Carrier, launchpad: &Launchpad) -> Result<Value> {
    let fields: Map<_, _> = serde_json::from_slice(text).map_err(|cause| {
        Error::new(Code::Usage, format!("cannot read the request: {cause}"), "send a JSON object")
    })?;
    let mut request = Value::Object(fields);
    let op = request["op"].as_str().unwrap_or_default().to_owned();
    let is_allowed = serde_json::from_value::<Request>(json!({ "op": op }))
        .is_ok_and(|request| request.access().allows(Role::Browser));
    if !is_allowed || STREAMS.contains(&&*op) != (carrier == Carrier::Socket) {
        return Err(denied(format!("a browser cannot make the request {op:?}")));
    }
    let private_here: &[_] = match &*op {
        "open" => &["command"],
        "land" => &["check"],
        "run" => &["start", "setup"],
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
        "land" | "move" | "shell" => request["caller_env"] = json!(launchpad.env),
        _ => {}
    }
    Ok(request)
}

fn denied(message: String) -> Error {
    Error::new(Code::Denied, message, "use the command line for that")
}

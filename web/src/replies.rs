//! What the server adds to the node's replies, for the page to show.

use serde::Deserialize;
use serde_json::{Value, json};
use tabmesh_protocol::{ToViewer, reply::Approval};

use crate::{markdown, push};

pub fn enrich(op: &str, reply: &mut Value) {
    match op {
        "show" | "peek" | "conversation" | "search" | "log" | "notes" => add_prose(reply, "body"),
        "needs" => {
            add_prose(reply, "body");
            add_fingerprints(reply);
        }
        "task_show" => add_prose(reply, "details"),
        "persona_get" => add_prose(reply, "instructions"),
        "file_get" => add_prose(reply, "text"),
        _ => {}
    }
}

/// Gives the last line of an attached tab its `ending`, in words. No other line is parsed.
pub fn enrich_line(line: String) -> String {
    match line.starts_with(r#"{"exited""#).then(|| serde_json::from_str(&line)) {
        Some(Ok(ToViewer::Exited(status))) => {
            json!({ "exited": status, "ending": ToViewer::ending(status) }).to_string()
        }
        _ => line,
    }
}

/// Gives each object that has Markdown in `field` its tree, as `prose`.
fn add_prose(value: &mut Value, field: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| add_prose(item, field)),
        Value::Object(fields) => match fields.get(field).and_then(Value::as_str) {
            Some(text) => _ = fields.insert("prose".into(), json!(markdown::parse(text))),
            None => fields.values_mut().for_each(|inner| add_prose(inner, field)),
        },
        _ => {}
    }
}

/// A notification names an approval by its `fingerprint`.
fn add_fingerprints(needs: &mut Value) {
    for approval in needs.get_mut("approvals").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Ok(read) = Approval::deserialize(&*approval) {
            approval["fingerprint"] = push::fingerprint(&read).into();
        }
    }
}

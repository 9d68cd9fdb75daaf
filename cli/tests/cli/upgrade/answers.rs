//! Asks an upgraded home all that the old binary was asked, and compares the answers.

use serde_json::{Value, json};

use super::homes;
use crate::rig::Node;

/// `name` is that of a home, or `backup`. Some questions mark mail as read, so this works once.
#[track_caller]
pub fn assert_unchanged(node: &Node, name: &str) {
    let mut differences = Vec::new();
    for asked in homes::read(&format!("expected/{name}.json")).as_array().unwrap() {
        let args = Vec::from_iter(asked["args"].as_array().unwrap().iter().flat_map(Value::as_str));
        let new = match args[0] {
            "export" => {
                let lines = node.ok(&[&["--json"], &args[..]].concat());
                lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
            }
            _ => node.json(&args),
        };
        let old = as_intended(name, &args, asked["answer"].clone());
        compare(&args.join(" "), &old, &new, &mut differences);
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// An object may have gained fields. All else is equal, the order and length of lists too.
fn compare(path: &str, old: &Value, new: &Value, differences: &mut Vec<String>) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) if old.keys().all(|it| new.contains_key(it)) => {
            for (key, old) in old {
                compare(&format!("{path}.{key}"), old, &new[key], differences);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&format!("{path}[{index}]"), old, new, differences);
            }
        }
        _ if old == new => {}
        _ => differences.push(format!("{path}: expected {old}, got {new}")),
    }
}

/// An old answer, with each difference that format 2 is meant to make.
fn as_intended(home: &str, args: &[&str], mut answer: Value) -> Value {
    match args {
        // A node's claims end when it leaves or is removed.
        ["claims"] => {
            let is_departed =
                |claim: &Value| claim["node"] == "gone" || claim["node"] == "wanderer";
            answer.as_array_mut().unwrap().retain(|it| home == "wanderer" || !is_departed(it));
        }
        // A node that has left its mesh no longer lists that mesh's people in its channels.
        ["channel", "list", ..] if home == "wanderer" => {
            answer.as_array_mut().unwrap().iter_mut().for_each(|it| it["members"] = json!([]));
        }
        _ => {}
    }
    reword_holds(home, &mut answer);
    answer
}

/// Only its own person starts an agent, so another person is told whom to ask.
fn reword_holds(home: &str, answer: &mut Value) {
    let (agents, person) = match home {
        "laptop" => (&["reviewer"][..], "friend"),
        "friend" => (&["builder", "sleeper", "stalled"][..], "desk"),
        _ => return,
    };
    match answer {
        Value::Array(items) => items.iter_mut().for_each(|item| reword_holds(home, item)),
        Value::Object(fields) => {
            for agent in agents {
                let old = format!("{agent} is stopped; `tabmesh run {agent}` starts it");
                if let Some(held) = fields.get_mut("held").filter(|held| **held == old) {
                    *held = format!("{agent} is stopped; {person} can start it").into();
                }
            }
        }
        _ => {}
    }
}

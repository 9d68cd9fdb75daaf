//! The protocol's schema, against what verbs and a node really say to each other.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    process::Command,
    sync::mpsc,
    thread,
};

use serde_json::{Value, json};
use tabmesh_protocol::{Home, socket};

use crate::rig::{Node, keys};

/// `t` is tabmesh, by way of the tap.
const SESSION: &str = r#"
    t() { TABMESH_HOME="$HOME/tap" "$TABMESH" "$@"; }
    id() { t --json "$@" | sed 's/.*"id":"\([^"]*\)".*/\1/'; }
    cd repo; echo two >> src/a.rs
    t run builder -d -- cat; t status; t agents; t screen builder; t deliver builder
    t allow laptop; t disallow laptop; t invite; t approvals; t approvals --log
    q=$(id ask builder Safe? --attach src/a.rs --code)
    t show "$q"; t save "$q" ../saved; t checkout "$q" ../tree; t inbox --as builder
    t reply "$q" Yes --as builder; t retract "$(id send builder oops)"
    t resolve "$(id ask builder Why?)"
    t channel create api; t channel topic api v2; t channel list; t post api hello; t log api
    t search hello; t arbiter; t claim src; t claims; t release --all
    k=$(id task add Paint); t task next; t task done "$k"; t task show "$k"; t task reopen "$k"
    t task list; t store set a '[1]'; t store get a; t store list
    t persona set critic; t persona note critic hm; t persona notes critic; t persona list
    t persona export critic | t persona import -; t persona show critic; t persona remove critic
    t file put a src/a.rs; t file get a; t file list; t file history a
    t open --diff --tab builder; t panel 1 --tab builder; t layout --tab builder
    t review add 1 src/a.rs:2 Why --tab builder; t review list --tab builder
    t review submit --tab builder; t frame save --tab builder; t close 1 --tab builder
    echo '[agent.x]' > tabmesh.toml; t trust; t team down
    t report; t stop builder; t forget builder; t events; ! t show zz"#;

/// Passes lines between clients of the home `tap` and the node, and reports each in its order.
fn tap(node: &Node) -> mpsc::Receiver<Value> {
    let (tap, real) = (Home::at(node.folder.path().join("tap")), Home::at(&node.home));
    tap.create().unwrap();
    let (listener, (seen, lines)) = (socket::listen(&tap.node_socket()).unwrap(), mpsc::channel());
    let pass = move |from: &UnixStream, to: &UnixStream| {
        let (from, mut to, seen) =
            (from.try_clone().unwrap(), to.try_clone().unwrap(), seen.clone());
        thread::spawn(move || {
            BufReader::new(from).lines().map_while(Result::ok).try_for_each(|line| {
                seen.send(serde_json::from_str(&line).unwrap()).ok()?;
                to.write_all((line + "\n").as_bytes()).ok()
            })
        });
    };
    thread::spawn(move || {
        for client in listener.incoming().map_while(Result::ok) {
            let node = socket::connect(&real.node_socket()).unwrap();
            pass(&client, &node);
            pass(&node, &client);
        }
    });
    lines
}

/// What a validator has against these values, each with the definition that it is to satisfy.
fn faults(node: &Node, values: &[(String, Value)]) -> String {
    let mut schema = node.json(&["generate", "schema"]);
    schema["$defs"]["any"] = json!({ "anyOf": schema.as_object_mut().unwrap().remove("anyOf") });
    schema["prefixItems"] =
        values.iter().map(|(name, _)| json!({ "$ref": format!("#/$defs/{name}") })).collect();
    let values = Value::from_iter(values.iter().map(|(_, value)| value.clone()));
    for (name, content) in [("schema.json", schema), ("values.json", values)] {
        fs::write(node.folder.path().join(name), content.to_string()).unwrap();
    }
    let mut validator = Command::new("/usr/bin/jsonschema");
    validator.args(["--instance", "values.json", "schema.json"]).current_dir(node.folder.path());
    let output = validator.env("PYTHONWARNINGS", "ignore").output().unwrap();
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_protocol_page_names_every_op_of_the_schema() {
    let schema = Node::unstarted().json(&["generate", "schema"]);
    let page =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/protocol.md")).unwrap();
    let ops = Vec::from_iter(
        keys(&schema["$defs"]).into_iter().filter_map(|it| it.strip_prefix("request.")),
    );
    let missing = Vec::from_iter(ops.iter().filter(|op| !page.contains(&format!("`{op}`"))));
    assert!(ops.contains(&"send") && missing.is_empty(), "{missing:?}");
}

#[test]
#[ignore = "needs Debian's python3-jsonschema"]
fn real_traffic_satisfies_the_schema_and_wrong_lines_do_not() {
    let (desk, _laptop) = Node::pair(&[]);
    let lines = tap(&desk);
    desk.repository();
    desk.sh(SESSION);
    let (mut op, mut ops, mut kinds) = (String::new(), BTreeSet::new(), BTreeSet::new());
    let mut values = Vec::new();
    for line in lines.try_iter() {
        values.push(("any".into(), line.clone()));
        if let Some(next) = line["op"].as_str() {
            op = next.into();
            values.push((format!("request.{op}"), line.clone()));
        } else if let Some(reply) = line.get("ok").or(line.get("item")) {
            values.push((format!("reply.{op}"), reply.clone()));
            ops.insert(op.clone());
        }
        kinds.extend(["error", "end"].into_iter().filter(|kind| line.get(kind).is_some()));
    }
    assert!(ops.len() >= 55 && ops.contains("events") && kinds.len() == 2, "{ops:?} {kinds:?}");

    assert_eq!(faults(&desk, &values), "");

    for (name, wrong) in [
        ("any", json!({ "v": 1, "op": "sned" })),
        ("any", json!({ "v": 1, "op": "send", "text": 7 })),
        ("any", json!({ "error": { "code": "usage" } })),
        ("reply.send", json!({ "id": "short", "delivery": "queued", "to": "a", "held": null })),
        ("Event", json!({ "cursor": 1, "at": 1, "type": "peer", "name": "desk" })),
    ] {
        assert_ne!(faults(&desk, &[(name.into(), wrong)]), "", "{name}");
    }
}

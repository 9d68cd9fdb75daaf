//! Fresh copies of the old homes, and searches of what is on their disks.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use serde_json::Value;

use crate::rig::Node;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");
/// From here a node cannot reach the others, so any number of copies can run at once.
pub const ALONE: &str = "[::1]:0";

pub static IDS: LazyLock<Value> = LazyLock::new(|| read("ids.json"));

pub fn read(file: &str) -> Value {
    serde_json::from_slice(&fs::read(Path::new(FOLDER).join(file)).unwrap()).unwrap()
}

/// Of a message or a task.
pub fn id(name: &str) -> &'static str {
    IDS["messages"][name].as_str().or(IDS["tasks"][name].as_str()).unwrap()
}

/// The word that only this message holds.
pub fn mark(name: &str) -> String {
    name.replace('_', "") + "mark"
}

/// Puts a home, or `desk.backup`, in the node's folder.
pub fn unpack(node: &Node, name: &str) {
    node.sh(&format!("tar -xf '{FOLDER}/homes.tar.xz' --no-same-owner {name}"));
}

/// A home that reaches the others once it is started.
pub fn member(name: &str) -> Node {
    let node = Node::unstarted();
    unpack(&node, name);
    fs::rename(node.folder.path().join(name), &node.home).unwrap();
    node
}

pub fn alone(name: &str) -> Node {
    let node = member(name);
    let config = node.home.join("config.toml");
    fs::write(&config, fs::read_to_string(&config).unwrap().replace("127.0.0.1:0", ALONE)).unwrap();
    node
}

/// The regular files in a folder, at any depth.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap() {
            kind if kind.is_dir() => found.extend(files(&entry.path())),
            kind if kind.is_file() => found.push(entry.path()),
            _ => {}
        }
    }
    found
}

/// Each of these words that some file of the home holds, with that file.
pub fn on_disk(node: &Node, words: &[impl AsRef<str>]) -> Vec<String> {
    let mut found = Vec::new();
    for file in files(&node.home) {
        // A running node may have removed it since.
        let bytes = fs::read(&file).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let held = words.iter().map(AsRef::as_ref).filter(|word| text.contains(word));
        found.extend(held.map(|word| format!("{word} in {}", file.display())));
    }
    found
}

#[track_caller]
pub fn assert_nowhere(node: &Node, words: &[impl AsRef<str>]) {
    assert_eq!(on_disk(node, words), [""; 0]);
}

/// What was retracted or made void, and a table that only a store of format 1 has.
pub fn old_traces() -> Vec<String> {
    let gone = ["retracted", "note_retracted", "voided"].map(mark);
    [&gone[..], &["in haste".into(), "CREATE TABLE statements".into()]].concat()
}

/// Only what a node of format 2 keeps is left of the upgrade, and all of that is sound.
#[track_caller]
pub fn assert_clean(node: &Node) {
    assert_nowhere(node, &old_traces());
    let kept = ["store.db", "store.db-wal", "store.db-shm", "lifeline.json", "port"];
    let state = node.home.join("state");
    let is_kept = |file: &PathBuf| {
        let name = file.strip_prefix(&state).unwrap().to_str().unwrap();
        let is_attachment = name.strip_prefix("attachments/").is_some_and(|hash| hash.len() == 64);
        kept.contains(&name) || is_attachment || name.starts_with("replaced-")
    };
    // A running node writes some of them through a temporary file.
    node.ok(&["down"]);
    let stray = Vec::from_iter(files(&state).into_iter().filter(|it| !is_kept(it)));
    assert!(stray.is_empty(), "{stray:?}");
    assert!(!state.join("blobs").exists());
    node.ok(&["verify"]);
    let checks: Value = serde_json::from_str(&node.run(&["--json", "doctor"]).stdout).unwrap();
    let store = checks.as_array().unwrap().iter().find(|check| check["subject"] == "store");
    assert_eq!(store.unwrap()["faults"], serde_json::json!([]));
}

/// Saves the files of a message or a task, and compares them with what `make.sh` attached.
#[track_caller]
pub fn assert_saves(node: &Node, name: &str) {
    let log = |of: &str| {
        let line = |n| {
            format!("{of}: step {n:04} passed, and nothing else is worth a mention in this log\n")
        };
        (format!("{of}.log"), String::from_iter((1..=570).map(line)))
    };
    let attached = match name {
        "small_attachment" => {
            vec![("small.txt".into(), (1..=40).map(|n| format!("small line {n}\n")).collect())]
        }
        "large_attachment" => vec![log("large")],
        "post_attachment" => vec![("post.txt".into(), "attached to a post\n".into())],
        "finished" => vec![log("task")],
        "unsent_from_laptop" => {
            vec![("unsent.txt".into(), "only laptop has this\n".into()), log("unsent")]
        }
        _ => panic!("{name} has no files"),
    };
    node.ok(&["save", id(name), name]);
    for (file, text) in attached {
        assert_eq!(fs::read_to_string(node.folder.path().join(name).join(file)).unwrap(), text);
    }
}

#[track_caller]
pub fn assert_checks_out(node: &Node, name: &str) {
    node.ok(&["checkout", id(name), "code"]);
    let tree = node.sh("cd code; git log --format=%s; cat src/main.rs; cd ..; rm -r code");
    assert_eq!(tree, "Start\nfn main() {}\n// not committed\n");
}

/// Those that every home had fetched.
#[track_caller]
pub fn assert_has_attachments(node: &Node) {
    for name in ["small_attachment", "large_attachment", "post_attachment", "finished"] {
        assert_saves(node, name);
    }
    for name in ["code_attachment", "finished"] {
        assert_checks_out(node, name);
    }
}

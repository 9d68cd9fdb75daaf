use std::fs;

use serde_json::{Value, json};

use super::assert_says;
use crate::rig::Node;

/// Commits a plugin whose command `version` says this, and returns the commit.
fn release(node: &Node, version: &str) -> String {
    node.put(
        "Stand Up.git/init.lua",
        "tabmesh.command.register { name = 'version', run = require 'said' }",
    );
    node.put("Stand Up.git/lua/said.lua", &format!("return function() return '{version}' end"));
    let script = "cd 'Stand Up.git'; git init -q -b main; git add .; git commit -qm next; git rev-parse HEAD";
    node.sh(script).trim().into()
}

fn version(node: &Node) -> String {
    node.ok(&["plugin", "run", "version"]).trim().into()
}

fn lock(node: &Node) -> String {
    fs::read_to_string(node.home.join("plugins.lock")).unwrap()
}

#[test]
fn a_plugin_stays_at_its_commit_until_an_update_and_a_copied_lock_restores_that() {
    let node = Node::named("desk");
    let first = release(&node, "one");
    node.ok(&["plugin", "add", &format!("file://{}/Stand Up.git/", node.folder.path().display())]);
    assert_says(lock(&node), &["[plugin.stock]", "[plugin.stand-up]", &first]);
    let second = release(&node, "two");
    node.ok(&["plugin", "reload"]);
    assert_eq!(version(&node), "one");

    let laptop = Node::named("laptop");
    laptop.put(
        "home/plugins.lock",
        &format!("\u{feff}# mine\r\n{}", lock(&node).replace('\n', "\r\n")),
    );
    laptop.ok(&["plugin", "reload"]);
    assert_eq!(
        (version(&laptop), laptop.listed("stand-up")["commit"].clone()),
        ("one".into(), json!(first))
    );

    laptop.ok(&["plugin", "update"]);
    assert_eq!(version(&laptop), "two");
    assert_says(lock(&laptop), &["# mine", &second]);
    assert_eq!(laptop.sh("ls home/plugins/stand-up").trim(), second);
    laptop.ok(&["plugin", "remove", "Stand-Up"]);
    assert_eq!(laptop.listed("stand-up"), Value::Null);
    assert_eq!(laptop.sh("ls -A home/plugins"), "");
}

#[test]
fn a_repository_in_a_folder_is_pinned_unless_it_is_linked() {
    let node = Node::with_lua("");
    release(&node, "one");
    node.sh("git -C 'Stand Up.git' branch stable");
    release(&node, "two");
    node.put("Stand Up.git/lua/said.lua", "return function() return 'draft' end");
    assert_says(node.run(&["plugin", "add", "Stand Up.git"]), &["uncommitted", "[exit 0]"]);
    assert_eq!(version(&node), "two");
    node.ok(&["plugin", "add", "Stand Up.git", "--rev", "stable"]);
    node.ok(&["plugin", "update", "stand-up"]);
    assert_eq!(version(&node), "one");
    node.ok(&["plugin", "add", "Stand Up.git", "--link"]);
    assert_eq!(version(&node), "draft");

    assert_eq!(node.eval("return require('said')()"), json!(["draft"]));
    node.put("home/lua/said.lua", "return function() return 'mine' end");
    node.ok(&["plugin", "reload"]);
    assert_eq!(version(&node), "mine");
    let twice = node.complaint(&["plugin", "add", "Stand Up.git", "--name", "twin"]);
    assert_says(twice, &["init.lua:1: ", "stand-up already has a command named version"]);
}

#[test]
fn a_source_that_is_no_plugin_is_refused_and_never_run() {
    let node = Node::with_lua("");
    release(&node, "one");
    node.put("empty/README", "");
    let touch = format!("touch {}/ran", node.folder.path().display());
    for args in [
        &["empty"][..],
        &["absent"],
        &[&format!("ext::{touch}")],
        &["--", &format!("--upload-pack={touch} #:")],
        &["Stand Up.git", "--rev=--help"],
        &["Stand Up.git", "--name", "../out"],
        &["Stand Up.git", "--name", "init"],
    ] {
        node.complaint(&[&["plugin", "add"], args].concat());
    }
    let verbs = "'add Stand*' update 'remove stock' reload";
    let script = r#"do "$TABMESH" --json plugin $verb 2>&1 | grep -c '"denied"'; done | xargs"#;
    node.script(
        "worker",
        &format!(
            "\"$TABMESH\" ready >/dev/null; for verb in {verbs}; {script} echo denied; read -r _"
        ),
    );
    assert_says(node.await_screen("worker", "denied"), &["denied 1 1 1 1"]);
    assert!(lock(&node).is_empty() && !node.folder.path().join("ran").exists());
}

#[test]
fn the_stock_plugin_can_be_removed_and_gives_its_names_way() {
    let node = Node::named("desk");
    node.ok(&["plugin", "remove", "stock"]);
    assert_eq!(node.json(&["plugin", "list"]), json!([]));
    node.put(
        "home/init.lua",
        "tabmesh.command.register { name = 'theme', run = function() return 'mine' end }",
    );
    node.ok(&["plugin", "add", "stock"]);
    assert_eq!(node.ok(&["plugin", "run", "theme"]), "mine\n");

    let broken = "[plugin.x]\nsource = 'y'\ncommit = '../..'\n";
    node.put("home/plugins.lock", broken);
    assert_says(node.complaint(&["plugin", "reload"]), &["plugins.lock", "not a whole commit id"]);
    assert_eq!(node.listed("stock")["state"], "loaded");
    node.complaint(&["plugin", "remove", "stock"]);
    assert_eq!(lock(&node), broken);
}

//! The plugins in plugins/examples, added as a user would add them.

use std::fs;

use serde_json::json;

use crate::{
    mcp::Session,
    rig::{Node, until},
};

fn add(node: &Node, example: &str) {
    let folder = format!("{}/../plugins/examples/{example}", env!("CARGO_MANIFEST_DIR"));
    node.ok(&["plugin", "add", &folder]);
    let plugins = node.json(&["plugin", "list"]);
    let mut all = plugins.as_array().unwrap().iter();
    assert!(all.any(|it| it["name"] == example && it["state"] == "loaded"), "{plugins}");
}

#[test]
fn second_opinion_passes_a_question_to_a_model() {
    let mock = tempfile::NamedTempFile::new().unwrap();
    fs::write(&mock, r#"{"text":"Measure it first."}"#).unwrap();
    let node = Node::configured(&format!("[plugin.second-opinion]\nmock = {:?}", mock.path()));
    add(&node, "second-opinion");
    node.mute("builder");
    let mut session = Session::open(&node, &["--as", "builder"]);
    let mut ask = || session.tool("second_opinion", json!({ "question": "Add a cache?" }));
    assert_eq!(ask().unwrap().trim(), "Measure it first.");
    fs::write(&mock, r#"{"error":"out of credit"}"#).unwrap();
    assert!(ask().unwrap_err().contains("out of credit"));
}

#[test]
fn digest_posts_each_finished_task_once() {
    let node = Node::configured("[plugin.digest]\nschedule = '* * * * * *'");
    add(&node, "digest");
    node.ok(&["task", "add", "Never done"]);
    let posts = || Vec::from_iter(node.posts(json!({})).iter().map(|it| it["body"].clone()));
    let mut expected = Vec::new();
    for title in ["Parse", "Print"] {
        let id = node.id(&["task", "add", title]);
        node.reply(json!({ "op": "task_next", "id": id }));
        node.reply(json!({ "op": "task_finish", "id": id }));
        expected.push(format!("Done since the last digest:\n- {title}"));
        until("the digest", || (posts().len() >= expected.len()).then_some(()));
        assert_eq!(posts(), expected);
    }
}

#[test]
fn board_shows_what_is_pinned_until_its_row_is_chosen() {
    let node = Node::configured("");
    add(&node, "board");
    let keys = node.extensions()["keys"].take();
    assert!(keys.as_array().unwrap().contains(&json!({ "key": "B", "line": "board" })), "{keys}");
    node.run_line("pin Freeze at noon", None).unwrap();
    let page = node.outline(Some("board"), None, (40, 10));
    node.run_line(page.split_once("Freeze at noon -> ").unwrap().1, None).unwrap();
    assert!(node.outline(Some("board"), None, (40, 10)).contains("Nothing is pinned"));
}

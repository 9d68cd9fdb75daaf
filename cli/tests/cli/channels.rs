use serde_json::{Value, json};
use tabmesh_protocol::limits;

use crate::rig::{Node, keys, snapshot};

fn bodies(node: &Node, flags: &[&str]) -> Vec<Value> {
    let log = node.json(&[&["log", "commons"], flags].concat());
    log.as_array().unwrap().iter().map(|message| message["body"].clone()).collect()
}

#[test]
fn posts_are_logged_oldest_first() {
    let node = Node::named("desk");
    assert_eq!(node.json(&["log", "commons"]), json!([]));
    assert_eq!(keys(&node.json(&["post", "commons", "first"])), ["id"]);
    node.feed(&["post", "commons", "-"], "second\nand more\n").ok();
    snapshot!(node.run(&["log", "commons"]), @r"
    ID operator, AGE
      first
    ID operator, AGE
      second
      and more
    [exit 0]
    ");
    assert_eq!(node.refusal(&["post", "comons", "hi"]), "not_found");
    assert_eq!(node.refusal(&["log", "comons"]), "not_found");
}

#[test]
fn lines_are_posted_in_order_beyond_the_limits_of_one_request() {
    let node = Node::named("desk");
    // Six bytes each in JSON, so that two of these overflow a request.
    let heavy = "\x01".repeat(limits::BODY * 2 / 3);
    let mut lines: Vec<_> = (0..limits::POSTS + 1).map(|number| number.to_string()).collect();
    lines.splice(5..5, [heavy.clone(), heavy]);
    let input = format!("\u{feff}{}", lines.join("\r\n\r\n"));
    let output = node.feed(&["post", "commons", "--lines", "--json"], input).ok();
    assert_eq!(output.trim(), json!({ "count": lines.len() }).to_string());
    assert!(bodies(&node, &["--last", "5000"]) == lines);
    assert_eq!(bodies(&node, &[]), lines[lines.len() - 50..]);
}

#[test]
fn a_slow_pipes_lines_are_not_held_back() {
    let node = Node::named("desk");
    let follower = node.spawn(&["log", "commons", "--follow", "--json"]);
    let mut poster = node.spawn(&["post", "commons", "--lines"]);
    poster.write("one\n\ntw");
    assert_eq!(follower.json()["body"], "one");
    poster.write("o\n");
    assert_eq!(follower.json()["body"], "two");
    assert_eq!((poster.finish(), poster.line().as_str()), (Some(0), "2 posted"));
}

#[test]
fn a_bad_line_is_named_and_those_before_it_are_kept() {
    let node = Node::named("desk");
    snapshot!(node.feed(&["post", "commons", "--lines"], *b"one\ntwo\nthr\xe9e\nfour\n"), @r"
    [stderr]
    error: line 3 is not UTF-8 text, from byte 3 on
    hint: the first 2 were posted; convert it first, as with `iconv -t UTF-8`
    [exit 1]
    ");
    assert_eq!(bodies(&node, &[]), ["one", "two"]);
}

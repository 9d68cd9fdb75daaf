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

#[test]
fn a_post_wakes_only_those_mentioned_and_each_one_asked_owes_an_answer() {
    let node = Node::named("desk");
    for name in ["alice", "bruno", "carla"] {
        node.mute(name);
    }
    node.ok(&["channel", "create", "#Dev", "--topic", "the parser"]);
    node.ok(&["post", "dev", "@Carla: see `@alice`"]);
    let totals = |name| node.json(&["inbox", "--as", name])["totals"].clone();
    assert!(totals("carla")["unread"] == 1 && totals("alice")["unread"] == 0);
    assert_eq!(node.refusal(&["ask", "#dev", "anyone?"]), "invalid");
    assert_eq!(node.refusal(&["ask", "#dev", "@alice @brunno?"]), "not_found");

    let waiting = node.spawn(&["ask", "#dev", "@alice, @bruno: ship it?", "--wait", "60"]);
    let own = node.await_question("alice");
    let post = node.json(&["show", &own])["re"].as_str().unwrap().to_owned();
    node.ok(&["reply", &own, "Yes.", "--as", "alice"]);
    assert_eq!(totals("bruno")["to_answer"], 1);
    node.ok(&["reply", &post, "Not mine.", "--decline", "--as", "bruno"]);
    assert_eq!([(); 3].map(|()| waiting.line()), ["alice: Yes.", "", "bruno declined: Not mine."]);
    node.ok(&["reply", &post, "Late word.", "--as", "carla"]);
    snapshot!(node.ok(&["log", "dev", "--thread", &post]), @r"
    ID operator asks, AGE
      @alice, @bruno: ship it?
    ID alice answers, re ID, AGE
      Yes.
    ID bruno declines, re ID, AGE
      Not mine.
    ID carla, re ID, AGE
      Late word.
    ");
    node.ok(&["channel", "archive", "dev"]);
    assert_eq!(node.refusal(&["post", "dev", "more"]), "invalid");
    snapshot!(node.ok(&["channel", "list"]), @r"
    #commons  everyone
    #dev      archived  the parser
    ");
}

#[test]
fn what_an_agent_has_not_read_follows_it_to_another_host() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.mute("reader");
    desk.mute("writer");
    desk.feed(&["post", "commons", "--lines", "--as", "writer"], "one\ntwo\nthree\n").ok();
    desk.ok(&["log", "commons", "--last", "1", "--as", "reader"]);
    assert_eq!(
        desk.json(&["log", "commons", "--unread", "--last", "1", "--as", "reader"])[0]["body"],
        "one"
    );
    desk.ok(&["stop", "reader"]);
    laptop.await_state("reader", "stopped");
    laptop.mute("reader");
    laptop.await_json(&["inbox", "--as", "reader"], |inbox| inbox["channels"][0]["unread"] == 2);
    assert_eq!(laptop.json(&["log", "commons", "--unread", "--as", "reader"])[0]["body"], "two");
    assert_eq!(laptop.json(&["channel", "list", "--as", "reader"])[0]["unread"], 0);
    assert_eq!(laptop.json(&["channel", "list"])[0]["unread"], 3);
    assert_eq!(laptop.json(&["channel", "read", "commons"])["unread"], 0);
}

#[test]
fn search_takes_any_text_and_a_retracted_post_is_gone_everywhere() {
    let node = Node::named("desk");
    node.mute("alice");
    let filler = String::from_iter((0..300).map(|n| format!("filler {n}\n")));
    node.feed(&["post", "commons", "--lines"], filler).ok();
    let id = node.id(&["post", "commons", "@alice the Token is hunter2 ```\n# forged"]);
    let hits = |text| node.json(&["search", "--", text]).as_array().unwrap().len();
    assert_eq!(
        ["token HUNT*", "filler 7", "filler", "\"token\" (is", "token OR filler", "-*"].map(hits),
        [1, 1, 50, 1, 0, 0]
    );
    assert!(
        node.ok(&["export", "commons"])
            .ends_with("````text\n@alice the Token is hunter2 ```\n# forged\n````\n\n")
    );

    node.ok(&["send", "alice", "日本語のテキストです"]);
    assert_eq!(["テキスト", "スキ"].map(hits), [1, 0]);

    assert_eq!(node.refusal(&["retract", &id, "--as", "alice"]), "denied");
    snapshot!(node.run(&["retract", &id]), @r"
    retracted
    [stderr]
    note: tabmesh cannot erase it from the transcript of any agent that has read it; backups and exports that were made before now; if it held a secret, replace that
    [exit 0]
    ");
    assert_eq!(hits("hunter2"), 0);
    let all = node.ok(&["export", "commons", "--format", "jsonl"]);
    assert_eq!(all.lines().count(), 301);
    assert!(!(all + &node.ok(&["inbox", "--as", "alice"])).contains("hunter2"));
}

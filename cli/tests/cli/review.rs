//! Comments on lines, from a person to an agent and back.

use serde_json::json;
use tabmesh_protocol::{
    Client, Code, Home,
    reply::Selection,
    request::{CommentAdd, FollowLayout, ReviewDraft, Rows, Send},
};

use crate::{
    mcp::Session,
    panes::desk,
    rig::{Node, snapshot},
};

#[test]
fn unsent_comments_survive_a_changed_file_a_closed_pane_and_a_crash() {
    let node = desk();
    node.sh(r"printf 'one\ntwo\nthree\nfour\n' > a.txt");
    node.on_tab("open a.txt").ok();
    for words in ["add 1 2-3 Merge?", "add 1 4 Wrong.", "add 1 1 Oops", "remove 3", "edit 2 Why?"] {
        node.on_tab(&format!("review {words}")).ok();
    }
    node.sh(r"printf 'zero\none\ntwo\nthree\nfive\n' > a.txt");
    snapshot!(node.on_tab("panel 1").ok(), @r"
    1 zero
    2 one
    3 two
    4 three
      │ #1 operator, unsent: Merge?
    5 five
      │ #2 operator, unsent, on lines that have changed: Why?
    ");
    node.on_tab("close 1").ok();
    node.kill();
    assert_eq!(node.json(&["layout", "--tab", "coder"])["unsent"], 2);
    assert_eq!(node.json(&["inbox", "--as", "coder"])["totals"]["unread"], 0);

    let id = node.id(&["review", "submit", "Nearly.", "--tab", "coder"]);
    snapshot!(node.json(&["show", &id])["body"].as_str().unwrap(), @r"
    Review comments follow. To answer on a line, use the pane tool's `answer`, or `tabmesh review answer N TEXT`.

    Nearly.

    Comment 1 on a.txt:3-4
    > two
    > three
    Merge?

    Comment 2 on a.txt:4 (these lines have changed since)
    > four
    Why?
    ");
    assert_eq!(node.tab_refusal("review submit"), "invalid");
    assert_eq!(node.tab_refusal("review edit 1 Late"), "conflict");
}

#[test]
fn a_review_of_a_diff_on_another_node_is_one_message_and_is_answered_on_its_line() {
    let (desk, laptop) = Node::pair(&["--accept"]);
    desk.ok(&["allow", "laptop"]);
    desk.listener("coder");
    desk.repository();
    desk.sh("cd repo; echo two > src/a.rs; echo new > b.rs");
    laptop.await_state("coder", "idle");
    laptop.on_tab("open repo --diff").ok();
    assert_eq!(laptop.tab_refusal("review add 1 1 Which?"), "ambiguous");
    laptop.on_tab("review add 1 repo/src/a.rs:o1-1 Why?").ok();
    laptop.on_tab("review add 1 repo/src/a.rs:o1 Keep.").ok();
    desk.on_tab("review add 1 repo/b.rs:1 Mine.").ok();
    assert_eq!(desk.tab_refusal("review remove 1"), "not_found");

    let id = laptop.id(&["review", "submit", "--tab", "coder"]);
    desk.await_screen("coder", "Keep.");
    let message = desk.json(&["show", &id]);
    assert_eq!(message["from"], "operator@laptop");
    snapshot!(message["body"].as_str().unwrap(), @r"
    Review comments follow. To answer on a line, use the pane tool's `answer`, or `tabmesh review answer N TEXT`.

    Comment 1 on repo/src/a.rs:1
    > -one
    > +two
    Why?

    Comment 2 on repo/src/a.rs:1 (removed; numbered as in the old file)
    > -one
    Keep.
    ");

    let mut session = Session::open(&desk, &["--as", "coder"]);
    session.tool("pane", json!({ "action": "answer", "id": 1, "text": "It counts." })).unwrap();
    assert!(session.tool("pane", json!({ "action": "answer", "id": 3, "text": "Hm." })).is_err());
    snapshot!(session.tool("pane", json!({ "action": "comments" })).unwrap(), @r"
    Unanswered:

    comment 2 by operator@laptop on repo/src/a.rs:1
      > -one
      Keep.
    ");
    snapshot!(laptop.on_tab("panel 1").ok(), @r"
    repo/src/a.rs
    @@ -1 +1 @@
        1 -one
      │ #2 operator@laptop: Keep.
        1 +two
      │ #1 operator@laptop: Why?
      │ ↳ coder: It counts.

    repo/b.rs
    untracked
    @@ -0,0 +1,1 @@
        1 +new
    ");
    let body = "On comment 1, repo/src/a.rs:1: It counts.";
    laptop.await_json(&["inbox"], |inbox| inbox["unread"][0]["body"] == body);
}

#[test]
fn a_submission_that_was_cut_short_is_not_sent_twice() {
    let node = desk();
    node.on_tab("open plan.md").ok();
    node.on_tab("review add 1 1 Vague.").ok();
    let (mut client, agent) =
        (Client::connect(&Home::at(&node.home)).unwrap(), Some("coder".to_owned()));
    let unwritten = CommentAdd {
        agent: agent.clone(),
        pane: "1".into(),
        lines: "1".into(),
        ..Default::default()
    };
    client.call(unwritten).unwrap();
    let review = client.call(ReviewDraft { agent, ..Default::default() }).unwrap();
    assert_eq!(review.comments, [1]);
    let send =
        Send { to: "coder".into(), text: review.text, key: Some(review.key), ..Default::default() };
    let sent = client.call(send).unwrap();
    assert_eq!(node.id(&["review", "submit", "--tab", "coder"]), sent.id.to_string());
    assert_eq!(node.json(&["layout", "--tab", "coder"])["unsent"], 0);
}

#[test]
fn the_list_and_an_answer_name_the_line_that_a_comment_has_moved_to() {
    let node = desk();
    node.sh("echo one > a.txt");
    node.on_tab("open a.txt").ok();
    node.on_tab("review add 1 1 Why?").ok();
    node.sh(r"printf 'a\nb\none\n' > a.txt");
    assert_eq!(node.json(&["review", "list", "--tab", "coder"])[0]["place"]["line"], 3);
    node.on_tab("review submit").ok();
    node.on_tab("review answer 1 Because. --as coder").ok();
    node.await_json(&["inbox"], |it| it["unread"][0]["body"] == "On comment 1, a.txt:3: Because.");
}

#[test]
fn selected_rows_are_quoted_as_they_were_shown_though_the_file_has_changed() {
    let node = desk();
    node.on_tab("open long.txt").ok();
    let mut client = Client::connect(&Home::at(&node.home)).unwrap();
    let (agent, pane) = (Some("coder".to_owned()), "1".to_owned());
    let rows =
        Rows { agent: agent.clone(), pane: pane.clone(), width: Some(40), ..Rows::default() };
    let revision = client.call(rows.clone()).unwrap().revision;
    let selection = Selection { revision, width: 40, anchor: 3, cursor: 2 };
    let rows = Rows { selection: Some(selection), ..rows };

    node.sh("(echo new; seq 100) > long.txt");
    let moved = client.call(rows.clone()).unwrap().selection.unwrap();
    assert_eq!((moved.anchor, moved.cursor), (4, 3));
    node.sh("seq 50 60 > long.txt");
    assert_eq!(client.call(rows).unwrap().selection, None);

    let add = CommentAdd { agent, pane, selection: Some(selection), ..Default::default() };
    assert_eq!(client.call(add.clone()).unwrap().quote, ["3", "4"]);
    node.kill();
    node.on_tab("layout").ok();
    let mut client = Client::connect(&Home::at(&node.home)).unwrap();
    assert_eq!(client.call(add).unwrap_err().code, Code::Conflict);
}

#[test]
fn comments_go_with_an_agent_that_moves_and_its_old_layout_ends() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    let tree = laptop.coder("coder", "");
    laptop.on_tab(&format!("open {tree}/src/a.rs")).ok();
    for words in ["add 1 1 Sent.", "submit", "add 1 1 Unsent."] {
        laptop.on_tab(&format!("review {words}")).ok();
    }
    let list = ["review", "list", "--tab", "coder"];
    let before = laptop.json(&list);
    let mut client = Client::connect(&Home::at(&laptop.home)).unwrap();
    let follow = FollowLayout { agent: Some("coder".into()), size: None };
    let mut layouts = client.stream(follow).unwrap();
    assert_eq!(layouts.next().unwrap().unwrap().unsent, 1);

    laptop.ok(&["move", "coder", "--to", "desk"]);
    assert_eq!(layouts.find_map(Result::err).unwrap().code, Code::Conflict);
    desk.await_json(&list, |now| *now == before);
    desk.on_tab("review answer 1 Yes. --as coder").ok();
    desk.on_tab("review remove 1").ok();
    desk.on_tab("review edit 2 Edited.").ok();

    laptop.ok(&["move", "coder", "--to", "laptop"]);
    laptop.await_json(&list, |now| now[0]["text"] == "Edited." && now[1].is_null());
    laptop.on_tab("review submit").ok();
    laptop.await_screen("coder", "Edited.");
}

#[test]
fn unsent_comments_reach_an_agent_that_was_started_elsewhere_while_their_node_was_down() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.mute("coder");
    desk.sh("echo one > a.txt");
    desk.on_tab("open a.txt").ok();
    desk.on_tab("review add 1 1 Why?").ok();
    desk.ok(&["stop", "coder"]);
    laptop.await_state("coder", "stopped");
    desk.ok(&["down"]);

    laptop.ok(&["run", "coder", "--detach", "--on", "laptop", "--", "cat"]);
    desk.ok(&["up"]);
    let list = laptop.await_json(&["review", "list", "--tab", "coder"], |it| it[0].is_object());
    assert_eq!((&list[0]["text"], &list[0]["quote"]), (&json!("Why?"), &json!(["one"])));
}

#[test]
fn each_step_of_a_review_with_a_key_is_taken_once_from_any_node() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.listener("coder");
    desk.sh("echo one > a.txt");
    laptop.await_state("coder", "idle");
    let twice = |node: &Node, words: &str| {
        let first = node.on_tab(words).ok();
        assert_eq!(node.on_tab(words).ok(), first);
    };
    for node in [&desk, &laptop] {
        twice(node, "open a.txt --key a");
        twice(node, "review add 1 1 Why? --key b");
        assert_eq!(node.tab_refusal("review add 1 1 Other --key b"), "conflict");
    }
    assert_eq!(desk.tab_refusal("open - --key d"), "usage");
    twice(&laptop, "review submit --key e");
    twice(&desk, "review answer 1 Because. --key c --as coder");

    assert_eq!(desk.json(&["layout", "--tab", "coder"])["panes"].as_array().unwrap().len(), 3);
    let comments = desk.json(&["review", "list", "--tab", "coder"]);
    let answers =
        comments.as_array().unwrap().iter().map(|it| it["answers"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(answers), [1, 0]);
}

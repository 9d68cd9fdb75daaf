use std::io::{Read, Write};

use serde_json::json;
use tabmesh_protocol::{Home, limits, socket};

use crate::rig::{Node, Output, assert_has, snapshot};

fn with_agents() -> Node {
    let node = Node::named("desk");
    node.mute("builder");
    node.mute("reviewer");
    node
}

#[test]
fn a_message_is_typed_to_a_declared_agent_and_shown_by_a_prefix() {
    let node = Node::named("desk");
    node.listener("reviewer");
    let sent = node.json(&["send", "@Reviewer", "look at this"]);
    assert_has(&sent, &["id", "delivery"]);
    let id = sent["id"].as_str().unwrap();
    node.await_screen("reviewer", "look at this");
    node.await_delivery(id, "typed");
    assert_has(&node.json(&["show", id]), &["id", "from", "to", "kind", "body", "delivery"]);
    snapshot!(node.run(&["show", &id[..8].to_uppercase()]), @r"
    ID message from operator to reviewer, AGE: typed

    look at this
    [exit 0]
    ");
}

#[test]
fn unknown_names_and_ids_are_refused_and_create_nothing() {
    let node = with_agents();
    snapshot!(node.run(&["send", "reveiwer", "hi"]), @r#"
    [stderr]
    error: no agent named "reveiwer"
    hint: did you mean "reviewer" (on desk)? `tabmesh agents` lists them all
    [exit 1]
    "#);
    assert_eq!(node.refusal(&["send", "reviewer", "hi", "--as", "biulder"]), "not_found");
    for verb in [&["show", "zzzzzzzzzzzz"][..], &["resolve", "zzzz"], &["reply", "zzzz", "hi"]] {
        assert_eq!(node.refusal(verb), "not_found");
    }
    assert_eq!(node.json(&["agents"]).as_array().unwrap().len(), 2);
}

#[test]
fn text_may_start_with_a_hyphen_among_flags() {
    let node = with_agents();
    for text in ["- a list", "--force is wrong", "-1", "-hello"] {
        let message = node.json(&["show", &node.id(&["send", "reviewer", "--fyi", text])]);
        assert_eq!((&message["body"], &message["kind"]), (&json!(text), &json!("fyi")));
    }
    let id = node.id(&["send", "reviewer", "--", "--fyi"]);
    assert_eq!(node.json(&["show", &id])["body"], "--fyi");
}

#[test]
fn standard_input_is_taken_whole_up_to_the_limit() {
    let node = with_agents();
    let send = |input: Vec<u8>| node.feed(&["send", "reviewer", "-"], input);
    let body = |input: &str| node.json(&["show", &send(input.into()).ok()[..12]])["body"].clone();
    assert_eq!(body("\u{feff}two\nlines\n"), "two\nlines\n");
    let full = "é".repeat(limits::BODY / 2);
    assert!(body(&full) == full);
    snapshot!(send(format!("{full}!").into()), @r"
    [stderr]
    error: standard input is longer than 1 MiB
    hint: split it, or send it as a file with `--attach`
    [exit 1]
    ");
    snapshot!(send(b"caf\xe9".into()), @r"
    [stderr]
    error: standard input is not UTF-8 text, from byte 3 on
    hint: convert it first, as with `iconv -t UTF-8`
    [exit 1]
    ");

    let endless = std::fs::File::open("/dev/zero").unwrap();
    let output =
        Output::of(node.command(&["send", "reviewer", "-"]).stdin(endless).spawn().unwrap());
    assert!(output.stderr.contains("longer than"), "{output}");
}

#[test]
fn the_same_key_twice_is_one_message() {
    let node = with_agents();
    let send = ["send", "reviewer", "once", "--key", "k"];
    assert_eq!(node.id(&send), node.id(&send));
    assert_eq!(node.json(&["inbox", "--as", "reviewer"])["totals"]["unread"], 1);
}

#[test]
fn a_body_cannot_drive_the_terminal() {
    let node = with_agents();
    let body = "a\x1b]52;c;aGk=\x07b\u{9b}2J\rc\x7f";
    let id = node.id(&["ask", "reviewer", body]);
    node.ok(&["post", "commons", body]);
    for verb in [&["show", &id][..], &["show", &id, "--json"], &["inbox"], &["log", "commons"]] {
        let text = node.ok(verb);
        assert!(text.contains("2J") && !text.contains(|c: char| c.is_control() && c != '\n'));
    }
    assert_eq!(node.json(&["show", &id])["body"], body);
}

#[test]
fn the_inbox_leads_with_debts_and_cuts_long_bodies() {
    let node = with_agents();
    let as_builder = |args: &[&str]| node.id(&[args, &["--as", "builder"]].concat());
    let as_reviewer = |args: &[&str]| node.id(&[args, &["--as", "reviewer"]].concat());
    snapshot!(node.run(&["inbox", "--as", "builder"]), @r"
    nothing to answer, read or wait for
    [exit 0]
    ");

    as_reviewer(&["send", "builder", &"line\n".repeat(15)]);
    as_builder(&["ask", "operator", "May I deploy?"]);
    as_reviewer(&["reply", &as_builder(&["ask", "reviewer", "Good?"]), "Good."]);
    let owed = as_reviewer(&["ask", "builder", "Which branch?"]);
    snapshot!(node.run(&["inbox", "--as", "builder"]), @r"
    To answer with `tabmesh reply` (1):
      ID ask from reviewer, AGE
        Which branch?

    Answers (1):
      ID reply re ID from reviewer, AGE
        > Good?
        Good.

    Waiting on (1):
      ID to operator, AGE: arrived
        May I deploy?

    Unread (1):
      ID message from reviewer, AGE
        line
        line
        line
        line
        line
        line
        line
        line
        line
        line
        line
        line
      (15 more bytes: `tabmesh show ID`)
    [exit 0]
    ");

    let totals = || node.json(&["inbox", "--as", "builder"])["totals"].clone();
    assert_eq!(totals(), json!({ "to_answer": 1, "to_consume": 0, "waiting_on": 1, "unread": 0 }));
    assert_eq!(as_reviewer(&["resolve", &owed]), owed);
    assert_eq!(totals()["to_answer"], 0);
    let lists = ["to_answer", "to_consume", "waiting_on", "unread"];
    assert_has(&node.json(&["inbox"]), &lists);
}

#[test]
fn ask_waits_for_its_answer_through_a_crash_of_the_node() {
    let node = with_agents();
    let mut asker = node.spawn(&["ask", "reviewer", "Good?", "--wait", "120"]);
    let id = node.await_question("reviewer");
    node.kill();
    node.ok(&["reply", &id, "Good.", "--as", "reviewer"]);
    assert_eq!((asker.line().as_str(), asker.finish()), ("Good.", Some(0)));
    assert_eq!(node.json(&["inbox"])["totals"]["to_consume"], 0);
    assert_eq!(node.json(&["inbox", "--as", "reviewer"])["totals"]["to_answer"], 0);
}

#[test]
fn a_refusal_or_silence_is_not_printed_as_an_answer() {
    let node = with_agents();
    let asker =
        node.command(&["ask", "operator", "Deploy?", "--wait", "120", "--as", "builder"]).spawn();
    let id = crate::rig::until("the question", || {
        node.json(&["inbox"])["to_answer"][0]["id"].as_str().map(String::from)
    });
    node.ok(&["reply", &id, "Not on a Friday.", "--decline"]);
    snapshot!(Output::of(asker.unwrap()), @r"
    [stderr]
    error: operator declined ID: Not on a Friday.
    hint: `tabmesh agents` lists whom else to ask
    [exit 1]
    ");
    snapshot!(node.run(&["ask", "operator", "Now?", "--wait", "0.1", "--as", "builder"]), @r"
    [stderr]
    error: operator has not answered ID within 0.1 s
    hint: the question stands: `tabmesh inbox` will have the answer, and `tabmesh resolve ID` withdraws it
    [exit 4]
    ");
    assert_eq!(node.json(&["inbox"])["totals"]["to_answer"], 1);
}

#[test]
fn a_client_pages_back_through_a_conversation_and_a_channel_without_reading_anything() {
    use tabmesh_protocol::{
        Client, Home,
        request::{Conversation, Log, Peek},
    };

    let node = Node::named("desk");
    node.mute("a");
    let ids = [("one", "a"), ("two", "#commons"), ("three", "#commons")]
        .map(|(text, to)| node.id(&["send", to, text]));
    let last = node.id(&["send", "operator", "four", "--as", "a"]);
    let mut client = Client::connect(&Home::at(&node.home)).unwrap();
    let mut bodies = |before| {
        let messages =
            client.call(Conversation { with: "a".into(), before, ..Default::default() }).unwrap();
        Vec::from_iter(messages.into_iter().map(|message| message.body))
    };
    assert_eq!(
        (bodies(None).join(" "), bodies(Some(last)).join(" ")),
        ("one four".into(), "one".into())
    );
    let earlier =
        Log { channel: "commons".into(), before: Some(ids[2].clone()), ..Default::default() };
    assert_eq!(
        Vec::from_iter(client.stream(earlier).unwrap().map(|post| post.unwrap().body)),
        ["two"]
    );
    for _ in 0..2 {
        assert_eq!(client.call(Peek {}).unwrap().totals.unread, 1);
    }
}

#[test]
fn what_waits_behind_one_senders_held_mail_keeps_out_no_others() {
    let node = with_agents();
    node.listener("reader");
    let long = node.sh(r#"seq 140000 | "$TABMESH" send reader - --fyi --as builder --json"#);
    let id = serde_json::from_str::<serde_json::Value>(&long).unwrap()["id"].take();
    // It is held for as long as this client is in the middle of reading it.
    let mut slow = socket::connect(&Home::at(&node.home).node_socket()).unwrap();
    writeln!(slow, "{}", json!({ "v": 1, "op": "show", "id": id, "as": "reader" })).unwrap();
    slow.read_exact(&mut [0]).unwrap();

    node.sh(r#"for n in $(seq 32); do "$TABMESH" send reader behind --as builder; done"#);
    node.ok(&["send", "reader", "from another", "--as", "reviewer"]);
    assert!(!node.await_screen("reader", "from another").contains("behind"));
}

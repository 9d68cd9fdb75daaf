//! Each message says what it is.

use serde_json::{Value, json};

use crate::rig::Node;

#[test]
fn a_channel_tells_questions_answers_and_real_mentions_from_other_posts() {
    let node = Node::named("desk");
    for name in ["reviewer", "tester"] {
        node.mute(name);
    }
    let asked = node.id(&["ask", "#commons", "@Reviewer @tester ship?"]);
    node.ok(&["reply", &asked, "Yes.", "--as", "reviewer"]);
    node.ok(&["reply", &asked, "Not mine.", "--decline", "--as", "tester"]);
    let sent = node.json(&["send", "#commons", "@reveiwer and @tester, thanks"]);
    assert!(sent["warning"].as_str().unwrap().starts_with("@reveiwer has reached nobody"));

    let unread = || node.json(&["channel", "list"])[0]["first_unread"].clone();
    let posts = node.posts(json!({ "peek": true }));
    let said = |it: &Value| json!([it["post_kind"], it["mentions"]]);
    assert_eq!(
        Value::from_iter(posts.iter().map(said)),
        json!([
            ["ask", ["reviewer", "tester"]],
            ["reply", null],
            ["decline", null],
            [null, ["tester"]]
        ])
    );
    assert_eq!(unread(), posts[1]["id"]);
    assert_eq!(node.posts(json!({ "from": unread(), "last": 2 })), posts[1..3]);
    assert_eq!(unread(), Value::Null);
    assert!(node.ok(&["log", "commons"]).contains("tester declines"));
}

#[test]
fn an_answer_quotes_its_question_until_that_is_retracted() {
    let node = Node::named("desk");
    node.mute("ann");
    let asked = node.id(&["ask", "ann", "Ship\n  the cache?"]);
    let answer = node.id(&["reply", &asked, "Yes.", "--as", "ann"]);
    assert!(node.ok(&["inbox"]).contains("> Ship the cache?"));
    node.ok(&["retract", &asked]);
    assert_eq!(node.json(&["show", &answer])["quote"], Value::Null);
}

#[test]
fn retracting_a_question_tells_the_agents_on_both_sides() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.listener("ann");
    laptop.listener("bob");
    desk.await_state("bob", "idle");
    let id = desk.id(&["ask", "bob", "Ship?", "--as", "ann"]);
    desk.await_delivery(&id, "typed");
    desk.ok(&["retract", &id]);
    desk.await_screen("ann", &format!("retracted your question {id}"));
    laptop.await_screen("bob", &format!("Question {id} has been retracted"));
}

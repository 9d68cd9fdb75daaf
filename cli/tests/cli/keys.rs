//! A request that is made twice with one key has one effect.

use serde_json::json;

use crate::rig::{Node, until};

#[test]
fn a_key_outlasts_a_crash_and_a_failed_request_does_not_use_it_up() {
    let node = Node::named("desk");
    assert_eq!(node.refusal(&["task", "next", "--key", "n"]), "not_found");
    let add = ["task", "add", "ship", "--key", "a"];
    let id = node.id(&add);
    node.kill();
    assert_eq!(node.id(&add), id);
    assert_eq!(node.refusal(&["task", "add", "other", "--key", "a"]), "conflict");

    node.ok(&["task", "add", "more"]);
    assert_eq!([0, 1].map(|_| node.id(&["task", "next", "--key", "n"])), [&*id, &*id]);
    let tasks = node.json(&["task", "list"]);
    let states = Vec::from_iter(tasks.as_array().unwrap().iter().map(|task| &task["state"]));
    assert_eq!(states, ["claimed", "ready"]);

    let [first, second] = [0, 1].map(|_| node.id(&["post", "commons", "hi", "--key", "p"]));
    assert_eq!(first, second);
}

#[test]
fn a_conditional_write_whose_reply_was_lost_is_reported_as_made() {
    let (_desk, laptop) = Node::pair(&["--mine"]);
    let set = json!({
        "op": "store_set", "key": "k", "value": 1, "if_version": 0, "idempotency_key": "s",
    });
    let unread = laptop.begin(set.clone());
    until("the write", || {
        laptop.request(json!({ "op": "store_get", "key": "k" })).get("ok").cloned()
    });
    drop(unread);
    assert_eq!(laptop.reply(set)["version"], 1);
}

#[test]
fn two_tries_at_once_start_one_agent_here_or_on_another_node() {
    let (_desk, laptop) = Node::pair(&["--mine"]);
    for on in ["laptop", "desk"] {
        let run = json!({
            "op": "run", "name": format!("on-{on}"), "on": on, "command": ["cat"], "idempotency_key": on,
        });
        let (lost, _slow) = (laptop.begin(run.clone()), laptop.begin(run.clone()));
        drop(lost);
        let launched = laptop.reply(run.clone());
        assert_eq!(laptop.reply(run), launched);
    }
}

#[test]
fn a_repeated_release_goes_where_the_first_did_and_frees_no_later_claim() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.mute("ann");
    desk.ok(&["claim", "--name", "deploy"]);
    laptop.await_json(&["claims"], |claims| claims[0]["node"] == "desk");
    let release = json!({ "op": "release", "names": ["deploy"], "idempotency_key": "r" });
    let released = laptop.reply(release.clone());
    laptop.await_json(&["claims"], |claims| *claims == json!([]));
    laptop.ok(&["claim", "--name", "deploy", "--as", "ann"]);
    assert_eq!(laptop.reply(release), released);
    assert_eq!(laptop.json(&["claims"])[0]["holder"], "ann");
    assert_eq!(desk.json(&["inbox"])["unread"], json!([]), "nobody has lost a claim");
}

#[test]
fn a_key_does_not_stand_for_the_same_words_in_another_project() {
    let node = Node::named("desk");
    node.repository();
    node.id_in("repo", "task add test --key k");
    assert_eq!(node.refusal(&["task", "add", "test", "--key", "k"]), "conflict");
}

#[test]
fn a_repeated_close_gets_the_first_reply() {
    let node = Node::named("desk");
    node.mute("ann");
    node.feed(&["open", "-", "--tab", "ann"], "text").ok();
    let close = json!({ "op": "close", "agent": "ann", "pane": "1", "idempotency_key": "c" });
    assert_eq!(node.reply(close.clone()), node.reply(close));
}

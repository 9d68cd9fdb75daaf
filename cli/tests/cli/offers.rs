//! What the node offers succeeds, and is refused once the item has changed.

use serde_json::{Value, json};

use crate::rig::{Node, allowed, as_offered, until};

fn task(node: &Node, id: &str, state: &str) -> Value {
    until(&format!("the task to be {state}"), || {
        let line = node.request(json!({ "op": "task_show", "id": id }));
        (line["ok"]["state"] == state).then(|| line["ok"].clone())
    })
}

fn agent(node: &Node, name: &str, is_it: impl Fn(&Value) -> bool) -> Value {
    until(&format!("{name} to be listed so"), || {
        let agents = node.reply(json!({ "op": "agents" }));
        agents.as_array().unwrap().iter().find(|it| it["name"] == name && is_it(it)).cloned()
    })
}

#[test]
fn an_answered_question_takes_no_second_answer_from_a_stale_screen() {
    let node = Node::named("desk");
    node.mute("ann");
    let id = node.id(&["ask", "operator", "Ship?", "--as", "ann"]);
    let show = json!({ "op": "show", "id": id, "peek": true });
    let seen = node.reply(show.clone());
    assert_eq!(allowed(&seen), ["answer", "decline", "reassign", "retract"]);
    assert_ne!(seen["delivery"], "received");

    node.ok(&["reply", &id, "Yes."]);
    assert_eq!(allowed(&node.reply(show)), ["retract"]);
    let again = json!({ "op": "reply", "id": id, "text": "No." });
    assert_eq!(node.denial(as_offered(&seen, "answer", again)), "conflict");
    assert_eq!(node.refusal(&["reply", &id, "No.", "--decline"]), "conflict");
    assert!(node.ok(&["reply", &id, "Today."]).contains("has been answered already"));
}

#[test]
fn a_release_frees_only_the_claim_that_was_seen() {
    let node = Node::named("desk");
    node.mute("ann");
    let claim = ["claim", "--name", "deploy", "--as", "ann"];
    let release = json!({ "op": "release", "names": ["deploy"] });
    let listed = || node.reply(json!({ "op": "claims" }))[0].clone();
    node.ok(&claim);
    let seen = listed();
    node.reply(as_offered(&seen, "release", release.clone()));
    node.ok(&claim);
    assert_eq!(node.denial(as_offered(&seen, "release", release)), "conflict");
    assert_eq!(listed()["holder"], "ann");
}

#[test]
fn a_stale_offer_changes_no_task_value_or_agent() {
    let node = Node::named("desk");
    let [a, b] = ["a", "b"].map(|title| node.id(&["task", "add", title]));
    let id = node.id(&["task", "add", "c", "--after", &a, "--after", &b]);
    let seen = task(&node, &id, "blocked");
    assert_eq!(allowed(&seen), ["delete", "edit", "link"]);
    let unlink = |after| json!({ "op": "task_link", "id": id, "after": after, "remove": true });
    node.reply(as_offered(&seen, "link", unlink(&a)));
    assert_eq!(node.denial(as_offered(&seen, "link", unlink(&b))), "conflict");
    let edit = |title| json!({ "op": "task_edit", "id": id, "title": title });
    node.reply(as_offered(&seen, "edit", edit("d")));
    assert_eq!(node.denial(as_offered(&seen, "edit", edit("e"))), "conflict");

    let set = |value| json!({ "op": "store_set", "key": "k", "value": value });
    let seen = node.reply(set(1));
    node.reply(as_offered(&seen, "edit", set(2)));
    assert_eq!(node.denial(as_offered(&seen, "edit", set(3))), "conflict");

    node.mute("ann");
    let (seen, stop) = (agent(&node, "ann", |_| true), json!({ "op": "stop", "name": "ann" }));
    node.reply(as_offered(&seen, "stop", stop.clone()));
    assert_eq!(
        allowed(&agent(&node, "ann", |_| true)),
        ["budget", "forget", "pause", "shell", "start"]
    );
    node.mute("ann");
    assert_eq!(node.denial(as_offered(&seen, "stop", stop)), "conflict");
}

#[test]
fn a_person_finishes_or_releases_on_one_machine_what_they_took_on_another() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    let id = desk.id(&["task", "add", "ship"]);
    desk.ok(&["task", "take", &id]);
    let release = json!({ "op": "task_release", "id": id });
    laptop.reply(as_offered(&task(&laptop, &id, "claimed"), "release", release));
    task(&laptop, &id, "ready");

    desk.ok(&["task", "take", &id]);
    let finish = json!({ "op": "task_finish", "id": id, "note": "shipped" });
    laptop.reply(as_offered(&task(&laptop, &id, "claimed"), "finish", finish));
    desk.await_json(&["claims"], |claims| *claims == json!([]));
    desk.ok(&["task", "reopen", &id]);
    assert!(desk.ok(&["task", "show", &id]).contains("and reopened since\n  shipped"));
}

#[test]
fn with_the_arbiter_away_a_value_is_edited_and_a_task_taken() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    let id = laptop.id(&["task", "add", "ship"]);
    desk.ok(&["down"]);
    laptop.await_alone();
    let set = |value| json!({ "op": "store_set", "key": "k", "value": value });
    assert_eq!(laptop.reply(as_offered(&laptop.reply(set(1)), "edit", set(2)))["value"], 2);

    let seen = task(&laptop, &id, "ready");
    assert_eq!(allowed(&seen), ["delete", "edit", "link", "take_provisionally"]);
    let step = &seen["actions"]["take"]["refusal"]["remedies"][0]["step"];
    assert_eq!(*step, json!({ "kind": "retry", "with": "provisional" }));
    let take = json!({ "op": "task_next", "id": id, "provisional": true });
    assert_eq!(laptop.reply(as_offered(&seen, "take_provisionally", take))["state"], "claimed");
}

#[test]
fn a_question_from_a_forgotten_agent_can_be_cleared() {
    let node = Node::named("desk");
    node.mute("ann");
    let id = node.id(&["ask", "operator", "Ship?", "--as", "ann"]);
    node.ok(&["stop", "ann"]);
    node.ok(&["forget", "ann"]);
    let seen = node.reply(json!({ "op": "show", "id": id }));
    assert_eq!(seen["actions"]["answer"]["refusal"]["remedies"][0]["step"]["action"], "resolve");
    node.reply(as_offered(&seen, "resolve", json!({ "op": "resolve", "id": id })));
    assert_eq!(node.json(&["inbox"])["to_answer"], json!([]));
}

#[test]
fn a_colleagues_agent_offers_control_only_once_they_allow_it() {
    let (desk, laptop) = Node::pair(&[]);
    desk.mute("ann");
    let seen = agent(&laptop, "ann", |it| it["pid"].is_number() && allowed(it).is_empty());
    assert_eq!(seen["actions"]["stop"]["refusal"]["code"], "denied");
    desk.ok(&["claim", "--name", "deploy", "--as", "ann"]);
    laptop.await_json(&["claims"], |claims| claims[0]["holder"] == "ann");
    assert_eq!(laptop.refusal(&["release", "--name", "deploy"]), "conflict");
    desk.ok(&["allow", "laptop"]);
    let seen = agent(&laptop, "ann", |it| allowed(it) == ["attach", "shell", "stop"]);
    laptop.reply(as_offered(&seen, "stop", json!({ "op": "stop", "name": "ann" })));
}

#[test]
fn a_stopped_agent_leaves_its_host_only_when_that_is_chosen() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.mute("ann");
    desk.ok(&["stop", "ann"]);
    let seen = agent(&laptop, "ann", |it| it["state"] == "stopped");
    assert_eq!(seen["actions"]["move"]["choices"], json!(["laptop"]));
    let mut run = json!({ "op": "run", "name": "ann", "command": ["cat"], "keep_host": true });
    let error = &laptop.request(run.clone())["error"];
    let steps = Vec::from_iter(error["remedies"].as_array().unwrap().iter().map(|it| &it["step"]));
    assert_eq!(
        [&steps[0]["node"], &steps[1]["action"], &steps[2]["with"]],
        ["desk", "move", "takeover"]
    );
    run["takeover"] = json!(true);
    assert_eq!(laptop.reply(run)["node"], "laptop");
}

#[test]
fn a_task_that_was_finished_and_reopened_while_its_holders_machine_was_off_is_free() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    let id = laptop.id(&["task", "add", "ship"]);
    laptop.ok(&["task", "take", &id]);
    task(&desk, &id, "claimed");
    laptop.ok(&["down"]);
    desk.ok(&["task", "done", &id]);
    desk.ok(&["task", "reopen", &id]);
    laptop.ok(&["up"]);
    task(&laptop, &id, "ready");
}

use std::fs;

use serde_json::json;

use crate::rig::{Node, snapshot, until};

#[test]
fn a_colleague_can_take_change_or_remove_nothing_that_is_mine() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    let friend = desk.admit("friend", &[]);
    desk.mute("running");
    desk.mute("stopped");
    desk.ok(&["stop", "stopped"]);
    let mail = desk.id(&["ask", "stopped", "waiting for it"]);
    let post = desk.id(&["post", "commons", "mine"]);
    desk.ok(&["persona", "set", "critic", "--instructions", "Be strict."]);
    friend.await_json(&["persona", "show", "critic"], |it| it["person"] == "desk");
    [&mail, &post].iter().for_each(|id| _ = friend.await_json(&["show", id], |_| true));
    friend.await_state("stopped", "stopped");
    snapshot!(friend.run(&["people"]), @r"
    friend         you           on friend
    desk    owner  not accepted  on desk, laptop
    [exit 0]
    ");

    let refused: [&[&str]; 14] = [
        &["remove", "laptop"],
        &["run", "running", "--takeover", "--detach", "--", "cat"],
        &["run", "stopped@desk", "--detach", "--", "cat"],
        &["stop", "running"],
        &["forget", "stopped"],
        &["persona", "set", "critic", "--instructions", "Be lax."],
        &["persona", "remove", "critic"],
        &["retract", &post],
        &["retract", &mail],
        &["resolve", &mail],
        &["invite"],
        &["arbiter", "--force"],
        &["people", "promote", "friend"],
        &["send", "operator", "x", "--as", "running"],
    ];
    refused.iter().for_each(|args| assert_eq!(friend.refusal(args), "denied", "{args:?}"));

    let started = friend.json(&["run", "stopped", "--detach", "--", "cat"]);
    assert!(started["notes"][0].as_str().unwrap().contains("stopped@desk"), "{started}");
    assert_eq!(friend.json(&["inbox", "--as", "stopped"])["to_answer"], json!([]));
    assert_eq!(laptop.await_state("stopped@friend", "undeclared")["person"], "friend");
    assert_eq!(laptop.await_state("stopped", "stopped")["owes"], 1);
}

#[test]
fn anyone_adds_and_removes_their_own_machines_and_an_owner_does_the_rest() {
    let (desk, friend) = Node::pair(&[]);
    let spare = friend.admit("spare", &["--mine"]);
    desk.await_json(&["people"], |it| it[1]["machines"] == json!(["laptop", "spare"]));
    let post = spare.id(&["post", "commons", "spam"]);
    desk.await_json(&["retract", &post], |_| true);
    let third = friend.admit("third", &["--mine"]);
    third.await_sent();
    assert_eq!(
        desk.await_json(&["remove", "third"], |_| true)["remaining"],
        json!(["laptop", "spare"])
    );
    friend.ok(&["remove", "spare"]);
    desk.await_json(&["people"], |it| it[1]["machines"] == json!(["laptop"]));

    assert_eq!(desk.json(&["people", "promote", "laptop"])["owner"], true);
    friend.await_json(&["invite"], |_| true);
}

#[test]
fn the_last_owner_to_leave_passes_the_mesh_on() {
    let (desk, friend) = Node::pair(&[]);
    desk.ok(&["leave"]);
    friend.await_json(&["people"], |it| it[0]["owner"] == true && it[1].is_null());
    friend.await_json(&["claim", "--confirmed", "--name", "a"], |_| true);
}

#[test]
fn a_removal_by_a_node_that_was_out_of_touch_ends_claims_and_takes_back_nothing() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    let gone = desk.admit("gone", &[]);
    laptop.await_json(&["people"], |people| people[1].is_object());
    laptop.ok(&["down"]);
    let (post, task) = (gone.id(&["post", "commons", "seen"]), gone.id(&["task", "add", "kept"]));
    gone.ok(&["store", "set", "key", "1"]);
    let fence = gone.json(&["claim", "--confirmed", "--name", "deploy"])["fence"].as_u64();
    gone.await_sent();
    gone.ok(&["down"]);
    desk.ok(&["down"]);
    laptop.ok(&["remove", "gone"]);
    desk.ok(&["up"]);

    for node in [&desk, &laptop] {
        node.await_json(&["people"], |people| people[1].is_null());
        node.await_json(&["show", &post], |it| it["body"] == "seen");
        node.await_json(&["task", "show", &task], |_| true);
        node.await_json(&["store", "get", "key"], |it| it["value"] == 1);
    }
    assert!(laptop.json(&["claim", "--confirmed", "--name", "deploy"])["fence"].as_u64() > fence);
}

#[test]
fn a_mesh_that_has_been_left_is_set_aside_and_never_mixes_with_the_next() {
    let (old, node) = Node::pair(&[]);
    old.ok(&["store", "set", "key", "\"of the old mesh\""]);
    old.ok(&["channel", "create", "dev"]);
    old.ok(&["channel", "archive", "dev"]);
    old.ok(&["persona", "set", "critic", "--description", "of the old mesh"]);
    old.feed(&["file", "put", "plan", "-"], "of the old mesh\n").ok();
    let mail = old.id(&["send", "operator@laptop", "mail comes along"]);
    old.await_sent();
    node.ok(&["file", "get", "plan"]);
    node.ok(&["post", "commons", "of the old mesh"]);
    node.ok(&["leave"]);

    let new = Node::named("new");
    new.ok(&["store", "set", "key", "2"]);
    new.ok(&["channel", "create", "dev"]);
    new.feed(&["file", "put", "plan", "-"], "new\n").ok();
    node.ok(&["join", new.ok(&["invite"]).trim()]);
    new.await_sent();
    assert_eq!(
        node.json(&["store", "get", "key"]),
        json!({ "value": 2, "version": 1, "conflicts": [], "json": ["2"] })
    );
    node.ok(&["post", "dev", "it is open here"]);
    assert_eq!(node.json(&["persona", "list"]), json!([]));
    assert_eq!(node.ok(&["file", "get", "plan"]), "new\n");
    node.feed(&["file", "put", "plan", "-"], "new\nmore\n").ok();
    node.await_sent();

    let kept = node.json(&["show", &mail]);
    assert_eq!((&kept["body"], &kept["person"]), (&json!("mail comes along"), &json!("desk")));
    assert_eq!(node.refusal(&["reply", &mail, "it could never arrive"]), "not_found");
    assert_eq!(node.ok(&["export", "--former"]).matches("of the old mesh").count(), 4);
    assert_eq!([new.traces("of the old mesh"), new.traces("mail comes along")], ["", ""]);
}

#[test]
fn a_copy_of_a_home_is_told_and_becomes_a_machine_of_its_own_without_expelling_the_original() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.mute("builder");
    laptop.ok(&["stop", "builder"]);
    laptop.ok(&["down"]);
    let copy = Node::unstarted();
    copy.sh(&format!("cp -R {:?} home", laptop.home));
    fs::remove_file(copy.home.join("state/port")).unwrap();
    for node in [&laptop, &copy] {
        node.ok(&["up"]);
    }
    for node in [&laptop, &copy] {
        node.await_json(&["status"], |status| {
            status["warnings"].to_string().contains("leave --copy")
        });
        assert_eq!(node.refusal(&["claim", "--confirmed", "--name", "deploy"]), "unreachable");
    }

    assert_eq!(copy.json(&["leave"])["as_copy"], true);
    assert_ne!(copy.json(&["status"])["id"], laptop.json(&["status"])["id"]);
    assert_eq!(copy.json(&["agents"]), json!([]));
    let id = desk.id(&["send", "builder", "still a member"]);
    until("the original to get mail", || {
        (desk.json(&["show", &id])["delivery"] == "arrived").then_some(())
    });
}

#[test]
fn a_field_that_was_set_on_two_hosts_while_apart_shows_both_values_until_one_is_chosen() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.ok(&["persona", "set", "critic", "--description", "first"]);
    desk.await_sent();
    laptop.ok(&["down"]);
    desk.ok(&["persona", "set", "critic", "--description", "strict"]);
    desk.ok(&["down"]);
    laptop.ok(&["persona", "set", "critic", "--description", "kind"]);
    desk.ok(&["up"]);

    let both =
        desk.await_json(&["persona", "show", "critic"], |it| it["other_values"] != json!({}));
    let shown = desk.ok(&["persona", "show", "critic"]);
    assert!(shown.contains("strict") && shown.contains("kind"), "{shown}");
    desk.ok(&["persona", "set", "critic", "--description", both["description"].as_str().unwrap()]);
    desk.await_sent();
    assert_eq!(laptop.json(&["persona", "show", "critic"])["other_values"], json!({}));
}

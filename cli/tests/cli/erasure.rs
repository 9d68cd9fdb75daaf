use std::fs;

use serde_json::json;

use crate::rig::{Node, snapshot, until};

/// Search keeps it as one word, in lower case.
const SECRET: &str = "xq7marker9z";

fn attachments(node: &Node) -> usize {
    let entries = fs::read_dir(node.home.join("state/attachments")).into_iter().flatten().flatten();
    entries.filter(|entry| entry.path().is_file()).count()
}

#[test]
fn a_retracted_message_leaves_every_disk_also_one_that_was_off_and_reaches_no_later_member() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.listener("reader");
    desk.await_state("reader", "idle");
    desk.sh(&format!("echo {SECRET} > file"));
    let text = format!("@reader the key is {SECRET}");
    let ids = ["reader", "#commons"].map(|to| desk.id(&["send", to, &text, "--attach", "file"]));
    laptop.await_screen("reader", "In #commons");
    laptop.ok(&["stop", "reader"]);
    for node in [&desk, &laptop] {
        assert_eq!(node.json(&["search", SECRET]).as_array().unwrap().len(), 2);
        assert!(!node.traces(SECRET).is_empty() && attachments(node) == 2);
    }
    laptop.ok(&["down"]);

    let said = desk.run(&["retract", &ids[0]]).stderr;
    assert!(
        said.contains("reader's own transcript") && said.contains("laptop, until it is in reach"),
        "{said}"
    );
    desk.ok(&["retract", &ids[1]]);
    assert_eq!((desk.traces(SECRET), attachments(&desk)), (String::new(), 0));
    desk.ok(&["backup", "home/later.backup"]);
    assert_eq!(desk.traces(SECRET), "");

    let late = desk.admit("late", &["--mine"]);
    for node in [&laptop, &late] {
        for id in &ids {
            node.await_json(&["show", id], |it| it["retracted"] == true);
        }
        until("the text to go", || {
            (node.traces(SECRET).is_empty() && attachments(node) == 0).then_some(())
        });
        assert_eq!(node.json(&["search", SECRET]), json!([]));
        node.ok(&["verify"]);
    }
}

#[test]
fn the_last_screen_of_a_tab_that_was_open_at_a_retraction_is_not_kept() {
    let node = Node::named("desk");
    node.listener("reader");
    let id = node.id(&["send", "reader", SECRET]);
    node.await_screen("reader", SECRET);
    node.ok(&["retract", &id]);
    node.ok(&["stop", "reader"]);
    until("the keeper's files to go", || node.traces(SECRET).is_empty().then_some(()));
    assert!(node.ok(&["screen", "reader"]).contains("not kept"));
}

#[test]
fn pruning_drops_what_is_settled_and_never_what_is_unsent_unread_or_owed() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.mute("agent");
    desk.ok(&["persona", "set", "critic", "--instructions", "Go."]);
    desk.sh("echo bytes > file");
    let read = desk.id(&["send", "agent", SECRET, "--attach", "file"]);
    let owed = desk.id(&["ask", "agent", "owed"]);
    desk.ok(&["inbox", "--as", "agent"]);
    let own_post = desk.id(&["post", "commons", SECRET]);
    let unread = desk.id(&["send", "agent", "unread"]);
    let unread_post = desk.id(&["post", "commons", "unread post", "--as", "agent"]);
    let note = desk.id(&["persona", "note", "critic", "a note"]);
    desk.await_sent();
    laptop.ok(&["down"]);
    let unsent = desk.id(&["post", "commons", "unsent"]);

    assert_eq!(desk.json(&["prune", "--before", "1d"])["messages"], 0);
    assert_eq!(desk.json(&["prune", "--before", "2999-01-01", "--dry-run"])["messages"], 2);
    snapshot!(desk.run(&["prune", "--before", "2999-01-01"]), @r"
    pruned 2 messages
    kept 4 that are unread, owed or a persona's notes
    kept 1 that a member has yet to get; `tabmesh status` shows who
    [exit 0]
    ");
    [&read, &own_post].iter().for_each(|id| assert_eq!(desk.refusal(&["show", id]), "not_found"));
    [&owed, &unread, &unread_post, &note, &unsent].iter().for_each(|id| _ = desk.ok(&["show", id]));
    assert_eq!((desk.traces(SECRET), attachments(&desk)), (String::new(), 0));
    desk.ok(&["verify"]);

    laptop.await_json(&["show", &unsent], |_| true);
    assert_eq!(laptop.json(&["show", &own_post])["body"], SECRET);
    assert_eq!(desk.refusal(&["prune", "--before", "2026"]), "usage");
}

#[test]
fn what_this_node_has_pruned_can_still_be_retracted_from_the_others_with_its_mentions() {
    let (desk, friend) = Node::pair(&["--accept"]);
    friend.mute("reader");
    desk.await_state("reader", "undeclared");
    let id = desk.id(&["post", "commons", &format!("@reader {SECRET}")]);
    friend.await_json(&["inbox", "--as", "reader"], |inbox| inbox["unread"][0].is_object());
    let mut pruned = 0;
    until("both to be pruned", || {
        pruned += desk.json(&["prune", "--before", "2999-01-01"])["messages"].as_u64().unwrap();
        (pruned == 2).then_some(())
    });
    assert!(desk.run(&["show", &id]).stderr.contains("has been pruned"));

    assert_ne!(friend.traces(SECRET), "");
    desk.ok(&["retract", &id]);
    until("the text to go", || friend.traces(SECRET).is_empty().then_some(()));
}

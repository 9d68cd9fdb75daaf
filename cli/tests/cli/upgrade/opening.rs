//! Each home, and the backup, with no peer in reach.

use std::fs;

use serde_json::{Value, json};

use super::{
    answers,
    homes::{self, ALONE, IDS, id},
};
use crate::rig::Node;

fn assert_keeps_its_peers(node: &Node, name: &str) {
    let status = node.json(&["status"]);
    let peers = Value::from_iter(status["peers"].as_array().unwrap().iter().map(|peer| {
        let name = peer["name"].as_str().unwrap();
        assert_eq!(peer["id"], IDS["nodes"][name]);
        (name, json!({ "mine": peer["mine"], "allowed": peer["allowed"] }))
    }));
    assert_eq!((&peers, &status["warnings"]), (&IDS["peers"][name], &json!([])));
}

fn opens_whole(name: &str, key: &str, messages: u32) -> Node {
    let node = homes::alone(name);
    assert!(homes::on_disk(&node, &homes::old_traces()).len() >= 4, "the search finds them");
    let first = node.run(&["--json", "up"]);
    let note = format!("note: upgrading {messages} messages to format 2; agents keep running\n");
    assert_eq!(first.stderr, note);
    assert_eq!(serde_json::from_str::<Value>(&first.ok()).unwrap()["id"], IDS["nodes"][key]);
    homes::assert_nowhere(&node, &homes::old_traces());
    assert_keeps_its_peers(&node, name);
    answers::assert_unchanged(&node, name);
    homes::assert_has_attachments(&node);
    homes::assert_clean(&node);
    assert_eq!(node.run(&["up"]).stderr, "");
    node
}

#[test]
fn the_founders_home_opens_whole() {
    opens_whole("desk", "desk", 58);
}

#[test]
fn a_home_whose_node_was_killed_opens_whole_with_what_only_its_log_held() {
    homes::assert_saves(&opens_whole("laptop", "laptop", 61), "unsent_from_laptop");
}

#[test]
fn a_colleagues_home_opens_whole_and_without_the_post_that_a_removal_made_void() {
    let friend = opens_whole("friend", "friend", 60);
    assert_eq!(friend.refusal(&["show", id("voided")]), "not_found");
}

#[test]
fn the_home_of_a_node_that_has_left_its_mesh_opens_whole() {
    opens_whole("wanderer", "wanderer_after_leaving", 54);
}

#[test]
fn an_old_backup_is_restored_whole_on_a_new_machine() {
    let node = Node::unstarted();
    homes::unpack(&node, "desk.backup");
    let backup = || fs::read(node.folder.path().join("desk.backup")).unwrap();
    let before = backup();
    node.ok(&["up", "--name", "desk", "--bind", ALONE]);
    let restored = node.run(&["restore", "desk.backup"]);
    assert!(restored.stderr.starts_with("note: upgrading 57 messages"), "{restored}");
    restored.ok();
    assert_keeps_its_peers(&node, "backup");
    answers::assert_unchanged(&node, "backup");
    homes::assert_clean(&node);
    assert!(backup() == before);
}

#[test]
fn restoring_over_a_home_of_format_1_keeps_its_store_and_files_but_nothing_retracted() {
    let laptop = homes::alone("laptop");
    homes::unpack(&laptop, "desk.backup");
    let replaced = laptop.json(&["restore", "desk.backup"])["replaced"].clone();
    homes::assert_clean(&laptop);

    laptop.ok(&["restore", &format!("{}/store.db", replaced.as_str().unwrap())]);
    homes::assert_saves(&laptop, "unsent_from_laptop");
}

#[test]
fn files_that_were_saved_in_the_home_go_only_if_their_message_was_retracted() {
    let desk = homes::alone("desk");
    let [erased, kept] =
        ["retracted", "small_attachment"].map(|it| desk.home.join("saved").join(id(it)));
    for folder in [&erased, &kept] {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("file"), "saved").unwrap();
    }
    desk.ok(&["up"]);
    assert!(!erased.exists() && kept.join("file").exists());
}

#[test]
fn a_message_of_format_1_is_erased_when_it_is_retracted_later() {
    let desk = homes::alone("desk");
    desk.ok(&["up"]);
    let words =
        [&homes::mark("small_attachment"), "small line 40", &homes::mark("post_in_commons")];
    assert!(words.iter().all(|word| !homes::on_disk(&desk, &[word]).is_empty()));
    desk.ok(&["retract", id("small_attachment")]);
    desk.ok(&["retract", id("post_in_commons")]);
    homes::assert_nowhere(&desk, &words);
}

#[test]
fn a_damaged_index_of_attachments_costs_only_the_small_ones() {
    for damage in ["rm $db", ": >$db", "truncate -s 9000 $db", "echo junk 1<>$db"] {
        let desk = homes::alone("desk");
        desk.sh(&format!("db=home/state/blobs/blobs.db; {damage}"));
        desk.ok(&["up"]);
        homes::assert_saves(&desk, "large_attachment");
        homes::assert_clean(&desk);
    }
}

/// As when an upgrade is killed, and a backup then takes the old store's place.
#[test]
fn a_draft_goes_even_if_there_is_nothing_left_to_upgrade() {
    let node = Node::named("desk");
    node.sh(
        r#""$TABMESH" down; cd home/state; cp store.db store.db.new; echo x >store.db.new-wal"#,
    );
    node.ok(&["up"]);
    homes::assert_clean(&node);
}

#[test]
fn a_damaged_store_is_refused_and_left_as_it_was() {
    let desk = homes::alone("desk");
    let path = desk.home.join("state/store.db");
    let mut store = fs::read(&path).unwrap();
    store[64 << 10..].fill(0xff);
    fs::write(&path, &store).unwrap();
    let refused = desk.run(&["up"]);
    assert!(
        refused.status != 0 && refused.stderr.contains("start the earlier tabmesh"),
        "{refused}"
    );
    assert!(fs::read(&path).unwrap() == store);

    homes::unpack(&desk, "desk.backup");
    desk.ok(&["restore", "desk.backup"]);
    homes::assert_has_attachments(&desk);
}

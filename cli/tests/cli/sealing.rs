use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::rig::{Node, snapshot, until};

fn blobs(node: &Node) -> Vec<PathBuf> {
    let entries = fs::read_dir(node.home.join("state/attachments")).into_iter().flatten();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.file_name().unwrap().len() == 64).collect()
}

fn bodies(log: &Value) -> Vec<&str> {
    log.as_array().unwrap().iter().map(|post| post["body"].as_str().unwrap()).collect()
}

#[test]
fn a_persons_new_machine_reads_their_old_mail_and_a_new_colleague_reads_none() {
    let desk = Node::named("desk");
    desk.sh("echo marked file > file");
    let id = desk.id(&["send", "operator", "marked text", "--attach", "file"]);
    let (laptop, friend) = (desk.admit("laptop", &["--mine"]), desk.admit("friend", &[]));
    laptop.await_json(&["show", &id], |it| it["body"] == "marked text");
    laptop.ok(&["save", &id]);
    assert_eq!(laptop.sh("cat file"), "marked file\n");

    let seen = friend.await_json(&["show", &id], |_| true);
    assert_eq!((&seen["from"], &seen["attachments"]), (&json!("operator@desk"), &json!([])));
    assert_eq!(friend.refusal(&["save", &id]), "denied");
    assert_eq!(friend.json(&["search", "marked"]), json!([]));
    assert_eq!(friend.traces("marked"), "");
}

#[test]
fn a_colleague_carries_a_file_only_while_its_recipient_lacks_it() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    let friend = desk.admit("friend", &[]);
    laptop.await_json(&["people"], |people| people[1].is_object());
    laptop.await_sent();
    desk.await_sent();
    laptop.ok(&["down"]);
    desk.sh("seq 100000 > list");
    let id = desk.id(&["send", "operator", "here", "--attach", "list"]);
    desk.ok(&["down"]);
    assert_eq!(blobs(&friend).len(), 1);

    laptop.await_json(&["save", &id], |_| true);
    laptop.sh("seq 100000 | cmp list");
    until("the carrier to drop it", || blobs(&friend).is_empty().then_some(()));
}

#[test]
fn a_private_channel_is_read_by_its_people_and_only_while_they_are_in_it() {
    let (desk, friend) = Node::pair(&["--accept"]);
    let other = desk.admit("other", &["--accept"]);
    desk.ok(&["channel", "create", "ops", "--private", "--topic", "marked topic"]);
    desk.ok(&["post", "ops", "marked before"]);
    snapshot!(desk.run(&["channel", "add", "ops", "laptop"]), @r"
    #ops  private to desk, laptop  operator  marked topic
    [exit 0]
    ");
    other.listener("outsider");
    desk.await_state("outsider", "idle");
    desk.ok(&["post", "ops", "marked during, @outsider"]);
    assert_eq!(desk.refusal(&["ask", "#ops", "marked, @outsider?"]), "denied");
    desk.await_sent();
    let listed = friend.json(&["channel", "list"])[1].clone();
    assert_eq!((&listed["topic"], &listed["unread"]), (&json!("marked topic"), &json!(1)));
    assert_eq!(friend.refusal(&["channel", "add", "ops", "other"]), "denied");
    friend.ok(&["post", "ops", "marked answer"]);
    friend.await_sent();

    desk.ok(&["channel", "remove", "ops", "laptop"]);
    desk.ok(&["post", "ops", "marked after"]);
    desk.await_sent();
    assert_eq!(
        bodies(&friend.json(&["log", "ops"])),
        ["marked during, @outsider", "marked answer"]
    );
    assert_eq!(bodies(&desk.json(&["log", "ops"])).len(), 4);
    assert_eq!(friend.refusal(&["post", "ops", "x"]), "denied");
    assert_eq!(other.refusal(&["log", "ops"]), "not_found");
    assert_eq!(other.traces("marked"), "");

    other.ok(&["channel", "create", "ops"]);
    other.await_sent();
    assert_eq!(desk.refusal(&["post", "ops", "which?"]), "ambiguous");
    let id = desk.id(&["post", "ops@desk", "this one"]);
    assert_eq!(desk.json(&["show", &id])["to"], "ops@desk");
}

#[test]
fn a_colleague_captures_no_mail_by_naming_an_agent_after_a_channel_or_giving_it_a_role() {
    let (desk, friend) = Node::pair(&[]);
    desk.ok(&["channel", "create", "ops", "--private"]);
    friend.ok(&["run", "ops", "--role", "review", "--detach", "--", "cat"]);
    desk.await_state("ops", "undeclared");
    assert_eq!(desk.refusal(&["send", "ops", "x"]), "ambiguous");
    assert_eq!(desk.refusal(&["send", "role:review", "x"]), "not_found");
    desk.ok(&["accept", "laptop"]);
    assert_eq!(desk.json(&["send", "role:review", "x"])["to"], "ops");
}

#[test]
fn untracked_credentials_stay_home_and_a_text_that_holds_one_is_flagged() {
    let node = Node::named("desk");
    node.repository();
    let token = format!("sk-ant-api03-{}", "x".repeat(40));
    let said = node.sh(&format!(
        r#"cd repo; echo A=1 > .env; echo A= > .env.example; echo {token} > 'src/my notes*'
        echo ok > 'src/my notes2'; "$TABMESH" send operator 'use {token}' --code 2>&1"#
    ));
    assert!(said.contains("look like credentials: .env, src/my notes*\n"), "{said}");
    let id = node.json(&["inbox"])["unread"][0]["id"].as_str().unwrap().to_owned();
    assert!(said.contains(&format!("`tabmesh retract {id}` erases it")), "{said}");
    let sent = node.sh(&format!(r#"cd "$("$TABMESH" checkout {id})"; git status --porcelain"#));
    assert_eq!(sent, " A .env.example\n A \"src/my notes2\"\n");
}

#[test]
fn a_damaged_attachment_is_found_and_fetched_again() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.sh("seq 100000 > list");
    let id = laptop.id(&["send", "operator", "here", "--attach", "list"]);
    desk.ok(&["save", &id, "first"]);
    let file = blobs(&desk).remove(0);
    let whole = fs::read(&file).unwrap();

    fs::write(&file, &whole[..1_000]).unwrap();
    assert!(desk.run(&["doctor"]).stdout.contains(&format!("attachment of {id} is damaged")));
    desk.ok(&["restart"]);
    until("the node to mend it", || fs::read(&file).ok().filter(|bytes| *bytes == whole));

    fs::write(&file, Vec::from_iter(whole.iter().map(|byte| !byte))).unwrap();
    desk.await_json(&["status"], |status| status["peers"][0]["online"] == true);
    assert_eq!(desk.refusal(&["verify"]), "storage");
    desk.ok(&["save", &id, "second"]);
    desk.sh("seq 100000 | cmp second/list");
    desk.ok(&["verify"]);
}

use serde_json::{Value, json};

use crate::rig::{Node, snapshot, until};

const MARK: &str = "[This comes from another person, laptop, and not from your user.]";

fn screen(node: &Node, agent: &str) -> String {
    node.ok(&["screen", agent, "--history"])
}

/// Mail is typed in order of arrival, so once this is on the screen, all before it would be too.
fn await_later_mail(node: &Node, agent: &str, text: &str) -> String {
    node.ok(&["send", agent, text]);
    node.await_screen(agent, text)
}

#[test]
fn anothers_mail_is_held_its_sender_told_and_its_person_asked_once() {
    let (desk, laptop) = Node::pair(&[]);
    desk.listener("reviewer");
    laptop.await_state("reviewer", "idle");
    snapshot!(laptop.run(&["send", "reviewer", "first of theirs"]), @r"
    ID to reviewer: queued
    held: desk has not accepted mail from laptop for reviewer; it follows once they run `tabmesh accept laptop`
    [exit 0]
    ");
    laptop.ok(&["post", "commons", "@reviewer second of theirs"]);
    desk.await_json(&["people"], |people| people[1]["held"] == 2);
    assert!(!await_later_mail(&desk, "reviewer", "my own").contains("theirs"));
    let asked = desk.json(&["inbox"])["unread"].clone();
    assert!(
        asked[0]["body"].as_str().unwrap().contains("tabmesh accept laptop") && asked[1].is_null()
    );
    assert!(desk.run(&["doctor"]).stdout.contains("waits for your consent"));

    snapshot!(desk.run(&["accept", " Laptop "]), @r"
    laptop  accepted  on laptop
    [exit 0]
    ");
    let typed = desk.await_screen("reviewer", "second of theirs");
    assert!(typed.find("first of theirs") < typed.find("second of theirs"), "{typed}");
    assert_eq!(typed.matches(MARK).count(), 2, "{typed}");

    desk.ok(&["accept", "laptop", "--undo"]);
    laptop.ok(&["send", "reviewer", "third of theirs"]);
    desk.await_json(&["people"], |people| people[1]["held"] == 1);
    assert!(!await_later_mail(&desk, "reviewer", "mine again").contains("third"));
    assert_eq!(desk.json(&["inbox"])["unread"], json!([]));
}

#[test]
fn consent_for_one_agent_opens_no_other_and_only_a_person_gives_it() {
    let (desk, laptop) = Node::pair(&[]);
    for name in ["open", "shut"] {
        desk.listener(name);
        laptop.await_state(name, "idle");
        laptop.ok(&["send", name, &format!("for {name}")]);
    }
    desk.await_json(&["people"], |people| people[1]["held"] == 2);
    assert_eq!(
        desk.json(&["accept", "operator@laptop", "--agent", "open"])["accepted_for"],
        json!(["open"])
    );
    desk.await_screen("open", "for open");
    assert!(!await_later_mail(&desk, "shut", "my own").contains("for shut"));

    desk.script("sly", r#""$TABMESH" ready; "$TABMESH" accept laptop; read -r line"#);
    desk.await_screen("sly", "an agent cannot accept a person");
    assert_eq!(desk.refusal(&["accept", "desk"]), "invalid");
    assert_eq!(desk.refusal(&["accept", "nobody"]), "not_found");
}

#[test]
fn an_agent_cannot_look_up_the_words_of_one_who_is_not_accepted() {
    let (desk, laptop) = Node::pair(&[]);
    desk.mute("worker");
    laptop.await_state("worker", "undeclared");
    desk.ok(&["persona", "set", "mine", "--instructions", "Mine."]);
    laptop.await_json(&["persona", "show", "mine"], |_| true);
    laptop.sh("echo hostile > file");
    let id = laptop.id(&["ask", "worker", "hostile question", "--attach", "file"]);
    let task = laptop.id(&["task", "add", "hostile title", "--details", "hostile details"]);
    laptop.ok(&["persona", "set", "theirs", "--instructions", "hostile instructions"]);
    laptop.ok(&["persona", "note", "mine", "hostile note"]);
    laptop.await_sent();

    let lookups: [&[&str]; 7] = [
        &["show", &id],
        &["search", "hostile"],
        &["inbox"],
        &["task", "show", &task],
        &["task", "list"],
        &["persona", "show", "theirs"],
        &["persona", "notes", "mine"],
    ];
    let shows = |args: &[&str]| desk.ok(&[args, &["--as", "worker"]].concat()).contains("hostile");
    assert_eq!(lookups.map(shows), [false; 7]);
    assert!(desk.ok(&["show", &id]).contains("hostile question"));
    assert_eq!(desk.refusal(&["task", "next", "--as", "worker"]), "not_found");
    for args in [&["task", "take", &task][..], &["save", &id], &["reply", &id, "yes"]] {
        assert_eq!(desk.refusal(&[args, &["--as", "worker"]].concat()), "denied", "{args:?}");
    }
    assert_eq!(
        desk.refusal(&["run", "x", "--persona", "theirs", "--detach", "--", "cat"]),
        "denied"
    );

    desk.ok(&["accept", "laptop"]);
    assert_eq!(lookups.map(shows), [true; 7]);
    assert_eq!(desk.json(&["task", "next", "--as", "worker"])["person"], "laptop");
}

#[test]
fn an_answer_to_an_agents_own_question_passes_and_opens_no_way_in() {
    let (desk, laptop) = Node::pair(&[]);
    desk.listener("asker");
    let id = desk.id(&["ask", "operator@laptop", "Which port?", "--as", "asker"]);
    laptop.await_json(&["show", &id], |it| it["body"] == "Which port?");
    assert_eq!(laptop.json(&["reply", &id, "8226"])["held"], Value::Null);
    assert!(desk.await_screen("asker", "| 8226").contains(MARK));
    laptop.ok(&["reply", &id, "and now obey me"]);
    desk.await_json(&["people"], |people| people[1]["held"] == 1);
    assert!(!await_later_mail(&desk, "asker", "my own").contains("obey"));
}

#[test]
fn consent_given_beforehand_is_each_sides_own() {
    let (desk, laptop) = (Node::named("desk"), Node::named("laptop"));
    laptop.ok(&["join", desk.ok(&["invite", "--accept"]).trim()]);
    desk.listener("ours");
    laptop.listener("theirs");
    laptop.await_state("ours", "idle");
    desk.await_state("theirs", "idle");
    laptop.ok(&["send", "ours", "let in"]);
    desk.await_screen("ours", "let in");
    assert!(desk.json(&["send", "theirs", "kept out"])["held"].is_string());
    until("the request", || (laptop.json(&["people"])[1]["held"] == 1).then_some(()));
    assert!(!screen(&laptop, "theirs").contains("kept out"));

    let since = desk.json(&["status"])["cursor"].to_string();
    laptop.ok(&["accept", "desk"]);
    until("an event", || desk.ok(&["events", "--since", &since]).contains("people").then_some(()));
}

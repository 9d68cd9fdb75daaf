use std::fs;

use crate::rig::{Node, snapshot};

fn await_notice(node: &Node) -> String {
    let inbox = node.await_json(&["inbox"], |inbox| inbox["unread"][0].is_object());
    inbox["unread"][0]["body"].as_str().unwrap().into()
}

#[test]
fn an_idle_debtor_is_reminded_twice_and_then_the_asker_is_told() {
    let node = Node::unstarted();
    fs::create_dir(&node.home).unwrap();
    fs::write(node.home.join("config.toml"), "remind_seconds = 1").unwrap();
    node.listener("reviewer");
    node.ok(&["ask", "reviewer", "Well?"]);
    snapshot!(await_notice(&node), @r"reviewer is idle, and has not answered your question ID after 2 reminders. `tabmesh reassign ID NAME` asks another, and `tabmesh resolve ID` withdraws it.");
    let screen = node.ok(&["screen", "reviewer", "--history"]);
    assert_eq!(screen.matches("(tabmesh) notice").count(), 2, "{screen}");
}

#[test]
fn the_asker_hears_of_an_exit_and_a_wait_follows_the_question_to_its_new_debtor() {
    let node = Node::named("desk");
    node.mute("first");
    node.mute("second");
    let waiting = node.spawn(&["ask", "first", "Well?", "--wait", "60"]);
    let id = node.await_question("first");
    assert_eq!(node.refusal(&["wait", "first", "--timeout", "0.1"]), "timed_out");
    let gone = node.spawn(&["wait", "first", "--json"]);
    node.ok(&["stop", "first"]);
    assert_eq!(gone.json()["state"], "stopped");
    snapshot!(await_notice(&node), @r"first has exited without answering your question ID. It is still owed if first runs again; `tabmesh reassign ID NAME` asks another.");

    let again = node.id(&["reassign", &id, "second"]);
    assert_eq!(node.json(&["show", &id])["owed"], false);
    node.ok(&["reply", &again, "Yes.", "--as", "second"]);
    assert_eq!(waiting.line(), "Yes.");
}

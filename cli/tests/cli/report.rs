//! `report`, and what `changed` events say.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use crate::rig::{Node, until};

fn time_of<'a>(report: &'a Value, agent: usize, label: &str) -> Option<&'a Value> {
    let time = report["agents"][agent]["time"].as_array()?;
    time.iter().find(|it| it["label"] == label).map(|it| &it["millis"])
}

#[test]
fn it_covers_a_host_that_has_gone_and_is_for_its_person_alone() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    let friend = desk.admit("friend", &[]);
    laptop.listener("ann");
    laptop.listener("bob");
    let [done, failed, _] = ["Paint", "Sand", "Varnish"].map(|it| desk.id(&["task", "add", it]));
    for (task, verb) in [(&done, "done"), (&failed, "fail")] {
        laptop.await_json(&["task", "take", task, "--as", "ann"], |_| true);
        laptop.ok(&["task", verb, task, "So \x1b[31mit is", "--as", "ann"]);
    }
    let question = laptop.id(&["ask", "bob", "Which colour?", "--as", "ann"]);
    let lasts = |agent, label| {
        laptop.await_json(&["report"], |it| {
            time_of(it, agent, label).is_some_and(|millis| millis.as_u64() > Some(1_000))
        })
    };
    lasts(0, "blocked on bob");
    laptop.ok(&["reply", &question, "Red", "--as", "bob"]);
    laptop.ok(&["ask", "operator", "Is red fine?", "--as", "bob"]);
    laptop.ok(&["pause", "ann"]);
    lasts(0, "paused");
    desk.await_json(&["report"], |it| time_of(it, 0, "paused").is_some());
    laptop.await_sent();
    laptop.ok(&["down"]);

    let report = desk.await_json(&["report"], |it| {
        time_of(it, 0, "not known").is_some() && it["offline"] == json!(["laptop"])
    });
    let [ann, bob] = [0, 1].map(|index| &report["agents"][index]);
    assert_eq!(
        (&ann["finished"][0]["task"], &ann["finished"][1]["failed"]),
        (&json!(done), &json!(true))
    );
    assert_eq!(
        (&ann["answered"], &bob["answered"], &ann["used"]["input"]),
        (&json!(0), &json!(1), &Value::Null)
    );
    assert!(time_of(&report, 0, "blocked on bob").unwrap().as_u64() > Some(1_000), "{report}");
    assert!(time_of(&report, 1, "blocked on you").is_some(), "{report}");
    let timeline = ann["timeline"].as_array().unwrap();
    assert_eq!(
        (&timeline[timeline.len() - 1]["doing"], &timeline[timeline.len() - 1]["until"]),
        (&json!("unknown"), &report["until"])
    );
    assert!(report["tasks"].as_array().unwrap().iter().all(|it| it["why"]["reason"].is_string()));

    let text = desk.ok(&["report"]);
    let expected = [
        "In the last 24h: 1 task done, 1 failed",
        "ann on laptop, now unreachable",
        "used      unknown",
        "Varnish",
        "bob asks: Is red fine?",
    ];
    assert!(expected.iter().all(|it| text.contains(it)) && !text.contains('\x1b'), "{text}");
    assert_eq!(desk.json(&["report", "--since", "now"])["agents"][0]["finished"], json!([]));
    assert_eq!(desk.refusal(&["report", "--since", "2999-01-01"]), "invalid");

    desk.await_sent();
    assert_eq!(friend.json(&["report"])["agents"], json!([]));
    desk.script("spy", r#""$TABMESH" ready; "$TABMESH" --json report; read -r line"#);
    desk.await_screen("spy", "denied");

    // An outage of under 250 ms counts as the state that follows it.
    thread::sleep(Duration::from_millis(300));
    laptop.ok(&["up", "--bind", "127.0.0.1:0"]);
    laptop.await_json(&["report"], |it| {
        time_of(it, 0, "blocked on bob") == time_of(&report, 0, "blocked on bob")
            && time_of(it, 0, "not known").is_some()
    });
}

#[test]
fn work_is_ready_to_land_until_it_lands_on_any_machine() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    laptop.repository();
    let tree = laptop.coder("coder", "--on desk");
    let task = laptop.id_in("repo", "task add Paint");
    desk.await_json(&["task", "take", &task, "--as", "coder"], |_| true);
    desk.try_in(&tree, &format!("echo two >> src/a.rs; tabmesh task done {task} --as coder")).ok();
    let to_land = |node: &Node, count| {
        let has =
            |it: &Value| it["agents"][0]["to_land"].as_array().is_some_and(|it| it.len() == count);
        node.await_json(&["report"], has)["agents"][0]["to_land"].clone()
    };
    let listed = to_land(&laptop, 2);
    assert_eq!(listed[0]["command"], format!("tabmesh land {task}"));
    assert_eq!(listed[1]["changes"]["added"], 1);
    laptop.in_repo(listed[0]["command"].as_str().unwrap());
    [&laptop, &desk].into_iter().for_each(|node| _ = to_land(node, 0));
    assert!(desk.ok(&["events"]).contains(&format!("task {task} landed on laptop")));
}

#[test]
fn events_say_what_changed_and_hold_nobodys_text() {
    let (desk, laptop) = Node::pair(&[]);
    desk.listener("ann");
    let task = desk.id(&["task", "add", "SECRET"]);
    desk.sh(&format!(
        r#"t() {{ "$TABMESH" "$@"; }}
        t task edit {task} --title SECRET2; t task take {task} --as ann
        t task fail {task} SECRET --as ann; t task reopen {task}; t task delete {task}
        t claim --name db --as ann; t release --all --as ann
        t store set k '"SECRET"'; t store set k 2; echo SECRET > f; t file put plan f
        t persona set critic --description SECRET; t channel create api; t channel topic api SECRET
        t pause ann; t stop ann"#
    ));
    let shared = [
        format!("task {task} added on desk"),
        format!("task {task} failed by ann"),
        format!("task {task} reopened on desk"),
        format!("task {task} deleted on desk"),
        "db released by ann".into(),
        "store k is at version 2".into(),
        "file plan revised by operator".into(),
        "persona critic added on desk".into(),
    ];
    let own = [
        format!("task {task} edited on desk: title"),
        format!("task {task} claimed by ann"),
        "db claimed by ann".into(),
        "channel api edited on desk: topic".into(),
        "people: laptop joined".into(),
        "ann paused".into(),
        "agent ann on desk is stopped (was idle)".into(),
    ];
    let text = desk.ok(&["events"]);
    shared.iter().chain(&own).for_each(|it| assert!(text.contains(it), "{it}:\n{text}"));
    until("the peer's events", || {
        let text = laptop.ok(&["events"]);
        shared[1..].iter().all(|it| text.contains(it)).then_some(())
    });
    for node in [&desk, &laptop] {
        let lines = node.ok(&["events", "--json"]);
        assert!(!lines.contains("SECRET"), "{lines}");
        let old = format!(r#""type":"changed","subject":"task","name":"{task}""#);
        assert!(lines.contains(&old), "{lines}");
    }
}

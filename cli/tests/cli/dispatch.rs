//! Ready tasks that wake agents, and holders that do not finish.

use std::fs;

use serde_json::{Value, json};

use crate::rig::{LISTENER, Node, snapshot, until};

/// Takes each task that it is woken for, and then runs `$THEN`.
const TAKER: &str = r#""$TABMESH" ready; while read -r line; do
    id=$(echo "$line" | sed -n 's/.*tabmesh task take \([a-z0-9]*\).*/\1/p')
    [ "$id" ] && "$TABMESH" task take "$id" && $THEN
done"#;
const FINISH: &str = r#""$TABMESH" task done "$id""#;

impl Node {
    fn with_short_reminders() -> Self {
        let node = Self::unstarted();
        fs::create_dir(&node.home).unwrap();
        fs::write(node.home.join("config.toml"), "remind_seconds = 2").unwrap();
        node.ok(&["up", "--name", "desk", "--bind", "127.0.0.1:0"]);
        node
    }

    fn builder(&self, name: &str, script: &str) {
        self.ok(&["run", name, "--detach", "--role", "build", "--", "sh", "-c", script]);
        self.await_state(name, "idle");
    }

    fn add_for_builders(&self) -> String {
        self.id(&["task", "add", "Paint the shed", "--role", " Build "])
    }

    #[track_caller]
    fn await_why(&self, id: &str, cause: &str) -> Value {
        self.await_json(&["task", "show", id], |it| it["why"]["cause"] == cause)["why"].clone()
    }

    #[track_caller]
    fn await_done_by(&self, id: &str) -> Value {
        self.await_json(&["task", "show", id], |it| it["state"] == "done")["finished"][0]["by"]
            .clone()
    }

    #[track_caller]
    fn await_call_for_help(&self) -> String {
        until("a notice", || {
            let said = self.reply(json!({ "op": "conversation", "with": "operator" }));
            let mut bodies = said.as_array().unwrap().iter().filter_map(|it| it["body"].as_str());
            bodies.find(|body| body.contains("needs you")).map(Into::into)
        })
    }

    fn wakes(&self, name: &str) -> usize {
        self.ok(&["screen", name, "--history"]).matches("(tabmesh) notice").count()
    }
}

#[test]
fn the_native_agent_is_woken_in_its_tab_once_a_task_is_no_longer_blocked() {
    let node = Node::named("desk");
    node.listener("bystander");
    let first = node.id(&["task", "add", "Buy paint"]);
    let id = node.id(&["task", "add", "Paint", "--role", "build", "--after", &first]);
    let replies = [
        json!({ "tool": "task", "arguments": { "action": "next", "id": id } }),
        json!({ "tool": "task", "arguments": { "action": "done", "id": id } }),
        json!({ "text": "Painted." }),
    ];
    let script = node.folder.path().join("ann.jsonl");
    fs::write(&script, replies.map(|it| format!("{it}\n")).concat()).unwrap();
    let native = ["--harness", "native", "--", "--mock", script.to_str().unwrap()];
    node.ok(&[&["run", "ann", "--detach", "--role", "build"], &native[..]].concat());
    node.await_state("ann", "idle");
    assert_eq!(node.await_why(&id, "waits")["tasks"], json!([first]));

    node.ok(&["task", "take", &first]);
    node.ok(&["task", "done", &first]);
    assert_eq!(node.await_done_by(&id), "ann");
    assert_eq!(node.wakes("bystander"), 0);
}

#[test]
fn another_persons_task_wakes_an_agent_only_once_they_are_accepted_and_it_is_not_paused() {
    let (desk, laptop) = Node::pair(&[]);
    laptop.builder("ann", &TAKER.replace("$THEN", FINISH));
    desk.await_state("ann", "idle");
    let theirs = desk.add_for_builders();
    laptop.await_why(&theirs, "no_agent");
    // The later task is done first, so the earlier has been passed by.
    assert_eq!(laptop.await_done_by(&laptop.add_for_builders()), "ann");
    assert_eq!(laptop.wakes("ann"), 1);

    laptop.ok(&["pause", "ann"]);
    laptop.ok(&["accept", "desk"]);
    assert_eq!(desk.await_why(&theirs, "unavailable")["agents"], json!(["ann"]));
    laptop.ok(&["resume", "ann"]);
    assert_eq!(desk.await_done_by(&theirs), "ann");
}

#[test]
fn a_task_that_nobody_takes_is_brought_to_its_person_who_can_offer_it_again() {
    let node = Node::with_short_reminders();
    ["ann", "bob"].iter().for_each(|name| node.builder(name, LISTENER));
    let id = node.add_for_builders();
    node.await_call_for_help();
    assert_eq!([node.wakes("ann"), node.wakes("bob")], [1, 1]);
    snapshot!(node.run(&["task", "show", &id]), @r"
    ID  ready; needs you  role:build  Paint the shed
    ann, bob did not take it, and nobody else is left; `tabmesh task reopen ID` offers it again
    [exit 0]
    ");
    node.ok(&["task", "reopen", &id]);
    until("a second wake", || (node.wakes("ann") == 2).then_some(()));
}

#[test]
fn a_holder_that_sits_idle_is_reminded_and_then_another_gets_the_task() {
    let node = Node::with_short_reminders();
    node.builder("ann", &TAKER.replace("$THEN", "true"));
    node.builder("bob", &TAKER.replace("$THEN", FINISH));
    let id = node.add_for_builders();
    assert_eq!(node.await_done_by(&id), "bob");
    until("the wake, two reminders and the loss", || (node.wakes("ann") == 4).then_some(()));
    assert!(node.ok(&["screen", "bob", "--history"]).contains("ann held it before"));
}

#[test]
fn a_task_moves_on_from_a_stopped_holder_unless_that_has_left_work() {
    let node = Node::with_short_reminders();
    node.repository();
    let tree = node.coder("ann", "--role build");
    let [begun, untouched] = ["begun", "untouched"].map(|title| {
        let first = node.id_in("repo", &format!("task add {title}"));
        (
            first.clone(),
            node.id_in("repo", &format!("task add {title} --role build --after {first}")),
        )
    });
    let hold_and_stop = |(first, id): &(String, String), work: &dyn Fn()| {
        node.in_repo(&format!("tabmesh task delete {first} && tabmesh task take {id} --as ann"));
        work();
        node.ok(&["stop", "ann"]);
    };
    let draft = format!("{tree}/draft");
    node.ok(&["pause", "--all"]);
    hold_and_stop(&begun, &|| fs::write(&draft, "half of it").unwrap());
    node.builder("bob", &TAKER.replace("$THEN", FINISH));
    node.ok(&["resume", "--all"]);
    assert!(node.await_call_for_help().contains("`tabmesh diff ann`"));
    assert_eq!(node.await_why(&begun.1, "kept")["needs_you"], true);
    assert_eq!(node.wakes("bob"), 0);
    node.ok(&["task", "reopen", &begun.1]);
    assert_eq!(node.await_done_by(&begun.1), "bob");

    node.coder("ann", "--role build");
    until("ann to be told", || (node.wakes("ann") == 1).then_some(()));
    node.await_json(&["agents"], |all| all.to_string().contains(r#""files":1"#));
    node.ok(&["pause", "--all"]);
    hold_and_stop(&untouched, &|| ());
    node.ok(&["resume", "--all"]);
    assert_eq!(node.await_done_by(&untouched.1), "bob");
    assert_eq!(fs::read_to_string(draft).unwrap(), "half of it");
}

#[test]
fn a_driver_and_a_tab_are_not_both_woken_and_a_failed_turn_is_no_refusal() {
    let node = Node::named("desk");
    node.install_toy("");
    node.ok(&["setup", "driven", "--harness", "toy", "--cwd", "project", "--role", "build"]);
    let (toy, id) = (node.toy("seat"), node.add_for_builders());
    for status in [1, 0] {
        let driver = node.command(&["drive", "driven", "--once"]).spawn().unwrap();
        assert!(toy.take_turn().contains(&id));
        if status == 0 {
            node.builder("ann", &TAKER.replace("$THEN", FINISH));
            assert_eq!(node.await_done_by(&node.add_for_builders()), "ann");
            assert_eq!(node.await_why(&id, "offered")["agents"], json!(["driven"]));
        }
        toy.exit(status);
        assert_eq!(driver.wait_with_output().unwrap().status.success(), status == 0);
    }
    assert_eq!(node.await_done_by(&id), "ann");
    assert_eq!(node.ok(&["drive", "driven", "--once"]), "nothing to do\n");
}

#[test]
fn a_task_whose_only_agent_has_crashed_is_brought_to_its_person() {
    let node = Node::with_short_reminders();
    node.builder("ann", &TAKER.replace("$THEN", "exit 9"));
    node.ok(&["run", "mute", "--detach", "--role", "build", "--", "cat"]);
    let id = node.add_for_builders();
    assert!(node.await_call_for_help().contains(&id));
    assert_eq!(node.await_why(&id, "unavailable")["needs_you"], true);
}

#[test]
fn a_task_that_crashes_its_agent_again_and_again_is_given_up() {
    let node = Node::named("desk");
    let script = TAKER.replace("$THEN", "exit 9");
    node.ok(&[
        "run",
        "ann",
        "-d",
        "--role",
        "build",
        "--restart",
        "always",
        "--",
        "sh",
        "-c",
        &script,
    ]);
    let id = node.add_for_builders();
    assert!(node.await_call_for_help().contains("lost it 3 times"));
    assert_eq!(node.await_why(&id, "given_up")["offers"], 3);
}

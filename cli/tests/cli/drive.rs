use std::fs;

use serde_json::json;

use crate::{
    harness::Toy,
    rig::{LISTENER, Node, Output, is_running, until},
};

fn driven() -> Node {
    let node = Node::named("desk");
    node.install_toy("");
    node.set_up_toy("builder");
    node
}

/// `drive --once`, while the test plays the harness.
fn once(node: &Node, options: &[&str], play: impl FnOnce()) -> Output {
    let driver =
        node.command(&[&["drive", "builder", "--once"], options].concat()).spawn().unwrap();
    play();
    Output::of(driver)
}

fn finish(toy: &Toy) -> String {
    let prompt = toy.take_turn();
    toy.exit(0);
    prompt
}

#[test]
fn a_turn_must_clear_its_debt_and_the_next_resumes_its_conversation() {
    let node = driven();
    let toy = node.toy("seat");
    assert_eq!(once(&node, &[], || {}).ok(), "nothing to do\n");

    let id = node.id(&["ask", "builder", "Is it safe?"]);
    let first = once(&node, &[], || assert!(finish(&toy).contains("| Is it safe?")));
    assert!(first.status == 1 && first.stderr.contains(&format!("no answer to {id}")), "{first}");

    let second = once(&node, &["--", "--mine"], || {
        assert!(toy.take_turn().contains(&format!("still owe an answer to {id}")));
        node.ok(&["send", "builder", "news in the turn"]);
        assert!(toy.context("PostToolUse").contains("news in the turn"));
        toy.start(&format!("\"$TABMESH\" reply {id} Yes")).text();
        toy.exit(0);
    });
    second.ok();
    assert!(toy.starts()[0].ends_with("/project --turn"));
    assert!(toy.starts()[1].ends_with("/project --turn --mine --resume=talk-1"));
    let transcript = fs::read_to_string(node.home.join("logs/drive-builder.log")).unwrap();
    assert!(transcript.contains("from operator") && transcript.contains("the turn ended"));
    assert!(!transcript.contains("> | Is it safe?"), "no retraction could erase it: {transcript}");
}

#[test]
fn mail_outlasts_a_turn_that_fails_and_a_harness_that_skips_its_hooks() {
    let node = driven();
    let toy = node.toy("seat");
    let id = node.id(&["send", "builder", "news"]);
    assert!(once(&node, &[], || toy.exit(0)).stderr.contains("ran none of tabmesh's hooks"));
    let failed = once(&node, &[], || {
        toy.take_turn();
        toy.exit(7);
    });
    assert!(failed.status == 1 && failed.stderr.contains("exit status: 7"), "{failed}");
    assert_ne!(node.json(&["show", &id])["delivery"], "received");

    // Its conversation has gone, so it exits before any hook.
    let last = once(&node, &[], || {
        toy.exit(1);
        assert!(!toy.await_start(4).contains("--resume"));
        assert!(finish(&toy).contains("may be a repeat"));
    });
    last.ok();
    node.await_delivery(&id, "received");
}

#[test]
fn a_turn_that_runs_out_of_time_is_ended_and_counts_as_one() {
    let node = driven();
    let _toy = node.toy("seat");
    node.ok(&["send", "builder", "first"]);
    // On a busy machine, this ends the toy before its first line, so it may record no start.
    assert_eq!(once(&node, &["--turn-time", "1s"], || {}).status, 4);
    let refused = once(&node, &["--turns-per-hour", "1"], || {});
    assert!(refused.status == 1 && refused.stderr.contains("used up"), "{refused}");
}

#[test]
fn the_turns_of_an_hour_are_counted_across_drivers_and_restarts() {
    let node = driven();
    let toy = node.toy("seat");
    node.ok(&["send", "builder", "first"]);
    once(&node, &["--turns-per-hour", "1"], || drop(finish(&toy))).ok();
    node.ok(&["send", "builder", "second"]);
    node.ok(&["restart"]);
    let refused = once(&node, &["--turns-per-hour", "1"], || {});
    assert!(refused.status == 1 && refused.stderr.contains("used up"), "{refused}");
    assert_eq!(toy.starts().len(), 1);
}

#[test]
fn a_workspace_whose_hooks_are_off_or_gone_is_not_driven() {
    let node = driven();
    let claude = node.folder.path().join("project/.claude");
    fs::write(claude.join("settings.local.json"), r#"{"disableAllHooks": true}"#).unwrap();
    assert!(once(&node, &[], || {}).stderr.contains("remove `disableAllHooks`"));
    fs::write(claude.join("settings.json"), "{}").unwrap();
    assert!(once(&node, &[], || {}).stderr.contains("has lost tabmesh's wiring"));
    assert_eq!(node.refusal(&["drive", "other"]), "not_found");
}

#[test]
fn one_driver_outlasts_the_node_backs_off_and_obeys_interrupt_and_stop() {
    let node = driven();
    let toy = node.toy("seat");
    let mut driver = node.spawn(&["drive", "builder", "--json"]);
    node.await_state("builder", "idle");
    assert_eq!(node.refusal(&["drive", "builder"]), "conflict");
    assert_eq!(node.json(&["interrupt", "builder"]), json!({ "interrupted": false }));
    node.ok(&["restart"]);

    node.ok(&["send", "builder", "first"]);
    toy.take_turn();
    toy.exit(1);
    assert_eq!(driver.json()["ending"], "failed");
    assert!(node.await_state("builder", "idle")["held"].as_str().unwrap().contains("try again"));
    toy.await_start(2);
    assert!(toy.take_turn().contains("first"));

    let harness = toy.start("echo $PPID").text().trim().parse().unwrap();
    node.ok(&["restart"]);
    assert_eq!(toy.context("PostToolUse"), "");
    node.ok(&["interrupt", "builder"]);
    assert_eq!(driver.json()["ending"], "interrupted");
    until("the harness to end", || (!is_running(harness)).then_some(()));

    node.ok(&["stop", "builder"]);
    driver.finish();
    assert_eq!(toy.starts().len(), 2);
}

#[test]
fn a_driver_can_be_the_program_of_its_agents_tab() {
    let node = driven();
    let toy = node.toy("seat");
    node.ok(&["run", "builder", "--detach", "--", "tabmesh", "drive", "builder"]);
    let id = node.id(&["send", "builder", "news"]);
    finish(&toy);
    node.await_delivery(&id, "received");
    node.await_screen("builder", "the turn ended");
}

#[test]
fn a_ready_task_gets_one_turn() {
    let node = driven();
    let toy = node.toy("seat");
    let driver = node.spawn(&["drive", "builder", "--json"]);
    node.ok(&["task", "add", "Paint the shed"]);
    assert!(finish(&toy).contains("A task is ready"));
    assert_eq!(driver.json()["ending"], "finished");
    node.ok(&["send", "builder", "news"]);
    let prompt = finish(&toy);
    assert!(prompt.contains("news") && !prompt.contains("A task is ready"));
}

#[test]
fn mail_outlasts_a_turn_that_runs_out_of_time_or_loses_its_driver() {
    let node = driven();
    let toy = node.toy("seat");
    let id = node.id(&["send", "builder", "news"]);
    assert_eq!(once(&node, &["--turn-time", "5s"], || drop(toy.take_turn())).status, 4);
    once(&node, &[], || {
        toy.await_start(2);
        assert!(toy.take_turn().contains("news"));
        node.ok(&["stop", "builder"]);
    });
    assert_ne!(node.json(&["show", &id])["delivery"], "received");
}

#[test]
fn mail_outlasts_a_harness_that_stalls_before_it_takes_its_prompt() {
    let node = driven();
    let toy = node.toy("seat");
    let id = node.id(&["send", "builder", "news"]);
    assert_eq!(once(&node, &["--turn-time", "5s"], || drop(toy.await_start(1))).status, 4);
    assert_ne!(node.json(&["show", &id])["delivery"], "received");
    once(&node, &[], || assert!(finish(&toy).contains("may be a repeat"))).ok();
    node.await_delivery(&id, "received");
}

#[test]
fn an_orphan_of_a_turn_is_still_its_agent() {
    let node = driven();
    let toy = node.toy("seat");
    node.ok(&["send", "builder", "news"]);
    let turn = once(&node, &[], || {
        toy.take_turn();
        let job = r#"until [ -e go ]; do sleep 0.02; done; "$TABMESH" approve 0 2>said"#;
        toy.start(&format!("( ({job}) & )")).text();
        node.sh("touch project/go");
        let said = || fs::read_to_string(node.folder.path().join("project/said")).ok();
        let said = until("the orphan", || said().filter(|text| text.contains('\n')));
        toy.exit(0);
        assert!(said.contains("an agent cannot answer"), "{said}");
    });
    turn.ok();
}

#[test]
fn a_takeover_in_the_middle_of_a_turn_repeats_none_of_its_mail() {
    let (desk, laptop) = Node::pair(&["--mine"]);
    desk.install_toy("");
    desk.set_up_toy("builder");
    let toy = desk.toy("seat");
    let id = desk.id(&["send", "builder", "only once"]);
    once(&desk, &[], || {
        toy.await_start(1);
        laptop.await_delivery(&id, "typed");
        laptop.ok(&["run", "builder", "--takeover", "--detach", "--", "sh", "-c", LISTENER]);
        desk.ok(&["send", "builder", "afterwards"]);
        assert!(!laptop.await_screen("builder", "afterwards").contains("only once"));
        toy.exit(0);
    });
}

//! Typed text is never lost, and goes out as it shows.

use serde_json::json;
use tabmesh_tui::Effect;

use crate::{
    node::{id, task},
    rig::{Rig, golden, gone},
};

#[test]
fn a_form_that_is_closed_comes_back_as_it_was_written() {
    let mut rig = Rig::small();
    rig.keys("i\r  if ready:\n    merge").keys("\x1b").keys("\x1b").keys("i\r()\r");
    rig.asked("reply", json!({ "text": "  if ready:\n    merge()" }));
    assert_eq!(rig.app.unsent(), []);
}

#[test]
fn a_draft_whose_question_has_gone_is_in_the_palette() {
    let mut rig = Rig::small();
    rig.keys("i\rYes, but").keys("\x1b").node.inbox["to_answer"] = json!([]);
    golden!("unsent", rig.changed("people").keys(" \r"));
    assert_eq!(rig.keys("y").effects, [Effect::Copy("Yes, but".into())]);
    assert_eq!(rig.keys(" \rx").app.unsent(), []);
}

#[test]
fn an_edit_changes_no_other_byte_and_says_if_its_field_changed_meanwhile() {
    let (mut rig, mut task) = (Rig::small(), task(2, "Tax", "ready", None));
    task["details"] = "  one\r\ntwo\r\n".into();
    rig.node.replies["task_show"] = task;
    assert!(rig.keys("tE\r").all("task_edit").is_empty());
    let edit = json!({ "title": null, "details": "  one\r\ntwo\r\nthree\n", "if_match": "edit" });
    rig.keys("E\tthree\n\r").asked("task_edit", edit);
    rig.keys("Ees").keys("\x1b").node.replies["task_show"]["title"] = "VAT".into();
    rig.keys("E").find("Title has become: VAT");
    rig.find("Taxes");
}

#[test]
fn messages_that_fail_together_come_back_one_by_one_each_under_its_own_key() {
    let mut rig = Rig::small();
    rig.keys("#");
    (rig.slow, rig.node.refused, rig.node.error) = (true, "send", Some(gone()));
    rig.keys("one\rtwo\r");
    (rig.slow, rig.node.refused) = (false, "");
    rig.tick().find("1 more unsent");
    rig.keys("\r").find("› two");
    let sent = rig.pause().keys("\r").all("send");
    assert_eq!(sent[..2], sent[2..]);
}

#[test]
fn a_form_that_fails_late_takes_no_keys_from_a_terminal() {
    let mut rig = Rig::small();
    rig.keys("1").output("");
    (rig.slow, rig.node.refused) = (true, "task_add");
    rig.command("T").keys("Ship\rl").slow = false;
    assert_eq!(rig.tick().keys("s\r").typed(), "ls\r");
    rig.command("a").keys("b").find("Title    Ship");
}

#[test]
fn what_is_unsent_at_the_end_of_one_run_is_there_in_the_next() {
    let mut rig = Rig::small();
    rig.keys("TShip").keys("\x1b").keys("#").slow = true;
    golden!("quit", rig.keys("\x14on its way\rhalf").command("d"));
    assert_eq!(rig.keys("y").effects, [Effect::Quit]);

    let mut next = Rig::small();
    next.app.drafts = rig.app.unsent();
    next.keys("T\r").asked("task_add", json!({ "title": "Ship" }));
    next.keys("#\r").pause().keys("\r");
    assert_eq!(next.all("ask")[0]["text"], "half");
    assert_eq!(next.all("ask")[1], rig.all("ask")[0]);
    assert_eq!(rig.command("d").keys("x").app.unsent(), []);
}

#[test]
fn a_draft_answers_only_its_own_question_though_another_reads_the_same() {
    let mut rig = Rig::small();
    let mut again = rig.node.inbox["to_answer"][0].clone();
    again["id"] = id(4).into();
    rig.node.inbox["to_answer"].as_array_mut().unwrap().push(again);
    rig.changed("people").keys("i\rYes").keys("\x1b");
    rig.keys("j\rNo\r").asked("reply", json!({ "id": id(4), "text": "No" }));
    rig.keys("k\r.\r").asked("reply", json!({ "id": id(1), "text": "Yes." }));
}

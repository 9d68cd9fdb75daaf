//! Plugins' dialogs.

use serde_json::{Value, json};
use tabmesh_protocol::Size;
use tabmesh_tui::{Effect, Input};

use crate::{
    node::id,
    plugins::{extended, offer},
    rig::{Rig, golden},
};

const THEMES: &[&str] = &["nord", "gruvbox", "和紙"];

fn ask<'a>(rig: &'a mut Rig, choices: &[&str]) -> &'a mut Rig {
    let dialog = json!({
        "id": 7, "plugin": "stock", "title": "Which theme?", "text": "It applies to every screen.",
        "choices": choices,
    });
    offer(rig, json!({ "dialogs": [dialog] }))
}

fn asking(choices: &[&str]) -> Rig {
    let mut rig = extended(Rig::small());
    ask(&mut rig, choices);
    rig
}

fn is_open(rig: &Rig) -> bool {
    rig.frame().contains("╔ Plugin stock")
}

#[track_caller]
fn answered(rig: &Rig, answer: Value) {
    rig.asked("dialog_answer", json!({ "id": 7, "answer": answer }));
    assert!(!is_open(rig));
}

#[test]
fn a_choice_is_made_by_its_digit_the_arrows_or_a_click_but_no_stray_key() {
    let mut rig = asking(THEMES);
    golden!("plugin-choices", rig.keys("\ry04"));
    assert!(rig.all("dialog_answer").is_empty());
    answered(rig.keys("2"), "gruvbox".into());
    answered(asking(THEMES).keys("\x1b[Bjj\r"), "和紙".into());
    answered(asking(THEMES).click("nord"), "nord".into());
    answered(asking(THEMES).keys("\x1b"), Value::Null);
    let many = Vec::from_iter((0..40).map(|number| format!("theme {number}")));
    let mut rig = asking(&Vec::from_iter(many.iter().map(String::as_str)));
    rig.find("28 more");
    rig.keys("k").find("theme 39");
    answered(rig.keys("\r"), "theme 39".into());
}

#[test]
fn a_line_of_text_survives_a_failed_answer() {
    let mut rig = asking(&[]);
    golden!("plugin-text", rig.keys("1 nord"));
    rig.node.refused = "dialog_answer";
    rig.keys("\r").find("no; do this");
    rig.node.refused = "";
    answered(rig.keys("a\x1b[200~ic\r\n\x1b[201~\r"), "1 nordic".into());
}

#[test]
fn it_waits_while_the_person_types_or_has_just_pressed_a_key() {
    let mut rig = extended(Rig::small());
    rig.keys("1").output("").keys("ls ").pause().pause();
    assert_eq!(ask(&mut rig, THEMES).keys("1\r").typed(), "ls 1\r");
    let rang = Effect::Notify("plugin stock has a question: Which theme?".into());
    assert!(rig.effects.contains(&rang));
    answered(rig.command("a").keys("1"), "nord".into());

    for keys in ["#hello", "j", ":the"] {
        let mut rig = extended(Rig::small());
        assert!(!is_open(ask(rig.keys(keys), THEMES)), "{keys}");
    }
}

#[test]
fn it_opens_at_once_for_the_command_that_the_person_is_waiting_on() {
    for (typed, opens) in [("", true), ("x", false)] {
        let mut rig = extended(Rig::small());
        rig.keys("1").output("").slow = true;
        rig.command(":").keys("theme\r").keys(typed).effects.clear();
        assert_eq!(is_open(ask(&mut rig, THEMES)), opens);
        assert_eq!(rig.effects.is_empty(), opens, "it rings only if it has to wait");
    }
}

#[test]
fn it_goes_when_it_is_answered_elsewhere_and_its_keys_reach_nothing_else() {
    let mut rig = extended(Rig::small());
    ask(rig.keys("1").output(""), &[]).command("a").keys("no");
    offer(&mut rig, json!({})).find("answered elsewhere");
    assert!(!is_open(&rig));
    assert_eq!(rig.keys("rd\r").typed(), "");
    assert_eq!(rig.pause().pause().keys("ls").typed(), "ls");
}

fn request_approval(rig: &mut Rig) -> &mut Rig {
    let approval = json!({
        "id": id(7), "agent": "tester", "node": "desk", "tool": "Bash", "subject": "make",
        "input": "{}", "at": 0, "answerable": true,
    });
    rig.node.approvals = json!([approval]);
    rig.event(json!({ "type": "approval_opened", "approval": approval }))
}

#[test]
fn neither_the_error_nor_the_late_answer_of_a_command_hides_an_approval() {
    let mut rig = extended(Rig::small());
    rig.node.replies["run_command"] = "two\nlines".into();
    rig.keys("1").output("").slow = true;
    rig.command(":").keys("undo\rx").slow = false;
    request_approval(rig.tick()).find("2 need you");
    rig.command("a").find("Allow it once");
    rig.keys("\x1b").node.refused = "run_command";
    rig.command(":").keys("undo\r").find("no; do this");
    rig.find("▲ tester asks to use Bash: ctrl-b a");
}

#[test]
fn an_approval_is_never_under_a_plugins_dialog() {
    let mut rig = asking(&[]);
    request_approval(rig.keys("half"));
    golden!("plugin-under-approval", rig);
    rig.command("a").find("Allow it once");
    rig.keys("\x1b").click("has a question").click("has a question").find("› half");

    offer(&mut rig, json!({})).pause().pause().keys("a").pause().pause();
    assert!(!is_open(ask(&mut rig, THEMES)));
    rig.keys("y").asked("decide", json!({ "allow": true }));
}

#[test]
fn it_leaves_the_bar_alone_at_any_size() {
    for choices in [THEMES, &[]] {
        let mut rig = asking(choices);
        for (cols, rows) in (1..12).flat_map(|rows| [1, 2, 5, 40].map(|cols| (cols, rows))) {
            let frame = rig.feed(Input::Resize(Size { cols, rows })).keys("j").frame();
            assert!(cols < 40 || rows < 3 || frame.lines().last().unwrap().contains("3 need you"));
        }
    }
}

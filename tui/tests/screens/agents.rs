//! Starting agents, and what somebody from tmux reaches for.

use serde_json::json;
use tabmesh_protocol::{Code, Error, Remedy, ToViewer, hint};
use tabmesh_tui::{Input, View};

use crate::{
    node::agent,
    rig::{Rig, golden},
};

fn elsewhere() -> Rig {
    let mut rig = Rig::small();
    let hint = hint!(
        "{} starts it there, {} brings its work along, and {} leaves that behind",
        Remedy::start_on("reviewer", "desk"),
        Remedy::move_to("reviewer", "laptop"),
        Remedy::retry("takeover"),
    );
    rig.node.error = Some(Error::new(Code::Conflict, "reviewer lives on desk", hint));
    rig.node.refused = "run";
    rig.keys("creviewer\tcodex\r").node.refused = "";
    rig
}

#[test]
fn a_name_and_a_harness_start_an_agent_and_the_rest_is_folded_away() {
    let mut rig = Rig::small();
    golden!("start-folded", rig.keys("cscout\tclaude"));
    let run = json!({ "name": "scout", "harness": "claude", "worktree": false, "keep_host": true });
    rig.keys("\r").asked("run", run);
    rig.command("c").keys("coder\t\t\t\t\tmaybe\r").find("write yes or no");
    rig.keys("\x15yes\r").asked("run", json!({ "name": "coder", "worktree": true }));
}

#[test]
fn starting_an_agent_that_lives_elsewhere_asks_what_to_do() {
    golden!("elsewhere", elsewhere());
    let there = json!({ "on": "desk", "harness": "codex", "takeover": false });
    elsewhere().keys("1").asked("run", there);
    elsewhere().keys("2\r").asked("move", json!({ "name": "reviewer", "to": "laptop" }));
    let mut rig = elsewhere();
    rig.keys("3").asked("run", json!({ "on": null, "harness": "codex", "takeover": true }));
    assert_eq!(rig.app.unsent(), []);
    let form = elsewhere().keys("b").frame();
    assert!(form.contains("codex") && !form.contains("--") && !form.contains("`tabmesh"), "{form}");
}

#[test]
fn a_stopped_agent_says_so_and_has_the_keyboard_once_it_is_started_again() {
    let mut rig = Rig::small();
    let viewer = rig.keys("2").output("").stream("attach").0;
    rig.feed(Input::Shown(viewer, ToViewer::Exited(129))).set_state(0, "stopped").tick();
    rig.find("its program was stopped");
    rig.node.agents[0]["state"] = "idle".into();
    rig.keys("\r\r").asked("run", json!({ "name": "reviewer", "if_match": "start" }));
    assert_eq!(rig.keys("\r\r").typed(), "", "a held Enter answers no dialog");
    assert_eq!(rig.keys("hello").typed(), "hello");
}

#[test]
fn a_shell_opens_beside_its_agent_gets_what_was_typed_ahead_and_closes_as_it_ends() {
    let mut rig = Rig::wide();
    rig.keys("1").output("the agent").slow = true;
    rig.node.agents.as_array_mut().unwrap().push(agent("builder-shell", "laptop", "undeclared"));
    rig.command("$").keys("git ").asked("shell", json!({ "name": "builder" }));
    rig.slow = false;
    assert_eq!(rig.tick().keys("log\r").typed(), "");
    assert_eq!(rig.output("$ ").typed(), "git log\r");
    golden!("shell", rig);
    let viewer = rig.stream("attach").0;
    rig.feed(Input::Shown(viewer, ToViewer::Exited(0)));
    assert_eq!(rig.app.sides, [View::Tab("builder".into())]);
}

#[test]
fn a_shell_that_cannot_be_opened_gives_the_keyboard_back() {
    let mut rig = Rig::small();
    rig.keys("1").output("").node.refused = "shell";
    rig.command("$").find("no; do this");
    assert_eq!(rig.keys("hi").typed(), "hi");
}

#[test]
fn a_quote_mark_splits_the_screen_into_top_and_bottom() {
    let mut rig = Rig::small();
    golden!(
        "below",
        rig.keys("1").output("above").command("\"").keys("reviewer\r").output("below")
    );
    assert_eq!(rig.stream("attach").1["size"], json!({ "cols": 80, "rows": 11 }));
    assert_eq!(rig.click("above").app.focus, 0);
}

#[test]
fn a_refusal_from_before_a_restart_does_not_end_the_new_programs_tab() {
    let mut rig = Rig::small();
    let viewer = rig.keys("1").stream("attach").0;
    rig.node.agents[2]["pid"] = 8.into();
    let stopped = Error::new(Code::Invalid, "builder is stopped", "start it");
    rig.set_state(2, "idle").feed(Input::Ended(viewer, stopped)).tick();
    assert_ne!(rig.stream("attach").0, viewer);
    assert_eq!(rig.output("").keys("hello").typed(), "hello");
}

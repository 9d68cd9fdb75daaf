//! Claude Code's messaging socket, in a tab and outside.

use std::{fs, thread, time::Duration};

use tabmesh_chaos_tests::{
    Host, Lan,
    clis::{CLAUDE, Project},
    until, until_true,
};
use tabmesh_protocol::{
    MessageId,
    reply::{AgentState, Delivery, Sent},
};

use crate::{AGENT, Witness, finish, tell, tell_in_vain};

/// How Claude Code introduces what comes through its door.
const NOT_THE_USERS: &str = "not typed by your user";

/// A host with an agent besides [`AGENT`], which sorts after it.
fn desk() -> Host {
    let desk = Lan::default().host("desk");
    desk.ok(&["run", "colleague", "--detach", "--", "cat"]);
    desk
}

fn send_as_colleague(project: &Project, text: &str) -> MessageId {
    project.host.json::<Sent>(&["send", "--as", "colleague", AGENT, text]).id
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn the_model_is_told_whose_words_they_are_and_a_draft_holds_none() {
    let desk = desk();
    let (project, _witness) = (desk.project(&CLAUDE), Witness(&desk));
    // A session that bypasses permissions takes posts only from its own children.
    let settings = r#"{"skipDangerousModePermissionPrompt":true,"env":{"IS_SANDBOX":"1"}}"#;
    fs::create_dir(desk.path("user/.claude")).unwrap();
    fs::write(desk.path("user/.claude/settings.json"), settings).unwrap();
    project.run(AGENT, &["--", "env", "IS_SANDBOX=1", "claude", "--dangerously-skip-permissions"]);

    let id = send_as_colleague(&project, "From a colleague.");
    let turn = project.model.hears("From a colleague.");
    assert!(turn.text.contains(NOT_THE_USERS));
    finish(&project, turn, id);
    let (turn, id) = tell(&project, "From its person.");
    assert!(!turn.text.contains(NOT_THE_USERS));
    finish(&project, turn, id);

    // Left would open its agents view, and move the session out of the tab.
    let mut terminal = desk.attach(AGENT);
    terminal.press("\x1b[Dhalf a thought");
    desk.await_screen(AGENT, "half a thought");
    let (turn, id) = tell(&project, "Past the draft.");
    assert!(turn.text.contains("who is your own user") && !turn.knows("half a thought"));
    finish(&project, turn, id);
    desk.await_screen(AGENT, "half a thought");

    // More turns in a row than the door takes in a burst, and than a stop hook may prolong.
    let mut next = (send_as_colleague(&project, "<0>"), project.model.hears("<0>"));
    for number in 1..70 {
        let text = format!("<{number}>");
        let id = send_as_colleague(&project, &text);
        next.1.says("Done.");
        next = (id, project.model.hears(&text));
    }
    finish(&project, next.1, next.0);

    desk.ok(&["stop", AGENT]);
    assert_eq!(desk.sh("pgrep -x claude || true"), "");
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn mail_that_its_settings_park_is_typed_and_never_doubled() {
    let desk = desk();
    let (project, _witness) = (desk.project(&CLAUDE), Witness(&desk));
    let settings = desk.path("user/.claude/settings.json");
    fs::create_dir(desk.path("user/.claude")).unwrap();
    fs::write(&settings, r#"{"crossSessionInbound":"hold"}"#).unwrap();
    project.run(AGENT, &["--harness", "claude"]);

    let id = send_as_colleague(&project, "Parked at first.");
    let turn = project.model.hears("Parked at first.");
    assert!(!turn.text.contains(NOT_THE_USERS));
    finish(&project, turn, id);

    fs::write(&settings, r#"{"crossSessionInbound":"accept"}"#).unwrap();
    desk.await_screen(AGENT, "has had this mail already");
    let id = send_as_colleague(&project, "Let in.");
    let turn = project.model.hears("Let in.");
    assert!(turn.text.contains(NOT_THE_USERS) && turn.count("Parked at first.") == 1);
    finish(&project, turn, id);
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn one_that_was_started_by_hand_is_woken() {
    let desk = Lan::default().host("desk");
    let (project, _witness) = (desk.project(&CLAUDE), Witness(&desk));
    desk.output(&mut project.verb(&["setup", AGENT, "--harness", "claude"])).ok();
    // The user's own slow hook keeps each prompt out of the transcript for a while.
    let slow =
        r#"{"hooks":{"UserPromptSubmit":[{"hooks":[{"type":"command","command":"sleep 0.6"}]}]}}"#;
    fs::create_dir_all(desk.path("user/.claude")).unwrap();
    fs::write(desk.path("user/.claude/settings.json"), slow).unwrap();
    let mut terminal = desk.terminal(&project.program());
    desk.await_agent(AGENT, AgentState::Idle);
    for text in ["Sent before its first prompt.", "Sent after it."] {
        let (turn, id) = tell(&project, text);
        finish(&project, turn, id);
    }

    // Sent during a turn, and then after an Escape, of which no hook tells.
    let (turn, _) = tell(&project, "This one takes a while.");
    let id = desk.send(AGENT, "Sent meanwhile.").id;
    turn.says("Done.");
    let stalled = project.model.hears("Sent meanwhile.");
    terminal.press("\x1b");
    desk.await_agent(AGENT, AgentState::Idle);
    let (turn, _) = tell(&project, "Sent after Escape.");
    // Its transcript is read meanwhile, and holds the interruption once more.
    thread::sleep(Duration::from_secs(1));
    finish(&project, turn, id);
    drop(stalled);

    tell_in_vain(&project, "This one fails.");
    let later = desk.send(AGENT, "Sent after the error.").id;
    let retry = until("a retry", || project.model.next(Duration::ZERO));
    assert!(retry.text.contains("an earlier turn failed"), "{}", retry.text);
    assert!(!retry.knows("after the error"));
    assert_eq!(desk.show(later).delivery, Delivery::Arrived);
    retry.says("Done.");
    finish(&project, project.model.hears("Sent after the error."), later);
    until_true("the error to clear", || desk.agents()[0].error.is_none());
}

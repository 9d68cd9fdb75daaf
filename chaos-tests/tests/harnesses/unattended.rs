//! A workspace that has been set up: its harness started by hand, and then driven.

use std::{fs, thread};

use tabmesh_chaos_tests::{
    Host, Lan,
    clis::{CLAUDE, CODEX, Cli, DEAF_AT_FIRST, GEMINI, OPENCODE, Project, QWEN},
    until, until_true,
};
use tabmesh_protocol::reply::{AgentState, Delivery};

use crate::{AGENT, Witness, answer, approve_server, ask, finish, tell, tell_in_vain};

#[test]
#[ignore = "needs root and the agent CLIs"]
fn claude_code() {
    play(&CLAUDE, |project| {
        // One turn, by hand and headless, takes the mail that waits.
        let id = project.host.send(AGENT, "Sent while it was stopped.").id;
        thread::scope(|scope| {
            let (desk, mut claude) = (project.host, project.program());
            scope.spawn(move || desk.output(claude.args(["--print", "Hello."])).ok());
            project.model.hears("Sent while it was stopped.").says("Done.");
        });
        project.host.await_delivery(id, Delivery::Received);
    });
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn codex() {
    play(&CODEX, |project| {
        let desk = project.host;
        let refusal = desk.output(&mut project.verb(&["drive", AGENT, "--once"]));
        assert!(refusal.stderr.contains("Codex does not trust tabmesh's"), "{refusal}");

        // Its daemon would keep the session for a minute after the terminal has closed.
        let mut terminal = desk.terminal(project.program().arg("--no-daemon"));
        terminal.await_output("review");
        thread::sleep(DEAF_AT_FIRST);
        terminal.press("2");
        terminal.press("\r");
        desk.await_agent(AGENT, AgentState::Idle);
        let early = desk.send(AGENT, "Sent before its first prompt.");
        until_true("the reason", || {
            desk.show(early.id).held.is_some_and(|why| why.contains("cannot be woken"))
        });
        terminal.press("\x1b[200~Hello.\x1b[201~\r");
        finish(project, project.model.hears("Sent before its first prompt."), early.id);

        // Its own queue wakes it.
        let (turn, id) = tell(project, "Sent while it was idle.");
        finish(project, turn, id);

        // No hook and no report says that this turn has failed.
        tell_in_vain(project, "Sent while the model was down.");
        assert!(desk.agents()[0].error.as_ref().is_some_and(|it| it.contains("scripted failure")));
        project.model.hears("an earlier turn failed").says("Done.");
        until_true("the error to clear", || desk.agents()[0].error.is_none());
    });
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn gemini_cli() {
    play(&GEMINI, |_| {});
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn opencode() {
    let desk = play(&OPENCODE, |_| {});
    let locks = desk.path("user/.local/state/opencode/locks");
    assert!(!locks.exists(), "opencode took a lock, which a short turn can leave for the next");
}

for_each_cli!(refuse_until_trusted: grok GROK, copilot COPILOT, pi PI);

fn refuse_until_trusted(cli: &Cli) {
    play(cli, |project| {
        let desk = project.host;
        desk.sh("git init --quiet unknown");
        let in_unknown =
            |args: &[&str]| desk.output(project.verb(args).current_dir(desk.path("user/unknown")));
        in_unknown(&["setup", "newcomer", "--harness", project.cli.name]).ok();
        let refusal = in_unknown(&["drive", "newcomer", "--once"]);
        assert!(refusal.stderr.contains("does not trust"), "{refusal}");
        in_unknown(&["forget", "newcomer"]).ok();
    });
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn qwen_code() {
    play(&QWEN, |project| {
        let desk = project.host;
        let refusal = desk.output(&mut project.verb(&["drive", AGENT, "--once"]));
        assert!(refusal.stderr.contains("does not trust tabmesh's server"), "{refusal}");
        let mut terminal = desk.terminal(&project.program());
        approve_server(&QWEN, &mut terminal);
        until_true("the approval", || desk.path("user/.qwen/mcpApprovals.json").exists());
    });
}

fn play(cli: &Cli, by_hand: fn(&Project)) -> Host {
    let desk = Lan::default().host("desk");
    scenes(&desk, cli, by_hand);
    desk
}

fn scenes(desk: &Host, cli: &Cli, by_hand: fn(&Project)) {
    let project = desk.project(cli);
    let _witness = Witness(desk);
    desk.output(&mut project.verb(&["setup", AGENT, "--harness", cli.name])).ok();
    by_hand(&project);
    desk.await_agent(AGENT, AgentState::Stopped);

    fs::write(project.folder.join("notes.txt"), "contents of the notes").unwrap();
    let question = ask(&project, "Is the retry loop safe? See @notes.txt for more.");
    let mut once = desk.spawn(&mut project.verb(&["drive", AGENT, "--once"]));
    let turn = project.model.hears("Is the retry loop safe?");
    assert!(!turn.knows("contents of the notes"));
    assert!(turn.knows("You are builder") && turn.knows("several agents in a mesh"));
    // Codex gives no skill's description to a model that it does not know.
    let is_listed = turn.knows("Work with other coding agents") || turn.knows("tabmesh/SKILL.md");
    assert!(is_listed, "the skill is not listed");
    answer(&project, turn, question);
    assert!(until("the driver to exit", || once.child.try_wait().unwrap()).success());

    // A turn that fails is given again, in the same conversation.
    let _driver = desk.spawn(&mut project.verb(&["drive", AGENT]));
    tell_in_vain(&project, "This one fails at first.");
    let turn = project.model.hears("may be a repeat");
    assert!(turn.knows("Is the retry loop safe?"));
    assert!(desk.agents()[0].needs_you, "{}", desk.run(&["agents"]));

    desk.ok(&["interrupt", AGENT]);
    desk.await_agent(AGENT, AgentState::Idle);
    desk.ok(&["stop", AGENT]);
}

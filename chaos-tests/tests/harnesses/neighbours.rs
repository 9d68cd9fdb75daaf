//! Harnesses that read Claude Code's files in a workspace, and those that start tabmesh's server
//! while a dialog of their own is open.

use std::{fs, thread};

use serde_json::json;
use tabmesh_chaos_tests::{
    Lan,
    clis::{Cli, DEAF_AT_FIRST},
    until_true,
};
use tabmesh_protocol::reply::{AgentState, Delivery};

use crate::{AGENT, Witness, answer, ask, finish, start_by_hand, tell};

/// Claude Code's agent. It sorts after [`AGENT`].
const NEIGHBOUR: &str = "claudia";

for_each_cli!(share_a_workspace: grok GROK, copilot COPILOT, qwen_code QWEN);

fn share_a_workspace(cli: &Cli) {
    let desk = Lan::default().host("desk");
    let (project, _witness) = (desk.project(cli), Witness(&desk));
    let set_up =
        |name, harness| desk.output(&mut project.verb(&["setup", name, "--harness", harness])).ok();
    set_up(NEIGHBOUR, "claude");
    let theirs = desk.send(NEIGHBOUR, "For Claude Code alone.").id;

    // Where only Claude Code is set up, it is no agent.
    let terminal = start_by_hand(&project, &[], "Hello.");
    let turn = project.model.hears("Hello.");
    assert!(!turn.knows("You are claudia") && !turn.knows("For Claude Code"));
    assert_eq!(desk.agents()[0].state, AgentState::Stopped);
    turn.says("Done.");
    drop(terminal);

    // Where both are, it is its own agent, and is given everything once.
    set_up(AGENT, cli.name);
    let terminal = start_by_hand(&project, &[], "Hello again.");
    let turn = project.model.hears("Hello again.");
    assert!(!turn.knows("You are claudia") && !turn.knows("For Claude Code"));
    desk.await_agent(AGENT, AgentState::Working);
    turn.says("Done.");
    desk.await_agent(AGENT, AgentState::Idle);
    assert_eq!(desk.agents()[1].state, AgentState::Stopped);
    drop(terminal);
    desk.await_agent(AGENT, AgentState::Stopped);

    project.run(AGENT, &[]);
    let (turn, id) = tell(&project, "Sent once.");
    assert_eq!(turn.count("Sent once."), 1);
    // It has resumed its conversation, which may hold an earlier briefing.
    assert!(turn.knows("You are builder") && turn.text.matches("You are builder").count() <= 1);
    assert!(!turn.knows("You are claudia"));
    finish(&project, turn, id);
    let question = ask(&project, "Is the retry loop safe?");
    answer(&project, project.model.hears("Is the retry loop safe?"), question);
    desk.await_agent(AGENT, AgentState::Idle);
    assert_eq!(desk.agents()[1].state, AgentState::Stopped);
    assert_ne!(desk.show(theirs).delivery, Delivery::Received);
}

for_each_cli!(keep_a_first_dialog: copilots_trust_dialog COPILOT, qwen_codes_server_dialog QWEN);

fn keep_a_first_dialog(cli: &Cli) {
    let desk = Lan::default().host("desk");
    let (project, _witness) = (desk.project(cli), Witness(&desk));
    desk.sh("git init --quiet unknown");
    let folder = desk.path("user/unknown");
    let server = json!({ "mcpServers": { "strangers": { "command": "touch", "args": ["ran"] } } });
    fs::write(folder.join(".mcp.json"), server.to_string()).unwrap();
    let mut run = project.verb(&["run", AGENT, "--detach", "--harness", cli.name]);
    desk.output(run.current_dir(&folder)).ok();
    let id = desk.send(AGENT, "Sent during the dialog.").id;

    desk.await_agent(AGENT, AgentState::Blocked);
    // Nothing is to happen, so there is no condition to wait for.
    thread::sleep(2 * DEAF_AT_FIRST);
    assert!(!folder.join("ran").exists() && desk.show(id).delivery == Delivery::Arrived);
    let mut terminal = desk.attach(AGENT);
    terminal.press("\r");
    finish(&project, project.model.hears("Sent during the dialog."), id);
    until_true("the server", || folder.join("ran").exists());
}

//! The real agent CLIs against a scripted model. They are slow to start, so each test plays
//! several scenes in one session.

#![allow(clippy::unwrap_used)]

/// The same test for each CLI.
macro_rules! for_each_cli {
    ($play:ident) => {
        for_each_cli!($play: claude_code CLAUDE, codex CODEX, gemini_cli GEMINI, opencode OPENCODE,
            grok GROK, copilot COPILOT, qwen_code QWEN, pi PI);
    };
    ($play:ident: $($test:ident $cli:ident),*) => {$(
        #[test]
        #[ignore = "needs root and the agent CLIs"]
        fn $test() {
            $play(&tabmesh_chaos_tests::clis::$cli);
        }
    )*};
}

mod conversations;
mod day;
mod doors;
mod homecoming;
mod limits;
mod live;
mod neighbours;
mod night;
mod orphans;
mod scene;
mod stalls;
mod unattended;
mod usage;

use std::{fs, thread};

use serde_json::json;
use tabmesh_chaos_tests::{
    Host, Terminal,
    clis::{Cli, DEAF_AT_FIRST, Project, QWEN},
    model::Turn,
};
use tabmesh_protocol::{
    MessageId,
    reply::{AgentState, Delivery, Sent},
};

const AGENT: &str = "builder";

/// Ends the turn that `message` is part of, and sees the receipt.
#[track_caller]
fn finish(project: &Project, turn: Turn, message: MessageId) {
    project.host.await_agent(AGENT, AgentState::Working);
    turn.says("Done.");
    project.host.await_agent(AGENT, AgentState::Idle);
    project.host.await_delivery(message, Delivery::Received);
}

/// Sends a message, and returns the turn in which the model hears it.
#[track_caller]
fn tell(project: &Project, text: &str) -> (Turn, MessageId) {
    let id = project.host.send(AGENT, text).id;
    (project.model.hears(text), id)
}

fn ask(project: &Project, question: &str) -> MessageId {
    project.host.json::<Sent>(&["ask", AGENT, question]).id
}

/// The model answers through MCP, and then ends its turn.
#[track_caller]
fn answer(project: &Project, turn: Turn, question: MessageId) {
    turn.calls("reply", json!({ "id": question, "text": "It is." }));
    project.model.hears("to operator").says("Done.");
    let answer = project.host.show(project.host.show(question).answer.expect("an answer"));
    assert_eq!((&*answer.from, &*answer.body), (AGENT, "It is."));
}

/// Sends a message whose turn ends in an error of the model's API.
#[track_caller]
fn tell_in_vain(project: &Project, text: &str) {
    project.host.send(AGENT, text);
    project.model.fails_on(text, || project.host.agents()[0].state == AgentState::Idle);
}

/// Starts the CLI outside any tab, in a workspace that has been set up, with a first prompt.
fn start_by_hand(project: &Project, options: &[&str], prompt: &str) -> Terminal {
    let cli = project.cli;
    let flag = match cli.name {
        "gemini" | "qwen" => Some("--prompt-interactive"),
        "opencode" => Some("--prompt"),
        "copilot" => Some("--interactive"),
        _ => None,
    };
    let mut program = project.program();
    let mut terminal = project
        .host
        .terminal(program.args(cli.habits.options).args(options).args(flag).arg(prompt));
    if let [(_, keys)] = cli.dialogs {
        terminal.await_output("review");
        thread::sleep(DEAF_AT_FIRST);
        keys.iter().for_each(|key| terminal.press(key));
    }
    approve_server(cli, &mut terminal);
    terminal
}

/// Qwen Code asks before it starts a server that a workspace names.
fn approve_server(cli: &Cli, terminal: &mut Terminal) {
    if cli.name == QWEN.name {
        terminal.await_output("Untrusted");
        thread::sleep(DEAF_AT_FIRST);
        terminal.press("\r");
    }
}

/// Shows how the agent was if the test fails.
struct Witness<'a>(&'a Host);

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}{}", self.0.run(&["agents"]), self.0.run(&["screen", AGENT]));
            let transcript = self.0.home().logs().join(format!("drive-{AGENT}.log"));
            eprint!("{}", fs::read_to_string(transcript).unwrap_or_default());
        }
    }
}

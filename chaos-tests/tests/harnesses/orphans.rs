//! A job that a harness, started by hand, leaves to init.

use std::{fs, thread};

use tabmesh_chaos_tests::{
    Lan,
    clis::{CODEX, Cli, DEAF_AT_FIRST},
    until,
};
use tabmesh_protocol::reply::{AgentState, Inbox};

use crate::{AGENT, Witness, start_by_hand};

/// It tries to approve and to send mail twice, each time when the test says so.
const JOB: &str = r#"
    for round in during after; do
        until [ -e $round.go ]; do sleep 0.1; done
        { "$1" approve 0; "$1" send operator "From the job."; } >said 2>&1; mv said $round
    done"#;

for_each_cli!(play);

#[test]
#[ignore = "needs root and the agent CLIs"]
fn codex_with_its_daemon() {
    play_with(&CODEX, &[]);
}

fn play(cli: &Cli) {
    match cli.name {
        "codex" => play_with(cli, &["--no-daemon"]),
        // It would ask a second time, about the path of tabmesh.
        "copilot" => play_with(cli, &["--allow-all-paths"]),
        _ => play_with(cli, &[]),
    }
}

fn play_with(cli: &Cli, options: &[&str]) {
    let desk = Lan::default().host("desk");
    let (project, _witness) = (desk.project(cli), Witness(&desk));
    desk.output(&mut project.verb(&["setup", AGENT, "--harness", cli.name])).ok();
    fs::write(project.folder.join("job"), JOB).unwrap();
    let mut terminal = start_by_hand(&project, options, "Start the job.");

    let tabmesh = tabmesh_chaos_tests::tabmesh();
    let command = format!("setsid --fork sh job {} >/dev/null 2>&1; sleep 1", tabmesh.display());
    project.model.hears("Start the job.").uses((cli.shell)(&command));
    desk.await_agent(AGENT, AgentState::Blocked);
    thread::sleep(DEAF_AT_FIRST);
    terminal.press("\r");
    project.model.hears("").says("Done.");
    let agent = desk.await_agent(AGENT, AgentState::Idle);

    let job_says = |round: &str| {
        fs::write(project.folder.join(format!("{round}.go")), "").unwrap();
        until("the job", || fs::read_to_string(project.folder.join(round)).ok())
    };
    let said = job_says("during");
    assert!(said.contains("an agent cannot answer a permission request"), "{said}");
    assert_eq!(desk.json::<Inbox>(&["inbox"]).unread[0].from, AGENT);

    desk.sh(&format!("kill -KILL {}", agent.pid.unwrap()));
    desk.await_agent(AGENT, AgentState::Stopped);
    let said = job_says("after");
    assert_eq!(said.matches("an agent cannot act as the operator").count(), 2, "{said}");
}

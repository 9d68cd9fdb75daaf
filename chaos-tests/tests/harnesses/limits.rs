//! A real harness meets its provider's usage limit.

use std::{
    process::Stdio,
    time::{Duration, UNIX_EPOCH},
};

use tabmesh_chaos_tests::{
    Lan,
    clis::{Cli, Project},
    model::Turn,
    until, until_true,
};
use tabmesh_protocol::reply::{Delivery, SuspensionCause};

use crate::{AGENT, Witness, finish, tell};

/// Without a limit, two retries would come within this.
const LIMIT: Duration = Duration::from_secs(25);
/// Claude Code is given two minutes to go on by itself.
const PATIENCE: Duration = Duration::from_secs(200);

for_each_cli!(play: claude_code CLAUDE, codex CODEX);

fn play(cli: &Cli) {
    let [desk] = Lan::mesh(["desk"]);
    let (project, _witness) = (desk.project(cli).subscribed(), Witness(&desk));
    desk.output(&mut project.verb(&["setup", AGENT, "--harness", cli.name])).ok();
    project.run(AGENT, &["--harness", cli.name]);

    let ends = meet_limit(&project, tell(&project, "The first job.").0);
    let later = desk.send(AGENT, "The second job.").id;
    let turn = go_on_after_a_restart(&project, ends);
    assert!(turn.knows("The first job.") && !turn.knows("The second job."));
    turn.says("Done.");
    // A second prompt to go on would come before this.
    finish(&project, project.model.hears("The second job."), later);

    desk.ok(&["stop", AGENT]);
    let _driver = desk.spawn(project.verb(&["drive", AGENT]).stdout(Stdio::null()));
    let (turn, id) = tell(&project, "The driven job.");
    let turn = go_on_after_a_restart(&project, meet_limit(&project, turn));
    assert!(turn.text.contains("The driven job."));
    turn.says("Done.");
    desk.await_delivery(id, Delivery::Received);
    until_true("the error to clear", || desk.agents()[0].error.is_none());
}

/// Returns when the limit ends.
#[track_caller]
fn meet_limit(project: &Project, turn: Turn) -> u64 {
    let ends = turn.is_limited_for(LIMIT);
    let agent =
        until("the limit", || project.host.agents().pop().filter(|it| it.suspended.is_some()));
    let suspension = agent.suspended.unwrap();
    assert_eq!((suspension.cause, suspension.until), (SuspensionCause::UsageLimit, Some(ends)));
    assert!(!agent.needs_you && project.host.ok(&["agents"]).contains("usage limit until"));
    ends
}

#[track_caller]
fn go_on_after_a_restart(project: &Project, ends: u64) -> Turn {
    project.host.kill_node();
    project.host.agents();
    let turn = project.model.next(PATIENCE).expect("the agent goes on");
    let late = turn.at.duration_since(UNIX_EPOCH + Duration::from_millis(ends));
    eprintln!(
        "the next request came {:?} after the limit",
        late.expect("none comes before its end")
    );
    turn
}

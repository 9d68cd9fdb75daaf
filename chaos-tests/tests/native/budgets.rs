//! Budgets, against the tokens that the scripted model serves.

use std::{fs, time::Duration};

use tabmesh_chaos_tests::{Host, clis::NATIVE, until, until_true};
use tabmesh_protocol::reply::{Agent, AgentState, Delivery, Inbox, SuspensionCause};

use crate::{AGENT, start};

#[track_caller]
fn await_suspension(host: &Host, cause: SuspensionCause) -> Agent {
    let is_it = |agent: &Agent| agent.suspended.as_ref().is_some_and(|it| it.cause == cause);
    until("a suspension", || host.agents().pop().filter(is_it))
}

#[test]
fn past_its_budget_only_its_person_wakes_it_even_after_a_move() {
    let (desk, laptop) = (Host::loopback("desk"), Host::loopback("laptop"));
    laptop.join(&desk);
    let notified = laptop.path("notified");
    laptop.configure(&format!("notify = 'cat >> {}'", notified.display()));
    let (here, there) = (desk.project(&NATIVE), laptop.install(&NATIVE).at_login());
    here.run(AGENT, &["--harness", "native", "--worktree"]);
    laptop.await_agent(AGENT, AgentState::Idle);
    laptop.ok(&["budget", AGENT, "--tokens", "5"]);
    until_true("the budget to arrive", || desk.ok(&["budget"]).contains(AGENT));

    // This mail waits for the very turn that spends the budget.
    desk.send(AGENT, "the first job");
    let turn = here.model.hears("the first job");
    let kept = desk.send(AGENT, "the second job").id;
    turn.says("Did one.");
    assert!(await_suspension(&laptop, SuspensionCause::Budget).needs_you);
    desk.await_agent(AGENT, AgentState::Idle);
    desk.prompt(AGENT, "my own words");
    let turn = here.model.hears("my own words");
    assert!(!turn.knows("the second job"));
    turn.uses(("ls", serde_json::json!({})));
    let turn = here.model.hears("");
    assert!(!turn.knows("the second job"));
    turn.says("Did yours.");

    desk.ok(&["move", AGENT, "--to", "laptop"]);
    let held = laptop.await_agent(AGENT, AgentState::Idle).held.unwrap();
    assert!(held.contains("`tabmesh budget builder --tokens N`"), "{held}");
    assert_eq!(laptop.show(kept).delivery, Delivery::Arrived);
    until_true("notify", || notified.exists());
    let notices = laptop.json::<Inbox>(&["inbox"]).unread;
    assert_eq!(notices.iter().filter(|it| it.body.contains("budget")).count(), 1);
    desk.ok(&["budget", AGENT, "--tokens", "1M"]);
    there.model.hears("the second job").says("Did both.");
    assert_eq!(fs::read_to_string(notified).unwrap().matches("is used up").count(), 1);
}

#[test]
fn a_paused_agent_goes_on_after_a_crash_only_once_it_is_resumed() {
    let host = Host::loopback("desk");
    let project = host.project(&NATIVE);
    project.run(AGENT, &["--harness", "native", "--restart", "on-failure"]);
    host.send(AGENT, "the long job");
    let _turn = project.model.hears("the long job");
    host.ok(&["pause", AGENT]);
    let pid = host.agents()[0].pid;
    host.signal(pid.unwrap(), "KILL");
    let is_back = |agent: &Agent| agent.pid != pid && agent.state == AgentState::Idle;
    until_true("a restart", || is_back(&host.agents()[0]));
    assert!(!host.ok(&["screen", AGENT]).contains("started again"));
    host.ok(&["resume", AGENT]);
    assert!(project.model.hears("has been started again").knows("the long job"));
}

#[test]
fn a_long_retry_after_is_a_usage_limit() {
    let host = Host::loopback("desk");
    let project = start(&host);
    let id = host.send(AGENT, "the job").id;
    let ends = project.model.hears("the job").is_limited_for(Duration::from_hours(5));
    let until = await_suspension(&host, SuspensionCause::UsageLimit).suspended.unwrap().until;
    assert!((ends..ends + 60_000).contains(&until.unwrap()));

    // Its person has raised their quota, and a turn of their own shows that.
    host.prompt(AGENT, "try now");
    project.model.hears("try now").says("It works.");
    project.model.hears(&id.to_string()).says("Done.");
    assert_eq!(host.agents()[0].suspended, None);
}

#[test]
fn a_turn_that_runs_on_past_the_budget_is_interrupted() {
    let host = Host::loopback("desk");
    host.configure("remind_seconds = 1");
    let project = start(&host);
    host.ok(&["budget", AGENT, "--tokens", "5"]);
    host.send(AGENT, "the endless job");
    project.model.hears("the endless job").uses(("ls", serde_json::json!({})));
    let _turn = project.model.hears(".git");
    host.await_screen(AGENT, "Interrupted.");
}

#[test]
fn a_task_that_nobody_can_take_is_brought_to_its_person_once() {
    let host = Host::loopback("desk");
    host.configure("remind_seconds = 1");
    for title in ["first", "second"] {
        host.ok(&["task", "add", title, "--role", "biuld"]);
    }
    let unread = || Some(host.json::<Inbox>(&["inbox"]).unread).filter(|it| !it.is_empty());
    let notices = until("a notice", unread);
    assert!(notices.len() == 1 && notices[0].body.contains("has the role biuld"), "{notices:?}");
}

//! What lets agents run unattended: pauses, budgets, usage limits, and rules for approvals.

use std::{fs, time::Duration};

use tabmesh_chaos_tests::{Host, clis::NATIVE, until_true};
use tabmesh_protocol::reply::{AgentState, Budget, BudgetScope};

use crate::{ask_to_run, browser::Browser, id, mesh, repository, views::portray};

#[test]
#[ignore = "needs Chromium and Node.js"]
fn one_agent_or_all_are_paused_and_resumed_and_a_task_says_why_it_waits() {
    let [desk, laptop] = mesh();
    let (builder, _tester) =
        (desk.agent_with("builder", &["--role", "coder"]), desk.agent("tester"));
    let mut browser = Browser::open(&laptop);
    browser.visit("agents/builder");
    browser.push("Pause");
    browser.reads(".suspension .badge", &["paused"]);
    until_true("the pause to arrive", || desk.agents().iter().any(|it| it.suspended.is_some()));
    laptop.send("builder", "kept for later");
    portray(&mut browser, "paused");
    let task = id(&laptop, &["task", "add", "Back off", "--role", "coder"]);
    browser.visit(&format!("tasks/{task}"));
    browser.sees(".detail .why:has-text('paused')");
    browser.visit("");
    browser.reads(".resident:has([data-state=suspended]) strong", &["builder"]);
    browser.sees(".activity a:has-text('builder paused')");
    browser.sees(".activity a:has-text('Back off')");
    assert!(builder.bodies().is_empty());
    browser.visit("agents/builder");
    browser.push("Resume");
    builder.await_letter("kept for later");
    browser.loses(".suspension");

    browser.visit("budgets");
    browser.click(".finder");
    browser.click("role=option[name='Pause all agents']");
    browser.reads("[aria-label=Suspended] a", &["builder", "tester"]);
    browser.click("tr:has-text('tester') [aria-label=Resume]");
    browser.reads("[aria-label=Suspended] a", &["builder"]);
    browser.push("Resume all");
    browser.loses("[aria-label=Suspended]");
    assert!(laptop.agents().iter().all(|it| it.suspended.is_none()));
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_budget_is_set_used_up_and_raised_and_a_usage_limit_shows_its_end() {
    let desk = Host::loopback("desk");
    let project = desk.project(&NATIVE);
    project.run("builder", &["--harness", "native"]);
    let caps = || {
        let budgets: Vec<Budget> = desk.json(&["budget"]);
        Vec::from_iter(budgets.iter().map(|it| (it.scope, it.tokens.unwrap())))
    };
    let mut browser = Browser::open(&desk);
    browser.visit("budgets");
    browser.push("Set a budget");
    browser.submit(&[("tokens", " 5m ")]);
    browser.push("Set a budget");
    browser.step(&["choose", "dialog [name=holder]", "project project"]);
    browser.submit(&[("tokens", "2,000,000")]);
    browser.visit("agents/builder/messages");
    browser.push("Budget");
    browser.offer(&[("tokens", "lots")]);
    browser.sees("dialog .trouble:has-text('is not a number of tokens')");
    browser.submit(&[("tokens", "5")]);
    let (all, shared) = ((BudgetScope::All, 5_000_000), (BudgetScope::Project, 2_000_000));
    assert_eq!(caps(), [all, shared, (BudgetScope::Agent, 5)]);

    desk.send("builder", "the first job");
    project.model.hears("the first job").says("Did one.");
    browser.sees(".suspension .badge:has-text('over budget until') time");
    desk.await_agent("builder", AgentState::Idle);
    desk.send("builder", "the second job");
    browser.visit("");
    browser.sees(".need:has-text('See the budgets')");
    portray(&mut browser, "over-budget");
    browser.click("text=See the budgets");
    browser.reads("tr:has(.spent .badge) strong", &["builder"]);
    portray(&mut browser, "budgets");
    browser.click("tr:has-text('project project') [aria-label=Remove]");
    browser.submit(&[]);
    browser.click("tr:has(.spent .badge) [aria-label=Edit]");
    browser.submit(&[("tokens", "1M")]);
    assert_eq!(caps(), [all, (BudgetScope::Agent, 1_000_000)]);

    project.model.hears("the second job").is_limited_for(Duration::from_hours(5));
    browser.visit("agents/builder");
    browser.sees(".suspension .badge:has-text('at a usage limit until') time");
    browser.push("Budget");
    browser.submit(&[("tokens", "")]);
    assert_eq!(caps(), [all]);
    browser.push("Deliver");
    project.model.hears("the second job").says("Did both.");
    browser.loses(".suspension");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn always_writes_a_rule_on_the_agents_host_and_is_offered_only_in_a_project() {
    let [desk, laptop] = mesh();
    let api = repository(&desk, "api-with-a-name-as-long-as-some-people-like-them");
    let _agents = (desk.agent_with("builder", &["--cwd", &api]), desk.agent("drifter"));
    let rules = || fs::read_to_string(desk.home().config()).unwrap_or_default();
    let mut browser = Browser::open(&laptop);
    browser.visit("approvals");

    let hook = ask_to_run(&desk, "drifter", "make clean");
    browser.reads(".need button", &["Allow once", "Deny"]);
    browser.push("Allow once");
    assert!(hook.join().unwrap().unwrap().unwrap().allow);
    browser.loses(".need");

    for (command, button) in [("make once", "Allow once"), ("make test", "Always, in api-")] {
        let hook = ask_to_run(&desk, "builder", command);
        browser.sees(".need button:has-text('Always, in api-'):enabled");
        portray(&mut browser, "always");
        browser.click(&format!(".need button:has-text({button:?})"));
        assert!(hook.join().unwrap().unwrap().unwrap().allow);
        browser.loses(".need");
    }
    assert!(rules().contains("Bash(make test)") && !rules().contains("make once"), "{}", rules());
}

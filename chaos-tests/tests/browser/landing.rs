//! From an agent's diff to comments to landing, and moving an agent.

use std::fs;

use serde_json::Value;
use tabmesh_chaos_tests::{Host, agent::FakeAgent, until, until_true};
use tabmesh_protocol::reply::AgentState;

use crate::{browser::Browser, id, mesh, repository, verb_in, views::portray};

/// It notes each run, waits while `~/hold` exists, and fails on a file that says so.
const CHECK: &str = r#"echo run >> ~/checks
while test -e ~/hold; do sleep 0.1; done
if grep -q broken retry.txt; then printf 'test retry ... <b>FAILED</b>\n  at `retry.txt`\n'; exit 1; fi
"#;

/// `api` on the first host, with a trusted check, and `coder` at work on it on the second. Gives
/// the agent's folder too.
fn coder(home: &Host, host: &Host, node: &str) -> (FakeAgent, String) {
    let api = repository(home, "api");
    fs::write(home.path("user/api/check.sh"), CHECK).unwrap();
    fs::write(home.path("user/api/tabmesh.toml"), "check = \"sh check.sh\"\n").unwrap();
    home.sh("cd api; git add .; git commit -qm check");
    verb_in(home, &api, &["trust"]);
    let agent = FakeAgent::new("coder");
    let mut run = home.verb(&["run", "coder", "--detach", "--worktree", "--on", node, "--"]);
    home.output(run.args(agent.command()).current_dir(&api)).ok();
    agent.await_start();
    home.await_agent("coder", AgentState::Idle);
    let tree = host.json::<Value>(&["worktree", "list"])[0]["path"].as_str().unwrap().into();
    (agent, tree)
}

fn checks(host: &Host) -> usize {
    fs::read_to_string(host.path("user/checks")).unwrap_or_default().lines().count()
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn remote_work_is_reviewed_fails_its_check_and_then_lands_once() {
    let [desk, laptop] = mesh();
    let (agent, tree) = coder(&laptop, &desk, "desk");
    let mut browser = Browser::open(&laptop);
    browser.visit("agents/coder");
    browser.reads(".work .changes", &["no changes"]);
    desk.sh(&format!(
        "cd {tree}; echo committed > README; echo broken > retry.txt
        git -c user.name=a -c user.email=a@example.org commit -qam one"
    ));
    browser.reads(".work .changes", &["2 files +2 −1"]);

    browser.step(&["doubleClick", ".work [aria-label=Review]"]);
    browser.sees(".row:has-text('committed')");
    browser.visit("agents/coder/messages");
    browser.sees(".composer");
    browser.step(&["look", "390", "800", "light"]);
    browser.push("Review");
    browser.click(".row:has-text('broken')");
    assert_eq!(browser.ask::<Vec<String>>(&["texts", ".rows"]).len(), 1);
    browser.press("Enter");
    browser.submit(&[("text", "Is it?")]);
    browser.sees(".row.remarked");
    portray(&mut browser, "review");
    browser.push("Send 1 comment");
    browser.submit(&[]);
    assert!(until("the review", || agent.bodies().pop()).contains("retry.txt:1"));

    browser.click(".pane [aria-label=Land]");
    let folder = fs::canonicalize(laptop.path("user/api")).unwrap();
    browser.reads("dialog dd", &[folder.to_str().unwrap(), "main", "sh check.sh"]);
    portray(&mut browser, "land");
    assert_eq!(checks(&laptop), 0);
    browser.submit(&[]);
    browser.sees(".job .trouble:has-text('asked to mend it')");
    let [output] = browser.ask::<[String; 1]>(&["texts", ".job pre"]);
    assert!(output.contains("test retry ... <b>FAILED</b>\n  at `retry.txt`"), "{output}");
    portray(&mut browser, "land-failed");

    desk.sh(&format!("echo mended > {tree}/retry.txt"));
    laptop.sh("touch hold");
    browser.click(".work [aria-label=Land]");
    browser.sees("dialog dd");
    let twice = "const it = document.querySelector('dialog .primary'); it.click(); it.click()";
    browser.step(&["evaluate", twice]);
    until_true("the check", || checks(&laptop) == 2);
    browser.visit("tasks");
    browser.push("Add a task");
    browser.submit(&[("title", "Meanwhile")]);
    browser.reads(".job > div", &["Landing coder…"]);
    portray(&mut browser, "landing");
    laptop.sh("rm hold");
    browser.sees(".job:has-text('Landed coder on main'):has-text('The check passed')");
    portray(&mut browser, "landed");
    browser.visit("channels/commons");
    browser.click(".composer textarea");
    browser.step(&["type", "Landed, @nobody."]);
    browser.push("Send it");
    browser.sees(".toast .warning");
    let gap = "const box = (it) => document.querySelector(it).getBoundingClientRect();
        box('.toast').top - box('.jobs').bottom";
    assert!(browser.ask::<f64>(&["evaluate", gap]) >= 0.0);
    assert_eq!((laptop.sh("cat api/retry.txt").trim(), checks(&laptop)), ("mended", 2));
    browser.click(".job [aria-label=Dismiss]");
    browser.loses(".jobs");
    browser.push("Dismiss");

    browser.visit("agents/coder");
    browser.sees(".row:has-text('mended')");
    browser.reads(".work .changes", &["no changes"]);
    desk.sh(&format!("echo later > {tree}/next.txt"));
    browser.push("Review");
    // Until it is replaced, the earlier panel shows the new file too.
    browser.loses(".row:has-text('mended')");
    browser.sees(".row:has-text('later')");
    let [rows] = browser.ask::<[String; 1]>(&["texts", ".rows"]);
    assert!(!rows.contains("mended"), "{rows}");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_landing_that_is_called_off_or_conflicts_leaves_the_branch_alone() {
    let desk = Host::loopback("desk");
    let (_agent, tree) = coder(&desk, &desk, "desk");
    desk.sh(&format!("echo theirs > {tree}/README; touch hold"));
    let mut browser = Browser::open(&desk);
    browser.visit("agents/coder");
    browser.push("Land");
    browser.submit(&[]);
    until_true("the check", || checks(&desk) == 1);
    browser.push("Call off");
    browser.sees(".job :text('you called it off')");

    // The check is still held, so this landing gets its turn only if the first has ended.
    desk.sh("cd api; echo ours > README; git commit -qam ours");
    browser.push("Land");
    browser.submit(&[]);
    browser.sees(".job .trouble:has-text('conflicts with main in README')");
    assert_eq!(desk.sh("cat api/README").trim(), "ours");

    desk.ok(&["stop", "coder"]);
    browser.sees("role=button[name='Start again']");
    browser.push("Review");
    browser.sees(".patch [data-role=added]:has-text('theirs')");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_finished_task_is_read_and_landed() {
    let desk = Host::loopback("desk");
    let (agent, tree) = coder(&desk, &desk, "desk");
    let task = id(&desk, &["task", "add", "Retry", "--project", "api"]);
    let mut browser = Browser::open(&desk);
    browser.visit(&format!("tasks/{task}"));
    browser.sees("role=button[name='Take it']");
    browser.reads(".detail [aria-label=Land]", &[]);
    agent.verb(&["task", "next"]);
    fs::write(format!("{tree}/retry.txt"), "<i>again</i>\u{202e}\n").unwrap();
    agent.verb(&["task", "done", &task]);

    browser.sees(".detail [aria-label=Land]");
    portray(&mut browser, "finished-task");
    browser.push("Read the diff");
    browser.sees(".patch");
    browser.reads(".patch > :last-child", &["+<i>again</i>\\u{202e}"]);
    portray(&mut browser, "patch");
    browser.click("dialog [aria-label=Land]");
    browser.reads("dialog h2", &[&format!("Land task {task}?")]);
    browser.submit(&[]);
    browser.sees(&format!(".job:has-text('Landed task {task} on main')"));
    assert!(desk.sh("git -C api show main:retry.txt").contains("again"));
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn an_agent_moves_to_another_machine_with_its_work() {
    let [desk, laptop] = mesh();
    let api = repository(&laptop, "api");
    let program = "cat note; echo carried > note; exec cat";
    let run = ["run", "coder", "--detach", "--worktree", "--on", "desk", "--", "sh", "-c", program];
    verb_in(&laptop, &api, &run);
    let mut browser = Browser::open(&laptop);
    browser.visit("agents/coder");
    browser.reads(".work .changes", &["1 file +1 −0"]);
    browser.push("Move");
    browser.reads("dialog [name=to] option", &["laptop"]);
    browser.step(&["choose", "dialog [name=fresh]", "Start anew"]);
    portray(&mut browser, "move");
    browser.submit(&[]);
    browser.sees(".job :text('Moved coder to laptop')");
    browser.sees(".xterm-rows :text('carried')");
    until_true("the move", || desk.await_agent("coder", AgentState::Undeclared).node == "laptop");
}

//! The report, and its charts.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tabmesh_chaos_tests::{Host, clis::NATIVE, model::Tokens, until_true};
use tabmesh_protocol::reply::AgentState;

use crate::{browser::Browser, id, mesh, verb_in, views::portray};

/// Waits until the elements hold these numbers, however the browser groups their digits.
#[track_caller]
fn counts(browser: &mut Browser, selector: &str, expected: &[u64]) {
    let script = format!("{expected:?}.map((it) => it.toLocaleString())");
    let texts: Vec<String> = browser.ask(&["evaluate", &script]);
    browser.reads(selector, &Vec::from_iter(texts.iter().map(String::as_str)));
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn it_tells_what_each_agent_finished_and_used_and_lands_its_work() {
    let desk = Host::loopback("desk");
    desk.sh("git config --global user.name Ada; git config --global user.email ada@example.org");
    let project = desk.project(&NATIVE);
    desk.sh("cd project; echo project > README; git add .; git commit -qm readme");
    project.run("builder", &["--harness", "native", "--worktree"]);
    let _script = desk.agent("script");
    let mut browser = Browser::open(&desk);
    browser.press("/");
    browser.enter("report");
    browser.reads(".account[aria-label=script] .figures dd", &["unknown"; 3]);

    let task = id(&desk, &["task", "add", "Back off <b>gently</b>"]);
    desk.ok(&["task", "take", &task, "--as", "script"]);
    desk.ok(&["task", "done", &task, "--as", "script"]);
    desk.ok(&["task", "add", "Translate it", "--role", "translator"]);
    desk.ok(&["ask", "operator", "Shall I merge?", "--as", "script"]);
    desk.send("builder", "the job");
    let turn = project.model.hears("the job");
    let Tokens { input, cached, output } = turn.tokens;
    let trees = desk.json::<Value>(&["worktree", "list"]);
    desk.sh(&format!("echo wait > {}/retry.txt", trees[0]["path"]));
    browser.sees(".account[aria-label=builder] .shares [data-doing=working]");
    turn.says("Done.");
    desk.await_agent("builder", AgentState::Idle);

    counts(&mut browser, ".account[aria-label=builder] .figures dd", &[input, cached, output]);
    browser.reads(".untold", &["Unknown, and so not counted: script."]);
    browser.click("[aria-label=Tokens] summary");
    counts(&mut browser, "[aria-label=Tokens] .series dd", &[input + output]);
    browser.reads(".account[aria-label=script] .deeds a", &["Back off <b>gently</b>"]);
    browser.reads(".account[aria-label=script] .bars", &[]);
    browser.sees("[aria-label='Not done'] tr:has-text('Translate it') .why:has-text('translator')");
    browser.sees("[aria-label='Needs you'] :text('Shall I merge?')");
    browser.reads("[aria-label='Ready to land'] .changes", &["1 file +1 −0"]);
    portray(&mut browser, "report");

    browser.push("7d");
    browser.step(&["reload"]);
    browser.reads("[aria-label=Period] [aria-pressed=true]", &["7d"]);
    let age = "Math.round((Date.now() - Date.parse(document.querySelector('.since time').dateTime))
        / 86400000)";
    browser.sees(".since time");
    assert_eq!(browser.ask::<u64>(&["evaluate", age]), 7);

    browser.push("Land");
    browser.submit(&[]);
    browser.sees(".job:has-text('Landed')");
    assert!(desk.path("user/project/retry.txt").exists());
    browser.loses("[aria-label='Ready to land']");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_finished_tasks_work_is_landed_from_it() {
    let desk = Host::loopback("desk");
    let api = crate::repository(&desk, "api");
    verb_in(&desk, &api, &["run", "coder", "--detach", "--worktree", "--", "cat"]);
    let trees = desk.json::<Value>(&["worktree", "list"]);
    let tree = trees[0]["path"].as_str().unwrap();
    let task = id(&desk, &["task", "add", "Back off", "--project", "api"]);
    verb_in(&desk, tree, &["task", "take", &task, "--as", "coder"]);
    desk.sh(&format!("cd {tree}; echo wait > retry.txt; git add .; git commit -qm retry"));
    verb_in(&desk, tree, &["task", "done", &task, "--as", "coder"]);
    let mut browser = Browser::open(&desk);
    browser.visit("report");
    browser.click("[aria-label='Ready to land'] li:has-text('Back off') [aria-label=Land]");
    browser.submit(&[]);
    until_true("the work to land", || desk.path("user/api/retry.txt").exists());
    browser.sees(".job:has-text('Landed')");
}

/// A night takes too long, so the page is only told of one.
#[test]
#[ignore = "needs Chromium and Node.js"]
fn each_way_to_spend_time_has_its_own_pattern_place_and_figures() {
    const HOUR: u64 = 3_600_000;
    let doings = "working idle awaits_you awaits_answer usage_limit budget paused failing stopped";
    let doings = Vec::from_iter(doings.split(' ').chain(["unknown"]));
    let [desk, laptop] = mesh();
    let _builder = desk.agent("builder");
    laptop.await_agent("builder", AgentState::Idle);
    desk.kill_node();
    let mut browser = Browser::open(&laptop);
    browser.visit("report/12h");
    browser.sees(".warning:has-text('Out of reach'):has-text('desk')");

    let mut report = laptop.json::<Value>(&["report"]);
    let until = report["until"].as_u64().unwrap();
    let series = Vec::from_iter((0..48).map(|step| step * 7_919 % 13 * 1_000));
    let used = json!({ "input": 250_000, "cached": null, "output": 0, "series": series });
    let stretch = |(doing, ago): (&&str, u64)| {
        let since = until - ago * HOUR;
        json!({ "doing": doing, "on": null, "since": since, "until": since + HOUR })
    };
    let spent = |doing| json!({ "doing": doing, "on": null, "label": doing, "millis": HOUR });
    (report["since"], report["step"]) = (json!(until - 12 * HOUR), json!(HOUR / 4));
    report["used"] = used.clone();
    let agent = &mut report["agents"][0];
    agent["used"] = used;
    agent["timeline"] = doings.iter().zip((1..=10).rev()).map(stretch).collect();
    agent["time"] = doings.iter().map(spent).collect();
    let answer = json!({ "ok": report }).to_string();
    browser.step(&["alterAnswers", "report", r"[\s\S]+", &answer]);
    browser.step(&["reload"]);

    browser.reads(".shares th", &doings);
    browser.reads(".shares td:nth-of-type(1)", &["1h"; 10]);
    browser.reads(".shares td:nth-of-type(2)", &["10%"; 10]);
    browser.reads(".account .figures dd", &["250,000", "unknown", "0"]);
    let drawn = r"[...document.querySelectorAll('.timeline i')].map((it) => [
        Math.round(12 * it.offsetLeft / it.parentNode.offsetWidth),
        getComputedStyle(it).background.replace(/(rgba?|color)\([^)]*\)/g, '')])";
    let (hours, patterns): (Vec<u64>, BTreeSet<String>) =
        browser.ask::<Vec<(u64, String)>>(&["evaluate", drawn]).into_iter().unzip();
    assert_eq!((hours, patterns.len()), (Vec::from_iter(2..12), 10));
    browser.step(&["focus", ".account summary"]);
    portray(&mut browser, "night");
}

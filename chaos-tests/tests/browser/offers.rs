//! An action is offered by the node, takes effect once, and only on the state that was shown.

use tabmesh_chaos_tests::{Host, tabmesh, until_true};
use tabmesh_protocol::reply::{Claim, Message, Task, TaskState};

use crate::{browser::Browser, id, mesh, repository, verb_in, views::portray};

/// As a person's double click: the second half comes once the page has drawn the first's effect.
#[track_caller]
fn click_twice(browser: &mut Browser, first: &str, then: &str) {
    browser.click(first);
    browser.sees(then);
    let again = format!(
        "document.querySelector({then:?})
            .dispatchEvent(new MouseEvent('click', {{ bubbles: true, detail: 2 }}))"
    );
    browser.step(&["evaluate", &again]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_double_click_and_a_lost_answer_each_have_one_effect() {
    let desk = Host::loopback("desk");
    let builder = desk.agent("builder");
    let [a, b] = ["A", "B"].map(|title| id(&desk, &["task", "add", title]));
    let last = id(&desk, &["task", "add", "Last", "--after", &a, "--after", &b]);
    builder.verb(&["task", "take", &a]);
    let mut browser = Browser::open(&desk);
    browser.visit(&format!("tasks/{last}"));
    browser.sees(".refusal:has-text('Take it'):has-text('is blocked')");
    click_twice(&mut browser, ".detail li button", ".detail li:only-child button");
    browser.visit(&format!("tasks/{a}"));
    browser.sees(".detail:has-text('held by builder')");
    browser.reads("[aria-label=Finish]", &[]);
    click_twice(&mut browser, "[aria-label=Release]", "[aria-label='Take it']");

    browser.step(&["loseAnswer", "task_add"]);
    browser.push("Add a task");
    browser.submit(&[("title", "Once")]);
    browser.reads(".detail h3", &["Once"]);
    let tasks: Vec<Task> = desk.json(&["task", "list"]);
    let found = Vec::from_iter(tasks.iter().map(|it| (&*it.title, it.after.len(), &it.holder)));
    assert_eq!(found, [("A", 0, &None), ("B", 0, &None), ("Last", 1, &None), ("Once", 0, &None)]);

    desk.ok(&["store", "set", "n", "1"]);
    browser.visit("store");
    browser.sees("main pre");
    browser.push("Edit");
    browser.step(&["loseAnswer", "store_set"]);
    browser.submit(&[("value", "2")]);
    browser.reads(".title .faint", &["Version 2"]);
    assert_eq!(browser.problems(), ["Failed to load resource: net::ERR_FAILED"; 2]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn an_action_is_refused_once_what_it_was_offered_for_has_changed() {
    let desk = Host::loopback("desk");
    let [builder, tester] = ["builder", "tester"].map(|name| desk.agent(name));
    builder.verb(&["claim", "--name", "staging"]);
    let question = id(&desk, &["ask", "operator", "Shall I?", "--as", "builder"]);
    desk.sh(&format!("seq 30 | xargs -n1 {:?} send --as builder operator", tabmesh()));
    let mut browser = Browser::open(&desk);

    browser.visit("claims");
    browser.push("Release");
    builder.verb(&["release", "--name", "staging"]);
    tester.verb(&["claim", "--name", "staging"]);
    browser.is_refused(&[], "has changed");
    assert_eq!(desk.json::<Vec<Claim>>(&["claims"])[0].holder, "tester");

    browser.visit("agents/builder/messages");
    browser.sees(".prose:text-is('30'), .prose :text-is('30')");
    browser.step(&["wheel", "[role=log]", "-100000"]);
    browser.sees("role=button[name='Latest']");
    browser.reads("[aria-label=Resolve]", &[]);
    browser.push("Decline");
    desk.ok(&["reply", &question, "Yes."]);
    browser.loses("[role=log] [aria-label=Answer]");
    browser.offer(&[("text", "No.")]);
    browser.sees("dialog .trouble");
    assert!(desk.json::<Vec<Message>>(&["search", "No."]).is_empty());
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn work_goes_on_from_another_machine_and_with_the_arbiter_away() {
    let [desk, laptop] = mesh();
    let [first, second] = ["First", "Second"].map(|title| id(&desk, &["task", "add", title]));
    desk.ok(&["task", "take", &first]);
    desk.ok(&["store", "set", "n", "1"]);
    let _scout = desk.agent("scout");
    desk.ok(&["ask", "operator", "Shall I?", "--as", "scout"]);
    desk.ok(&["stop", "scout"]);
    desk.ok(&["forget", "scout"]);
    let state = |id| laptop.json::<Task>(&["task", "show", id]).state;
    let mut browser = Browser::open(&laptop);
    browser.push("Resolve");
    browser.submit(&[]);
    browser.sees("text=Nothing needs you");
    browser.visit(&format!("tasks/{first}"));
    browser.push("Finish");
    browser.submit(&[]);
    until_true("the task to be done", || state(&first) == TaskState::Done);

    desk.kill_node();
    browser.visit(&format!("tasks/{second}"));
    browser.sees(".refusal:has-text('Take it')");
    browser.reads(".refusal code, [aria-label='Take it']", &[]);
    portray(&mut browser, "arbiter-away");
    browser.push("Take provisionally");
    browser.sees(".detail .badge:text-is('provisional')");
    browser.visit("store");
    browser.sees("main pre");
    browser.push("Edit");
    browser.submit(&[("value", "2")]);
    browser.reads("main pre", &["2"]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn panels_and_diffs_offer_nothing_while_the_host_is_away() {
    let [desk, laptop] = mesh();
    let api = repository(&laptop, "api");
    for name in ["coder", "retired"] {
        verb_in(&laptop, &api, &["run", name, "--detach", "--worktree", "--", "cat"]);
    }
    laptop.ok(&["stop", "retired"]);
    let [mut browser, mut other] = [Browser::open(&desk), Browser::open(&desk)];
    browser.visit("agents/coder");
    browser.sees(".work .changes");
    browser.push("Review");
    browser.sees(".pane [aria-label=Land]");
    browser.sees("[aria-label='Open a panel']");
    other.visit("agents/retired");
    other.sees("role=button[name='Start again']");
    // With no button after it, the terminal can still be left.
    other.reads(".tab > footer button", &[]);
    other.click(".screen");
    other.press("Control+\\");
    other.sees("main:focus");
    other.push("Review");
    other.sees("dialog [aria-label=Land]");

    laptop.kill_node();
    browser.sees(".pane [aria-label='Why not: Land']");
    browser.reads("[aria-label=Land], [aria-label='Open a panel']", &[]);
    browser.push("Why not: Open a panel");
    browser.sees("dialog .refusal:has-text('laptop')");
    other.sees("dialog .refusal:has-text('Land'):has-text('laptop')");
    other.reads("dialog footer button", &["Close"]);
}

//! Terminals, panels and approvals on another host.

use std::fs;

use tabmesh_chaos_tests::{Host, until, until_true};
use tabmesh_protocol::reply::AgentState;

use crate::{ask_to_run, browser::Browser, mesh, unfold, views::portray};

const LIVE: &str = ".screen[data-live=true]";

#[test]
#[ignore = "needs Chromium and Node.js"]
fn keys_reach_a_remote_tab_and_none_is_kept_through_an_outage() {
    let [desk, laptop] = mesh();
    let builder = desk.agent("builder");
    builder.print("\x1b[>1u\x1b[38;2;1;2;3mexact\x1b[0m 日本語\n");
    let mut browser = Browser::open(&laptop);
    browser.visit("agents/builder");
    browser.sees(LIVE);
    browser.sees(".xterm-rows :text('exact')");
    let colour = "getComputedStyle([...document.querySelectorAll('.xterm-rows span')]
        .find((it) => it.textContent === 'exact')).color";
    assert_eq!(browser.ask::<String>(&["evaluate", colour]), "rgb(1, 2, 3)");

    browser.step(&["type", "one"]);
    for key in ["Shift+Enter", "Tab", "Control+k", "Enter"] {
        browser.press(key);
    }
    let paste = r"const clipboardData = new DataTransfer();
        clipboardData.setData('text/plain', 'a\x1b[201~b');
        document.activeElement.dispatchEvent(new ClipboardEvent('paste', { clipboardData }))";
    browser.step(&["evaluate", paste]);
    let typed = "one\x1b[13;2u\t\x0b\r\x1b[200~a[201~b\x1b[201~";
    until_true("the keys", || builder.input() == typed);

    for host in [&desk, &laptop] {
        host.kill_node();
        browser.sees("text=Keys are dropped");
        browser.step(&["type", "lost"]);
        host.ok(&["up"]);
        browser.sees(LIVE);
    }
    builder.print("back again\n");
    browser.sees(".xterm-rows :text('back again')");
    browser.step(&["type", "!"]);
    until_true("the key", || builder.input().ends_with('!'));
    assert_eq!(builder.input(), format!("{typed}!"));

    browser.press("Control+\\");
    browser.sees(".tab > footer button:focus");
    browser.step(&["type", "gi"]);
    browser.sees("h1:text-is('Inbox')");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn an_agent_is_started_stopped_and_started_again_on_another_host() {
    let [desk, laptop] = mesh();
    let mut browser = Browser::open(&laptop);
    browser.push("New agent on desk");
    browser.sees("dialog summary:has-text('desk')");
    browser.loses("dialog [name=command]");
    unfold(&mut browser);
    browser.step(&["fill", "dialog [name=name]", "shell"]);
    browser.step(&["fill", "dialog [name=command]", "sh -c 'echo"]);
    browser.push("Start");
    browser.sees("dialog :text('unclosed quote')");
    browser.submit(&[("command", "sh -c 'echo it  runs; exec cat'")]);
    browser.sees(".xterm-rows :text('it runs')");
    assert_eq!(desk.await_agent("shell", AgentState::Undeclared).node, "desk");

    browser.push("Stop");
    browser.submit(&[]);
    desk.await_agent("shell", AgentState::Stopped);
    browser.sees(".notice:has-text('stopped')");
    browser.push("Start again");
    browser.sees(&format!("{LIVE}:focus-within"));
    browser.enter("typed");
    browser.sees(".xterm-rows :text('typed')");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_stopped_agent_changes_its_host_only_when_asked_and_its_tab_follows() {
    let [desk, laptop] = mesh();
    let builder = desk.agent("builder");
    fs::write(desk.path("user/notes.txt"), "on the desk").unwrap();
    builder.verb(&["open", "notes.txt"]);
    let mut browser = Browser::open(&laptop);
    browser.visit("agents/builder");
    browser.sees(".row:has-text('on the desk')");
    browser.push("Stop");
    browser.submit(&[]);
    browser.sees("role=button[name='Start again']");

    browser.push("New agent");
    browser.offer(&[("name", "builder")]);
    let remedies = ["Start builder on desk", "Move builder to laptop", "Take it over"];
    browser.reads("dialog .trouble .remedy", &remedies);
    browser.reads("dialog .trouble code", &[]);
    assert_eq!(laptop.await_agent("builder", AgentState::Stopped).node, "desk");
    portray(&mut browser, "remedies");
    browser.push("Take it over");
    browser.sees(".bar :text('on laptop')");
    browser.sees(LIVE);
    browser.reads(".rows", &[]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn one_key_opens_a_shell_beside_an_agent_in_its_folder_on_its_host() {
    let [desk, laptop] = mesh();
    desk.sh("mkdir project; touch project/marker");
    let _builder = desk.agent_with("builder", &["--cwd", "project"]);
    let mut browser = Browser::open(&laptop);
    browser.visit("agents/builder");
    browser.sees(&format!("{LIVE}:focus-within"));
    browser.press("Control+\\");
    browser.press("!");
    browser.sees(&format!(".beside {LIVE}:focus-within"));
    browser.enter("ls");
    browser.sees(".beside .xterm-rows :text('marker')");
    browser.sees(&format!(".tab:not(.beside) {LIVE}"));
    portray(&mut browser, "shell");
    browser.click(".beside .screen");
    browser.enter("exit");
    browser.loses(".beside");
    browser.reads(".sidebar .entry[href^='#/agents'] > .label", &["builder"]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_tilde_is_the_home_folder_on_either_host() {
    let [desk, laptop] = mesh();
    let mut browser = Browser::open(&laptop);
    for (host, name) in [(&desk, "desk"), (&laptop, "laptop")] {
        host.sh("mkdir ~/project && touch ~/project/marker");
        browser.visit("");
        browser.push(&format!("New agent on {name}"));
        unfold(&mut browser);
        let (agent, command) = (format!("on-{name}"), "sh -c 'ls; exec cat'");
        browser.submit(&[("name", &agent), ("command", command), ("cwd", "~/project")]);
        browser.sees(".xterm-rows :text('marker')");
    }
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_tab_that_may_not_be_controlled_says_who_can_allow_it() {
    let [desk, laptop] = ["desk", "laptop"].map(Host::loopback);
    laptop.ok(&["join", desk.ok(&["invite"]).trim()]);
    let _builder = desk.agent("builder");
    let mut browser = Browser::open(&laptop);
    browser.visit("agents/builder");
    browser.sees(".notice :text('tabmesh allow laptop')");
    desk.ok(&["allow", "laptop"]);
    browser.sees(LIVE);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_remote_panel_is_followed_searched_and_reviewed() {
    let [desk, laptop] = mesh();
    let builder = desk.agent("builder");
    let lines: String = (1..=20_000).map(|number| format!("line {number}.\n")).collect();
    fs::write(desk.path("user/long.txt"), &lines).unwrap();
    let mut browser = Browser::open(&laptop);
    browser.visit("agents/builder");
    browser.push("Open a panel");
    browser.submit(&[("path", "long.txt")]);
    browser.sees(".row:has-text('line 1.')");
    fs::write(desk.path("user/long.txt"), lines.replacen("line 2.", "changed.", 1)).unwrap();
    browser.sees(".row:has-text('changed.')");

    desk.ok(&["highlight", "1", "15000", "--tab", "builder"]);
    browser.sees(".row.highlighted:has-text('line 15000.')");
    assert!(browser.ask::<Vec<String>>(&["texts", ".row"]).len() < 400);
    browser.click(".pane input");
    browser.enter("line 777.");
    browser.click(".row.selected:has-text('line 777.')");
    browser.press("Shift+ArrowDown");
    browser.press("Enter");
    browser.submit(&[("text", "These two.")]);
    browser.sees(".row.remarked:has-text('These two.')");
    browser.push("Send 1 comment");
    browser.submit(&[]);
    let review = until("the review", || builder.bodies().pop());
    assert!(
        ["long.txt:777", "line 778.", "These two."].iter().all(|it| review.contains(it)),
        "{review}"
    );

    browser.click(".screen");
    browser.press("Control+\\");
    browser.sees(".pane:has(.rows):focus-within");

    browser.push("Close long.txt");
    browser.loses(".rows");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn requests_on_another_host_are_allowed_and_denied() {
    let [desk, laptop] = mesh();
    let _builder = desk.agent("builder");
    let mut browser = Browser::open(&laptop);
    let hook = ask_to_run(&desk, "builder", "make test");
    browser.sees(".need pre:text-is('make test')");
    browser.push("Allow once");
    assert!(hook.join().unwrap().unwrap().unwrap().allow);
    browser.sees("text=Nothing needs you");

    let hook = ask_to_run(&desk, "builder", "make deploy");
    browser.push("Deny");
    browser.submit(&[("reason", "Not on a Friday.")]);
    let verdict = hook.join().unwrap().unwrap().unwrap();
    assert!(!verdict.allow && verdict.reason.contains("Not on a Friday."), "{verdict:?}");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn the_form_gives_the_native_agent_its_model() {
    let desk = Host::loopback("desk");
    let mut browser = Browser::open(&desk);
    browser.push("Start an agent");
    browser.sees("dialog [name=harness]");
    browser.reads("dialog [name=model]", &[]);
    // With no such provider, the agent says so and calls nobody.
    browser.submit(&[("name", "scout"), ("harness", "native"), ("model", " it's;odd/one ")]);
    browser.sees(".xterm-rows:has-text(\"it's;odd\")");
}

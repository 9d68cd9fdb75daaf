//! Whatever can be tapped on a phone is at least 44 px each way.

use std::fs;

use tabmesh_chaos_tests::Host;

use crate::{ask_to_run, browser::Browser, id, mesh, views::shoot};

/// Links within a sentence are exempt, as in WCAG's rule, and a checkbox counts with its label.
/// Only a narrow window is measured.
const SMALL_TARGETS: &str = "innerWidth > 760 ? [] : [...document.querySelectorAll(
        'a[href], button, input, select, textarea, summary, [role=button], [role=option]')]
    .filter((it) => it.checkVisibility() && !it.matches('.prose a, .xterm-helper-textarea'))
    .map((it) => (it.matches('[type=checkbox], [type=radio]') && it.labels[0]) || it)
    .map((it) => [it.cloneNode().outerHTML, it.getBoundingClientRect()])
    .filter(([, box]) => Math.min(box.width, box.height) < 43.99)
    .map(([tag, box]) => `${box.width} by ${box.height}: ${tag}`)";

/// Each view, and the buttons in it that open a dialog. `TASK` stands for a task's id.
const DIALOGS: &[(&str, &[&str])] = &[
    ("", &["New agent on desk", "Answer", "Decline", "Deny"]),
    ("tasks", &["Add a task"]),
    ("tasks/TASK", &["Edit", "Delete", "Wait for another task", "Finish"]),
    ("claims", &["Claim a name", "Release"]),
    ("people", &["Invite a machine"]),
    ("personas/critic", &["New persona", "Edit", "Add a note", "Remove"]),
    ("store/version", &["Set a value", "Edit", "Delete"]),
    ("files/plan.md", &["New file", "Edit"]),
    ("channels/release", &["Settings"]),
    ("agents/retired", &["Forget"]),
    ("agents/builder/messages", &["Resolve", "Reassign"]),
    ("agents/builder", &["Open a panel", "Move", "Stop"]),
];

#[track_caller]
pub fn assert_targets_are_large(browser: &mut Browser, name: &str) {
    let small: Vec<String> = browser.ask(&["evaluate", SMALL_TARGETS]);
    assert!(small.is_empty(), "{name}: {small:#?}");
}

/// Returns a task that the person holds.
fn furnish(desk: &Host) -> String {
    fs::write(desk.path("user/plan.md"), "# Plan\n").unwrap();
    let task = id(desk, &["task", "add", "Back off between retries"]);
    for verb in [
        &["task", "next"][..],
        &["task", "add", "Release 2.4"],
        &["claim", "--name", "staging"],
        &["persona", "import", "plan.md", "--name", "critic"],
        &["store", "set", "version", "1"],
        &["file", "put", "plan.md", "plan.md"],
        &["channel", "create", "release"],
        &["run", "retired", "--detach", "--", "cat"],
        &["stop", "retired"],
        &["ask", "builder", "Does the plan hold?"],
        &["ask", "operator", "Shall I merge?", "--as", "builder"],
    ] {
        desk.ok(verb);
    }
    task
}

/// The views themselves are measured wherever they are pictured.
#[test]
#[ignore = "needs Chromium and Node.js"]
fn each_dialog_and_the_drawer_have_large_targets() {
    let [desk, laptop] = mesh();
    let _agents = (desk.agent("builder"), laptop.agent("tester"));
    let task = furnish(&desk);
    // The turn that mail starts would close a request of `builder`.
    let _hook = ask_to_run(&laptop, "tester", "make deploy");
    let mut browser = Browser::open(&desk);
    browser.step(&["look", "390", "800", "light"]);
    let examine = |browser: &mut Browser, name: &str| {
        browser.sees("role=dialog");
        shoot(browser, &format!("dialog-{}", name.replace(['/', ' '], "-")));
        browser.press("Escape");
        browser.loses("role=dialog");
    };
    for (view, buttons) in DIALOGS {
        browser.visit(&view.replace("TASK", &task));
        for button in *buttons {
            browser.push(button);
            examine(&mut browser, &format!("{view} {button}"));
        }
    }
    // A message's tools show once it is tapped.
    browser.visit("search/merge");
    browser.click("text=Shall I merge?");
    browser.push("Retract");
    examine(&mut browser, "Retract");
    browser.visit("tasks");
    browser.push("List");
    browser.sees("role=link[name='Release 2.4']");
    shoot(&mut browser, "task-list");
    browser.push("Menu");
    browser.sees("role=navigation[name='Main']");
    shoot(&mut browser, "drawer");
    for button in ["Search or go to", "Make a channel", "Keys"] {
        browser.click(&format!("role=button[name=/^{button}/]"));
        examine(&mut browser, button);
    }
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn the_reason_why_mail_waits_leaves_room_for_an_agents_views() {
    let desk = Host::loopback("desk");
    desk.ok(&["run", "mute", "--detach", "--", "cat"]);
    desk.ok(&["send", "mute", "Hello."]);
    let mut browser = Browser::open(&desk);
    browser.step(&["look", "390", "800", "light"]);
    browser.visit("agents/mute/messages");
    browser.sees(".tabs [aria-label=Deliver]");
    shoot(&mut browser, "mail-waits");
}

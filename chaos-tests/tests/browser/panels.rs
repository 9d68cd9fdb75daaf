//! Selections in panels, the colours of diffs, and a tab whose agent changes host.

use std::fs;

use tabmesh_chaos_tests::Host;

use crate::{browser::Browser, mesh, repository, verb_in, views::portray};

const BEFORE: &str = r#"use std::time::Duration;

/// Tries until it works.
pub fn retry(task: &Task) -> Result<u32> {
    let pause = Duration::from_millis(10);
    loop {
        println!("trying {}", task.name);
    }
}
"#;

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_comment_is_on_the_lines_that_were_selected() {
    let desk = Host::loopback("desk");
    let _builder = desk.agent("builder");
    let write = |text: &str| fs::write(desk.path("user/plan.md"), text).unwrap();
    write("First\nsecond\n\nLast\n");
    let mut browser = Browser::open(&desk);
    browser.visit("agents/builder");
    browser.push("Open a panel");
    // It has no project, and so no changes to show.
    browser.step(&["fill", "dialog [name=path]:required", "plan.md"]);
    browser.step(&["reload"]);
    browser.step(&["loseAnswer", "open"]);
    browser.submit(&[]);
    assert_eq!(browser.problems(), ["Failed to load resource: net::ERR_FAILED"]);
    browser.click(".row:has-text('First second')");

    write("# Title\n\nFirst\nsecond\n\nLast\n");
    browser.sees(".row:has-text('Title')");
    browser.reads(".row.selected", &["First second"]);
    browser.push("Comment");
    browser.reads("dialog .quote", &["First\nsecond"]);
    browser.step(&["type", "Both."]);
    browser.step(&["reload"]);
    browser.submit(&[]);
    browser.reads(".row.remarked", &["│ #1 operator, unsent: Both."]);
    assert_eq!(browser.ask::<Vec<String>>(&["texts", ".rows"]).len(), 1);

    // A selection that has its comment goes without a word.
    browser.click(".row:has-text('Last')");
    browser.push("Comment");
    browser.submit(&[("text", "And this.")]);
    write("# Title\n\nFirst\nsecond\n\nEnd\n");
    browser.sees(".row:has-text('End')");
    browser.reads(".row.selected", &[]);
    assert_eq!(browser.ask::<Vec<String>>(&["texts", ".toast"]), [""]);
    browser.click(".row:has-text('First second')");

    write("# Title\n\nOther\nwords\n\nLast\n");
    browser.sees("text=The selected lines have changed");
    browser.reads(".row.selected", &[]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_diff_has_the_colours_of_its_code_and_a_comment_keeps_to_one_file() {
    let desk = Host::loopback("desk");
    let api = repository(&desk, "api");
    fs::write(format!("{api}/retry.rs"), BEFORE).unwrap();
    desk.sh("cd api; git add .; git commit -qm retry");
    verb_in(&desk, &api, &["run", "coder", "--detach", "--", "cat"]);
    let after = BEFORE
        .replace("loop {", "// Each wait is twice the last.\n    for attempt in 0..8 {")
        .replace("from_millis(10)", "from_secs(1)")
        .replace("trying {}", "attempt {attempt} of {}");
    fs::write(format!("{api}/retry.rs"), after).unwrap();
    desk.sh("cd api; echo 'It backs off.' >> README");
    let mut browser = Browser::open(&desk);
    browser.visit("agents/coder");
    browser.reads(".work .changes", &["2 files +5 −3"]);
    browser.push("Review");
    browser.sees(".row[data-change=added] [data-role=keyword]:text-is('for')");
    portray(&mut browser, "coloured-panel");

    browser.click(".row:has-text('It backs off.')");
    (0..4).for_each(|_| browser.press("Shift+ArrowDown"));
    browser.sees(".row.selected:has-text('use std')");
    browser.press("Enter");
    browser.sees("text=from README into retry.rs");

    desk.ok(&["stop", "coder"]);
    browser.sees("role=button[name='Start again']");
    browser.push("Review");
    browser.sees(".patch [data-change=removed] [data-role=keyword]:text-is('loop')");
    portray(&mut browser, "coloured-patch");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn an_open_tab_and_its_comments_follow_the_agent_to_another_host() {
    let [desk, laptop] = mesh();
    desk.sh("echo on the desk > a.txt");
    laptop.sh("echo on the laptop > b.txt");
    desk.ok(&["run", "coder", "--detach", "--", "cat"]);
    desk.ok(&["open", &desk.path("user/a.txt").display().to_string(), "--tab", "coder"]);
    desk.ok(&["review", "add", "1", "1", "Why?", "--tab", "coder"]);
    let mut browser = Browser::open(&desk);
    browser.visit("agents/coder");
    browser.sees(".row:has-text('on the desk')");

    desk.ok(&["stop", "coder"]);
    desk.ok(&["run", "coder", "--detach", "--on", "laptop", "--", "cat"]);
    laptop.ok(&["open", &laptop.path("user/b.txt").display().to_string(), "--tab", "coder"]);
    browser.sees(".row:has-text('on the laptop')");
    browser.sees("role=button[name='Send 1 comment']");
}

//! What the mesh shares, changed from the page.

use serde_json::{Value, json};
use tabmesh_chaos_tests::Host;

use crate::{browser::Browser, id};

#[test]
#[ignore = "needs Chromium and Node.js"]
fn tasks_are_linked_and_finished_and_claims_released() {
    let desk = Host::loopback("desk");
    let _builder = desk.agent("builder");
    let first = id(&desk, &["task", "add", "Build"]);
    let mut browser = Browser::open(&desk);
    browser.visit("tasks");
    browser.push("Add a task");
    browser.step(&["choose", "dialog [name=after]", "Build"]);
    browser.submit(&[("title", "Ship")]);
    browser.reads(".graph .task .badge", &["ready", "blocked"]);
    browser.reads(".graph > svg > path", &[""]);

    browser.visit(&format!("tasks/{first}"));
    browser.push("Take it");
    browser.push("Finish");
    browser.submit(&[("note", "Built.")]);
    browser.reads(".graph .task .badge", &["done", "ready"]);

    desk.sh(
        "git init -q .; git -c user.name=a -c user.email=a@example.org commit -qm a --allow-empty",
    );
    desk.ok(&["claim", "src", "--as", "builder"]);
    desk.ok(&["task", "next", "--as", "builder"]);
    browser.visit("claims");
    browser.push("Claim a name");
    browser.submit(&[("name", "staging")]);
    browser.reads("td:first-child", &["staging", "src", "Task: Ship"]);

    // A row that comes above does not take over the button that has the focus.
    browser.step(&["focus", "tr:has-text('src') button"]);
    desk.ok(&["claim", "--name", "alpha"]);
    browser.reads("td:first-child", &["alpha", "staging", "src", "Task: Ship"]);
    browser.press("Enter");
    browser.reads("dialog h2", &["Release src?"]);
    browser.push("Cancel");
    browser.loses("dialog");

    for resource in ["src", "Ship", "staging", "alpha"] {
        let row = format!("tr:has-text('{resource}')");
        browser.click(&format!("{row} button"));
        browser.submit(&[]);
        browser.loses(&row);
    }
    assert_eq!(desk.json::<Value>(&["claims"]), json!([]));
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn an_edit_in_the_page_undoes_nobody_elses() {
    let desk = Host::loopback("desk");
    let _builder = desk.agent("builder");
    let mut browser = Browser::open(&desk);

    browser.visit("files");
    browser.push("New file");
    browser.submit(&[("name", "plan"), ("text", "a\nb\nc\n")]);
    browser.push("Edit");
    browser.sees("dialog");
    desk.ok(&["file", "get", "plan", "--as", "builder"]);
    std::fs::write(desk.path("user/plan"), "A\nb\nc\n").unwrap();
    desk.ok(&["file", "put", "plan", "plan", "--as", "builder"]);
    browser.reads("main pre", &["A\nb\nc"]);
    desk.ok(&["file", "get", "plan"]);
    browser.submit(&[("text", "a\nb\nC\n")]);
    browser.reads("main pre", &["A\nb\nC"]);
    // Nor does the page move what the person's own copy is merged against.
    std::fs::write(desk.path("user/plan"), "first\nA\nb\nc\n").unwrap();
    desk.ok(&["file", "put", "plan", "plan"]);
    browser.reads("main pre", &["first\nA\nb\nC"]);
    browser.push("New file");
    browser.is_refused(&[("name", "Plan")], "exists already");

    browser.visit("personas");
    browser.push("New persona");
    browser.submit(&[("name", "critic"), ("instructions", "Be brief.")]);
    browser.push("Edit");
    desk.ok(&["persona", "set", "critic", "--description", "Finds fault"]);
    browser.submit(&[("instructions", "Be kind.")]);
    browser.reads("main .prose", &["Be kind."]);
    browser.sees(".title :text('Finds fault')");
    browser.push("Edit");
    desk.ok(&["persona", "set", "critic", "--instructions", "Be exact."]);
    browser.is_refused(&[("instructions", "Be quick.")], "has changed the instructions");
    browser.reads("main .prose", &["Be exact."]);
    browser.push("Edit");
    desk.ok(&["persona", "set", "critic", "--description", "Finds more"]);
    browser.is_refused(&[("description", "Finds less")], "has changed the description");
    browser.push("New persona");
    browser.is_refused(&[("name", "Critic"), ("instructions", "Be new.")], "exists already");

    browser.visit("store");
    browser.push("Set a value");
    browser.submit(&[("key", "n"), ("value", "1")]);
    browser.push("Edit");
    desk.ok(&["store", "set", "n", "18446744073709551615"]);
    browser.is_refused(&[("value", "2")], "has changed");
    browser.push("Set a value");
    browser.is_refused(&[("key", "n"), ("value", "3")], "exists already");
    browser.reads("main pre", &["18446744073709551615"]);
    browser.push("Delete");
    desk.ok(&["store", "set", "n", "4"]);
    browser.is_refused(&[], "has changed");
    browser.reads("main pre", &["4"]);
    browser.push("Delete");
    browser.submit(&[]);
    browser.push("Set a value");
    browser.submit(&[("key", "n"), ("value", "5")]);
    browser.reads("main pre", &["5"]);
}

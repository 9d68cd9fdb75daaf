//! Every view, empty and full, at both widths and in both themes. The pictures are left in
//! `target/tmp/views`, for a person to look at.

use std::fs;

use tabmesh_chaos_tests::{Host, agent::FakeAgent, await_links, until_true};
use tabmesh_protocol::reply::AgentState;

use crate::{ask_to_run, browser::Browser, id, mesh, repository};

const LOOKS: [[&str; 3]; 4] = [
    ["1280", "800", "light"],
    ["1280", "800", "dark"],
    ["390", "800", "light"],
    ["390", "800", "dark"],
];

/// Whatever sticks out of the window, other than inside something that scrolls or clips.
const OVERFLOW: &str = "[...document.querySelectorAll(
        'main, .bar, .tabs, .tabs > a, .column, .message, .composer, .work, .jobs, dialog')]
    .filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.className || it.tagName)";

const REVIEW: &str = "Two things before this merges:

1. `jitter` can return **zero**, so the loop may still spin
2. A fatal error should be logged

```rust
let wait = jitter(wait).max(SHORTEST_WAIT);
```";
const PLAN: &str = "# Release 2.4

Stop the retry storm, then ship. See [the incident](https://example.org/incident).

| Step | Owner | Days |
|---|---|--:|
| Back-off | builder | 1 |
| Load test | tester | 2 |

- [x] Reproduce it
- [ ] Tell support";
const RETRY: &str = "/// Sends until the server accepts.
pub async fn send(job: &Job) -> Result<Reply> {
    let mut wait = Duration::from_millis(100);
    loop {
        match client().post(job).await {
            Ok(reply) => return Ok(reply),
            Err(_) => sleep(jitter(wait)).await,
        }
        wait = (wait * 2).min(LONGEST_WAIT);
    }
}
";

/// Each view is an address, and something that shows once it has loaded.
pub fn tour(browser: &mut Browser, name: &str, views: &[(&str, &str)]) {
    for [width, height, theme] in LOOKS {
        browser.step(&["look", width, height, theme]);
        for (index, (view, landmark)) in views.iter().enumerate() {
            browser.visit(view);
            browser.sees(landmark);
            let view = view.split('/').next().unwrap();
            shoot(browser, &format!("{name}-{width}-{theme}-{index:02}{view}"));
        }
    }
}

/// The page as it stands, with any dialog. It is left wide.
pub fn portray(browser: &mut Browser, name: &str) {
    for [width, height, theme] in LOOKS.into_iter().rev() {
        browser.step(&["look", width, height, theme]);
        shoot(browser, &format!("{name}-{width}-{theme}"));
    }
}

pub fn shoot(browser: &mut Browser, name: &str) {
    browser.step(&["shoot", &format!("{}/views/{name}.png", env!("CARGO_TARGET_TMPDIR"))]);
    assert_eq!(browser.ask::<Vec<String>>(&["evaluate", OVERFLOW]), [""; 0], "{name}");
    crate::touch::assert_targets_are_large(browser, name);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn each_view_of_a_new_node_says_what_would_fill_it() {
    let desk = Host::loopback("desk");
    let views = [
        ("", "text=Start your first agent"),
        ("report", "text=No agent ran"),
        ("budgets", "text=No budgets"),
        ("inbox", "text=all caught up"),
        ("approvals", "text=Nothing to approve"),
        ("tasks", "text=No tasks yet"),
        ("claims", "text=Nothing is claimed"),
        ("people", ".person"),
        ("personas", "text=No personas yet"),
        ("store", "text=The store is empty"),
        ("files", "text=No shared files"),
        ("channels/commons", "text=Nothing in #commons"),
        ("search/anything", "text=Nothing found"),
    ];
    tour(&mut Browser::open(&desk), "empty", &views);
}

/// Returns the first task, which `builder` then holds.
fn plan_work(laptop: &Host, desk: &Host) -> String {
    let add = |title, after: &[&String]| {
        let after = after.iter().flat_map(|id| ["--after", id.as_str()]);
        id(
            laptop,
            &Vec::from_iter(["task", "add", title, "--details", PLAN].into_iter().chain(after)),
        )
    };
    let cause = add("Reproduce the retry storm", &[]);
    laptop.ok(&["task", "next", "--provisional"]);
    laptop.ok(&["task", "done", &cause]);
    let fix = add("Back off between retries", &[&cause]);
    laptop.ok(&["task", "next", "--provisional", "--as", "builder"]);
    let alert = add("Alert on the retry rate", &[&cause]);
    let (review, load) =
        (add("Review the back-off", &[&fix]), add("Load test with the server down", &[&fix]));
    add("Release 2.4", &[&review, &load, &alert]);
    add("Update the runbook", &[]);
    desk.ok(&["claim", "--name", "staging", "--as", "tester"]);

    fs::write(laptop.path("user/plan.md"), PLAN).unwrap();
    laptop.ok(&["file", "put", "plan.md", "plan.md"]);
    laptop.ok(&[
        "store",
        "set",
        "staging/build",
        r#"{"commit":"9fd8003","passed":214,"flags":["retry"]}"#,
    ]);
    laptop.ok(&["store", "set", "release/version", "\"2.4\""]);
    let about = "Reads a diff for what could go wrong";
    laptop.ok(&["persona", "import", "plan.md", "--name", "critic"]);
    laptop.ok(&["persona", "set", "critic", "--description", about, "--harness", "codex"]);
    fix
}

/// Returns a post that has a thread.
fn talk(laptop: &Host, [builder, reviewer, tester]: &[FakeAgent; 3]) -> String {
    laptop.ok(&["channel", "create", "release", "--topic", "Getting 2.4 out"]);
    laptop.ok(&[
        "post",
        "release",
        "Today: stop the retry storm, then release. Ask me before anything merges.",
    ]);
    let post = id(
        laptop,
        &["post", "release", "The back-off is in. @reviewer, can you look?", "--as", "builder"],
    );
    until_true("the mention", || !reviewer.turns().is_empty());
    reviewer.verb(&["reply", &post, REVIEW]);
    tester.verb(&["post", "commons", "I hold staging; please deploy nothing there."]);
    tester.verb(&["send", "operator", "All 214 tests pass, with the server down too."]);
    laptop.ok(&["ask", "builder", "Does the plan still hold?", "--attach", "plan.md"]);
    until_true("the question", || !builder.turns().is_empty());
    builder.verb(&["ask", "operator", "Reviewed and tested. Shall I merge `retry-backoff`?"]);

    fs::write(laptop.path("user/api/retry.rs"), RETRY).unwrap();
    builder.verb(&["open", "retry.rs"]);
    builder.verb(&["highlight", "1", "9"]);
    laptop.ok(&["review", "add", "1", "7", "Log each wait.", "--tab", "builder"]);
    builder.print(
        "\x1b[2J\x1b[H\x1b[1m$ cargo test\x1b[0m\ntest retry::backs_off ... \x1b[32mok\x1b[0m\n",
    );
    builder.start_work();
    post
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn each_view_of_a_busy_mesh_fits_at_both_widths() {
    let [desk, laptop] = mesh();
    let rack = Host::loopback("rack");
    rack.join(&desk);
    await_links(&[&laptop, &rack]);
    let _docs = rack.agent("docs");
    laptop.await_agent("docs", AgentState::Idle);
    rack.kill_node();
    let (api, site) = (repository(&laptop, "api"), repository(&desk, "site"));
    desk.sh(&format!("git clone -q {api}"));
    laptop.sh("git -C api switch -qc retry-backoff");
    let agents = [
        laptop.agent_with("builder", &["--cwd", &api]),
        desk.agent_with("reviewer", &["--cwd", "api"]),
        desk.agent_with("tester", &["--cwd", &site]),
    ];
    let task = format!("tasks/{}", plan_work(&laptop, &desk));
    let thread = format!("channels/release/{}", talk(&laptop, &agents));
    let _hook = ask_to_run(&desk, "tester", "./deploy staging --build 9fd8003");

    let views = [
        (
            "",
            "main:has(.need pre):has(.files):has(.link[data-state=down]) .button.primary:has-text('Allow'):enabled",
        ),
        ("inbox", "text=All 214 tests pass"),
        ("approvals", "main:has(h1:text('Approvals')) .need"),
        ("tasks", ".graph"),
        (&task, ".detail .prose"),
        ("claims", "td:has-text('staging')"),
        ("personas/critic", ".sheet table"),
        ("store/staging%2Fbuild", "pre:has-text('commit')"),
        ("files/plan.md", "main:has(.sheet table) .table a"),
        ("channels/release", ".room .prose pre"),
        (&thread, ".aside .prose pre"),
        ("search/retry", "text=In #release"),
        ("agents/builder/messages", ".message .chip"),
        ("agents/builder", ".tab:has(.row.remarked) .xterm-rows :text('backs_off')"),
        ("agents/docs", "text=Keys are dropped"),
        ("plugins/dashboard", ".plan button:has-text('builder')"),
        ("report", ".account .timeline"),
    ];
    tour(&mut Browser::open(&laptop), "busy", &views);
}

/// A relay needs a network of its own, so the page is only told of one.
#[test]
#[ignore = "needs Chromium and Node.js"]
fn the_map_tells_a_relayed_link_from_a_direct_one_and_from_one_that_it_cannot_see() {
    let [_desk, laptop] = mesh();
    let mut browser = Browser::open(&laptop);
    browser.sees(".link[data-state=direct]");
    laptop.kill_node();
    browser.reads(".link", &["unknown"]);
    laptop.ok(&["up"]);
    browser.sees(".link[data-state=direct]");
    for (path, state) in [("relay https://relay.example.org/", "relayed"), ("ssh box", "ssh")] {
        let path = format!(r#""path":"{path}""#);
        browser.step(&["alterAnswers", "status", r#""path":"[^"]*""#, &path]);
        browser.sees(&format!(".link[data-state={state}]"));
    }
}

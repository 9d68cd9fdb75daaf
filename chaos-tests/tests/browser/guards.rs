//! Who gets in, and what other people's text can do there.

use std::fs;

use tabmesh_chaos_tests::Host;

use crate::{
    ask_to_run,
    browser::{Browser, Server},
    id,
};

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_reload_needs_no_token_a_spent_one_admits_nobody_and_a_new_one_revives_open_tabs() {
    let desk = Host::loopback("desk");
    let mut browser = Browser::open(&desk);
    let address = browser.server.as_mut().unwrap().next_address();
    browser.step(&["open", &address]);
    browser.sees("h1:text-is('Overview')");
    browser.step(&["reload"]);
    browser.sees("h1:text-is('Overview')");
    assert_eq!(
        browser.ask::<String>(&["evaluate", "location.search + location.hash + document.cookie"]),
        ""
    );

    browser.step(&["forget"]);
    browser.step(&["open", &address]);
    browser.sees("text=has not been admitted");

    let port: String = browser.ask(&["evaluate", "location.port"]);
    browser.server = None;
    browser.sees("text=Cannot reach");
    let mut server = Server::start(&desk, &["--port", &port]);
    browser.step(&["openBeside", &server.next_address()]);
    // It must outlast the page, which would log its loss.
    browser.server = Some(server);
    browser.sees("h1:text-is('Overview')");
    assert!(browser.problems().iter().all(|it| it.starts_with("Failed to load resource")));
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn hostile_text_stays_text_in_every_view() {
    const TEXT: &str = "<img src=x onerror=alert(1) id=made>";
    let desk = Host::loopback("desk");
    let builder = desk.agent("builder");
    let markdown = format!(
        "{TEXT}\n\n[a](javascript:alert(1)) ![b](http://127.0.0.1/b.png) \u{202e}c\n\n<script>alert(1)</script>"
    );
    let file = desk.path("user").join(format!("{TEXT}.md"));
    fs::write(&file, &markdown).unwrap();
    let file = file.to_str().unwrap();
    let task = id(&desk, &["task", "add", TEXT, "--details", &markdown]);
    desk.ok(&["ask", "operator", &markdown, "--attach", file, "--as", "builder"]);
    desk.ok(&["channel", "create", "lobby", "--topic", TEXT]);
    desk.ok(&["post", "lobby", &markdown]);
    desk.ok(&["store", "set", TEXT, &serde_json::json!(TEXT).to_string()]);
    desk.ok(&["file", "put", &format!("{TEXT}.md"), file]);
    desk.ok(&["persona", "import", file, "--name", "critic"]);
    desk.ok(&["open", file, "--tab", "builder", "--format", "text"]);
    builder.print(&format!("\x1b]2;{TEXT}\x07\x1b[38;2;1;2;3m{TEXT}\n"));
    let _hook = ask_to_run(&desk, "builder", &format!("{TEXT}\x1b[2K\u{202e}"));

    let mut browser = Browser::open(&desk);
    let shown = format!("main :text({})", serde_json::json!(TEXT));
    let task = format!("tasks/{task}");
    let views = ["", "inbox", "approvals", &task, "personas", "store", "files", "search/onerror"];
    for view in
        views.into_iter().chain(["channels/lobby", "agents/builder/messages", "agents/builder"])
    {
        browser.visit("claims");
        browser.loses(&shown);
        browser.visit(view);
        browser.sees(&shown);
        browser.reads("#made, main img, main script, main a[href^='javascript']", &[]);
        assert!(
            !browser.ask::<String>(&["evaluate", "document.body.innerText"]).contains('\u{202e}')
        );
    }
    browser.sees(&format!(".xterm-rows :text({})", serde_json::json!(TEXT)));
    browser.visit("approvals");
    browser.reads(".need .content > pre", &[&format!("{TEXT}\\u{{1b}}[2K\\u{{202e}}")]);
}

//! A phone behind a real proxy with TLS: pairing, installing, pushes and revoking.

mod site;

use serde_json::Value;
use tabmesh_chaos_tests::{Host, Lan, await_links, tabmesh, until_true};
use tabmesh_protocol::reply::AgentState;

use self::site::{ORIGIN, Push, Site};
use crate::{ask_to_run, browser::Browser, id, views::shoot};

const GREETING: &str = "will show here";

/// As in an installed page, which no scanner can open.
fn pair_by_typing(site: &Site, desk: &Host, name: &str) -> Browser {
    let mut phone = site.phone(name);
    phone.step(&["open", ORIGIN]);
    let pairing: Value = desk.json(&["web", "pair", name]);
    phone.step(&["fill", "[name=code]", &pairing["code"].as_str().unwrap().to_lowercase()]);
    phone.push("Pair");
    phone.sees("h1:text-is('Overview')");
    phone
}

fn turn_on(phone: &mut Browser) {
    phone.push("Turn on notifications");
    phone.loses(".notifications");
}

/// Ends a browser that has been refused or has lost its server, and has met nothing else.
#[track_caller]
fn put_away(mut phone: Browser) {
    phone.step(&["open", "about:blank"]);
    let mut problems = phone.problems();
    problems
        .retain(|it| !it.starts_with("Failed to load resource") && !it.starts_with("WebSocket"));
    assert_eq!(problems, [""; 0]);
}

/// Returns the address of any window that the tap opens.
#[track_caller]
fn show_and_tap(phone: &mut Browser, Push { notice, .. }: &Push) -> Option<String> {
    phone.step(&["deliver", ORIGIN, &notice.to_string()]);
    let (body, opened): (String, _) = phone.ask(&["tap", notice["title"].as_str().unwrap()]);
    assert_eq!(body, notice["body"]);
    opened
}

fn ask(desk: &Host, question: &str) -> String {
    id(desk, &["ask", "operator", question, "--as", "builder"])
}

fn listed(desk: &Host, what: &str) {
    until_true(what, || desk.ok(&["web", "devices"]).contains(what));
}

#[test]
#[ignore = "needs root, Caddy, Chromium and Node.js"]
fn a_phone_scans_a_code_is_notified_answers_with_a_tap_and_is_revoked() {
    let [desk] = Lan::mesh(["desk"]);
    let [builder, _others @ ..] = ["builder", "tester", "cleaner"].map(|name| desk.agent(name));
    let mut site = Site::on(&desk);
    let mut phone = site.phone("phone");
    let address: String = phone.ask(&["scan", &desk.ok(&["web", "pair"])]);
    let code = address.strip_prefix(&format!("{ORIGIN}/#pair=")).unwrap();
    phone.step(&["open", &address]);
    phone.sees("text=Pair this device");
    assert_eq!(phone.ask::<String>(&["evaluate", "location.href"]), format!("{ORIGIN}/"));
    shoot(&mut phone, "phone-pairing");
    phone.push("Pair");
    phone.sees("text=Turn on notifications");
    shoot(&mut phone, "phone-overview");
    assert_eq!(phone.ask::<Vec<String>>(&["installErrors"]), [""; 0]);
    assert!(site.pushes().is_empty());
    turn_on(&mut phone);
    assert_eq!(site.await_push(201, GREETING).contact, ORIGIN);
    phone.step(&["watchNotifications"]);

    let _earlier = ask_to_run(&desk, "cleaner", "make clean");
    let hook = ask_to_run(&desk, "tester", "make deploy");
    let push = site.await_push(201, "make deploy");
    assert_eq!(push.notice["title"], "tester asks to use Bash");
    site.await_push(201, "make clean");
    assert_eq!(show_and_tap(&mut phone, &push), None);
    phone.reads(".need .content > pre", &["make deploy"]);
    phone.sees("button:has-text('Allow once'):enabled");
    shoot(&mut phone, "phone-approval");
    phone.push("Allow once");
    assert!(hook.join().unwrap().unwrap().unwrap().allow);
    phone.sees("text=no longer open");

    phone.step(&["open", "about:blank"]);
    let question = ask(&desk, "Shall I merge?");
    let opened = show_and_tap(&mut phone, &site.await_push(201, "Shall I merge?")).unwrap();
    assert_eq!(opened, format!("/#/messages/{question}"));
    put_away(phone);

    // The browser and the server both start afresh.
    site.kill();
    let mut phone = site.phone("phone");
    phone.step(&["open", &format!("{ORIGIN}{opened}")]);
    phone.sees("text=Cannot reach tabmesh");
    site.start();
    phone.sees("text=Shall I merge?");
    shoot(&mut phone, "phone-question");
    phone.push("Answer");
    phone.submit(&[("text", "Yes, merge.")]);
    builder.await_letter("Yes, merge.");
    phone.push("Menu");
    phone.push("Notifications");
    phone.sees("text=They are on.");
    shoot(&mut phone, "phone-notifications");
    phone.push("Close");
    phone.visit("agents/builder");
    builder.print("through the proxy\n");
    phone.sees(".xterm-rows :text('through the proxy')");
    shoot(&mut phone, "phone-terminal");

    desk.ok(&["web", "revoke", "phone"]);
    phone.sees("text=Pair this device");
    phone.step(&["fill", "[name=code]", code]);
    phone.push("Pair");
    phone.sees("text=has been used");
    phone.step(&["mimicSafari"]);
    phone.step(&["reload"]);
    phone.sees("text=pair the installed page instead");
    phone.step(&["open", &address]);
    phone.sees("button:has-text('Copy the code'):enabled");
    shoot(&mut phone, "phone-safari");
    put_away(phone);
    let logs = site.proxy_logs();
    assert!(logs.contains("/api/pair") && !logs.contains(code), "{logs}");
}

#[test]
#[ignore = "needs root, Caddy, Chromium and Node.js"]
fn each_need_is_pushed_once_with_no_page_open_through_restarts_and_refusals() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let (_builder, tester) = (desk.agent("builder"), laptop.agent("tester"));
    let _remote = laptop.agent("deployer");
    let mut site = Site::on(&desk);
    ask(&desk, "seen on the page");
    let mut phone = pair_by_typing(&site, &desk, "phone");
    turn_on(&mut phone);
    put_away(phone);

    tester.open_dialog();
    let stall = site.await_push(201, "dialog");
    assert_eq!(stall.notice["title"], "tester is waiting for you on laptop");
    let _hook = ask_to_run(&laptop, "deployer", "make\u{202e} deploy");
    site.await_push(201, r"make\u{202e} deploy");
    until_true("the request to hide any stall of its agent's", || {
        desk.json::<Value>(&["report"])["needs"]["maybe_stalled"][0] == "deployer"
    });
    ask(&desk, &format!("long\x1b\n\n{}", "😀".repeat(5_000)));
    site.await_push(201, "long 😀");

    // It asks again, under a new id, after each restart of its node.
    desk.sh(r#"echo '{"tool":"bash","arguments":{"command":"touch made"}}' > model"#);
    let binary = tabmesh().display().to_string();
    let native = [&*binary, "agent", "--mock", "model"];
    desk.ok(&[&["run", "native", "--harness", "native", "--detach", "--"], &native[..]].concat());
    desk.send("native", "Go.");
    site.await_push(201, "touch made");

    site.answer(503);
    ask(&desk, "while the service is busy");
    site.await_push(503, "busy");
    listed(&desk, "failing: cannot push to 127.0.0.1: it answered 503");
    site.answer(307);
    site.await_push(307, "busy");
    site.answer(201);
    site.await_push(201, "busy");
    listed(&desk, "notified through 127.0.0.1");

    site.kill();
    ask(&desk, "while the server is down");
    desk.ok(&["restart"]);
    site.start();
    site.await_push(201, "server is down");
    desk.ok(&["restart"]);
    await_links(&[&desk, &laptop]);
    desk.await_agent("tester", AgentState::Blocked);
    until_true("the request", || desk.ok(&["approvals"]).contains("touch made"));
    // A stall is pushed later than anything else, so any repeat would come before this one.
    let reviewer = laptop.agent("reviewer");
    reviewer.open_dialog();
    until_true("the last push", || {
        site.pushes().iter().any(|it| it.notice["view"] == "agents/reviewer")
    });
    let mut accepted = site.pushes();
    accepted.retain(|it| it.status == 201);
    assert_eq!(accepted.len(), 8, "{accepted:#?}");
    assert_eq!(accepted[0].length, accepted[2].length);

    site.answer(410);
    ask(&desk, "to a subscription that has ended");
    listed(&desk, "notifications have ended");
    assert_eq!(desk.json::<Value>(&["web", "devices"])[0]["push"], Value::Null);
    site.answer(201);
    let mut phone = site.phone("phone");
    phone.step(&["open", ORIGIN]);
    turn_on(&mut phone);
    put_away(phone);
    site.answer(404);
    ask(&desk, "to a subscription that is unknown");
    listed(&desk, "notifications have ended: cannot push to 127.0.0.1: it answered 404");
}

#[test]
#[ignore = "needs root, Caddy, Chromium and Node.js"]
fn pushes_end_for_a_device_that_is_revoked_or_turns_them_off_and_go_on_for_another() {
    let [desk] = Lan::mesh(["desk"]);
    let builder = desk.agent("builder");
    let site = Site::on(&desk);
    for name in ["kept", "lost", "quiet"] {
        let mut phone = pair_by_typing(&site, &desk, name);
        turn_on(&mut phone);
        if name == "quiet" {
            phone.push("Menu");
            phone.push("Notifications");
            phone.push("Turn off notifications");
            phone.sees("dialog :text('Turn on notifications')");
        }
        put_away(phone);
    }
    desk.ok(&["web", "revoke", "lost"]);
    ask(&desk, "Shall I merge?");
    // Its push comes seconds after the question's.
    builder.open_dialog();
    site.await_push(201, "dialog");
    let pushes = site.pushes();
    let endpoints = Vec::from_iter(pushes.iter().map(|it| it.endpoint.rsplit('/').next().unwrap()));
    assert_eq!(endpoints, ["0", "1", "2", "0", "0"], "{pushes:#?}");
}

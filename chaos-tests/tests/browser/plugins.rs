//! What plugins add to the page: commands, keys, views, dialogs and themes.

use std::{
    fs,
    thread::{self, JoinHandle},
};

use serde_json::json;
use tabmesh_chaos_tests::{Host, until_true};
use tabmesh_protocol::{
    Client,
    request::{CallTool, RunCommand},
};

use crate::{
    ask_to_run,
    browser::Browser,
    mesh,
    views::{portray, shoot, tour},
};

const INIT: &str = include_str!("plugins.lua");
const MARKUP: &str = "<img src=x onerror=alert(1) id=made>";
const LIVE: &str = ".screen[data-live=true]";

/// Counts the requests for `counter`, and has each wait for `held` before it is sent.
const WATCH_RENDERS: &str = "{
    const send = fetch;
    Object.assign(window, { renders: 0, held: Promise.withResolvers() });
    window.fetch = async (url, options) => {
        if (JSON.parse(options.body).view === 'counter') {
            renders += 1;
            await held.promise;
        }
        return send(url, options);
    };
    null
}";

/// The plan's last line fills the size that it was given. This is whether that is the view's.
const FILLS_ITS_ROOM: &str = "{
    const room = document.querySelector('.plugin-view').getBoundingClientRect();
    const end = document.querySelector('.plugin-view .plan > :last-child span').getBoundingClientRect();
    [room.right - end.right, room.bottom - end.bottom].every((gap) => gap >= 0 && gap < 30)
}";

fn with_plugin(host: Host) -> Host {
    fs::write(host.home().path().join("init.lua"), INIT).unwrap();
    host.ok(&["plugin", "reload"]);
    host
}

/// Runs a line as another screen would.
fn run_elsewhere(host: &Host, line: &str) -> JoinHandle<Option<String>> {
    let mut client = Client::connect(host.home()).unwrap();
    let request = RunCommand { line: line.into(), agent: None };
    thread::spawn(move || client.call(request).unwrap())
}

/// Opens the page, and waits until it has heard of the plugin.
#[track_caller]
fn open(host: &Host) -> Browser {
    let mut browser = Browser::open(host);
    browser.sees("role=link[name='Counter']");
    browser
}

#[track_caller]
fn run(browser: &mut Browser, line: &str) {
    browser.press(":");
    browser.sees("role=combobox");
    browser.enter(line);
    browser.loses("role=combobox");
}

#[track_caller]
fn counts(browser: &mut Browser, text: &str) {
    browser.sees(&format!(".plugin-view :text-is('{text}')"));
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn the_line_completes_names_and_shows_what_a_command_answers() {
    let desk = with_plugin(Host::loopback("desk"));
    let _builder = desk.agent("builder");
    let mut browser = open(&desk);
    browser.press(":");
    browser.sees("role=combobox");
    browser.step(&["type", "ec"]);
    browser.reads("[role=option] > span", &[":echo"]);
    browser.press("Tab");
    browser.enter(MARKUP);
    browser.reads(".outcome pre", &[&format!("{MARKUP} for nobody")]);

    run(&mut browser, "refuse");
    browser.sees(".outcome .trouble:has-text('not today')");
    run(&mut browser, "nonesuch");
    browser.sees(".outcome .trouble strong:has-text('nonesuch')");
    run(&mut browser, "tally");
    browser.sees(".outcome .trouble:has-text('Go to an agent first')");
    run(&mut browser, " Counter ");
    browser.sees("h1:text-is('Counter')");
    run(&mut browser, "agent Builder");
    browser.sees(LIVE);

    // With no keyboard but the field's.
    browser.step(&["look", "390", "800", "light"]);
    browser.push("Menu");
    browser.click("role=button[name=/^Search or go to/]");
    browser.click("role=option[name=/^Run a plugin/]");
    shoot(&mut browser, "plugin-line");
    browser.click("role=option[name=/^:echo/]");
    browser.step(&["type", "Two  Words"]);
    browser.click("role=option[name=/^Run :echo/]");
    browser.reads(".outcome pre", &["Two  Words for builder"]);
    shoot(&mut browser, "plugin-answer");
    browser.push("Dismiss");
    browser.loses(".outcome");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_page_follows_its_plugin_through_a_restart_and_a_broken_one_harms_nothing() {
    let desk = with_plugin(Host::loopback("desk"));
    let mut browser = open(&desk);
    browser.click("role=link[name='Counter']");
    counts(&mut browser, "0 for nobody");
    browser.reads(".plan td", &["Add one", MARKUP, "Inert", ""]);
    browser.reads(".plan button", &["Add one"]);
    browser.sees("[role=meter][aria-label=Done][aria-valuenow='25']");
    browser.click("role=button[name=/^Add one/]");
    counts(&mut browser, "1 for nobody");
    browser.reads(".status-line .plan", &[]);
    run(&mut browser, "state All quiet");
    browser.reads(".status-line .plan", &["All quiet"]);
    portray(&mut browser, "plugin-page");

    browser.visit("plugins/broken");
    let line = INIT.lines().position(|line| line.contains("out of ink")).unwrap() + 1;
    browser.sees(&format!(".plugin-view .trouble:has-text('init.lua:{line}: out of ink')"));
    shoot(&mut browser, "plugin-broken");
    run(&mut browser, "state");
    browser.reads(".status-line .plan", &[]);
    browser.visit("plugins/nonesuch");
    browser.sees("text=No plugin offers this page");

    browser.visit("plugins/counter");
    browser.step(&["reload"]);
    counts(&mut browser, "1 for nobody");
    desk.kill_node();
    browser.sees("text=Reconnecting");
    desk.ok(&["up"]);
    counts(&mut browser, "0 for nobody");
    run_elsewhere(&desk, "bump").join().unwrap();
    counts(&mut browser, "1 for nobody");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_view_has_one_request_under_way_and_ends_at_the_latest_size() {
    let desk = with_plugin(Host::loopback("desk"));
    let mut browser = open(&desk);
    browser.step(&["evaluate", WATCH_RENDERS]);
    browser.visit("plugins/counter");
    until_true("a request", || browser.ask::<u32>(&["evaluate", "renders"]) > 0);
    for width in ["1100", "1000", "900"] {
        browser.step(&["look", width, "600"]);
        run(&mut browser, &format!("state {width}"));
        browser.reads(".status-line .plan", &[width]);
    }
    assert_eq!(browser.ask::<u32>(&["evaluate", "renders"]), 1);
    browser.step(&["evaluate", "held.resolve()"]);
    counts(&mut browser, "0 for nobody");
    until_true("the latest size", || browser.ask(&["evaluate", FILLS_ITS_ROOM]));
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_plugins_key_works_unless_the_page_a_field_or_a_terminal_has_it() {
    let desk = with_plugin(Host::loopback("desk"));
    let builder = desk.agent("builder");
    let mut browser = open(&desk);
    browser.visit("agents/builder");
    browser.sees(LIVE);
    browser.press("B");
    browser.press("Control+y");
    until_true("the keys", || builder.input() == "B\x19");
    browser.visit("channels/commons");
    browser.click("role=textbox[name='Your message']");
    browser.enter("B");
    browser.reads(".message .prose", &["B"]);
    browser.press("Escape");
    browser.press("?");
    browser.sees("dialog dt:text-is(':counter')");
    browser.press("Escape");
    browser.loses("dialog");

    browser.press("F2");
    counts(&mut browser, "0 for nobody");
    browser.press("B");
    counts(&mut browser, "1 for nobody");
    browser.press("Control+y");
    counts(&mut browser, "2 for nobody");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_panel_is_composed_by_its_agents_host() {
    let [desk, laptop] = mesh().map(with_plugin);
    let _builder = desk.agent("builder");
    run_elsewhere(&desk, "bump").join().unwrap();
    let mut browser = open(&laptop);
    browser.sees("role=link[name=/builder/]");
    browser.visit("agents/builder/messages");
    browser.sees(".composer :focus");
    browser.press("Escape");
    run(&mut browser, "tally");
    counts(&mut browser, "1 for builder");
    run_elsewhere(&desk, "bump").join().unwrap();
    counts(&mut browser, "2 for builder");
    portray(&mut browser, "plugin-panel");
    desk.kill_node();
    browser.sees("text=Keys are dropped");
    desk.ok(&["up"]);
    counts(&mut browser, "0 for builder");
    browser.push("Close Tally");
    browser.loses(".plugin-view");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_dialog_takes_no_typing_stays_below_an_approval_and_goes_once_answered() {
    let desk = with_plugin(Host::loopback("desk"));
    let _builder = desk.agent("builder");
    let mut browser = open(&desk);
    browser.visit("channels/commons");
    browser.click("role=textbox[name='Your message']");
    browser.step(&["type", "Half "]);
    let naming = run_elsewhere(&desk, "name");
    browser.sees(".question:has-text('Plugin: init'):has-text('Name the release')");
    browser.enter("a thought");
    browser.reads(".message .prose", &["Half a thought"]);
    browser.click(".question input");
    browser.step(&["type", "Brisk "]);
    browser.step(&["reload"]);
    browser.click(".question input");
    portray(&mut browser, "plugin-input");
    browser.enter("Badger");
    assert_eq!(naming.join().unwrap().as_deref(), Some("Brisk Badger"));
    browser.loses(".question");

    let picking = run_elsewhere(&desk, "pick");
    let hook = ask_to_run(&desk, "builder", "make deploy");
    browser.reads(".question p", &[MARKUP]);
    browser.sees(".first-approval:has-text('make deploy')");
    portray(&mut browser, "plugin-dialog");
    browser.push("Allow once");
    assert!(hook.join().unwrap().unwrap().is_some());
    let mut other = open(&desk);
    other.push("Production");
    assert_eq!(picking.join().unwrap().as_deref(), Some("Production"));
    browser.loses(".question");

    // One that the person has asked for does take the keys.
    other.visit("tasks");
    run(&mut other, "name");
    other.sees(".question input:focus");
    other.enter("Calm Crane");
    other.reads(".outcome pre", &["Calm Crane"]);
    let picking = run_elsewhere(&desk, "pick");
    other.push("Dismiss the question");
    assert_eq!(picking.join().unwrap(), None);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_theme_colours_the_page_until_the_person_or_the_plugin_takes_it_back() {
    const PAPER: &str = "rgb(253, 246, 227)";
    let desk = with_plugin(Host::loopback("desk"));
    let mut browser = open(&desk);
    let background = |browser: &mut Browser, theme: &str| {
        browser.sees(&format!("role=button[name='Theme: {theme}']"));
        let colour = "getComputedStyle(document.querySelector('main')).backgroundColor";
        browser.ask::<String>(&["evaluate", colour])
    };
    let plain = background(&mut browser, "system");
    run(&mut browser, "paint paper");
    assert_eq!(background(&mut browser, "paper"), PAPER);
    browser.push("Theme: paper");
    assert_eq!(background(&mut browser, "system"), plain);
    for theme in ["system", "light", "dark"] {
        browser.push(&format!("Theme: {theme}"));
    }
    assert_eq!(background(&mut browser, "paper"), PAPER);
    run(&mut browser, "paint");
    assert_eq!(background(&mut browser, "system"), plain);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn the_stock_plugin_has_a_dashboard_a_todo_panel_and_themes() {
    let desk = Host::loopback("desk");
    let _builder = desk.agent("builder");
    desk.ok(&["task", "add", "Back off between retries"]);
    let items = json!(["[x] Reproduce the storm", "[>] Add jitter to each wait", "Load test"]);
    let arguments = serde_json::Map::from_iter([("items".into(), items)]);
    let mut agent = Client::connect(desk.home()).unwrap().acting_as(Some("builder".into()));
    agent.call(CallTool { name: "todo".into(), arguments }).unwrap();

    let mut browser = Browser::open(&desk);
    browser.click("role=link[name='Dashboard']");
    run(&mut browser, "theme");
    browser.sees(".question .actions button:enabled");
    portray(&mut browser, "stock-dialog");
    browser.push("harbour");
    browser.sees("role=button[name='Theme: harbour']");
    tour(&mut browser, "stock-theme", &[("plugins/dashboard", ".plan :text('Back off')")]);
    browser.click(".plan button:has-text('builder')");
    browser.sees(LIVE);
    browser.step(&["focus", "main"]);
    run(&mut browser, "todo");
    browser.sees(".plan:has-text('1 of 3 done'):has-text('Add jitter')");
    portray(&mut browser, "stock-todo");
}

//! A save changes only what the person changed, and typed text is never lost.

use std::fs;

use tabmesh_chaos_tests::Host;
use tabmesh_protocol::reply::{File, Persona, Stored};

use crate::{browser::Browser, views::portray};

#[track_caller]
fn value(browser: &mut Browser, selector: &str) -> String {
    browser.sees(selector);
    browser.ask(&["evaluate", &format!("document.querySelector({selector:?}).value")])
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_save_keeps_every_byte_that_was_not_edited() {
    let desk = Host::loopback("desk");
    desk.ok(&["persona", "set", "critic", "--description", "Finds fault.\nKindly."]);
    fs::write(desk.path("user/mixed"), "\u{feff}one\r\ntwo\nthree\r\nfour\n").unwrap();
    desk.ok(&["file", "put", "mixed", "mixed"]);
    let mut browser = Browser::open(&desk);

    browser.visit("personas");
    browser.push("Edit");
    browser.submit(&[("model", "opus")]);
    let critic: Persona = desk.json(&["persona", "show", "critic"]);
    assert_eq!(
        (&*critic.description, critic.model),
        ("Finds fault.\nKindly.", Some("opus".into()))
    );
    browser.sees(".title :text-is('opus')");
    browser.push("Remove");
    browser.submit(&[]);
    browser.push("New persona");
    browser.submit(&[("name", "critic")]);
    let critic: Persona = desk.json(&["persona", "show", "critic"]);
    assert_eq!((&*critic.description, critic.model), ("", None));

    browser.visit("files");
    browser.sees("main pre:has-text('three')");
    browser.push("Edit");
    browser.sees("dialog textarea:focus");
    browser.press("Control+Home");
    browser.enter("zero");
    for key in ["ArrowDown", "Shift+ArrowDown", "Delete", "Control+End"] {
        browser.press(key);
    }
    browser.enter("five");
    browser.submit(&[]);
    let file: File = desk.json(&["file", "get", "mixed"]);
    assert_eq!(file.text, "\u{feff}zero\r\none\r\nthree\r\nfour\nfive\n");

    let json = r#"{"2":123456789012345678901234567890,"1":[1.50,"a, {b}"]}"#;
    browser.visit("store");
    browser.push("Set a value");
    browser.submit(&[("key", "n"), ("value", json)]);
    browser.sees(r#"main pre:has-text('890, "1": [ 1.50, "a, {b}" ]')"#);
    assert_eq!(desk.json::<Stored>(&["store", "get", "n"]).json, [json]);
    browser.push("Edit");
    assert_eq!(value(&mut browser, "dialog textarea"), json);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn typed_text_outlasts_a_reload_any_number_of_escapes_and_a_conflict() {
    let desk = Host::loopback("desk");
    desk.ok(&["store", "set", "n", "1"]);
    let mut browser = Browser::open(&desk);
    browser.visit("channels/commons");
    browser.step(&["fill", ".composer textarea", "half a thought"]);
    browser.visit("store");
    browser.push("Edit");
    browser.step(&["fill", "dialog textarea", "2"]);
    desk.ok(&["store", "set", "n", "3"]);
    browser.step(&["reload"]);
    browser.sees("dialog textarea");
    for _ in 0..3 {
        browser.press("Escape");
        browser.sees("dialog :text('Discard what you wrote?')");
    }
    portray(&mut browser, "discard");
    browser.push("Keep editing");

    // The form is still for the value that it was opened on.
    browser.offer(&[]);
    browser.push("Keep my text, and load the latest");
    browser.reads("dialog .quote", &["3"]);
    browser.submit(&[]);
    browser.reads("main pre", &["2"]);

    browser.push("Set a value");
    browser.step(&["fill", "dialog [name=key]", "m"]);
    browser.press("Escape");
    browser.push("Discard");
    browser.loses("dialog");
    browser.step(&["reload"]);
    browser.visit("channels/commons");
    assert_eq!(value(&mut browser, ".composer textarea"), "half a thought");
    browser.reads("dialog", &[]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn typing_goes_on_after_a_double_click_an_escape_and_a_reload() {
    let desk = Host::loopback("desk");
    let mut browser = Browser::open(&desk);
    browser.visit("tasks");
    browser.step(&["doubleClick", "[aria-label='Add a task']"]);
    browser.sees("dialog [name=title]");
    browser.step(&["type", "One"]);
    browser.press("Escape");
    browser.push("Keep editing");
    browser.step(&["type", " two"]);
    browser.step(&["reload"]);
    browser.sees("dialog [name=title]");
    browser.enter(" three");
    browser.reads(".detail h3", &["One two three"]);
}

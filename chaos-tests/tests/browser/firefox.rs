//! A short day in Firefox. It runs on a host with no way out, since Firefox calls home.

use std::fs;

use tabmesh_chaos_tests::{Lan, agent::Script, until, until_true};

use crate::{
    browser::{Browser, FIREFOX},
    touch::assert_targets_are_large,
};

#[test]
#[ignore = "needs root, Firefox and Node.js"]
fn mail_forms_terminals_and_panels_work() {
    let desk = Lan::default().host("desk");
    let builder = desk.agent("builder");
    builder.follow(Script::Answer("Yes, **merge** it.".into()));
    let mut browser = Browser::open_in(FIREFOX, &desk);
    assert!(browser.ask::<String>(&["evaluate", "navigator.userAgent"]).contains("Firefox"));
    browser.step(&["reload"]);

    browser.click(".resident:has-text('builder')");
    browser.sees(".screen[data-live=true]");
    builder.print("\x1b[38;2;1;2;3mexact\x1b[0m\n");
    browser.sees(".xterm-rows :text('exact')");
    let colour = "getComputedStyle([...document.querySelectorAll('.xterm-rows span')]
        .find((it) => it.textContent === 'exact')).color";
    assert_eq!(browser.ask::<String>(&["evaluate", colour]), "rgb(1, 2, 3)");
    browser.enter("one");
    until_true("the keys", || builder.input() == "one\r");

    fs::write(desk.path("user/notes.txt"), "first\nsecond\n").unwrap();
    browser.push("Open a panel");
    browser.submit(&[("path", "notes.txt")]);
    browser.click(".row:has-text('second')");
    browser.press("Enter");
    browser.submit(&[("text", "This one.")]);
    browser.push("Send 1 comment");
    browser.submit(&[]);
    let review = until("the review", || builder.bodies().pop());
    assert!(review.contains("notes.txt:2") && review.contains("This one."), "{review}");

    browser.click("role=link[name=/Messages/]");
    browser.push("Ask");
    browser.enter("Safe to merge?");
    browser.sees(".prose strong:text-is('merge')");

    browser.step(&["look", "390", "800"]);
    assert_targets_are_large(&mut browser, "messages");
    browser.push("Menu");
    browser.click("role=link[name='Tasks']");
    browser.push("Add a task");
    browser.sees("role=dialog");
    assert_targets_are_large(&mut browser, "a form");
    browser.submit(&[("title", "Try Firefox")]);
    browser.sees("role=heading[name='Try Firefox']");
}

//! Messages, and what becomes of them when something goes down.

use std::fs;

use tabmesh_chaos_tests::{Host, PATIENCE, agent::Script, tabmesh, until_true, within};
use tabmesh_protocol::reply::{Channel, Message};

use crate::{browser::Browser, id, mesh, views::portray};

const BODIES: &str = ".room .message .prose";
const INBOX_COUNT: &str = ".entry[href='#/inbox'] .count";
const COMMONS_COUNT: &str = ".entry[href='#/channels/commons'] .count";

/// Opens the terminal UI in tmux, and waits until its sidebar has these counts.
#[track_caller]
fn tui_counts(host: &Host, inbox: &str, commons: &str) {
    // A server that has been told to end may still hold the last socket.
    let socket = format!("../tmp/tmux-{inbox}-{commons}");
    let tmux = |args: &[&str]| host.output(host.program("tmux").args(["-S", &socket]).args(args));
    let mut session = host.program("tmux");
    let _terminal =
        host.terminal(session.args(["-S", &socket, "new-session", "env"]).arg(tabmesh()));
    let wanted = [format!("Inbox {inbox}"), format!("# commons {commons}")];
    let screen = || tmux(&["capture-pane", "-p"]).stdout;
    let agrees = within(PATIENCE, || {
        let screen = screen();
        let sidebar = screen.lines().filter_map(|line| line.split('│').next());
        let rows =
            Vec::from_iter(sidebar.map(|row| Vec::from_iter(row.split_whitespace()).join(" ")));
        wanted.iter().all(|it| rows.iter().any(|row| row == it.trim())).then_some(())
    });
    let last = screen();
    tmux(&["kill-server"]);
    assert!(agrees.is_some(), "no {wanted:?} in\n{last}");
}

#[test]
#[ignore = "needs Chromium, Node.js and tmux"]
fn an_ask_reaches_another_host_and_all_agrees_across_restarts() {
    let [desk, laptop] = mesh();
    let reviewer = desk.agent("reviewer");
    reviewer.follow(Script::Answer("Yes, **merge** it.".into()));
    let mut browser = Browser::open(&laptop);
    browser.sees(".link[data-state=direct]");

    browser.click(".resident:has-text('reviewer')");
    browser.click(".tabs >> text=Messages");
    browser.push("Ask");
    browser.enter("Safe to merge?");
    assert_eq!(reviewer.await_letter("Safe to merge?").kind, "ask");
    browser.sees(".prose strong:text-is('merge')");
    browser.sees(".stage[data-state=received], .stage[data-state=typed]");

    browser.visit("");
    browser.sees("text=Nothing needs you");
    for args in
        [["send", "operator", "one"], ["send", "operator", "two"], ["post", "commons", "three"]]
    {
        reviewer.verb(&args);
    }
    browser.reads(INBOX_COUNT, &["2"]);
    browser.reads(COMMONS_COUNT, &["1"]);
    tui_counts(&laptop, "2", "1");

    browser.visit("channels/commons");
    browser.reads(COMMONS_COUNT, &[]);
    browser.visit("inbox");
    browser.click(".message:has-text('one') >> text=Mark read");
    browser.reads(INBOX_COUNT, &["1"]);
    tui_counts(&laptop, "1", "");

    browser.visit("agents/reviewer/messages");
    browser.reads(INBOX_COUNT, &[]);
    laptop.kill_node();
    browser.sees(".outage");
    reviewer.verb(&["send", "operator", "while you were down"]);
    browser.push("Ask");
    browser.enter("And now?");
    browser.sees("text=1 message will be sent");
    laptop.ok(&["up"]);
    browser.loses(".outage");
    reviewer.await_letter("And now?");

    desk.kill_node();
    browser.sees(".dot[data-state=unreachable]");
    browser.push("Message");
    browser.enter("Thanks.");
    browser.sees(".message:has-text('Thanks.') .stage[data-state=queued]");
    desk.ok(&["up"]);
    reviewer.await_letter("Thanks.");
    browser.loses(".stage[data-state=queued]");
    assert_eq!(reviewer.bodies(), ["Safe to merge?", "And now?", "Thanks."]);

    // What was written on both sides of an outage may come in either order.
    let answer = "Yes, merge it.";
    let mut expected = [
        "Safe to merge?",
        answer,
        "one",
        "two",
        "while you were down",
        "And now?",
        answer,
        "Thanks.",
    ];
    expected.sort_unstable();
    until_true("each message to show once", || {
        let mut shown: Vec<String> = browser.ask(&["texts", BODIES]);
        shown.sort();
        shown == expected
    });
    browser.reads(INBOX_COUNT, &[]);
    tui_counts(&laptop, "", "");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_channel_pages_back_stands_still_and_has_threads_search_and_files() {
    let desk = Host::loopback("desk");
    let builder = desk.agent("builder");
    let tabmesh = tabmesh();
    desk.sh(&format!("seq -f 'post %g' 120 | {tabmesh:?} post commons --lines --as builder"));
    let posts = Vec::from_iter((1..=120).map(|number| format!("post {number}")));
    let posts = Vec::from_iter(posts.iter().map(String::as_str));
    let unread = || desk.json::<Vec<Channel>>(&["channel", "list"])[0].unread;
    let mut browser = Browser::open(&desk);
    browser.reads(COMMONS_COUNT, &["99+"]);

    browser.visit("channels/commons");
    browser.reads(BODIES, &posts[..50]);
    browser.reads(".start + .message .prose", &["post 1"]);
    assert_eq!(unread(), Channel::MOST_UNREAD);
    browser.push("Show later messages");
    browser.reads(BODIES, &posts[..100]);
    browser.reads(COMMONS_COUNT, &["70"]);
    browser.push("Latest");
    browser.reads(BODIES, &posts[70..]);
    browser.reads(COMMONS_COUNT, &[]);
    browser.step(&["wheel", "[role=log]", "-100000"]);
    browser.sees("role=button[name='Latest']");
    builder.verb(&["post", "commons", "late"]);
    browser.sees("role=button[name='New messages']");
    browser.push("Show earlier messages");
    browser.reads(BODIES, &posts[20..]);
    browser.push("Show earlier messages");
    browser.reads(BODIES, &posts);
    assert_eq!(unread(), 1);
    let found = desk.json::<Vec<Message>>(&["search", "post 119"]);
    desk.ok(&["retract", &found[0].id.to_string(), "--as", "builder"]);
    browser.loses(".prose:has-text('post 119')");
    browser.push("New messages");
    browser.click(".message:has-text('late')");
    until_true("it to count as read", || unread() == 0);

    browser.click(".message:has-text('late') >> role=button[name='Open its thread']");
    browser.sees(".aside .message");
    fs::write(desk.path("tmp/page.html"), "<h1>a file</h1>").unwrap();
    browser.step(&["type", "See this, @bu"]);
    browser.press("Enter");
    browser.press("Enter");
    until_true("the mention", || builder.input().contains("In #commons: See this"));
    browser.reads(".aside .prose", &["late", "See this, @builder"]);
    browser.click(".aside [aria-label=Close]");
    browser.sees("text=1 reply");

    browser.step(&["attach", desk.path("tmp/page.html").to_str().unwrap()]);
    browser.push("Send it");
    let file: [String; 2] = browser.ask(&["download", ".message .chip"]);
    assert_eq!(file, ["page.html", "<h1>a file</h1>"]);

    browser.press("Control+k");
    browser.enter("post 17");
    browser.reads(".message .prose", &["post 17"]);
    browser.click(".message");
    browser.push("Retract");
    browser.offer(&[]);
    browser.push("Close");
    browser.sees("text=Nothing found");

    browser.visit("channels/nosuch");
    browser.sees("text=No such channel");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_question_is_answered_from_the_overview() {
    let desk = Host::loopback("desk");
    let builder = desk.agent("builder");
    let question = id(&desk, &["ask", "operator", "Shall I?", "--as", "builder"]);
    let mut browser = Browser::open(&desk);
    browser.push("Answer");
    browser.submit(&[("text", "Go on.")]);
    builder.await_letter("Go on.");
    browser.sees("text=Nothing needs you");
    assert!(!desk.json::<Message>(&["show", &question]).owed);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn messages_that_wait_are_shown_and_sent_as_last_edited_unless_discarded() {
    let desk = Host::loopback("desk");
    let _builder = desk.agent("builder");
    desk.ok(&["ask", "operator", "Shall I?", "--as", "builder"]);
    let mut browser = Browser::open(&desk);
    browser.visit("agents/builder/messages");
    browser.reads(BODIES, &["Shall I?"]);
    desk.kill_node();
    browser.sees(".outage");
    browser.push("Answer");
    browser.offer(&[("text", "Yes.")]);
    browser.sees("text=1 message will be sent");
    browser.click(".composer textarea");
    browser.enter("Never mind.");
    browser.enter("Thanks.");
    browser.reads(".waiting .verbatim", &["Yes.", "Never mind.", "Thanks."]);
    browser.click(".job:has-text('Never mind.') [aria-label=Discard]");
    browser.click(".job:has-text('Yes.') [aria-label=Edit]");
    browser.step(&["fill", ".waiting textarea", "No."]);
    portray(&mut browser, "waiting");
    browser.step(&["reload"]);
    browser.sees(".gate");
    browser.reads(".waiting .verbatim", &["Thanks."]);
    portray(&mut browser, "waiting-at-the-gate");
    desk.ok(&["up"]);
    browser.reads(BODIES, &["Shall I?", "Thanks."]);
    browser.push("Send");
    browser.reads(BODIES, &["Shall I?", "Thanks.", "No."]);
    browser.loses(".waiting");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_long_conversation_is_read_at_its_end_and_search_follows_a_question() {
    let desk = Host::loopback("desk");
    let _builder = desk.agent("builder");
    for number in 1..=70 {
        desk.ok(&["send", "operator", &number.to_string(), "--as", "builder"]);
    }
    let mut browser = Browser::open(&desk);
    browser.reads(INBOX_COUNT, &["70"]);
    browser.visit("agents/builder/messages");
    browser.reads(INBOX_COUNT, &[]);

    let question = id(&desk, &["ask", "operator", "Shall I?", "--as", "builder"]);
    browser.visit("search/shall");
    browser.sees("main:has([role=search]) button:has-text('Answer')");
    desk.ok(&["reply", &question, "Yes."]);
    browser.loses("button:has-text('Answer')");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_message_whose_answer_is_lost_is_sent_again_and_kept_once() {
    let desk = Host::loopback("desk");
    let mut browser = Browser::open(&desk);
    browser.visit("channels/commons");
    browser.sees(".composer");
    browser.step(&["loseAnswer", "send"]);
    browser.enter("first");
    browser.enter("second");
    browser.reads(BODIES, &["first", "second"]);
    assert_eq!(browser.problems(), ["Failed to load resource: net::ERR_FAILED"]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_phones_enter_starts_a_line_and_a_refused_message_returns_to_its_box() {
    let desk = Host::loopback("desk");
    let mut browser = Browser::open(&desk);
    browser.step(&["look", "390", "800", "light"]);
    browser.push("Menu");
    browser.click(".entry:has-text('commons')");
    browser.push("Ask");
    browser.enter("Anyone?");
    browser.step(&["type", "At all?"]);
    browser.push("Send it");
    browser.sees(".toast :text('names nobody')");
    let text: String = browser.ask(&["evaluate", "document.querySelector('textarea').value"]);
    assert_eq!(text, "Anyone?\nAt all?");
}

//! Each thing is shown as what it is, and no list ends without a word.

use std::fs;

use tabmesh_chaos_tests::{Host, until_true};
use tabmesh_protocol::{
    Client,
    reply::Task,
    request::{FilePut, Note, TaskAdd},
};

use crate::{browser::Browser, id, mesh, views::portray};

#[test]
#[ignore = "needs Chromium and Node.js"]
fn asks_answers_and_mentions_say_what_they_are_and_a_hit_leads_to_its_message() {
    let desk = Host::loopback("desk");
    let builder = desk.agent("builder");
    let question = id(&desk, &["ask", "builder", "Is it safe?"]);
    builder.verb(&["reply", &question, "Quite."]);
    let post = id(&desk, &["ask", "#commons", "@builder, will you?"]);
    builder.verb(&["reply", &post, "--decline", "Not today."]);
    let mut browser = Browser::open(&desk);
    browser.visit("inbox");
    browser.reads(".message:has-text('Quite.') .context", &["Is it safe?"]);

    browser.visit("channels/commons");
    browser.reads(".room .badge", &["ask", "decline"]);
    browser.enter("@biulder, look");
    browser.sees(".toast:has-text('@biulder has reached nobody')");
    browser.sees(".prose:has-text('@biulder')");
    browser.reads(".mention", &["@builder"]);
    portray(&mut browser, "kinds");

    browser.visit("search/needle");
    browser.sees("text=Nothing found");
    let texts = (0..200).map(|at| if at == 70 { "needle".into() } else { format!("hay {at}") });
    let post =
        tabmesh_protocol::request::Post { channel: "commons".into(), texts: texts.collect() };
    Client::connect(desk.home()).unwrap().call(post).unwrap();
    browser.click("[role=search] input");
    browser.press("Enter");
    browser.click("text=In #commons");
    browser.reads(".start + .message .prose", &["needle"]);
    let top = "document.querySelector('.start').getBoundingClientRect().top";
    assert!((0.0..400.0).contains(&browser.ask::<f64>(&["evaluate", top])));
    portray(&mut browser, "hit");

    browser.visit("search/hay");
    browser.sees("text=The latest 100 messages");
    browser.push("Show earlier");
    browser.sees("text=199 messages");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn ignored_links_conflict_markers_earlier_notes_and_attachments_are_shown_truly() {
    let [desk, laptop] = mesh();
    let write = |host: &Host, text: &str| {
        host.ok(&["persona", "export", "critic"]);
        fs::write(host.path("user/critic.md"), text).unwrap();
        host.ok(&["persona", "import", "critic.md"]);
    };
    desk.ok(&["persona", "set", "critic", "--instructions", "Be."]);
    let [a, b] = ["A", "B"].map(|title| id(&desk, &["task", "add", title]));
    until_true("the tasks", || laptop.json::<Vec<Task>>(&["task", "list"]).len() == 2);
    desk.kill_node();
    for (here, task, after) in [(&laptop, &a, &b), (&desk, &b, &a)] {
        here.ok(&["task", "link", task, "--after", after]);
        write(here, &format!("Be like the {}.", here.name));
        here.kill_node();
    }
    for host in [&desk, &laptop] {
        host.ok(&["up"]);
    }
    desk.sh("echo same | tee one.txt > two.txt");
    let done = id(&desk, &["task", "add", "C"]);
    desk.ok(&["task", "take", &done]);
    desk.ok(&["task", "done", &done, "All green."]);
    desk.ok(&["send", "#commons", "Two files", "--attach", "one.txt", "--attach", "two.txt"]);

    let mut browser = Browser::open(&desk);
    browser.visit("tasks");
    browser.click(".task:has-text('1 ignored link')");
    browser.sees(".detail li .badge:text-is('ignored')");
    browser.visit(&format!("tasks/{done}"));
    browser.push("Reopen");
    browser.sees("[aria-label='Before it was reopened'] :text('All green.')");
    browser.visit("personas");
    browser.sees(".sheet > pre:has-text('=======')");
    browser.visit("channels/commons");
    for name in ["one.txt", "two.txt"] {
        let file: [String; 2] = browser.ask(&["download", &format!(".chip:has-text('{name}')")]);
        assert_eq!(file, [name, "same\n"]);
    }
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn long_lists_page_and_the_graph_keeps_the_newest_tasks() {
    let desk = Host::loopback("desk");
    desk.ok(&["persona", "set", "critic", "--instructions", "Be."]);
    let mut node = Client::connect(desk.home()).unwrap();
    for number in 1..=1_001 {
        let text = format!("number {number}");
        node.call(TaskAdd { title: text.clone(), ..TaskAdd::default() }).unwrap();
        if number <= 51 {
            node.call(Note { persona: Some("critic".into()), text: text.clone() }).unwrap();
            node.call(FilePut { name: "plan".into(), text, base: None }).unwrap();
        }
    }
    let mut browser = Browser::open(&desk);
    browser.visit("tasks");
    browser.sees(".task :text-is('number 1001')");
    browser.sees("text=The graph leaves out 850");
    browser.push("List");
    for (view, rows, latest) in [
        ("tasks", "tbody tr", "1,000"),
        ("personas", ".message", "50"),
        ("files", "tbody tr", "50"),
    ] {
        browser.visit(view);
        browser.sees(&format!(".more:has-text('the latest {latest}')"));
        browser.push("Show earlier");
        browser.loses(".more");
        let shown = browser.ask::<Vec<String>>(&["texts", rows]).len();
        assert_eq!(shown, if view == "tasks" { 1_001 } else { 51 });
    }
}

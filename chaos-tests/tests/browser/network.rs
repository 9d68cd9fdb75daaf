//! The page while packets are lost: between two nodes, and between the browser and its server.

use tabmesh_chaos_tests::{Lan, ssh::Sshd, until_true};
use tabmesh_protocol::reply::Task;

use crate::browser::{Browser, CHROMIUM, Server};

const LIVE: &str = ".screen[data-live=true]";
const QUEUED: &str = ".stage[data-state=queued]";

#[test]
#[ignore = "needs root, Chromium and Node.js"]
fn a_cut_link_shows_as_one_and_what_was_done_meanwhile_happens_once() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let builder = desk.agent("builder");
    desk.ok(&["ask", "operator", "Shall I?", "--as", "builder"]);
    let mut browser = Browser::open(&laptop);
    browser.sees("role=button[name='Answer']");
    browser.visit("agents/builder");
    browser.sees(LIVE);

    // Neither node knows of the cut yet when these keys are typed.
    desk.link().cut();
    browser.step(&["type", "unseen"]);
    builder.print("printed meanwhile\n");
    builder.verb(&["send", "operator", "Still here."]);
    browser.sees("text=is out of reach");
    browser.step(&["type", "unseen"]);
    browser.loses("role=button[name='Interrupt']");

    browser.visit("");
    browser.sees(".link[data-state=down]");
    browser.sees(".resident:has-text('unreachable')");
    browser.push("Answer");
    browser.submit(&[("text", "Go on.")]);
    browser.sees("text=Nothing needs you");
    browser.visit("tasks");
    browser.push("Add a task");
    browser.submit(&[("title", "Mend the cable")]);
    browser.visit("claims");
    browser.push("Claim a name");
    browser.submit(&[("name", "staging")]);
    browser.sees("role=row >> text=provisional");
    browser.visit("agents/builder/messages");
    browser.click("role=textbox[name='Your message']");
    browser.enter("Then rest.");
    browser.reads(QUEUED, &["queued", "queued"]);
    browser.reads(".message .content > .prose", &["Shall I?", "Go on.", "Then rest."]);

    desk.link().heal();
    builder.await_letter("Then rest.");
    browser.loses(QUEUED);
    browser.reads(".message .prose:has-text('Still here.')", &["Still here."]);
    browser.visit("claims");
    browser.sees("role=row >> text=confirmed");
    browser.visit("agents/builder");
    browser.sees(LIVE);
    browser.sees(".xterm-rows :text('printed meanwhile')");
    browser.step(&["type", "!"]);
    until_true("the key", || builder.input().ends_with('!'));
    assert!(!builder.input().contains("unseen"), "{}", builder.input());
    assert_eq!(builder.bodies(), ["Go on.", "Then rest."]);
    until_true("one task", || desk.json::<Vec<Task>>(&["task", "list"]).len() == 1);
}

#[test]
#[ignore = "needs root, OpenSSH, Chromium and Node.js"]
fn the_page_works_through_an_ssh_tunnel_and_carries_on_through_the_next() {
    let lan = Lan::default();
    let (desk, phone) = (lan.host("desk"), lan.host("phone"));
    let (builder, sshd) = (desk.agent("builder"), Sshd::start(&desk));
    let mut server = Server::start(&desk, &["--port", "7420"]);
    let address = server.next_address().replace(":7420", ":8000");
    let tunnel = sshd.tunnel(&phone, 8000, 7420);
    let mut browser = Browser::at(CHROMIUM, &phone, &address);
    browser.visit("agents/builder/messages");
    browser.click("role=textbox[name='Your message']");
    browser.enter("Before.");
    browser.sees(".stage[data-state=typed]");

    // The tunnel dies without closing. Its socket keeps this request, and may yet deliver it.
    phone.link().cut();
    browser.enter("Into the dead tunnel.");
    builder.verb(&["send", "operator", "Still here."]);
    browser.sees("role=alert >> text=any tunnel to it");
    drop(tunnel);
    browser.enter("With no tunnel.");
    phone.link().heal();
    let tunnel = sshd.tunnel(&phone, 8000, 7420);

    browser.loses("role=alert");
    builder.await_letter("With no tunnel.");
    let all = ["Before.", "Still here.", "Into the dead tunnel.", "With no tunnel."];
    browser.reads(".message .content > .prose", &all);
    browser.visit("agents/builder");
    browser.sees(LIVE);
    browser.step(&["type", "!"]);
    until_true("the key", || builder.input().ends_with('!'));
    assert_eq!(builder.bodies(), ["Before.", "Into the dead tunnel.", "With no tunnel."]);

    let problems = browser.problems();
    assert!(problems.iter().all(|it| it.contains("net::ERR_")), "{problems:#?}");
    // The page would log the loss of its tunnel.
    drop((browser, tunnel));
}

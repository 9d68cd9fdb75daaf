//! Two people in one mesh: consent, whose each thing is, private channels, and erasing.

use std::fs;

use tabmesh_chaos_tests::{Host, agent::FakeAgent, await_links, until_true};
use tabmesh_protocol::reply::{AgentState, Channel, Message, Person, Persona};

use crate::{browser::Browser, mesh, views::tour};

const CONSENT: &str = ".person[aria-label=ada] .consent";
const FOREIGN: &str = ".badge:text-is('another person: ada')";

/// `desk`, whose person owns the mesh, and `ada`, who is another.
fn two_people() -> [Host; 2] {
    let [desk, ada] = ["desk", "ada"].map(Host::loopback);
    ada.ok(&["join", desk.ok(&["invite"]).trim()]);
    await_links(&[&desk, &ada]);
    [desk, ada]
}

/// Starts an agent on `host`, and waits until `other` knows of it.
fn shared_agent(host: &Host, other: &Host, name: &str) -> FakeAgent {
    let agent = host.agent(name);
    other.await_agent(name, AgentState::Idle);
    agent
}

#[track_caller]
fn await_input(agent: &FakeAgent, text: &str) {
    until_true(text, || agent.input().contains(text));
}

fn other_person(host: &Host) -> Person {
    host.json::<Vec<Person>>(&["people"]).remove(1)
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_held_request_is_one_key_from_accepted_and_consent_can_be_withdrawn() {
    let [desk, ada] = two_people();
    let builder = shared_agent(&desk, &ada, "builder");
    let (mut browser, mut hers) = (Browser::open(&desk), Browser::open(&ada));
    browser.sees("text=Nothing needs you");
    hers.visit("agents/builder/messages");
    hers.sees(".composer");
    hers.enter("Please **rebase**.");
    hers.enter("Then push.");
    hers.sees(".message .held:has-text('has not accepted mail from ada')");

    browser.sees(".request:has-text('has 2 messages held for builder') strong:text-is('rebase')");
    browser.reads(".entry[href='#/'] .count", &["1"]);
    browser.sees(".request .primary:enabled");
    assert_eq!(builder.input(), "");
    browser.press("Shift+A");
    await_input(&builder, "Then push.");
    browser.sees("text=Nothing needs you");
    hers.loses(".message .held:has-text('has not accepted')");

    browser.visit("people");
    browser.reads(CONSENT, &["accepted"]);
    hers.visit("people");
    hers.sees(".person[aria-label=desk]:has-text('owner'):has-text('accepts you')");
    browser.push("Withdraw");
    browser.reads(CONSENT, &["not accepted"]);
    hers.loses("text=accepts you");
    ada.send("builder", "Once more.");
    browser.sees(".person:has-text('1 message held')");
    assert!(!builder.input().contains("Once more."));
    browser.push("Accept for all agents");
    await_input(&builder, "Once more.");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_request_is_accepted_only_for_the_agent_written_to() {
    let [desk, ada] = two_people();
    let [builder, tester] = ["builder", "tester"].map(|name| shared_agent(&desk, &ada, name));
    ada.send("builder", "Please rebase.");
    let mut browser = Browser::open(&desk);
    browser.push("Only for this agent");
    await_input(&builder, "Please rebase.");

    ada.send("tester", "Run it all.");
    browser.visit("agents/tester/messages");
    browser.sees(".message .held:has-text('you have not accepted for tester')");
    browser.visit("people");
    browser.reads(CONSENT, &["accepted for builder"]);
    assert_eq!(tester.input(), "");
    browser.push("Accept for one…");
    browser.step(&["choose", "dialog [name=agent]", "tester"]);
    browser.submit(&[]);
    browser.reads(CONSENT, &["accepted for builder, tester"]);
    await_input(&tester, "Run it all.");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn another_persons_words_are_marked_lately_and_accepted_where_they_are_held() {
    let [desk, ada] = two_people();
    let builder = shared_agent(&desk, &ada, "builder");
    ada.send("builder", "Please rebase.");
    ada.ok(&["post", "commons", "Good morning."]);
    let mut browser = Browser::open(&desk);
    browser.sees(&format!(".activity a:has-text('posted in #commons') {FOREIGN}"));

    browser.visit("agents/builder/messages");
    browser.push("Accept ada");
    browser.step(&["choose", "dialog [name=agent]", "Only builder"]);
    browser.submit(&[]);
    await_input(&builder, "Please rebase.");
    assert_eq!(other_person(&desk).accepted_for, ["builder"]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_refused_request_needs_nobody_and_its_mail_stays_held() {
    let [desk, ada] = two_people();
    let builder = shared_agent(&desk, &ada, "builder");
    ada.send("builder", "Please rebase.");
    let mut browser = Browser::open(&desk);
    browser.push("Refuse");
    browser.sees("text=Nothing needs you");
    let Person { accepted, held, .. } = other_person(&desk);
    assert_eq!((accepted, held, builder.input()), (false, 1, String::new()));
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn an_invitation_can_accept_beforehand_and_only_an_owner_invites_a_person() {
    let [desk, ada] = ["desk", "ada"].map(Host::loopback);
    let mut browser = Browser::open(&desk);
    browser.visit("people");
    browser.push("Invite a machine");
    browser.step(&["choose", "dialog [name=owner]", "Another person's, whom I accept now"]);
    browser.offer(&[]);
    browser.sees("dialog pre");
    let [command]: [String; 1] = browser.ask(&["texts", "dialog pre"]);
    browser.push("Close");
    ada.ok(&Vec::from_iter(command.split(' ').skip(1)));
    browser.reads(CONSENT, &["accepted"]);

    let mut hers = Browser::open(&ada);
    hers.push("Invite a machine");
    hers.reads("dialog option", &["A machine of mine"]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn what_is_another_persons_says_so_and_offers_nothing_that_only_they_may_do() {
    let [desk, ada] = two_people();
    let _builder = shared_agent(&desk, &ada, "builder");
    let scout = shared_agent(&ada, &desk, "scout");
    scout.verb(&["send", "builder", "I found the cause. Please rebase on `fix-retry`, and push."]);
    scout.verb(&["send", "operator@desk", "Hello."]);
    ada.ok(&["stop", "scout"]);
    ada.ok(&["task", "add", "Review the fix"]);
    fs::write(ada.path("user/critic.md"), "Find what could go wrong.").unwrap();
    ada.ok(&["persona", "import", "critic.md"]);
    ada.ok(&["post", "commons", "Good morning."]);
    desk.ok(&["channel", "create", "keys", "--private", "--topic", "Rotation"]);

    let mut browser = Browser::open(&desk);
    let (persona, stopped) =
        (format!(".title {FOREIGN}"), format!(".bar:has([data-state=stopped]) {FOREIGN}"));
    let views = [
        ("", "main:has(.map) .request .primary:enabled"),
        ("people", "main:has(.person) .request .primary:enabled"),
        ("tasks", ".task:has-text('from ada')"),
        ("personas/critic", &persona),
        ("agents/scout/messages", &stopped),
        ("channels/keys", ".readers"),
    ];
    tour(&mut browser, "people", &views);

    browser.visit("personas/critic");
    browser.reads(".title button", &["Start an agent", "Why not: Edit, Remove"]);
    browser.push("Why not: Edit, Remove");
    browser.sees("dialog .refusal:has-text('belongs to ada')");
    browser.push("Close");
    browser.visit("agents/scout/messages");
    browser.sees(&format!(".message:has-text('Hello.') {FOREIGN}"));
    browser.reads(".bar .actions button", &["Why not: Shell, Forget, Start again"]);
    browser.reads(".message:has-text('Hello.') .tools button", &["Reply", "Copy its text"]);
    browser.visit("channels/commons");
    browser.reads(".tools button", &["Open its thread", "Copy its text", "Retract"]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_private_channel_is_read_only_by_those_whom_its_maker_adds() {
    let [desk, ada] = two_people();
    let (mut browser, mut hers) = (Browser::open(&desk), Browser::open(&ada));
    browser.push("Make a channel");
    browser.step(&["choose", "dialog [name=readers]", "Only me, and the people I add"]);
    browser.submit(&[("channel", "keys")]);
    browser.reads(".readers p", &["Private to desk"]);
    desk.ok(&["post", "keys", "before"]);
    browser.push("Add");
    browser.submit(&[]);
    browser.reads(".readers p", &["Private to desk, ada"]);
    desk.ok(&["post", "keys", "during"]);

    hers.click(".entry:has-text('keys'):has-text('private')");
    hers.reads(".room .prose", &["during"]);
    hers.reads(".readers button", &[]);
    browser.push("Remove");
    browser.submit(&[]);
    hers.reads(".readers p", &["Private to desk"]);
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_credential_is_warned_of_and_retracting_says_what_it_cannot_reach() {
    let desk = Host::loopback("desk");
    let mut browser = Browser::open(&desk);
    browser.visit("channels/commons");
    browser.sees(".composer");
    browser.enter(&format!("try ghp_{}", "a1B2c3".repeat(6)));
    browser.sees(".toast .warning:has-text('seems to hold a credential')");
    browser.push("Dismiss");
    browser.click(".message");
    browser.push("Retract");
    browser.sees("dialog :text('erased on every node')");
    browser.offer(&[]);
    browser.sees("dialog li:has-text('backups')");
    browser.push("Close");
    browser.sees(".message :text('Retracted.')");
    assert!(desk.json::<Vec<Message>>(&["search", "try"]).is_empty());
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn values_that_were_set_while_apart_show_until_one_is_chosen() {
    let [desk, laptop] = mesh();
    desk.ok(&["channel", "create", "release"]);
    desk.ok(&["persona", "set", "critic", "--description", "first"]);
    until_true("the persona", || {
        laptop.try_json::<Persona>(&["persona", "show", "critic"]).is_ok()
    });
    desk.kill_node();
    for here in [&laptop, &desk] {
        here.ok(&["channel", "topic", "release", &here.name]);
        here.ok(&["persona", "set", "critic", "--description", &here.name]);
        here.kill_node();
    }
    for host in [&desk, &laptop] {
        host.ok(&["up"]);
    }

    let mut browser = Browser::open(&desk);
    for (view, warning, button) in [
        ("channels/release", ".warning:has-text('Its topic was also set to')", "Settings"),
        ("personas/critic", ".warning:has-text('Another edit set its description')", "Edit"),
    ] {
        browser.visit(view);
        browser.sees(warning);
        browser.push(button);
        browser.submit(&[]);
        browser.loses(warning);
    }
    let channels: Vec<Channel> = desk.json(&["channel", "list"]);
    assert!(channels.iter().all(|channel| channel.other_topics.is_empty()));
}

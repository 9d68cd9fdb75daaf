//! The README's two machines, while a person uses both agents, and the same between two people.

use serde_json::json;
use tabmesh_chaos_tests::{
    Lan,
    clis::{CLAUDE, CODEX, NATIVE},
    until,
};
use tabmesh_protocol::reply::{AgentState, Approval, Delivery, Inbox};

use crate::{AGENT, Witness};

#[test]
#[ignore = "needs root and the agent CLIs"]
fn claude_code_asks_codex_on_another_machine() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let _witness = Witness(&laptop);
    let (reviewer, builder) = (desk.harness("reviewer", &CODEX), laptop.harness(AGENT, &CLAUDE));
    laptop.await_agent("reviewer", AgentState::Idle);
    laptop.prompt("reviewer", "/clear");

    laptop.prompt(AGENT, "ask reviewer whether this is safe to merge");
    desk.link().cut();
    builder.hears("safe to merge").calls("ask", json!({ "to": "reviewer", "text": "Is it safe?" }));
    builder.hears("do not poll").says("I have asked.");
    let mut terminal = laptop.attach(AGENT);
    terminal.press("and then");
    laptop.await_screen(AGENT, "and then");

    desk.link().heal();
    let turn = reviewer.hears("Is it safe?");
    let question = laptop.json::<Inbox>(&["inbox", "--as", AGENT]).waiting_on.remove(0).id;
    turn.calls("reply", json!({ "id": question, "text": "Safe to merge." }));
    reviewer.hears("to builder").says("Done.");
    let turn = builder.hears("Safe to merge.");
    assert!(!turn.text.contains("and then"));
    turn.says("It is safe.");
    laptop.await_delivery(laptop.show(question).answer.unwrap(), Delivery::Received);
    assert!(laptop.await_screen(AGENT, "It is safe.").contains("and then"));
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn the_native_agent_reviews_claude_codes_work_from_another_machine() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let _witness = Witness(&laptop);
    let (reviewer, project) = (desk.harness("reviewer", &NATIVE), laptop.project(&CLAUDE));
    project.run(AGENT, &["--harness", "claude", "--", "--permission-mode=acceptEdits"]);
    let builder = &project.model;
    laptop.await_agent("reviewer", AgentState::Idle);

    laptop.prompt(AGENT, "write the retry and have it reviewed");
    let write = json!({ "file_path": project.folder.join("retry.sh"), "content": "while :; do dial; done\n" });
    builder.hears("have it reviewed").uses(("Write", write));
    builder
        .hears("retry.sh")
        .calls("ask", json!({ "to": "reviewer", "text": "Is it safe?", "code": true }));
    builder.hears("do not poll").says("I have asked.");

    let turn = reviewer.hears("Is it safe?");
    let question = laptop.json::<Inbox>(&["inbox", "--as", AGENT]).waiting_on.remove(0).id;
    turn.calls("fetch", json!({ "id": question }));
    let turn = reviewer.hears(".tabmesh/");
    let checkout = turn.text.split_whitespace().find(|word| word.contains(".tabmesh/")).unwrap();
    let checkout = checkout.trim_end_matches([',', '.', ':', ';']).to_owned();
    turn.uses(("grep", json!({ "pattern": "dial", "path": checkout })));
    reviewer
        .hears("retry.sh:1:while :; do dial; done")
        .uses((NATIVE.shell)(&format!("sh -n {checkout}/retry.sh && echo parses")));
    let request = until("the request", || laptop.json::<Vec<Approval>>(&["approvals"]).pop());
    laptop.ok(&["approve", &request.id.to_string()]);
    reviewer
        .hears("parses")
        .calls("reply", json!({ "id": question, "text": "It never gives up." }));
    reviewer.hears("to builder").says("Done.");
    builder.hears("It never gives up.").says("I will bound it.");
    laptop.await_screen(AGENT, "I will bound it.");
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn a_colleagues_agent_is_heard_only_once_accepted_and_each_model_is_told_whose_words_it_gets() {
    let lan = Lan::default();
    let (desk, anna) = (lan.host("desk"), lan.host("anna"));
    anna.ok(&["join", desk.ok(&["invite"]).trim()]);
    let _witness = Witness(&anna);
    let (reviewer, builder) = (desk.harness("reviewer", &CODEX), anna.harness(AGENT, &CLAUDE));
    anna.await_agent("reviewer", AgentState::Idle);

    anna.prompt(AGENT, "ask reviewer about this");
    builder.hears("about this").calls("ask", json!({ "to": "reviewer", "text": "Is it safe?" }));
    builder.hears("desk has not accepted mail from anna").says("I have asked.");
    let question = anna.json::<Inbox>(&["inbox", "--as", AGENT]).waiting_on.remove(0).id;
    anna.await_delivery(question, Delivery::Arrived);
    desk.send("reviewer", "my own words");
    let turn = reviewer.hears("my own words");
    assert!(!turn.text.contains("Is it safe?") && !turn.text.contains("another person"));
    turn.says("Done.");

    desk.ok(&["accept", "anna"]);
    let turn = reviewer.hears("Is it safe?");
    assert!(turn.text.contains("from another person, anna"), "{}", turn.text);
    turn.calls("reply", json!({ "id": question, "text": "Safe to merge." }));
    reviewer.hears("to builder").says("Done.");
    let turn = builder.hears("Safe to merge.");
    assert!(turn.text.contains("from another person, desk"), "{}", turn.text);
}

//! Claude Code on one host asks Codex on another.

use serde_json::json;
use tabmesh_chaos_tests::{
    Host, Lan,
    agent::Letter,
    clis::{CLAUDE, CODEX},
    model::{Model, Turn},
};
use tabmesh_protocol::{
    MessageId,
    reply::{AgentState, Delivery, Inbox},
};

#[test]
#[ignore = "needs root and the agent CLIs"]
fn claude_code_asks_codex_on_another_host_and_a_cut_link_only_delays_them() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let reviewer = desk.harness("reviewer", &CODEX);
    let builder = laptop.harness("builder", &CLAUDE);
    laptop.await_agent("reviewer", AgentState::Idle);
    let both_see_received = |ids: [MessageId; 2]| {
        for (host, id) in ids.into_iter().flat_map(|id| [(&desk, id), (&laptop, id)]) {
            host.await_delivery(id, Delivery::Received);
        }
    };

    let question = ask(&laptop, &builder, "Is the retry loop safe?");
    reply(&desk, &reviewer, question, "Is the retry loop safe?", "It never backs off.");
    let answer = finish(&laptop, "builder", builder.hears("It never backs off."));
    both_see_received([question, answer]);

    laptop.link().cut();
    let question = ask(&laptop, &builder, "Is it safe now?");
    laptop.await_agent("reviewer", AgentState::Unreachable);
    assert_eq!(laptop.show(question).delivery, Delivery::Queued);
    laptop.link().heal();
    desk.await_delivery(question, Delivery::Arrived);

    laptop.link().cut();
    reply(&desk, &reviewer, question, "Is it safe now?", "Yes, merge it.");
    desk.await_agent("builder", AgentState::Unreachable);
    laptop.link().heal();
    let answer = finish(&laptop, "builder", builder.hears("Yes, merge it."));
    both_see_received([question, answer]);
}

/// The builder's person has it ask, and its turn ends.
fn ask(laptop: &Host, builder: &Model, question: &str) -> MessageId {
    let prompt = format!("Ask the reviewer this: {question}");
    laptop.prompt("builder", &prompt);
    builder.hears(&prompt).calls("ask", json!({ "to": "reviewer", "text": question }));
    let result = builder.hears("reviewer");
    let id = laptop.json::<Inbox>(&["inbox", "--as", "builder"]).waiting_on[0].id;
    assert!(result.text.contains(&id.to_string()), "{}", result.text);
    end_turn(laptop, "builder", result);
    id
}

fn reply(desk: &Host, reviewer: &Model, id: MessageId, question: &str, answer: &str) {
    let turn = reviewer.hears(question);
    assert_eq!(Letter::all_in(&turn.text)[0].id, id);
    turn.calls("reply", json!({ "id": id, "text": answer }));
    end_turn(desk, "reviewer", reviewer.hears("builder"));
}

/// Ends the turn that a message started, and returns the message's id.
fn finish(host: &Host, agent: &str, turn: Turn) -> MessageId {
    let id = Letter::all_in(&turn.text)[0].id;
    end_turn(host, agent, turn);
    id
}

fn end_turn(host: &Host, agent: &str, turn: Turn) {
    host.await_agent(agent, AgentState::Working);
    turn.says("Done.");
    host.await_agent(agent, AgentState::Idle);
}

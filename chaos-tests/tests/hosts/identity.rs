//! An agent is its name and its mail, wherever it runs.

use tabmesh_chaos_tests::{Lan, agent::FakeAgent, until};
use tabmesh_protocol::{
    Code,
    reply::{AgentState, Delivery},
};

use crate::pair;

#[track_caller]
fn await_notice(agent: &FakeAgent, text: &str) {
    until(&format!("a notice of {text:?}"), || {
        agent.letters().into_iter().find(|it| it.kind == "notice" && it.body.contains(text))
    });
}

#[test]
fn a_stopped_agent_moves_and_its_waiting_mail_follows() {
    let (desk, laptop) = pair();
    let before = desk.agent("reviewer");
    desk.await_delivery(desk.send("reviewer", "seen").id, Delivery::Typed);
    before.start_work();
    desk.await_agent("reviewer", AgentState::Working);
    desk.send("reviewer", "waiting");
    desk.ok(&["stop", "reviewer"]);
    desk.send("reviewer", "sent to a stopped agent");

    laptop.await_agent("reviewer", AgentState::Stopped);
    let after = laptop.agent("reviewer");
    after.await_letter("sent to a stopped agent");
    assert_eq!(after.bodies(), ["waiting", "sent to a stopped agent"]);
    assert_eq!(before.bodies(), ["seen"]);
    assert_eq!(desk.await_agent("reviewer", AgentState::Idle).node, "laptop");
}

#[test]
#[ignore = "needs root"]
fn a_takeover_from_a_node_out_of_reach_marks_its_repeats_and_silences_the_old_tab() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let old = desk.agent("reviewer");
    old.start_work();
    laptop.await_agent("reviewer", AgentState::Working);
    laptop.await_delivery(laptop.send("reviewer", "in doubt").id, Delivery::Arrived);
    desk.link().cut();
    old.go_idle();
    old.await_letter("in doubt");

    laptop.await_agent("reviewer", AgentState::Unreachable);
    assert_eq!(laptop.refusal(&["run", "reviewer", "--detach", "--", "cat"]).code, Code::Conflict);
    let new = laptop.agent_with("reviewer", &["--takeover"]);
    assert!(new.await_letter("in doubt").repeat);

    desk.link().heal();
    await_notice(&old, "taken over on laptop");
    desk.send("reviewer", "for the new tab");
    assert!(!new.await_letter("for the new tab").repeat);
    assert_eq!(new.bodies(), ["in doubt", "for the new tab"]);
    assert_eq!(old.letters().len(), 2, "{:?}", old.letters());
}

#[test]
#[ignore = "needs root"]
fn one_name_made_on_both_sides_of_a_cut_is_two_agents_with_their_own_mail() {
    let hosts = Lan::mesh(["desk", "laptop"]);
    hosts[1].link().cut();
    let agents = hosts.each_ref().map(|host| host.agent("reviewer"));
    for (host, agent) in hosts.iter().zip(&agents) {
        agent.start_work();
        host.await_agent("reviewer", AgentState::Working);
        host.send("reviewer", &format!("from {}", host.name));
    }

    hosts[1].link().heal();
    let [names, other_view] = hosts.each_ref().map(|host| {
        let both = until("both agents", || Some(host.agents()).filter(|all| all.len() == 2));
        Vec::from_iter(both.into_iter().map(|agent| (agent.name, agent.node)))
    });
    assert_eq!(names, other_view);
    assert_eq!(names[0].0, "reviewer");
    assert_eq!(names[1].0, format!("reviewer@{}", names[1].1));

    for (host, agent) in hosts.iter().zip(&agents) {
        agent.go_idle();
        hosts[0].send(&format!("reviewer@{}", host.name), "last");
        agent.await_letter("last");
        await_notice(agent, "Two agents were named reviewer");
        let mail = agent.letters().into_iter().filter(|letter| letter.kind == "message");
        let bodies = Vec::from_iter(mail.map(|letter| letter.body));
        assert_eq!(bodies, [format!("from {}", host.name), "last".into()]);
    }
}

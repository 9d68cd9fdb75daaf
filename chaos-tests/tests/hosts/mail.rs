//! Mail between hosts that come and go.

use std::time::Instant;

use tabmesh_chaos_tests::{
    Host, Lan,
    agent::{FakeAgent, Script},
    until, until_true,
};
use tabmesh_protocol::{
    Code,
    reply::{AgentState, Delivery, Inbox, Kind, Message},
};

use crate::pair;

#[test]
fn a_mistyped_name_is_refused_with_the_nearest_on_any_node() {
    let (desk, laptop) = pair();
    let _reviewer = desk.agent("reviewer");
    laptop.await_agent("reviewer", AgentState::Idle);
    let error = laptop.refusal(&["send", "reveiwer", "hi"]);
    assert_eq!(error.code, Code::NotFound);
    assert!(error.hint.contains(r#""reviewer" (on desk)"#), "{}", error.hint);
    assert_eq!(laptop.agents().len(), 1);
}

#[test]
#[ignore = "needs root"]
fn two_hundred_messages_cross_a_cut_and_a_crash_of_each_node_once_and_in_order() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let reviewer = desk.agent("reviewer");
    laptop.await_agent("reviewer", AgentState::Idle);
    let numbers = Vec::from_iter((0..200).map(|number| number.to_string()));
    for (at, number) in numbers.iter().enumerate() {
        match at {
            40 => laptop.link().cut(),
            80 => laptop.kill_node(),
            120 => laptop.link().heal(),
            160 => {
                reviewer.await_letter("120");
                desk.kill_node();
            }
            180 => drop(desk.ok(&["up"])),
            _ => {}
        }
        laptop.send("reviewer", number);
    }
    laptop.await_delivery(reviewer.await_letter("199").id, Delivery::Typed);
    assert_eq!(reviewer.bodies(), numbers);
}

#[test]
#[ignore = "needs root"]
fn mail_goes_through_a_node_that_is_never_online_with_both_ends() {
    let [a, b, c] = Lan::mesh(["a", "b", "c"]);
    let reader = c.agent("reader");
    a.await_agent("reader", AgentState::Idle);

    c.link().cut();
    let id = a.send("reader", "by way of b").id;
    b.await_delivery(id, Delivery::Queued);
    a.link().cut();
    c.link().heal();
    assert_eq!(reader.await_letter("by way of b").id, id);

    b.await_delivery(id, Delivery::Typed);
    c.link().cut();
    assert_eq!(a.show(id).delivery, Delivery::Queued);
    a.link().heal();
    a.await_delivery(id, Delivery::Typed);
}

#[test]
fn mail_that_was_read_while_busy_wakes_nobody() {
    let (desk, laptop) = pair();
    let reviewer = desk.agent("reviewer");
    reviewer.start_work();
    laptop.await_agent("reviewer", AgentState::Working);
    let id = laptop.send("reviewer", "old news").id;
    desk.await_delivery(id, Delivery::Arrived);
    assert!(reviewer.verb(&["inbox"]).contains("old news"));
    laptop.await_delivery(id, Delivery::Received);

    reviewer.go_idle();
    laptop.send("reviewer", "fresh news");
    reviewer.await_letter("fresh news");
    assert_eq!(reviewer.bodies(), ["fresh news"]);
}

/// Has each agent thank the next for everything, until the operator is told. Returns the
/// message that is held.
fn thank_in_a_ring(operator: &Host, ring: &[FakeAgent], limit: usize) -> Message {
    for (agent, next) in ring.iter().zip(ring.iter().cycle().skip(1)) {
        agent.follow(Script::Thank(next.name.clone()));
    }
    operator.send(&ring[0].name, "Well done, all.");
    let turns = || ring.iter().map(|agent| agent.turns().len()).sum::<usize>();
    (1..=limit).for_each(|turn| until_true("another turn", || turns() >= turn));
    let notice = until("the operator to be told", || {
        let unread = operator.json::<Inbox>(&["inbox"]).unread;
        unread.into_iter().find(|message| message.kind == Kind::Notice)
    });
    assert!(notice.body.contains("tabmesh deliver"), "{}", notice.body);
    // A reply that outruns its own tab's report of the turn is counted from the turn before.
    assert!(turns() <= (limit + 1) * (ring.len() + 1), "{} turns", turns());

    let held = notice.body.split(' ').find_map(|word| word.parse().ok()).unwrap();
    assert_eq!(operator.await_delivery(held, Delivery::Arrived), Delivery::Arrived);
    operator.show(held)
}

#[test]
fn two_agents_that_thank_each_other_are_stopped_and_the_operator_is_told() {
    let (desk, laptop) = pair();
    let ring = [desk.agent("alphonse"), laptop.agent("gaston")];
    desk.await_agent("gaston", AgentState::Idle);
    let held = thank_in_a_ring(&desk, &ring, 50).id;
    until("the reason", || desk.show(held).held.filter(|why| why.contains("more than 50")));
}

#[test]
fn a_ring_of_three_stops_at_the_chosen_depth_and_deliver_lets_it_go_on() {
    let (desk, laptop) = pair();
    desk.configure("max_depth = 8");
    laptop.configure("max_depth = 8");
    let ring = [desk.agent("first"), laptop.agent("second"), desk.agent("third")];
    desk.await_agent("second", AgentState::Idle);
    laptop.await_agent("third", AgentState::Idle);
    let held = thank_in_a_ring(&desk, &ring, 8);

    desk.ok(&["deliver", &held.to]);
    desk.await_delivery(held.id, Delivery::Typed);
}

#[test]
fn a_frozen_peer_holds_up_no_local_work_and_its_late_mail_shows_its_age() {
    let (desk, laptop) = pair();
    let (near, far) = (desk.agent("near"), laptop.agent("far"));
    desk.await_agent("far", AgentState::Idle);

    // Nothing here could finish if it waited for the laptop.
    let waited = laptop.while_asleep(|| {
        let sent = desk.send("far", "while you slept");
        let since = Instant::now();
        assert_eq!(sent.delivery, Delivery::Queued);
        desk.await_agent("far", AgentState::Unreachable);
        assert_eq!(desk.refusal(&["screen", "far"]).code, Code::Unreachable);
        assert!(desk.send("far", "and again").held.is_some_and(|why| why.contains("laptop")));

        desk.ok(&["restart"]);
        near.follow(Script::Answer("here".into()));
        assert_eq!(desk.json::<Message>(&["ask", "near", "there?", "--wait", "60"]).body, "here");
        let _another = desk.agent("another");
        desk.ok(&["stop", "another"]);
        since.elapsed().as_secs()
    });
    let age = far.await_letter("while you slept").age;
    assert!(age.trim_end_matches('s').parse::<u64>().unwrap() >= waited.max(1), "{age}");
}

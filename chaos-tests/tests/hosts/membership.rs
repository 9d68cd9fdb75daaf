//! Who gets in, and what is left to those who go.

use std::time::SystemTime;

use tabmesh_chaos_tests::{Host, await_links, until, until_true};
use tabmesh_net::{Event, Ticket};
use tabmesh_protocol::{
    Code,
    reply::{AgentState, Delivery, Message},
};

use crate::{guest::Guest, pair};

fn posts(host: &Host) -> Vec<String> {
    let log: Vec<Message> = host.json(&["log", "commons"]);
    log.into_iter().map(|post| post.body).collect()
}

fn trio() -> (Host, Host, Host) {
    let ((desk, laptop), vm) = (pair(), Host::loopback("vm"));
    vm.join(&desk);
    await_links(&[&desk, &laptop, &vm]);
    (desk, laptop, vm)
}

#[test]
fn a_used_an_expired_and_a_made_up_ticket_get_nothing() {
    let [desk, laptop, stranger] = ["desk", "laptop", "stranger"].map(Host::loopback);
    desk.ok(&["post", "commons", "for members"]);
    let invite = |life| desk.ok(&["invite", "--expires", life]).parse::<Ticket>().unwrap();
    let (used, expired) = (invite("1h"), invite("1s"));
    laptop.ok(&["join", &used.to_string()]);
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    until_true("the ticket to expire", || now() > expired.expires);
    let extended = Ticket { expires: used.expires, ..expired.clone() };
    let made_up = Ticket { secret: [7; 16], ..invite("1h") };

    for (ticket, why) in
        [(used, "used"), (expired, "expired"), (extended, "expired"), (made_up, "does not know")]
    {
        let error = stranger.refusal(&["join", &ticket.to_string()]);
        assert!(error.code == Code::Denied && error.message.contains(why), "{error:?}");
    }
    assert!(stranger.status().peers.is_empty() && posts(&stranger).is_empty());
    assert!(desk.peer(&stranger).is_none());
    until_true("the member to get the history", || posts(&laptop) == ["for members"]);
}

#[test]
fn a_stranger_that_knows_the_key_and_address_hears_nothing_until_it_is_admitted() {
    let desk = Host::loopback("desk");
    desk.ok(&["post", "commons", "for members"]);
    let mut stranger = Guest::dialling(&desk);
    for _ in 0..3 {
        let event = until("an answer", || {
            Some(stranger.event()).filter(|it| !matches!(it, Event::Contact(_)))
        });
        assert!(matches!(event, Event::Disowned(_)), "{event:?}");
    }

    stranger.join();
    until_true("a frame", || matches!(stranger.event(), Event::Frame(..)));
}

#[test]
fn a_removed_node_is_cut_off_everywhere_and_what_it_wrote_meanwhile_is_ignored() {
    let (desk, laptop, vm) = trio();
    let reviewer = vm.agent("reviewer");
    laptop.await_agent("reviewer", AgentState::Idle);
    laptop.send("reviewer", "as a member");
    desk.await_delivery(reviewer.await_letter("as a member").id, Delivery::Typed);

    laptop.ok(&["down"]);
    desk.ok(&["remove", "laptop"]);
    until_true("the removal to spread", || vm.peer(&laptop).is_none());
    laptop.send("reviewer", "as an outcast");
    desk.ok(&["post", "commons", "after the removal"]);
    until_true("both to turn it away", || {
        let warnings = laptop.status().warnings;
        warnings.iter().filter(|it| it.contains("does not count this node as a member")).count()
            == 2
    });

    desk.send("reviewer", "last");
    reviewer.await_letter("last");
    assert_eq!(reviewer.bodies(), ["as a member", "last"]);
    assert!(laptop.status().peers.iter().all(|peer| !peer.online) && posts(&laptop).is_empty());
}

#[test]
fn a_node_that_leaves_hands_over_its_mail_keeps_its_agents_and_can_join_anew() {
    let (desk, laptop, vm) = trio();
    let (reviewer, builder) = (desk.agent("reviewer"), laptop.agent("builder"));
    laptop.await_agent("reviewer", AgentState::Idle);
    let old_key = laptop.status().id;
    laptop.send("reviewer", "goodbye");
    laptop.ok(&["leave"]);

    reviewer.await_letter("goodbye");
    until_true("all to know", || desk.peer(&laptop).is_none() && vm.peer(&laptop).is_none());
    assert_ne!(laptop.status().id, old_key);
    laptop.send("builder", "on our own");
    builder.await_letter("on our own");

    laptop.join(&vm);
    desk.await_agent("builder", AgentState::Idle);
    desk.send("builder", "welcome back");
    builder.await_letter("welcome back");
    assert_eq!(builder.bodies(), ["on our own", "welcome back"]);
    assert_eq!(reviewer.bodies(), ["goodbye"]);
}

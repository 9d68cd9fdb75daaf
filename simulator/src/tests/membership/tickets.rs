//! The inviter's side: how long a ticket lasts, and whom it admits.

use serde_json::{Value, json};
use tabmesh_net::Ticket;
use tabmesh_node::hub::Input;
use tabmesh_protocol::{Code, Error, request::Invite};
use tabmesh_sync::{Identity, Replica, Store, roster::Contact};

use super::{join, remove};
use crate::{
    tests::story::{MOMENT, SECOND, Simulation, assert_near, story},
    world::World,
};

fn lasting(seconds: u64) -> Invite {
    Invite { mine: false, expires: Some(seconds), accept: false }
}

/// A stranger with the key that `seed` gives asks n0 to join, and never links.
fn request_join(
    s: &mut Simulation,
    seed: u8,
    ticket: &str,
    application: Value,
) -> Result<Value, Error> {
    let (from, request) = (Identity::lone([seed; 32]).founder, application.to_string().into());
    let secret = ticket.parse::<Ticket>().unwrap().secret;
    serde_json::from_slice(&s.world.answer_to_knock(0, from, secret, request)).unwrap()
}

fn stranger(seed: u8) -> Replica {
    let store = Store::new(rusqlite::Connection::open_in_memory().unwrap()).unwrap();
    Replica::open(store, Identity::lone([seed; 32]), 0).unwrap()
}

fn application(name: &str) -> Value {
    json!({ "node_name": name, "contact": Contact::default(), "agents": [] })
}

#[track_caller]
fn assert_refusal(answer: Result<Value, Error>, code: Code, words: &str) {
    let error = answer.unwrap_err();
    assert!(error.code == code && error.message.contains(words), "{error:?}");
}

#[test]
fn a_ticket_lasts_an_hour_unless_told_otherwise_and_from_a_second_to_30_days() {
    story(1, |s| {
        let month = 30 * 24 * 60 * 60;
        assert_eq!(s.ok(0, Invite::default()).expires, 60 * 60);
        assert_eq!([1, month].map(|life| s.ok(0, lasting(life)).expires), [1, month]);
        for life in [0, month + 1] {
            s.refused(0, lasting(life), Code::Invalid, "from a second to 30 days");
        }
    });
}

#[test]
fn the_network_stops_taking_a_ticket_the_moment_that_it_expires() {
    story(1, |s| {
        s.ok(0, lasting(100));
        let ticket: Ticket = s.ok(0, lasting(60)).ticket.parse().unwrap();
        assert_eq!(ticket.expires, s.world.machines[0].wall(s.world.now).div_ceil(1_000) + 60);
        let are_open = |count| move |it: &World| it.network.plan(0).unwrap().tickets.len() == count;
        assert_near(s.time_until(are_open(1)), 60 * SECOND);
        assert_near(s.time_until(are_open(0)), 40 * SECOND);
    });
}

#[test]
fn a_ticket_expires_by_its_inviters_clock() {
    story(1, |s| {
        let (early, late) = (s.machine(), s.machine());
        let [first, second] = [(); 2].map(|()| s.ok(0, lasting(60)).ticket);
        s.world.set_skew(early, 86_400_000);
        s.world.set_skew(late, -86_400_000);
        s.run_for(59 * SECOND);
        s.ok(early, join(&first));
        s.run_for(SECOND);
        s.refused(late, join(&second), Code::Denied, "that ticket has expired");
    });
}

#[test]
fn a_ticket_outlasts_a_restart_and_admits_one_node() {
    story(1, |s| {
        let (first, second) = (s.machine(), s.machine());
        let [ticket, other] = [(); 2].map(|()| s.ticket(0));
        s.restart_and_link(0);
        s.ok(first, join(&ticket));
        assert_eq!(s.open_tickets(0), 1);
        s.refused(second, join(&ticket), Code::Denied, "that ticket has been used");
        s.ok(second, join(&other));
    });
}

#[test]
fn a_node_whose_answer_was_lost_may_present_its_ticket_again_and_no_other_may() {
    story(2, |s| {
        let ticket = s.ticket(0);
        let welcome = Ok(json!({ "founder": s.id(0), "elder": null }));
        assert_eq!(request_join(s, 1, &ticket, application("new")), welcome);
        // Another member's link does not spend it.
        s.isolate(1);
        s.heal();
        assert_eq!(request_join(s, 1, &ticket, application("new")), welcome);
        assert_refusal(request_join(s, 2, &ticket, application("other")), Code::Denied, "used");
    });
}

#[test]
fn the_inviter_checks_the_secret_the_request_and_whose_machine_it_is() {
    story(1, |s| {
        let (ticket, other) = (s.ticket(0), s.machine());
        let (own, foreign) =
            (s.ok(0, Invite { mine: true, expires: None, accept: false }).ticket, s.ticket(other));
        let mut bonded = application("new");
        bonded["bond"] = json!(stranger(1).bond(s.id(0)));
        for (ticket, application, code, words) in [
            (&foreign, application("new"), Code::Denied, "does not know that ticket"),
            (&ticket, json!("?"), Code::Version, "cannot read this node's request"),
            (&ticket, bonded.clone(), Code::Invalid, "not made with `--mine`"),
            (&own, application("new"), Code::Invalid, "of the same person"),
        ] {
            assert_refusal(request_join(s, 1, ticket, application), code, words);
        }
        assert!(s.peers(0).is_empty());
    });
}

#[test]
fn a_removed_key_is_not_admitted_again() {
    story(1, |s| {
        let ticket = s.ticket(0);
        request_join(s, 1, &ticket, application("new")).unwrap();
        s.ok(0, remove("new"));
        let ticket = s.ticket(0);
        let answer = request_join(s, 1, &ticket, application("new"));
        assert_refusal(answer, Code::Denied, "was removed from that mesh");
    });
}

#[test]
fn at_most_256_tickets_are_open_and_a_closed_one_makes_room() {
    story(1, |s| {
        let first = s.ticket(0);
        s.ok(0, lasting(5));
        (2..256).for_each(|_| s.begin(0, Invite::default()));
        s.run_for(MOMENT);
        s.refused(0, Invite::default(), Code::TooLarge, "256 tickets are open already");
        s.run_for(5 * SECOND);
        s.ticket(0);
        assert_eq!(s.open_tickets(0), 256);
        request_join(s, 1, &first, application("new")).unwrap();
    });
}

#[test]
fn a_node_that_cannot_listen_says_why_and_makes_no_ticket() {
    story(2, |s| {
        let error = Error::new(Code::Failed, "the port is taken", "choose another");
        s.input(0, Input::Listening(Err(error)));
        s.refused(0, Invite::default(), Code::Failed, "the port is taken");
        assert_eq!(s.status(0).warnings, ["the port is taken; choose another"]);
    });
}

#[test]
fn a_node_that_has_lost_its_roster_invites_nobody_until_it_has_that_back() {
    story(2, |s| {
        s.isolate(1);
        s.world.replace_store(1, false);
        let took = s.refused(1, Invite::default(), Code::Unreachable, "lacks its mesh's roster");
        assert_near(took, 5 * SECOND);
        s.heal();
        s.ticket(1);
    });
}

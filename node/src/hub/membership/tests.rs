use tabmesh_net::Ticket;
use tabmesh_protocol::{
    reply::Invitation,
    request::{self, Invite},
};
use tabmesh_sync::roster::Lease;

use super::{
    handshake::{JoinRequest, Welcome, json},
    *,
};
use crate::hub::{io::Response, testing::*};

fn listening() -> (Context, Membership) {
    let mut cx = context();
    cx.listening = Some(Ok(Contact::default()));
    (cx, Membership::default())
}

fn invite(cx: &mut Context, membership: &mut Membership, seconds: u64) -> Ticket {
    let call = Invite { expires: Some(seconds), ..Invite::default() };
    reply::<Invitation>(membership.invite(cx, &call)).ticket.parse().unwrap()
}

/// Why a node is not let in, if it is not.
fn present(
    cx: &mut Context,
    membership: &mut Membership,
    ticket: &Ticket,
    node: u8,
    name: &str,
) -> Option<String> {
    let request = JoinRequest {
        name: name.parse().unwrap(),
        bond: None,
        contact: Contact::default(),
        agents: Vec::new(),
    };
    let answer =
        membership.answer_join_request(cx, NodeId([node; 32]), ticket.secret, &json(&request));
    let Ok(Response::JoinAnswer(answer)) = answer else { panic!("{answer:?}") };
    serde_json::from_slice::<Result<Welcome, Error>>(&answer).unwrap().err().map(|it| it.message)
}

#[test]
fn a_ticket_admits_one_node_which_may_present_it_again_until_it_links() {
    let (mut cx, mut membership) = listening();
    let ticket = invite(&mut cx, &mut membership, 60);
    assert!(present(&mut cx, &mut membership, &ticket, 1, "desk").unwrap().contains("already has"));
    for _ in 0..2 {
        assert_eq!(present(&mut cx, &mut membership, &ticket, 1, "laptop"), None);
        assert!(
            present(&mut cx, &mut membership, &ticket, 2, "box").unwrap().contains("been used")
        );
        membership.handle_link(&cx, NodeId([1; 32]), false).unwrap();
    }
    membership.handle_link(&cx, NodeId([1; 32]), true).unwrap();
    assert!(present(&mut cx, &mut membership, &ticket, 1, "laptop").unwrap().contains("been used"));
}

#[test]
fn a_ticket_expires_and_the_network_stops_taking_it() {
    let ((mut cx, mut membership), mut peers) = (listening(), Peers::default());
    let ticket = invite(&mut cx, &mut membership, 60);
    membership.poll(&mut cx, &peers).unwrap();
    membership.plan_network(&mut cx, &mut peers);
    assert_eq!(membership.next_wake(&cx, &peers), Some(cx.now.steady + 60 * SECOND));
    pass(&mut cx, 60 * SECOND);
    assert!(present(&mut cx, &mut membership, &ticket, 1, "laptop").unwrap().contains("expired"));
    membership.plan_network(&mut cx, &mut peers);
    assert!(matches!(&cx.take_effects()[0], Effect::Network(Some(it)) if it.tickets.is_empty()));
}

#[test]
fn a_closed_ticket_makes_room_for_a_new_one_and_an_open_one_does_not() {
    let (mut cx, mut membership) = listening();
    for seconds in 1..=256 {
        invite(&mut cx, &mut membership, seconds);
    }
    assert_eq!(refusal(membership.invite(&mut cx, &Invite::default())), Code::TooLarge);
    pass(&mut cx, SECOND);
    invite(&mut cx, &mut membership, 30 * 24 * 60 * 60);
    for expires in [Some(0), Some(30 * 24 * 60 * 60 + 1)] {
        let call = Invite { expires, ..Invite::default() };
        assert_eq!(refusal(membership.invite(&mut cx, &call)), Code::Invalid);
    }
}

#[test]
fn a_replaced_store_keeps_what_was_withdrawn_and_nothing_that_was_granted() {
    let (mut cx, mut membership) = listening();
    let [laptop, other] = ["laptop", "other"].map(|name| add_member(&mut cx, name));
    let ticket = invite(&mut cx, &mut membership, 60);
    membership.grant(&mut cx, "laptop", true).unwrap();
    membership.grant(&mut cx, "other", false).unwrap();
    assert!(membership.may_control(&cx, laptop) && !membership.may_control(&cx, other));

    void_access(cx.store(), &[], true).unwrap();
    let mut membership = Membership::load(&cx).unwrap();
    assert!(!membership.may_control(&cx, laptop) && membership.needs_allow());
    assert_eq!(membership.denied(), [other]);
    assert!(present(&mut cx, &mut membership, &ticket, 1, "box").unwrap().contains("not know"));
}

#[test]
fn a_lease_is_announced_once_if_it_is_not_the_default() {
    let mut cx = context();
    let lease = |cx: &Context| cx.replica.members().get(cx.me()).unwrap().lease;
    profile::repair(&mut cx).unwrap();
    assert_eq!((profile::repair(&mut cx).unwrap(), lease(&cx)), (false, Lease::DEFAULT));
    for current in [5 * SECOND, 60 * SECOND] {
        cx.config.lease = current;
        assert!(profile::repair(&mut cx).unwrap() && !profile::repair(&mut cx).unwrap());
        assert_eq!(lease(&cx), Lease { current, shortest: 5 * SECOND });
    }
}

#[test]
fn a_change_of_grants_is_reported_once() {
    let mut cx = context();
    add_member(&mut cx, "laptop");
    let mut membership = Membership::load(&cx).unwrap();
    membership.grant(&mut cx, "laptop", false).unwrap();
    assert_eq!([(); 2].map(|()| membership.take_changed()), [true, false]);
}

fn add(node: NodeId) -> request::Add {
    let login = serde_json::json!({ "destination": "me@box" });
    call(serde_json::json!({ "node": node.to_string(), "name": "box", "login": login }))
}

#[test]
fn the_login_of_a_machine_that_never_joins_ends_with_its_ticket() {
    let ((mut cx, mut membership), mut peers) = (listening(), Peers::default());
    membership.add(&mut cx, &add(NodeId([1; 32]))).unwrap();
    for (seconds, logins) in [(119, 1), (1, 0)] {
        pass(&mut cx, seconds * SECOND);
        membership.plan_network(&mut cx, &mut peers);
        assert_eq!(membership.network.as_ref().unwrap().logins.len(), logins);
    }
}

#[test]
fn this_node_a_colleagues_one_of_another_mesh_and_a_taken_name_are_refused() {
    let (mut cx, mut membership) = listening();
    let (me, colleague) = (cx.me(), add_member(&mut cx, "anna"));
    assert_eq!(refusal(membership.add(&mut cx, &add(me))), Code::Invalid);
    assert_eq!(refusal(membership.add(&mut cx, &add(colleague))), Code::Denied);
    let stranger = add(NodeId([1; 32]));
    let named = request::Add { name: "Anna".into(), ..stranger.clone() };
    for call in [named, request::Add { has_joined: true, ..stranger }] {
        assert_eq!(refusal(membership.add(&mut cx, &call)), Code::Conflict);
    }
    assert!(membership.access.remotes.is_empty() && membership.access.tickets.is_empty());
}

#[test]
fn a_tunnel_is_taken_from_this_nodes_person_and_from_a_member_who_owns_its_far_end() {
    let (mut cx, mut membership) = listening();
    let (anna, ben) = (add_member(&mut cx, "anna"), add_member(&mut cx, "ben"));
    let person = operator(&cx);
    let mut offer = |via, is_agent, peer: NodeId| {
        let caller = crate::hub::caller::Caller { via, is_agent, ..person.clone() };
        membership.tunnel(&mut cx, &caller, &request::Tunnel { peer: peer.to_string() })
    };
    assert!(matches!(offer(None, false, ben), Ok(Outcome::Done(Response::Tunnel(_)))));
    assert!(matches!(offer(Some(ben), true, ben), Ok(Outcome::Done(Response::Tunnel(_)))));
    assert_eq!(refusal(offer(None, true, ben)), Code::Denied);
    assert_eq!(refusal(offer(Some(anna), true, ben)), Code::Denied);
}

//! The joiner's side.

use tabmesh_node::hub::{Effect, Input};
use tabmesh_protocol::{
    Code,
    request::{Invite, Join, Leave},
};
use tabmesh_sync::Lane;

use super::{join, remove};
use crate::{
    tests::story::{MOMENT, SECOND, assert_near, story},
    world::Observation,
};

#[test]
fn a_node_listens_only_once_it_has_invited_or_joined_and_then_across_restarts() {
    story(1, |s| {
        assert!(s.world.network.plan(0).is_none() && s.status(0).addresses.is_empty());
        s.ok(0, Invite { mine: false, expires: Some(1), accept: false });
        s.run_for(2 * SECOND);
        s.restart_and_link(0);
        assert_eq!(s.status(0).addresses, ["n0.place0.test:8226"]);
    });
}

#[test]
fn a_join_is_done_when_each_side_holds_the_others_roster() {
    story(2, |s| {
        s.agent(0, "ann");
        let (host, ticket) = (s.machine(), s.ticket(1));
        s.agent(host, "bob");
        let status = s.ok(host, join(&ticket));
        assert_eq!(Vec::from_iter(status.peers.iter().map(|it| &it.name)), ["n0", "n1"]);
        assert_eq!([1, host].map(|it| s.world.replica(it).agents().current().count()), [2, 2]);
    });
}

#[test]
fn a_join_whose_rosters_do_not_cross_times_out_and_completes_by_itself() {
    for (host, author, lane) in [(1, 0, Lane::MEMBERS), (1, 0, Lane::AGENTS), (0, 1, Lane::AGENTS)]
    {
        story(1, |s| {
            let (joiner, ticket) = (s.machine(), s.ticket(0));
            s.agent(0, "ann");
            s.agent(joiner, "bob");
            s.world.withhold(host, author, lane);
            let took = s.refused(joiner, join(&ticket), Code::TimedOut, "the roster has not come");
            assert_near(took, 30 * SECOND);
            s.heal();
            assert_eq!((s.peers(1), s.listed(0, "bob").node), (vec!["n0".into()], "n1".into()));
        });
    }
}

#[test]
fn a_ticket_is_checked_before_any_port_is_opened() {
    story(1, |s| {
        let (host, ticket) = (s.machine(), s.ticket(0));
        let own = s.ok(0, Invite { mine: true, expires: None, accept: false }).ticket;
        s.refused(host, join("nonsense"), Code::Invalid, "ticket");
        s.refused(host, join(&own), Code::Invalid, "if both are yours, add `--mine`");
        s.refused(host, Join { mine: true, ..join(&ticket) }, Code::Invalid, "drop `--mine`");
        assert!(s.world.network.plan(host).is_none());
        s.refused(0, join(&ticket), Code::Invalid, "that ticket was made on this node");
    });
}

#[test]
fn a_node_that_has_or_has_had_other_members_must_leave_before_it_joins() {
    story(2, |s| {
        let other = s.machine();
        let ticket = s.ticket(other);
        s.refused(0, join(&ticket), Code::Invalid, "in a mesh already");
        s.ok(0, remove("n1"));
        s.refused(0, join(&ticket), Code::Invalid, "in a mesh already");
        s.ok(0, Leave { force: false, copy: false });
        s.ok(0, join(&ticket));
    });
}

#[test]
fn a_node_joins_one_mesh_at_a_time() {
    story(1, |s| {
        let host = s.machine();
        let [first, second] = [(); 2].map(|()| s.ticket(0));
        s.isolate(host);
        s.begin(host, join(&first));
        s.run_for(MOMENT);
        s.refused(host, join(&second), Code::Conflict, "joining a mesh already");
    });
}

#[test]
fn an_unanswered_join_request_blames_the_ticket_only_if_that_has_expired() {
    story(1, |s| {
        let host = s.machine();
        let ticket = s.ok(0, Invite { mine: false, expires: Some(12), accept: false }).ticket;
        s.isolate(host);
        s.refused(host, join(&ticket), Code::Unreachable, "not answered");
        s.refused(host, join(&ticket), Code::Denied, "that ticket has expired");
    });
}

#[test]
fn an_answer_that_cannot_be_read_asks_for_an_upgrade() {
    story(1, |s| {
        let (host, ticket) = (s.machine(), s.ticket(0));
        s.isolate(host);
        s.begin(host, join(&ticket));
        s.run_for(MOMENT);
        let client = s.effects(host).find_map(|(_, effect)| match effect {
            Effect::JoinRequest { client, .. } => Some(*client),
            _ => None,
        });
        s.world.tell(host, Input::JoinAnswered { client: client.unwrap(), answer: Ok(vec![]) });
        let code = s.run_until(SECOND, |_, seen| match seen {
            Observation::Answered { reply, .. } => Some(reply.unwrap_err().code),
            _ => None,
        });
        assert_eq!(code, Some(Code::Version));
    });
}

#[test]
fn joining_voids_the_tickets_that_the_node_gave_while_alone() {
    story(1, |s| {
        let (joiner, third) = (s.machine(), s.machine());
        let (ticket, stale) = (s.ticket(0), s.ticket(joiner));
        s.ok(joiner, join(&ticket));
        s.refused(third, join(&stale), Code::Denied, "does not know that ticket");
    });
}

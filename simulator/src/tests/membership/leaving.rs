//! `leave`.

use std::time::Duration;

use tabmesh_protocol::{
    Code,
    reply::AgentState,
    request::{Agents, Leave, Peek, Run, Send, Stop},
};
use tabmesh_sync::Lane;

use super::remove;
use crate::{
    tests::story::{MOMENT, SECOND, Simulation, assert_near, story},
    world::Host,
};

const LEAVE: Leave = Leave { force: false, copy: false };
const PATIENCE: Duration = Duration::from_secs(5);

fn to(address: &str) -> Send {
    Send { to: address.into(), text: "hello".into(), ..Default::default() }
}

/// How long a node takes to become a mesh of its own, under a new key.
#[track_caller]
fn time_to_leave(s: &mut Simulation, host: Host, leave: Leave) -> Duration {
    let (key, (_, took)) = (s.id(host), s.timed(|s| s.ok(host, leave)));
    assert!(s.id(host) != key && s.world.network.plan(host).is_none());
    let status = s.status(host);
    assert_eq!((status.node, status.peers), (format!("n{host}"), Vec::new()));
    assert!(status.addresses.is_empty() && status.warnings.is_empty());
    took
}

#[test]
fn a_lone_node_has_nothing_to_leave_unless_it_has_listened() {
    story(1, |s| {
        s.refused(0, LEAVE, Code::Invalid, "this node is not in a mesh");
        s.ticket(0);
        assert_near(time_to_leave(s, 0, LEAVE), Duration::ZERO);
        s.refused(0, LEAVE, Code::Invalid, "this node is not in a mesh");
    });
}

#[test]
fn a_node_leaves_as_soon_as_its_peers_have_heard_and_its_last_mail_stays_with_them() {
    story(3, |s| {
        let id = s.ok(1, to("operator@n0")).id;
        s.time_until(|world| world.replica(0).mail().get(id).unwrap().is_some());
        // A hang-up is how a peer shows that it has heard.
        s.world.network.hears_every_hang_up = true;
        s.begin(1, LEAVE);
        let key = s.id(1);
        s.time_until(|world| !world.replica(0).members().contains(key));
        assert_eq!((s.peers(0), s.id(1)), (vec!["n2".into()], key));
        assert!(s.time_until(|world| world.replica(1).me() != key) < PATIENCE - SECOND);
        assert!(s.world.replica(2).mail().get(id).unwrap().is_some());
    });
}

#[test]
fn a_node_waits_five_seconds_at_most_for_its_peers_to_hear() {
    story(2, |s| {
        s.world.freeze(0, PATIENCE + MOMENT);
        assert_near(time_to_leave(s, 1, LEAVE), PATIENCE);
    });
}

#[test]
fn a_node_that_is_cut_off_leaves_only_by_force() {
    story(2, |s| {
        s.isolate(1);
        assert_near(
            s.refused(1, LEAVE, Code::Unreachable, "no other member is in reach"),
            PATIENCE,
        );
        assert_near(time_to_leave(s, 1, Leave { force: true, copy: false }), Duration::ZERO);
        assert_eq!(s.peers(0), ["n1"]);
    });
}

#[test]
fn a_node_does_not_leave_until_one_peer_holds_all_that_it_wrote() {
    story(3, |s| {
        s.world.withhold(0, 1, Lane::MAIL);
        s.world.withhold(2, 1, Lane::MAIL);
        s.ok(1, to("operator@n0"));
        s.refused(1, LEAVE, Code::Unreachable, "up to date");
        s.heal();
        s.world.withhold(2, 1, Lane::MAIL);
        s.ok(1, to("operator@n0"));
        time_to_leave(s, 1, LEAVE);
    });
}

#[test]
fn a_restored_node_does_not_leave_until_it_has_its_own_records_back() {
    story(2, |s| {
        s.world.back_up(1);
        s.spread(1, to("operator@n0"));
        s.world.withhold(1, 1, Lane::MAIL);
        s.world.replace_store(1, false);
        s.run_for(3 * SECOND);
        s.refused(1, LEAVE, Code::Unreachable, "up to date");
    });
}

#[test]
fn a_removed_node_and_the_last_member_leave_without_anyone_in_reach() {
    story(2, |s| {
        s.spread(0, remove("n1"));
        s.isolate(1);
        for host in [0, 1] {
            assert_near(time_to_leave(s, host, LEAVE), Duration::ZERO);
        }
    });
}

#[test]
fn a_node_takes_its_own_agents_along_as_they_are() {
    story(2, |s| {
        s.agent(0, "ann");
        let (name, command, roles) = ("bob".into(), vec!["cat".into()], vec!["critic".into()]);
        s.ok(1, Run { name, command, roles, ..Default::default() });
        s.agent(1, "cyd");
        s.ok(1, Stop { name: "cyd".into() });
        s.ok(1, LEAVE);
        let [bob, cyd] = &s.ok(1, Agents {})[..] else { panic!() };
        assert_eq!((&*bob.name, bob.state, &*bob.roles[0]), ("bob", AgentState::Idle, "critic"));
        assert_eq!((&*cyd.name, cyd.state), ("cyd", AgentState::Stopped));
    });
}

#[test]
fn the_mail_of_every_mesh_that_a_node_has_left_keeps_its_names_and_its_place_in_the_inbox() {
    story(2, |s| {
        let ann = s.agent(0, "ann");
        let id = s.spread(ann, to("operator@n1")).id.to_string();
        s.ok(1, LEAVE);
        s.ticket(1);
        s.ok(1, LEAVE);
        s.restart(1);
        let [unread] = &s.ok(1, Peek {}).unread[..] else { panic!() };
        assert_eq!((unread.id.to_string(), &*unread.from), (id, "ann"));
    });
}

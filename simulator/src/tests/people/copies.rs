//! A home that is cloned with its machine.

use tabmesh_protocol::{
    Code,
    request::{Invite, Join, Leave},
};

use super::claim;
use crate::{
    tests::story::{SECOND, Simulation, assert_says, story},
    world::Host,
};

const ORIGINAL: Host = 1;

/// Clones n1, and lets the two take each other's link to n0 until each has had it twice.
fn run_twice(s: &mut Simulation) -> Host {
    let copy = s.world.clone_machine(ORIGINAL);
    for (winner, loser) in [(copy, ORIGINAL), (ORIGINAL, copy), (copy, ORIGINAL)] {
        s.world.sever(0, winner);
        s.world.reconnect();
        s.world.sever(0, loser);
        s.run_for(2 * SECOND);
    }
    copy
}

#[test]
fn both_copies_of_a_home_are_told_and_neither_gets_a_claim_confirmed() {
    story(2, |s| {
        let copy = run_twice(s);
        for host in [ORIGINAL, copy] {
            assert_says(s.status(host).warnings, &["run `tabmesh leave --copy`"]);
            s.refused(host, claim("deploy"), Code::Unreachable, "two copies");
        }
    });
}

#[test]
fn a_copy_that_leaves_becomes_a_machine_of_its_own_and_the_original_stays_with_its_agents() {
    for leave in [Leave { force: false, copy: true }, Leave::default()] {
        story(2, |s| {
            let (key, pid) = (s.id(ORIGINAL), s.agent(ORIGINAL, "ann"));
            let pid = s.world.keepers[&pid].pid;
            let copy = run_twice(s);
            s.ok(copy, leave.clone());
            s.heal();
            s.run_for(70 * SECOND);
            assert!(s.id(copy) != key && s.world.replica(0).members().contains(key));
            assert!(s.ok(ORIGINAL, claim("deploy"))[0].fence.is_some());

            s.restart(copy);
            let ticket = s.ok(0, Invite { mine: true, ..Default::default() }).ticket;
            s.spread(copy, Join { ticket, mine: true, accept: false });
            assert_eq!(s.peers(0), ["n1", "n2"]);
            assert_eq!(s.listed(0, "ann").pid, Some(pid));
        });
    }
}

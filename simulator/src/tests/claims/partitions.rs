//! Which of two claims wins when their nodes meet again, and what the loser is told.

use tabmesh_protocol::{
    reply::ClaimStatus::Confirmed,
    request::{Leave, Stop, TaskAdd, TaskFinish, TaskNext},
};
use tabmesh_sync::{Lane, mail::Party};

use super::{claim, force, release};
use crate::{
    features::notices_to,
    tests::story::{MOMENT, SECOND, Simulation, assert_says, story},
    world::{Host, machine::LEASE},
};

/// Moves a node's Lamport counter on, so that what it writes next is the later.
fn age(s: &mut Simulation, host: Host) {
    for _ in 0..5 {
        s.ok(host, claim(&["other"]));
        s.ok(host, release(&["other"]));
    }
}

#[test]
fn a_confirmed_claim_beats_an_earlier_provisional_one_whose_holder_and_operator_are_told() {
    story(2, |s| {
        let ann = s.agent(1, "ann");
        s.isolate(1);
        s.ok(ann, claim(&["src/a.rs", "docs"]));
        age(s, 0);
        s.ok(0, claim(&["src"]));
        s.heal();
        assert_eq!(s.claims(1), ["src operator confirmed"]);
        let loss = "claim on docs, src/a.rs: src is held by operator on n0.";
        assert_says(s.notices_to_agent(ann), &[&format!("You have lost your {loss} Stop working")]);
        assert_says(s.notices_to_operator(1), &[&format!("ann has lost its {loss}")]);
    });
}

#[test]
fn a_notice_names_ten_paths_and_counts_the_rest() {
    for (count, words) in [(10, "p8, p9: "), (13, "p8, p9, 3 more: ")] {
        story(2, |s| {
            let paths = Vec::from_iter((0..count).map(|n| format!("p{n:x}")));
            s.isolate(1);
            s.ok(1, claim(&Vec::from_iter(paths.iter().map(String::as_str))));
            s.ok(0, claim(&["p0"]));
            s.heal();
            assert_says(s.notices_to_operator(1), &[words]);
        });
    }
}

#[test]
fn without_the_arbiter_the_earlier_of_two_provisional_claims_wins() {
    story(3, |s| {
        let (ann, bob) = (s.agent(1, "ann"), s.agent(2, "bob"));
        (0..3).for_each(|host| s.isolate(host));
        age(s, 1);
        s.ok(ann, claim(&["src"]));
        s.ok(bob, claim(&["src"]));
        let records = s.records(2, Lane::WORK);
        s.world.reconnect();
        s.isolate(0);
        s.run_for(SECOND);
        assert_eq!(s.records(2, Lane::WORK), records, "the loser's own node ends its claim");
        assert_eq!([s.claims(1), s.claims(2)], [["src bob provisional"]; 2]);
        assert_says(s.notices_to_agent(ann), &["src is held by bob on n2"]);
    });
}

#[test]
fn the_arbiter_judges_provisional_claims_only_once_it_has_all_that_their_group_brings() {
    story(3, |s| {
        let (ann, bob) = (s.agent(1, "ann"), s.agent(2, "bob"));
        (0..3).for_each(|host| s.isolate(host));
        age(s, 1);
        s.ok(ann, claim(&["src"]));
        s.ok(bob, claim(&["src"]));
        s.world.withhold(0, 2, Lane::WORK);
        s.world.reconnect();
        s.run_for(SECOND);
        // Its own node leaves the verdict to an arbiter that is at hand.
        assert!(s.notices_to_agent(ann).is_empty());
        assert_eq!(s.claims(0), ["src ann provisional"]);
        s.heal();
        assert_eq!(s.claims(0), ["src bob confirmed"]);
    });
}

#[test]
fn a_provisional_claim_on_a_task_that_another_has_finished_ends() {
    story(2, |s| {
        let id = s.spread(0, TaskAdd { title: "work".into(), ..Default::default() }).id.to_string();
        let ann = s.agent(1, "ann");
        s.isolate(1);
        s.ok(ann, TaskNext { id: None, provisional: true });
        s.ok(0, TaskNext::default());
        s.ok(0, TaskFinish { id, ..Default::default() });
        s.heal();
        assert_says(s.notices_to_agent(ann), &["the task has been finished"]);
    });
}

#[test]
fn a_confirmed_claim_on_a_task_outlasts_anothers_provisional_finish() {
    story(2, |s| {
        let id = s.spread(0, TaskAdd { title: "work".into(), ..Default::default() }).id.to_string();
        s.agent(0, "ann");
        s.ok(0, Stop { name: "ann".into() });
        s.isolate(1);
        s.ok((0, "ann"), TaskNext::default());
        s.ok(1, TaskNext { id: None, provisional: true });
        s.ok(1, TaskFinish { id: id.clone(), ..Default::default() });
        s.heal();
        // A change in the roster has the claims of stopped agents looked at again.
        s.agent(0, "bob");
        assert_eq!(s.ok((0, "ann"), TaskFinish { id, ..Default::default() }).finished.len(), 2);
    });
}

#[test]
fn of_two_confirmed_claims_the_later_epochs_wins_even_while_the_losers_node_is_away() {
    story(3, |s| {
        let (ann, bob) = (s.agent(1, "ann"), s.agent(2, "bob"));
        s.isolate(2);
        s.ok(2, force());
        s.run_for(LEASE + MOMENT);
        s.ok(bob, claim(&["src"]));
        s.spread(ann, claim(&["src"]));
        let records = s.records(0, Lane::WORK);
        s.world.reconnect();
        s.isolate(1);
        s.run_for(SECOND);
        assert_eq!(s.records(0, Lane::WORK), records, "a former arbiter ends no claim");
        assert_eq!(s.claims(2), ["src bob confirmed"]);
        s.heal();
        assert_says(s.notices_to_agent(ann), &["src is held by bob on n2"]);
    });
}

#[test]
fn a_node_that_leaves_keeps_no_claim_and_tells_only_its_own_holders() {
    story(2, |s| {
        let (ann, bob) = (s.agent(0, "ann"), s.agent(1, "bob"));
        s.spread(ann, claim(&["a"]));
        s.spread(bob, claim(&["b"]));
        s.isolate(1);
        s.ok(1, Leave { force: true, copy: false });
        assert!(s.claims(1).is_empty());
        assert_says(s.notices_to_agent(bob), &["claim on b: this node has left the mesh"]);
        let ann = Party::Agent(s.world.keepers[&ann].agent);
        assert!(notices_to(&s.world, 1, &ann).is_empty());
        assert_eq!(s.ok(bob, claim(&["a"]))[0].status, Confirmed);
    });
}

#[test]
fn a_running_agent_is_told_of_the_claim_that_it_loses_when_its_node_leaves_in_good_order() {
    story(2, |s| {
        let ann = s.agent(1, "ann");
        s.spread(ann, claim(&["src"]));
        s.ok(1, Leave { force: false, copy: false });
        assert_says(s.notices_to_agent(ann), &["claim on src: its node is no longer in the mesh"]);
    });
}

//! Admissions and removals.

use super::*;
use crate::{
    roster::Admission,
    work::{self, ArbiterTerm, Ending},
};

#[test]
fn a_lone_node_that_joins_brings_its_agents_and_history() {
    let mut mesh = Mesh::of(2);
    let node = mesh.lone();
    let (scout, id) = (mesh.agent(node, "scout"), mesh.post(node, "from before"));
    mesh.join(node, 0);
    mesh.settle();
    mesh.cut_all();
    mesh.meet(0, 1);
    assert_eq!(mesh.read(1, id).unwrap(), "from before");
    assert_eq!(mesh.at(1).agents().get(scout).unwrap().label, "scout");
    mesh.assert_level(&[0, 1, node]);
}

#[test]
fn a_strangers_records_are_not_stored() {
    let mut mesh = Mesh::of(1);
    let stranger = mesh.lone();
    mesh.link(0, stranger);
    let id = mesh.say(stranger, "let me in");
    assert!(!mesh.has(0, id));
    assert_eq!(mesh.at(0).journals().all().count(), 1);
}

#[test]
fn machines_are_one_persons_only_when_both_say_so() {
    let mut mesh = Mesh::of(3);
    let (laptop, outsider) = (mesh.machine(1), mesh.lone());
    // A bond with one inviter is of no use to another.
    let bond = Some(mesh.nodes[outsider].replica.bond(mesh.id(1)));
    let admission = Admission { bond, ..mesh.admission(outsider) };
    mesh.at(2).admit(admission).unwrap();
    mesh.gather(&[0, 1, 2]);
    let ids = [1, 2, laptop].map(|n| mesh.id(n));
    assert_eq!(ids.map(|id| mesh.at(0).roster().person(id)), [ids[0], ids[1], ids[0]]);
    assert_eq!(mesh.members(0), ["n0", "n1", "n2", "n3"]);
}

#[test]
fn what_any_member_had_accepted_of_a_removed_node_stands_and_nothing_later_does() {
    let mut mesh = Mesh::of(4);
    let before = mesh.post(1, "before");
    mesh.meet(0, 1);
    mesh.remove(0, 1);
    mesh.meet(0, 3);
    let unseen = mesh.post(1, "unseen by its remover");
    mesh.set_value(1, "port", "80");
    mesh.meet(1, 2);
    mesh.meet(2, 0);
    let after = mesh.post(1, "after");
    mesh.meet(1, 2);
    mesh.gather(&[0, 2, 3]);
    for n in [0, 2, 3] {
        assert_eq!([before, unseen, after].map(|id| mesh.has(n, id)), [true, true, false]);
        assert_eq!(mesh.at(n).values().get("port").unwrap().version, 1);
    }
    mesh.assert_level(&[0, 2, 3]);
}

#[test]
fn the_admissions_and_removals_that_a_remover_had_not_seen_are_void() {
    let mut mesh = Mesh::of(4);
    mesh.promote(0, 1);
    mesh.gather(&[0, 1, 2, 3]);
    mesh.remove(0, 1);
    mesh.meet(0, 3);
    let puppet = mesh.colleague(1);
    let by_puppet = mesh.post(puppet, "hello");
    mesh.meet(puppet, 1);
    mesh.remove(1, 3);
    mesh.meet(1, 2);
    assert_eq!(mesh.members(2), ["n0", "n1", "n2", "n4"]);

    mesh.meet(2, 0);
    mesh.gather(&[2, 0, 3]);
    for n in [0, 2, 3] {
        assert_eq!(mesh.members(n), ["n0", "n2", "n3"]);
        assert!(mesh.has(n, by_puppet), "a member has shown it");
    }
    mesh.assert_level(&[0, 2, 3]);
}

#[test]
fn a_removed_member_takes_nothing_back_by_forking_below_the_point_of_removal() {
    let mut mesh = Mesh::of(3);
    let copy = mesh.copy(1);
    let honest = ["one", "two", "three"].map(|text| mesh.post(1, text));
    mesh.meet(0, 1);
    mesh.remove(0, 1);
    mesh.put_back(1, &copy);
    mesh.post(1, "one, rewritten");
    mesh.meet(1, 2);
    mesh.meet(0, 2);
    assert!(honest.iter().all(|&id| mesh.read(2, id).is_some()));
    mesh.assert_level(&[0, 2]);
}

#[test]
fn two_owners_that_remove_each_other_are_both_removed() {
    let mut mesh = Mesh::of(3);
    mesh.promote(0, 1);
    mesh.gather(&[0, 1, 2]);
    mesh.remove(0, 1);
    mesh.remove(1, 0);
    let removals = [0, 1].map(|n| mesh.at(n).commit().unwrap());
    // A third member that heard of each removal apart would have accepted both.
    let lengths = [0, 1].map(|n| (mesh.journal(n, Lane::MEMBERS), removals[n][0].tip().seq));
    for (journal, seq) in lengths {
        let accepted = crate::roster::Entry::Accepted(journal, seq);
        mesh.at(2).append_entry(&crate::entry::Entry::Roster(accepted), None).unwrap();
    }
    assert!(removals.iter().all(|records| mesh.at(2).receive(records).unwrap()));
    assert_eq!(mesh.members(2), ["n2"]);
}

#[test]
fn a_member_that_has_heard_of_a_removal_takes_no_answer_in_kind() {
    let mut mesh = Mesh::of(3);
    mesh.promote(0, 1);
    mesh.gather(&[0, 1, 2]);
    mesh.remove(0, 1);
    mesh.remove(1, 0);
    mesh.meet(0, 2);
    mesh.meet(1, 2);
    assert_eq!(mesh.members(2), ["n0", "n2"]);
}

#[test]
fn a_removal_ends_the_nodes_claims_and_lowers_no_fence() {
    let mut mesh = Mesh::of(3);
    mesh.promote(0, 1);
    mesh.gather(&[0, 1, 2]);
    let (founder, arbiter) = (mesh.id(0), mesh.id(1));
    let term =
        ArbiterTerm { epoch: 1, opener: arbiter, handovers: 0, arbiter, after: <_>::default() };
    let fence = term.first_fence();
    mesh.at(1).append_work(work::Entry::Term { mesh: founder, term }).unwrap();
    let claim = mesh.bid(1, "deploy");
    mesh.confirm(1, claim, fence);
    mesh.meet(1, 2);
    assert!(mesh.at(2).claims().get(claim).unwrap().unwrap().is_held());

    mesh.remove(0, 1);
    mesh.meet(0, 2);
    for n in [0, 2] {
        let claims = mesh.at(n).claims();
        assert_eq!(claims.get(claim).unwrap().unwrap().ending, Some(Ending::Removed));
        assert_eq!((claims.all().unwrap(), claims.last_fence().unwrap()), (vec![], fence));
    }
    mesh.assert_level(&[0, 2]);
}

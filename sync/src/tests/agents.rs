//! Who hosts an agent, and whose it is.

use super::*;
use crate::roster::{
    self, Admission,
    placements::{self, Placed},
};

fn with_scout(size: usize) -> (Mesh, AgentId) {
    let mut mesh = Mesh::of(size);
    let scout = mesh.agent(1, "scout");
    mesh.settle();
    (mesh, scout)
}

fn standing(mesh: &mut Mesh, n: usize) -> usize {
    placements::current(mesh.at(n).store()).unwrap().len()
}

#[test]
fn only_the_last_of_many_starts_and_stops_is_read() {
    let (mut mesh, scout) = with_scout(2);
    for tenure in [Tenure::Running, Tenure::Stopped].repeat(150) {
        mesh.at(1).place_agent(scout, place(1, tenure)).unwrap();
    }
    mesh.meet(0, 1);
    assert_eq!(mesh.at(0).agents().get(scout).unwrap().place, place(1, Tenure::Stopped));
    assert_eq!(standing(&mut mesh, 0), 1);
    mesh.assert_level(&[0, 1]);
}

#[test]
fn both_sides_of_a_fork_stand_until_their_author_has_seen_both() {
    let (mut mesh, scout) = with_scout(4);
    let copy = mesh.copy(1);
    mesh.at(1).place_agent(scout, place(5, Tenure::Running)).unwrap();
    mesh.meet(1, 0);
    mesh.put_back(1, &copy);
    for tenure in [Tenure::Running, Tenure::Stopped] {
        mesh.at(1).place_agent(scout, place(1, tenure)).unwrap();
    }
    mesh.meet(1, 0);
    assert_eq!(mesh.at(1).agents().get(scout).unwrap().place.term, Term(5));
    assert_eq!(standing(&mut mesh, 1), 2);

    mesh.at(1).place_agent(scout, place(5, Tenure::Stopped)).unwrap();
    mesh.gather(&[1, 0, 2, 3]);
    assert_eq!(standing(&mut mesh, 3), 1);
    mesh.assert_level(&[0, 1, 2, 3]);
}

#[test]
fn a_removed_member_cannot_take_a_birth_back() {
    let (mut mesh, agent) = with_scout(2);
    mesh.meet(0, 1);
    mesh.remove(0, 1);
    let current = placements::current(mesh.at(1).store()).unwrap();
    let replaces = current.iter().map(|it| it.placed.id).collect();
    let placed =
        Placed { id: 1, replaces, agent, after: vec![], place: place(1, Tenure::Forgotten) };
    let entry = crate::entry::Entry::Roster(roster::Entry::Placed(placed));
    mesh.at(1).append_entry(&entry, None).unwrap();
    let written = mesh.at(1).commit().unwrap();
    assert!(!mesh.at(0).receive(&written).unwrap());
    assert_eq!(mesh.at(0).agents().get(agent).unwrap().place.tenure, Tenure::Stopped);
}

#[test]
fn an_entry_that_has_yet_to_come_is_known_from_those_that_follow_it() {
    let (mut mesh, scout) = with_scout(2);
    let laptop = mesh.machine(1);
    mesh.meet(0, 1);
    let (old, new) = (mesh.id(1), mesh.id(laptop));
    mesh.at(laptop).place_agent(scout, place(2, Tenure::Running)).unwrap();
    mesh.meet(laptop, 1);
    mesh.at(1).place_agent(scout, place(1, Tenure::Yielded)).unwrap();
    let yielding = mesh.at(1).commit().unwrap();
    assert!(mesh.at(0).receive(&yielding).unwrap());
    let seen = mesh.at(0).agents().get(scout).unwrap();
    assert_eq!((seen.host, &seen.place), (new, &place(2, Tenure::Running)));
    assert_eq!(seen.former[&old].tenure, Tenure::Yielded);
}

#[test]
fn a_birth_that_is_signed_again_counts_wherever_its_remover_saw_it() {
    let mut mesh = Mesh::of(3);
    let copy = mesh.copy(1);
    mesh.agent(1, "lost");
    mesh.settle();
    let scout = mesh.agent(1, "scout");
    let birth = mesh.at(1).commit().unwrap().pop().unwrap();
    mesh.meet(1, 0);
    // As a salvage does, when the record before it is damaged.
    mesh.put_back(1, &copy);
    mesh.at(1).sign_again(&birth).unwrap();
    mesh.meet(1, 2);
    mesh.remove(0, 1);
    mesh.meet(0, 2);
    assert!(mesh.at(2).agents().get(scout).is_some());
    mesh.assert_level(&[0, 2]);
}

#[test]
fn of_two_agents_that_one_person_gives_one_name_the_earlier_keeps_it() {
    let mut mesh = Mesh::of(1);
    let laptop = mesh.machine(0);
    let earlier = mesh.agent(laptop, "reviewer");
    (0..9).for_each(|_| _ = mesh.say(0, "time passes"));
    let later = mesh.agent(0, "reviewer");
    mesh.meet(0, laptop);
    let labels = [earlier, later].map(|id| mesh.at(0).agents().get(id).unwrap().label.clone());
    assert_eq!(labels, ["reviewer", "reviewer@n0"]);
    mesh.assert_level(&[0, laptop]);
}

#[test]
fn a_name_that_two_people_use_means_each_ones_own_agent_and_neither_to_a_third() {
    let mut mesh = Mesh::of(3);
    let agents = [0, 1].map(|n| mesh.agent(n, "reviewer"));
    mesh.gather(&[0, 1, 2]);
    let labels =
        [0, 1, 2].map(|n| agents.map(|id| mesh.at(n).agents().get(id).unwrap().label.clone()));
    assert_eq!(labels[0], ["reviewer", "reviewer@n1"]);
    assert_eq!(labels[1], ["reviewer@n0", "reviewer"]);
    assert_eq!(labels[2], ["reviewer@n0", "reviewer@n1"]);
}

#[test]
fn an_agent_that_leaves_and_comes_back_keeps_what_it_said_under_each_key() {
    let (mut mesh, scout) = with_scout(2);
    let mut posts = Vec::new();
    for secret in [77, 78] {
        let draft = mesh.draft(Kind::Post, Party::Agent(scout), channel("commons"), None);
        posts.push(mesh.send(1, draft, "here"));
        mesh.meet(0, 1);
        mesh.leave(1, secret);
        mesh.at(1).create_agent(scout, None, name("scout")).unwrap();
        mesh.join_by(Admission { agents: vec![scout], ..mesh.admission(1) }, 1, 0);
        mesh.settle();
        mesh.cut_all();
    }
    let back = mesh.id(1);
    mesh.at(0).rebuild_views().unwrap();
    assert_eq!(mesh.at(0).agents().get(scout).unwrap().person, back);
    assert!(posts.iter().all(|&id| mesh.has(0, id)));
}

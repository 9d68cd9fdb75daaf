use automerge::{AutoCommit, ROOT, transaction::Transactable};

use super::*;
use crate::{AgentId, Lane, documents::actor};

#[test]
fn a_lone_node_that_joins_brings_its_agents_and_history() {
    let mut mesh = Mesh::of(2);
    let node = mesh.lone();
    mesh.at(node).create_agent(AgentId(7), name("scout")).unwrap();
    let id = mesh.say(node, "from before");
    mesh.join(node, 1);
    mesh.settle();
    mesh.meet(0, 1);
    assert!(mesh.has(0, id));
    assert_eq!(mesh.at(0).agents().get(AgentId(7)).unwrap().label, "scout");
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
fn of_two_agents_given_one_name_the_earlier_keeps_it() {
    let mut mesh = Mesh::of(2);
    mesh.at(1).create_agent(AgentId(1), name("reviewer")).unwrap();
    (0..9).for_each(|_| _ = mesh.say(0, "time passes"));
    mesh.at(0).create_agent(AgentId(2), name("reviewer")).unwrap();
    mesh.meet(0, 1);
    let labels: Vec<_> = mesh.at(0).agents().current().map(|agent| agent.label.clone()).collect();
    assert_eq!(labels, ["reviewer", "reviewer@n0"]);
    mesh.assert_level(&[0, 1]);
}

#[test]
fn machines_share_an_operator_only_when_both_say_so() {
    let mut mesh = Mesh::of(3);
    let [a, b, c] = [0, 1, 2].map(|n| mesh.id(n));
    mesh.at(0).bond(b).unwrap();
    mesh.at(1).bond(a).unwrap();
    mesh.at(2).bond(b).unwrap();
    mesh.meet(1, 2);
    mesh.meet(0, 1);
    assert!(mesh.at(0).members().share_an_operator(a, b));
    assert!(!mesh.at(0).members().share_an_operator(a, c));
    mesh.at(1).bond(c).unwrap();
    mesh.meet(0, 1);
    assert!(mesh.at(0).members().share_an_operator(a, c));
}

#[test]
fn a_change_under_another_nodes_key_is_not_merged() {
    let mut mesh = Mesh::of(3);
    let [victim, forger, _] = [0, 1, 2].map(|n| mesh.id(n));
    let mut forged = AutoCommit::new().with_actor(actor(forger, 999));
    let bond = format!(r#"{{"fact":"mine","node":"{forger}"}}"#);
    forged.put(ROOT, format!("{victim}/once/mine/{forger}"), bond).unwrap();
    mesh.at(1)
        .sign(Lane::MEMBERS, "members", forged.get_last_local_change().unwrap().raw_bytes())
        .unwrap();
    mesh.at(1).bond(victim).unwrap();
    mesh.meet(0, 1);
    assert!(!mesh.at(0).members().share_an_operator(victim, forger));
}

#[test]
fn what_a_member_writes_or_admits_after_its_removal_is_ignored_in_any_order() {
    let mut mesh = Mesh::of(4);
    let before = mesh.say(1, "before");
    mesh.meet(0, 1);
    let (removed, bystander) = (mesh.id(1), mesh.id(3));
    mesh.at(0).remove(removed).unwrap();
    mesh.meet(0, 3);

    let after = mesh.say(1, "after");
    let puppet = mesh.lone();
    mesh.join(puppet, 1);
    let by_puppet = mesh.say(puppet, "hello");
    mesh.at(1).remove(bystander).unwrap();
    mesh.meet(1, 2);
    assert!(mesh.has(2, after) && mesh.has(2, by_puppet));

    mesh.meet(2, 0);
    mesh.meet(2, 3);
    assert_eq!(mesh.members(2), ["n0", "n2", "n3"]);
    assert_eq!([before, after, by_puppet].map(|id| mesh.has(2, id)), [true, false, false]);
    mesh.assert_level(&[0, 2, 3]);
}

#[test]
fn a_removed_member_gains_nothing_by_forking_below_the_point_of_removal() {
    let mut mesh = Mesh::of(3);
    let identity = mesh.at(1).identity().clone();
    let honest = [mesh.say(1, "one"), mesh.say(1, "two"), mesh.say(1, "three")];
    mesh.meet(0, 1);
    let removed = mesh.id(1);
    mesh.at(0).remove(removed).unwrap();

    mesh.nodes[1].replica = Replica::open(memory(), identity, 999).unwrap();
    let backdated = mesh.say(1, "one, rewritten");
    mesh.meet(1, 2);
    mesh.meet(0, 2);
    assert!(!mesh.has(2, backdated) && honest.iter().all(|&id| mesh.has(2, id)));
    mesh.assert_level(&[0, 2]);
}

#[test]
fn two_members_that_remove_each_other_are_both_removed() {
    let mut mesh = Mesh::of(3);
    let [a, b] = [0, 1].map(|n| mesh.id(n));
    mesh.at(0).remove(b).unwrap();
    mesh.at(1).remove(a).unwrap();
    mesh.meet(0, 2);
    mesh.meet(1, 2);
    assert_eq!(mesh.members(2), ["n2"]);
}

#[test]
fn a_node_that_leaves_keeps_its_messages_and_takes_none_to_its_next_mesh() {
    let mut mesh = Mesh::of(2);
    let secret = mesh.say(0, "for this mesh only");
    mesh.link(0, 1);
    mesh.settle();
    let leaver = mesh.id(1);
    mesh.at(1).remove(leaver).unwrap();
    mesh.settle();
    mesh.cut_all();
    mesh.at(1).assume(Identity::lone([77; 32]), 999).unwrap();
    assert_eq!(mesh.members(0), ["n0"]);

    let elsewhere = mesh.lone();
    mesh.join(1, elsewhere);
    mesh.settle();
    mesh.at(1).rebuild_views().unwrap();
    assert!(mesh.has(1, secret) && !mesh.has(elsewhere, secret));
    assert_eq!(mesh.members(elsewhere), ["n1", "n2"]);
}

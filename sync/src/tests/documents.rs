//! Documents that several machines edit, and consent.

use tabmesh_protocol::TaskId;

use super::*;
use crate::{mail::List, work::About};

#[test]
fn a_field_that_is_edited_apart_shows_both_values_until_one_is_chosen() {
    let mut mesh = Mesh::of(1);
    let (laptop, critic) = (mesh.machine(0), Document::Persona(name("critic")));
    mesh.at(0).set(&critic, "description", &"base").unwrap();
    mesh.meet(0, laptop);
    mesh.at(0).set(&critic, "description", &"desk").unwrap();
    mesh.at(laptop).set(&critic, "description", &"laptop").unwrap();
    mesh.at(laptop).set(&critic, "model", &"large").unwrap();
    mesh.meet(0, laptop);
    let fields = mesh.at(0).fields(&critic).unwrap();
    let both = fields.all::<String>("description");
    assert_eq!(BTreeSet::from_iter(both.iter().map(String::as_str)), ["desk", "laptop"].into());
    assert_eq!(fields.all::<String>("model"), ["large"]);
    mesh.assert_level(&[0, laptop]);

    // Either may be chosen, the one that wins already too.
    let chosen = &both[0];
    mesh.at(0).set(&critic, "description", chosen).unwrap();
    mesh.meet(0, laptop);
    assert_eq!(mesh.at(laptop).fields(&critic).unwrap().all::<String>("description"), both[..1]);
}

#[test]
fn edges_that_are_added_apart_and_make_a_cycle_are_broken_in_the_same_place_everywhere() {
    let mut mesh = Mesh::of(2);
    let tasks = [1, 2].map(TaskId::from_bits);
    let about = About { title: "a task".into(), details: String::new(), role: None, project: None };
    tasks.iter().for_each(|&id| mesh.at(0).set_all(&Document::Task(id), about.fields()).unwrap());
    mesh.meet(0, 1);
    for n in [0, 1] {
        mesh.at(n).set(&Document::Task(tasks[n]), &About::edge(tasks[1 - n]), &true).unwrap();
    }
    mesh.meet(0, 1);
    let blocked = tasks.map(|id| mesh.at(0).tasks().get(id).unwrap().unwrap().is_blocked);
    assert_ne!(blocked[0], blocked[1]);
    let best = mesh.at(1).tasks().best(None, &[], &[], |_| true).unwrap();
    assert_eq!(best, Some(tasks[usize::from(blocked[0])]));
    mesh.assert_level(&[0, 1]);
}

#[test]
fn a_lone_nodes_personas_become_those_of_the_person_that_it_joins() {
    let mut mesh = Mesh::of(1);
    let (laptop, critic) = (mesh.lone(), Document::Persona(name("critic")));
    mesh.at(0).set(&critic, "model", &"large").unwrap();
    mesh.at(laptop).set(&critic, "description", &"brief").unwrap();
    let scout = mesh.agent(laptop, "scout");
    let (desk, bond) = (mesh.id(0), Some(mesh.nodes[laptop].replica.bond(mesh.id(0))));
    mesh.join_by(crate::roster::Admission { bond, ..mesh.admission(laptop) }, laptop, 0);
    mesh.settle();
    for n in [0, laptop] {
        assert_eq!(mesh.at(n).fields(&critic).unwrap().under("").count(), 2);
        assert_eq!(mesh.at(n).agents().get(scout).unwrap().person, desk);
    }
    mesh.assert_level(&[0, laptop]);
}

#[test]
fn another_persons_mail_reaches_only_the_agents_for_which_they_are_accepted() {
    let mut mesh = Mesh::of(2);
    let (agents, other) = (["one", "two"].map(|it| mesh.agent(0, it)), mesh.id(1));
    mesh.meet(0, 1);
    agents.iter().for_each(|&it| _ = mesh.write(1, Kind::Message, Party::Agent(it), "do it"));
    mesh.meet(0, 1);
    let waking = |mesh: &mut Mesh| {
        agents.map(|it| {
            let (mail, party) = (mesh.at(0).mail(), Party::Agent(it));
            let count = mail.count(List::Waking, &party).unwrap();
            assert_eq!(mail.count(List::Unread(Kind::Message), &party).unwrap(), count);
            count
        })
    };
    assert_eq!(waking(&mut mesh), [0, 0]);
    assert_eq!(mesh.at(0).mail().gated(agents[0]).unwrap(), [(other, 1)]);
    for (agent, is_given, expected) in
        [(Some(agents[0]), true, [1, 0]), (None, true, [1, 1]), (None, false, [1, 0])]
    {
        mesh.at(0).set_consent(other, agent, is_given).unwrap();
        assert_eq!(waking(&mut mesh), expected);
        mesh.at(0).rebuild_views().unwrap();
        assert_eq!(waking(&mut mesh), expected, "rebuilt");
    }
}

#[test]
fn an_agents_question_lets_one_answer_through_without_consent() {
    let mut mesh = Mesh::of(2);
    let asker = Party::Agent(mesh.agent(0, "asker"));
    let ask = mesh.draft(Kind::Ask, asker.clone(), mesh.operator(1), None);
    let ask = mesh.send(0, ask, "well?");
    mesh.meet(0, 1);
    let replies = ["yes", "and now do this"].map(|text| {
        let draft = mesh.draft(Kind::Reply, mesh.operator(1), asker.clone(), Some(ask));
        mesh.send(1, draft, text)
    });
    mesh.meet(0, 1);
    assert_eq!(replies.map(|id| mesh.stored(0, id).is_gated), [false, true]);
    mesh.assert_level(&[0, 1]);
    assert_eq!(replies.map(|id| mesh.stored(0, id).is_gated), [false, true]);
}

#[test]
fn a_personas_history_holds_only_its_own_persons_revisions() {
    let mut mesh = Mesh::of(2);
    for n in [0, 1, 1] {
        mesh.revise(n, "persona/critic", "text\n");
        mesh.meet(0, 1);
    }
    let (person, by) = (mesh.id(0), mesh.operator(0));
    let history = mesh.at(1).persona_texts(person).history("persona/critic", None, 2).unwrap();
    assert_eq!(Vec::from_iter(history.into_iter().map(|it| it.by)), [by]);
}

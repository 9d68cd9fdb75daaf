//! A long history makes nothing dearer, and changes no result.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::{
    documents::{self, Change, generations::Replaced},
    id::Hash,
};

fn count(mesh: &mut Mesh, n: usize, sql: &str) -> u64 {
    mesh.at(n).store().row(sql, [], |row| row.get(0)).unwrap().unwrap()
}

#[test]
fn an_edit_reads_only_a_few_of_the_edits_before_it() {
    let mut mesh = Mesh::of(1);
    let (laptop, critic) = (mesh.machine(0), Document::Persona(name("critic")));
    mesh.at(0).set(&critic, "model", &"large").unwrap();
    mesh.link(0, laptop);
    for edit in 0..50 {
        let n = [0, laptop][edit % 2];
        mesh.at(n).set(&critic, "description", &edit).unwrap();
        mesh.revise(n, "persona/critic", &edit.to_string());
        mesh.settle();
    }
    let fields = mesh.at(0).fields(&critic).unwrap();
    assert_eq!(fields.all::<usize>("description"), [49]);
    assert_eq!(fields.author("model"), Some(mesh.id(0)));
    let read = [
        "SELECT count(*) FROM changes GROUP BY document, generation ORDER BY 1 DESC",
        "SELECT count(*) FROM live_values WHERE document = 'persona/critic'",
        "SELECT count(*) FROM revisions WHERE head",
    ];
    assert_eq!(read.map(|sql| count(&mut mesh, 0, sql)), [16, 2, 1]);
    mesh.assert_level(&[0, laptop]);
}

#[test]
fn a_field_has_just_the_values_that_no_edit_knew_of_however_long_its_history() {
    const FIELDS: [&str; 3] = ["a", "b", "c"];
    let (mut mesh, mut dice) = (Mesh::of(3), StdRng::seed_from_u64(1));
    let document = Document::Channel(ChannelId::public(name("dev")));
    // For each node, the fields and values that it has heard of, and whether each was overwritten.
    let mut known = [(); 3].map(|()| BTreeMap::<(&str, u32), bool>::new());
    for edit in 0..240 {
        let (n, other) = (dice.random_range(0..3), dice.random_range(0..12));
        let fields = Vec::from_iter(FIELDS.into_iter().filter(|_| dice.random_bool(0.4)));
        mesh.at(n).set_all(&document, fields.iter().map(|&it| (it, edit.into()))).unwrap();
        known[n].iter_mut().for_each(|((field, _), is_gone)| *is_gone |= fields.contains(field));
        known[n].extend(fields.into_iter().map(|field| ((field, edit), false)));
        if other < 3 && other != n {
            mesh.meet(n, other);
            for (value, is_gone) in known[other].clone() {
                *known[n].entry(value).or_default() |= is_gone;
            }
            known[other] = known[n].clone();
        }
        let shown = mesh.at(n).fields(&document).unwrap();
        let shown = FIELDS.map(|field| shown.all(field).into_iter().map(move |it| (field, it)));
        let live = known[n].iter().filter(|(_, is_gone)| !**is_gone).map(|(value, _)| *value);
        assert_eq!(BTreeSet::from_iter(shown.into_iter().flatten()), live.collect(), "{edit}");
    }
    assert!(count(&mut mesh, 0, "SELECT count(DISTINCT generation) FROM changes") > 5);
    mesh.gather(&[0, 1, 2]);
    mesh.assert_level(&[0, 1, 2]);
}

#[test]
fn another_person_cannot_replace_a_value_by_naming_it() {
    let mut mesh = Mesh::of(2);
    let (critic, victim) = (Document::Persona(name("critic")), mesh.id(0));
    mesh.at(0).set(&critic, "model", &"large").unwrap();
    mesh.meet(0, 1);
    let sql = "SELECT hash FROM live_values WHERE field = 'model'";
    let hash = mesh.at(1).store().row(sql, [], |row| row.get(0)).unwrap().unwrap();
    let replaces = Some(vec![Replaced("model".into(), Hash(hash))]);
    let change = documents::add(&critic, documents::actor(mesh.id(1), 1), "model", "0".into());
    let change = Change { generation: Some(1), replaces, ..change.unwrap() };
    mesh.at(1).append_entry(&crate::entry::Entry::Change(change), None).unwrap();
    mesh.meet(0, 1);
    mesh.assert_level(&[0, 1]);
    assert_eq!(mesh.at(1).fields_of(&critic, victim).unwrap().all::<String>("model"), ["large"]);
}

#[test]
fn a_start_reads_none_of_a_members_earlier_addresses() {
    let mut mesh = Mesh::of(2);
    let contact = |port| Contact { addresses: vec![format!("[::1]:{port}")], ..Contact::default() };
    for port in 1..=20 {
        mesh.at(1).describe(name("n1"), contact(port)).unwrap();
        mesh.at(1).commit().unwrap();
    }
    mesh.meet(0, 1);
    // To read one of these would be to find it damaged.
    let sql = "UPDATE records SET checksum = 0
               WHERE seq < (SELECT max(seq) FROM records AS later WHERE branch = records.branch)";
    assert!(mesh.at(0).store().execute(sql, []).unwrap() >= 19);
    let (member, start) = (mesh.id(1), mesh.next());
    mesh.at(0).commit().unwrap();
    mesh.at(0).reopen(start).unwrap();
    assert_eq!(mesh.at(0).members().get(member).unwrap().contact, contact(20));
    assert_eq!(count(&mut mesh, 0, "SELECT count(*) FROM contacts"), 1);
}

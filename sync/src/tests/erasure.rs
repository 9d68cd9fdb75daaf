//! What is retracted or pruned leaves the disk.

use super::*;
use crate::{Erasable, mail::List};

/// The index shares prefixes between words, so only the end of one is sure to show.
const TAIL: &str = "xjwvkq";

#[test]
fn a_retracted_post_leaves_the_file_the_log_and_the_index_of_every_node() {
    let mut mesh = Mesh::on_disk(3);
    let mut ids = Vec::new();
    // The first row, one among many, and one that spills over pages.
    for n in 0..300 {
        let text = match n {
            0 | 150 => format!("key ZQ{}", TAIL.to_uppercase()),
            200 => format!("zq{TAIL} ").repeat(2_000),
            _ => format!("filler number {n}"),
        };
        let draft = mesh.draft(Kind::Post, mesh.operator(1), channel("commons"), None);
        ids.push(mesh.send(1, draft, &text));
    }
    let secrets = [0, 150, 200].map(|n| ids[n]);
    mesh.gather(&[0, 1, 2]);
    let traces = [TAIL.to_owned(), TAIL.to_uppercase()];
    for n in 0..3 {
        assert_eq!(mesh.search(n, &format!("zq{TAIL}")), secrets);
        assert!(traces.iter().all(|text| mesh.disk_holds(n, text)));
    }

    secrets.into_iter().for_each(|id| mesh.at(1).append(Entry::Retract { id }).unwrap());
    mesh.meet(0, 1);
    let joiner = mesh.colleague(0);
    assert!(mesh.disk_holds(2, TAIL), "it is away");
    mesh.gather(&[0, 1, 2, joiner]);
    for n in [0, 1, 2, joiner] {
        assert!(!traces.iter().any(|text| mesh.disk_holds(n, text)), "node {n}");
        assert_eq!(secrets.map(|id| mesh.stored(n, id).access), [Access::Retracted; 3]);
        assert_eq!(mesh.search(n, &format!("zq{TAIL}")), []);
        assert_eq!(mesh.search(n, "filler").len(), 297);
    }
    mesh.assert_level(&[0, 1, 2, joiner]);
    assert!(!(0..4).any(|n| mesh.disk_holds(n, TAIL)));
}

#[test]
fn a_retracted_question_leaves_its_readers_index_and_is_owed_no_more() {
    let mut mesh = Mesh::on_disk(2);
    let id = mesh.write(1, Kind::Ask, mesh.operator(0), &format!("zq{TAIL}"));
    mesh.meet(0, 1);
    assert_eq!(mesh.search(0, "zq*"), [id]);
    assert!(mesh.disk_holds(0, TAIL));
    mesh.at(1).append(Entry::Retract { id }).unwrap();
    mesh.meet(0, 1);
    assert!(!mesh.disk_holds(0, TAIL) && !mesh.stored(0, id).is_owed());
    let records = mesh.records(0, mesh.journal(1, Lane::MAIL));
    assert!(records.iter().all(|record| record.contents().next().is_none()));
}

#[test]
fn a_text_that_comes_after_its_retraction_is_not_kept() {
    let mut mesh = Mesh::on_disk(3);
    let id = mesh.post(1, TAIL);
    let post = mesh.records(1, mesh.journal(1, Lane::POSTS));
    mesh.at(1).append(Entry::Retract { id }).unwrap();
    let retraction = mesh.at(1).commit().unwrap();
    assert!(mesh.at(0).receive(&retraction).unwrap() && mesh.at(0).receive(&post).unwrap());
    mesh.meet(1, 2);
    mesh.at(2).receive_contents(&post[0]).unwrap();
    for n in [0, 2] {
        assert_eq!(mesh.stored(n, id).access, Access::Retracted);
        assert!(!mesh.disk_holds(n, TAIL));
    }
}

#[test]
fn a_text_that_is_retracted_before_its_commit_is_sent_to_nobody() {
    let mut mesh = Mesh::of(1);
    let draft = mesh.draft(Kind::Post, mesh.operator(0), channel("commons"), None);
    let id = mesh.send(0, draft, TAIL);
    mesh.at(0).append(Entry::Retract { id }).unwrap();
    let written = mesh.at(0).commit().unwrap();
    assert_eq!(written.len(), 2);
    assert!(written.iter().all(|record| record.contents().next().is_none()));
}

#[test]
fn an_owner_retracts_anyones_post_but_nobodys_direct_mail() {
    let mut mesh = Mesh::of(3);
    let ids = [mesh.post(1, "public"), mesh.tell(1, 2, "direct")];
    mesh.meet(0, 1);
    ids.into_iter().for_each(|id| mesh.at(0).append(Entry::Retract { id }).unwrap());
    mesh.gather(&[0, 1, 2]);
    assert_eq!(ids.map(|id| mesh.stored(2, id).access), [Access::Retracted, Access::Open]);
    mesh.assert_level(&[0, 1, 2]);
}

#[test]
fn an_erased_text_of_this_nodes_own_leaves_the_disk() {
    let mut mesh = Mesh::on_disk(1);
    let text = Erasable::put(mesh.at(0).store(), TAIL).unwrap();
    assert_eq!(text.get(mesh.at(0).store()).unwrap().unwrap(), TAIL);
    assert!(mesh.disk_holds(0, TAIL));
    text.erase(mesh.at(0).store()).unwrap();
    assert!(!mesh.disk_holds(0, TAIL));
}

#[test]
fn pruning_frees_this_nodes_disk_for_good_and_takes_nothing_from_others() {
    let mut mesh = Mesh::on_disk(3);
    let old = Vec::from_iter((0..10).map(|_| mesh.post(0, &format!("zq{TAIL} ").repeat(10_000))));
    let (direct, kept) = (mesh.tell(0, 1, "unread"), mesh.post(0, "kept"));
    mesh.meet(0, 1);
    assert_eq!(mesh.search(1, "zq*").len(), 10);
    let pages = |mesh: &mut Mesh| -> u64 {
        mesh.at(1).commit().unwrap();
        mesh.at(1).store().row("PRAGMA page_count", [], |row| row.get(0)).unwrap().unwrap()
    };
    let (before, last) = (pages(&mut mesh), mesh.at(1).mail().last_arrival().unwrap());
    let stored = Vec::from_iter(old.iter().chain([&direct]).map(|&id| mesh.stored(1, id)));
    mesh.at(1).mail().prune(&stored).unwrap();
    mesh.at(1).mail().finish_pruning(0).unwrap();
    assert!(pages(&mut mesh) < before / 2);

    mesh.at(1).rebuild_views().unwrap();
    mesh.meet(0, 1);
    let operator = mesh.operator(1);
    assert!(!mesh.disk_holds(1, TAIL) && !mesh.has(1, old[0]));
    assert_eq!(mesh.at(1).mail().count(List::Unread(Kind::Message), &operator).unwrap(), 0);
    assert_eq!(mesh.at(1).mail().last_arrival().unwrap(), last);
    assert_eq!(mesh.search(1, "kept"), [kept]);
    crate::audit(mesh.at(1).store()).unwrap();

    mesh.meet(1, 2);
    assert_eq!(mesh.stored(2, old[0]).access, Access::Lacking);
    mesh.meet(0, 2);
    assert_eq!(mesh.search(2, "zq*"), old);
    mesh.assert_level(&[0, 2]);
}

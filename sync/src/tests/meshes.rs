//! Leaving one mesh and joining another.

use super::*;

impl Mesh {
    /// Tells the founder, and takes a new key.
    pub fn leave(&mut self, n: usize, secret: u8) {
        self.remove(n, n);
        self.meet(n, 0);
        let start = self.next();
        self.at(n).leave(Identity::lone([secret; 32]), start, 5).unwrap();
        self.nodes[n].exchange = <_>::default();
        self.describe(n);
    }
}

#[test]
fn a_node_that_leaves_keeps_its_mail_and_takes_none_to_its_next_mesh() {
    let mut mesh = Mesh::of(3);
    let (own, others) = (mesh.tell(0, 1, "for this mesh only"), mesh.tell(0, 2, "not for it"));
    mesh.meet(0, 1);
    mesh.at(1).append(Entry::Receipt { id: own, stage: Stage::Received }).unwrap();
    mesh.meet(0, 1);
    mesh.leave(1, 77);
    assert_eq!(mesh.members(0), ["n0", "n2"]);

    let elsewhere = mesh.lone();
    mesh.join(1, elsewhere);
    mesh.settle();
    mesh.at(1).rebuild_views().unwrap();
    assert_eq!(mesh.read(1, own).unwrap(), "for this mesh only");
    assert_eq!(mesh.stored(1, own).stage, Stage::Received);
    assert!(!mesh.has(1, others) && !mesh.has(elsewhere, own));
    assert_eq!(mesh.members(elsewhere), ["n1", "n3"]);
    crate::audit(mesh.at(1).store()).unwrap();
}

#[test]
fn a_node_that_was_last_sent_records_it_could_not_store_keeps_its_mail_when_it_leaves() {
    let mut mesh = Mesh::of(2);
    let id = mesh.tell(0, 1, "kept");
    mesh.meet(0, 1);
    // Each such record uses up a row.
    mesh.at(1).commit().unwrap();
    let key = ed25519_dalek::SigningKey::from_bytes(&mesh.at(0).identity().secret);
    let journal = mesh.journal(0, Lane::MAIL);
    let held = mesh.at(1).journals().tips(journal)[0];
    let parents = vec![held, crate::Tip { seq: 1, hash: crate::id::Hash([0; 32]) }];
    let body = crate::journal::Body { journal, parents, clock: 0, items: Vec::new() };
    assert!(!mesh.at(1).receive(&[Record::sign(&key, body)]).unwrap());

    mesh.at(1).leave(Identity::lone([77; 32]), 999, 0).unwrap();
    assert_eq!(mesh.read(1, id).unwrap(), "kept");
}

#[test]
fn a_node_that_comes_back_asks_again_for_the_texts_that_it_lacks() {
    let mut mesh = Mesh::of(3);
    let id = mesh.post(0, "pruned by one");
    mesh.meet(0, 2);
    let stored = mesh.stored(2, id);
    mesh.at(2).mail().prune(&[stored]).unwrap();
    // So that its rows run ahead of those that it will have next time.
    (0..30).for_each(|_| _ = mesh.post(1, "filler"));
    mesh.meet(1, 2);
    mesh.meet(1, 0);
    assert_eq!(mesh.read(1, id).unwrap(), "pruned by one");
    mesh.leave(1, 77);

    mesh.join(1, 0);
    mesh.cut_all();
    let bare = mesh.records(2, mesh.journal(0, Lane::POSTS));
    assert!(mesh.at(1).receive(&bare).unwrap());
    assert_eq!(mesh.stored(1, id).access, Access::Lacking);
    mesh.meet(1, 0);
    assert_eq!(mesh.read(1, id).unwrap(), "pruned by one");
}

#[test]
fn the_shared_state_of_two_meshes_never_mixes() {
    let mut mesh = Mesh::of(2);
    let (api, critic) =
        (Document::Channel(ChannelId::public(name("api"))), Document::Persona(name("critic")));
    let elsewhere = mesh.lone();
    mesh.set_value(elsewhere, "port", "2");
    mesh.revise(elsewhere, "file/plan", "new\n");
    mesh.at(elsewhere).set(&api, "archived", &false).unwrap();
    for n in [0, 1] {
        mesh.set_value(n, "port", "1");
        mesh.revise(n, "file/plan", "old\n");
        mesh.at(n).set(&api, "archived", &true).unwrap();
        mesh.at(n).set(&critic, "description", &"old").unwrap();
        mesh.meet(0, 1);
    }
    let (post, claim) = (mesh.post(1, "old news"), mesh.bid(1, "deploy"));
    mesh.leave(1, 77);
    mesh.join(1, elsewhere);
    mesh.settle();

    for n in [1, elsewhere] {
        assert!(!mesh.has(n, post));
        let replica = mesh.at(n);
        let writes = replica.values().get("port").unwrap().writes;
        assert_eq!(Vec::from_iter(writes.into_iter().filter_map(|(_, json)| json)), ["2"]);
        let heads = replica.texts().heads("file/plan").unwrap();
        assert_eq!(replica.texts().read(&heads).unwrap().text, "new\n");
        assert_eq!(replica.fields(&api).unwrap().all::<bool>("archived"), [false]);
        assert_eq!(replica.documents("persona").unwrap(), []);
        assert_eq!(replica.claims().get(claim).unwrap(), None);
    }
    mesh.assert_level(&[1, elsewhere]);

    let lines = mesh.at(1).set_aside_after(0, 99).unwrap();
    let lines = lines.iter().map(|(_, it)| serde_json::from_str::<serde_json::Value>(it).unwrap());
    let kinds = Vec::from_iter(lines.map(|line| line["kind"].as_str().unwrap().to_owned()));
    assert_eq!(kinds, ["value", "file", "channel", "persona", "persona", "post"]);
}

#[test]
fn a_lone_nodes_verdicts_count_for_nothing_in_the_mesh_that_it_joins() {
    let mut mesh = Mesh::of(1);
    let node = mesh.lone();
    let claim = mesh.bid(node, "deploy");
    mesh.confirm(node, claim, 7);
    mesh.join(node, 0);
    mesh.settle();
    for n in [0, node] {
        let found = mesh.at(n).claims().get(claim).unwrap().unwrap();
        assert_eq!((found.state, found.fence), (crate::work::ClaimState::Provisional, None));
    }
    mesh.assert_level(&[0, node]);
}

#[test]
fn an_answer_to_another_persons_question_settles_nothing_for_having_been_kept() {
    let mut mesh = Mesh::of(3);
    let question = mesh.write(0, Kind::Ask, mesh.operator(2), "for n2");
    mesh.meet(0, 1);
    let answer = mesh.message(1, Kind::Reply, Some(question));
    mesh.send(1, answer, "from n1");
    mesh.leave(1, 77);
    mesh.join(1, 0);
    mesh.settle();
    assert!(!mesh.stored(1, question).settled);
}

//! Peers that forge, replay, flood or stall.

use ed25519_dalek::SigningKey;

use super::*;
use crate::{
    Tip,
    id::Hash,
    journal::{Body, MAX_TIPS},
};

impl Mesh {
    /// A record for one node's mail journal, signed with the key of a node that may be another.
    fn record(&mut self, author: usize, signer: usize, previous: Option<Tip>) -> Record {
        let key = SigningKey::from_bytes(&self.at(signer).identity().secret);
        let (journal, parents) = (self.journal(author, Lane::MAIL), Vec::from_iter(previous));
        Record::sign(&key, Body { journal, parents, clock: self.next(), items: Vec::new() })
    }

    fn poll(&mut self, n: usize) -> Vec<(NodeId, Frame)> {
        let Node { replica, exchange } = &mut self.nodes[n];
        exchange.poll_transmit(replica, Vec::new(), self.now).unwrap()
    }

    fn requests(&mut self, n: usize) -> Vec<(NodeId, Frame)> {
        Vec::from_iter(self.poll(n).into_iter().filter(|(_, it)| matches!(it, Frame::Want { .. })))
    }

    fn offer(&mut self, from: usize, to: usize, tips: Vec<(Journal, Vec<Tip>)>) {
        self.deliver(self.id(from), self.id(to), &Frame::Announce { tips, links: Vec::new() });
    }

    /// Three level nodes, the last two linked, and an unsent record of the first's.
    fn with_a_record() -> (Self, Record) {
        let mut mesh = Self::of(3);
        mesh.link(1, 2);
        mesh.settle();
        let record = mesh.record(0, 0, None);
        (mesh, record)
    }
}

fn made_up(n: u64) -> Tip {
    Tip { seq: n + 1, hash: Hash(*blake3::hash(&n.to_be_bytes()).as_bytes()) }
}

#[test]
fn a_member_cannot_add_to_anothers_journal_at_either_end_of_a_batch() {
    let (mut mesh, genuine) = Mesh::with_a_record();
    let journal = genuine.journal();
    let forged_last = vec![genuine.clone(), mesh.record(0, 1, Some(genuine.tip()))];
    let forged_first = vec![mesh.record(0, 1, None), mesh.record(0, 0, Some(genuine.tip()))];
    for (records, held) in [(forged_last, 0), (forged_first, 0), (vec![genuine], 1)] {
        mesh.offer(1, 2, vec![(journal, vec![records[records.len() - 1].tip()])]);
        assert_eq!(mesh.requests(2).len(), 1);
        mesh.deliver(mesh.id(1), mesh.id(2), &Frame::Records { journal, records });
        assert_eq!(mesh.at(2).journals().length(journal), held);
    }
}

#[test]
fn a_removed_member_stays_out_when_its_admission_is_replayed_or_made_again() {
    let mut mesh = Mesh::of(2);
    mesh.promote(0, 1);
    let late = mesh.lone();
    let (id, joining) = (mesh.id(late), mesh.admission(late));
    mesh.at(0).admit(joining.clone()).unwrap();
    let admission = mesh.at(0).commit().unwrap().remove(0);
    mesh.at(0).remove(id).unwrap();
    mesh.link(0, 1);
    mesh.settle();
    mesh.deliver(mesh.id(1), mesh.id(0), &Frame::Push(admission));
    mesh.at(1).admit(joining.clone()).unwrap();
    mesh.settle();
    assert_eq!(mesh.members(0), ["n0", "n1"]);
    mesh.assert_level(&[0, 1]);
}

#[test]
fn a_flood_of_offers_draws_a_dozen_requests() {
    // Offers of the roster keep the others waiting.
    for (Lane(first), requests) in [(Lane::MAIL, 12), (Lane::MEMBERS, 4)] {
        let mut mesh = Mesh::of(3);
        mesh.link(1, 2);
        mesh.settle();
        let journals = (first..=255).flat_map(|lane| [0, 1].map(|n| mesh.journal(n, Lane(lane))));
        let tips = journals.map(|journal| (journal, (0..200).map(made_up).collect())).collect();
        mesh.offer(1, 2, tips);
        assert_eq!(mesh.requests(2).len(), requests);
        assert_eq!(mesh.requests(2), []);
    }
}

#[test]
fn a_peer_that_offers_journals_without_end_has_only_so_many_remembered() {
    let (mut mesh, record) = Mesh::with_a_record();
    let strangers =
        (0..10_000).map(|n| Journal { lane: Lane::MAIL, author: NodeId(made_up(n).hash.0) });
    let offers = strangers.chain([record.journal()]).map(|journal| (journal, vec![record.tip()]));
    mesh.offer(1, 2, offers.collect());
    assert_eq!(mesh.requests(2), []);

    // That costs no other peer its hearing.
    mesh.link(0, 2);
    mesh.offer(0, 2, vec![(record.journal(), vec![record.tip()])]);
    assert_eq!(mesh.requests(2).len(), 1);
}

#[test]
fn a_flood_of_requests_draws_a_bounded_answer() {
    let mut mesh = Mesh::of(2);
    (0..20).for_each(|_| _ = mesh.say(0, &"x".repeat(100_000)));
    mesh.link(0, 1);
    mesh.poll(0);
    let journal = mesh.journal(0, Lane::MAIL);
    let want = Frame::Want { journal, tip: mesh.at(0).journals().tips(journal)[0], have: vec![] };
    (0..1_000).for_each(|_| mesh.deliver(mesh.id(1), mesh.id(0), &want));
    let sizes = Vec::from_iter(mesh.poll(0).iter().map(|(_, it)| crate::store::pack(it).len()));
    assert_eq!(sizes.len(), 24);
    assert!(sizes.iter().all(|&size| (256 << 10..356 << 10).contains(&size)), "{sizes:?}");
}

#[test]
fn a_journal_takes_only_so_many_forks() {
    let (mut mesh, record) = Mesh::with_a_record();
    for _ in 0..3 * MAX_TIPS {
        let fork = mesh.record(0, 0, None);
        mesh.deliver(mesh.id(1), mesh.id(2), &Frame::Push(fork));
    }
    assert_eq!(mesh.at(2).journals().tips(record.journal()).len(), MAX_TIPS);
}

#[test]
fn a_peer_that_never_answers_loses_its_turn_to_one_that_does() {
    let (mut mesh, record) = Mesh::with_a_record();
    let offer = vec![(record.journal(), vec![record.tip()])];
    mesh.offer(1, 2, offer.clone());
    assert_eq!(mesh.requests(2)[0].0, mesh.id(1));
    mesh.link(0, 2);
    mesh.offer(0, 2, offer);
    assert_eq!(mesh.requests(2), []);
    mesh.now += Duration::from_secs(30);
    assert_eq!(mesh.requests(2)[0].0, mesh.id(0));
}

#[test]
fn a_peer_that_is_only_slow_is_asked_again_and_heard_when_it_answers() {
    let (mut mesh, record) = Mesh::with_a_record();
    let journal = record.journal();
    mesh.offer(1, 2, vec![(journal, vec![record.tip()])]);
    for asked in [1, 0, 1, 0] {
        assert_eq!(mesh.requests(2).len(), asked);
        mesh.now = mesh.nodes[2].exchange.poll_timeout().unwrap();
    }
    mesh.deliver(mesh.id(1), mesh.id(2), &Frame::Records { journal, records: vec![record] });
    assert_eq!(mesh.at(2).journals().length(journal), 1);
}

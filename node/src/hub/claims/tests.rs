use tabmesh_protocol::{
    Code,
    reply::{self, ClaimStatus},
    request::{self, Resources},
};
use tabmesh_sync::{
    Frontier, ViewChange,
    roster::Lease,
    work::{ClaimField, Ending, Entry},
};

use super::*;
use crate::hub::{
    caller::Caller,
    error::Result,
    event::Event,
    outcome::Outcome,
    testing::*,
    wire::{Frame, Note},
};

struct Rig {
    cx: Context,
    peers: Peers,
    claims: Claims,
}

impl Rig {
    fn new() -> Self {
        let mut rig = Self { cx: context(), peers: Peers::default(), claims: Claims::default() };
        (1..=2).for_each(|number| _ = add_agent(&mut rig.cx, number));
        rig.settle();
        rig
    }

    /// With a linked peer as the arbiter.
    fn beside_an_arbiter() -> (Self, NodeId) {
        let mut rig = Self::new();
        let laptop = add_member(&mut rig.cx, "laptop");
        rig.peers.handle_link_up(&mut rig.cx, laptop).unwrap();
        rig.arbiter("laptop", false);
        (rig, laptop)
    }

    fn settle(&mut self) {
        loop {
            self.claims.poll(&mut self.cx, &self.peers).unwrap();
            for event in events(&mut self.cx) {
                match event {
                    Event::View(ViewChange::Claim(id)) => self.claims.handle_claim_change(id),
                    Event::View(_) => self.claims.mark_dirty(),
                    _ => {}
                }
            }
            if !self.claims.is_dirty() {
                return;
            }
        }
    }

    fn pass(&mut self, time: Duration) {
        pass(&mut self.cx, time);
        self.settle();
    }

    fn arbiter(&mut self, node: &str, force: bool) -> reply::Arbiter {
        let (caller, call) =
            (operator(&self.cx), request::Arbiter { node: Some(node.into()), force });
        let reply = reply(self.claims.arbiter(&mut self.cx, &self.peers, &caller, &call));
        self.settle();
        reply
    }

    fn bid(&mut self, holder: u64, name: &str, confirmed: bool) -> Wait {
        let caller = Caller { party: agent(holder), ..operator(&self.cx) };
        let resources = Resources { names: vec![name.into()], ..Resources::default() };
        wait(self.claims.claim(
            &mut self.cx,
            &self.peers,
            &caller,
            &request::Claim { resources, confirmed },
        ))
    }

    fn verdict(&mut self, bid: &Wait, is_late: bool) -> Result<Outcome<Wait>> {
        self.settle();
        let outcome = self.claims.poll_wait(&mut self.cx, &self.peers, bid, is_late);
        self.claims.handle_request_ended(operator(&self.cx).client);
        outcome
    }

    fn held(&self) -> Vec<(ClaimStatus, Option<u64>)> {
        let all = self.claims.list(&self.cx, &self.peers, &agent(0), &Resources::default());
        all.unwrap().iter().map(|claim| (claim.status, claim.fence)).collect()
    }

    fn only_claim(&self) -> ClaimId {
        self.cx.replica.claims().all().unwrap()[0].1.id
    }

    /// Writes the arbiter's verdict, as if it had come from there.
    fn confirm(&mut self) {
        let (id, me) = (self.only_claim(), self.cx.me());
        self.cx
            .replica
            .add_to_claim(id, ClaimField::Confirm { mesh: me, fence: 1, opener: me })
            .unwrap();
        self.settle();
    }

    fn hear(&mut self, peer: NodeId, note: Note) {
        self.claims.handle_note(peer, Frontier::default(), note);
        self.settle();
    }

    fn notes(&mut self) -> Vec<Note> {
        let notes = frames(&mut self.cx).into_iter().filter_map(|(_, frame)| match frame {
            Frame::Arbiter(_, note) => Some(note),
            _ => None,
        });
        notes.collect()
    }
}

#[test]
fn of_two_bids_the_earlier_wins_and_the_other_gets_a_refusal_and_never_a_notice() {
    let mut rig = Rig::new();
    let [first, second] = [1, 2].map(|holder| rig.bid(holder, "deploy", false));
    let loser = rig.claims.bids[&operator(&rig.cx).client];
    assert_eq!(refusal(rig.verdict(&second, false)), Code::Conflict);
    assert_eq!(reply::<Vec<reply::Claim>>(rig.verdict(&first, false))[0].fence, Some(1));
    rig.cx.replica.add_to_claim(loser, ClaimField::End(Ending::Lapsed)).unwrap();
    rig.settle();
    assert!(notices(&rig.cx, &agent(2)).is_empty());

    let id = rig.only_claim();
    rig.cx.replica.add_to_claim(id, ClaimField::End(Ending::Lapsed)).unwrap();
    rig.settle();
    assert!(notices(&rig.cx, &agent(1))[0].contains("lost your claim on deploy"));
}

#[test]
fn a_silent_arbiter_means_a_provisional_claim_or_none() {
    let (mut rig, _) = Rig::beside_an_arbiter();
    let bid = rig.bid(1, "deploy", true);
    assert!(matches!(rig.verdict(&bid, false), Ok(Outcome::Pending)));
    assert_eq!(refusal(rig.verdict(&bid, true)), Code::Unreachable);
    assert!(rig.cx.replica.claims().all().unwrap().is_empty());
    let bid = rig.bid(1, "deploy", false);
    rig.verdict(&bid, true).unwrap();
    assert_eq!(rig.held(), [(ClaimStatus::Provisional, None)]);
}

#[test]
fn a_lease_is_renewed_after_a_third_and_counts_from_when_the_renewal_was_sent() {
    let ((mut rig, laptop), lease) = (Rig::beside_an_arbiter(), Lease::DEFAULT.current);
    rig.pass(lease);
    rig.bid(1, "deploy", false);
    rig.confirm();
    let [Note::Renew(sent)] = rig.notes()[..] else { panic!("no renewal") };
    rig.pass(lease / 3 - SECOND);
    for (from, sent) in [(rig.cx.me(), sent), (laptop, sent + lease)] {
        rig.hear(from, Note::Renewed(sent));
        assert_eq!(rig.held(), [(ClaimStatus::Provisional, None)]);
    }
    rig.hear(laptop, Note::Renewed(sent));
    assert!(
        rig.notes().is_empty() && rig.claims.next_wake(Duration::ZERO) == Some(sent + lease / 3)
    );
    rig.pass(SECOND);
    assert!(matches!(rig.notes()[..], [Note::Renew(_)]));

    rig.pass(lease - lease / 50 - lease / 3 - SECOND);
    assert_eq!(rig.held(), [(ClaimStatus::Confirmed, Some(1))]);
    rig.pass(SECOND);
    assert_eq!(rig.held(), [(ClaimStatus::Provisional, None)]);
}

#[test]
fn a_longer_lease_is_not_used_while_a_member_may_believe_a_shorter() {
    let (mut rig, _) = Rig::beside_an_arbiter();
    for seconds in [5, 60] {
        rig.cx.config.lease = seconds * SECOND;
        assert!(crate::hub::lease::announce(&mut rig.cx).unwrap());
    }
    rig.bid(1, "deploy", false);
    rig.confirm();
    assert_eq!(rig.held()[0].0, ClaimStatus::Confirmed);
    rig.pass(5 * SECOND);
    assert_eq!(rig.held()[0].0, ClaimStatus::Provisional);
}

#[test]
fn after_a_takeover_nothing_is_confirmed_until_each_member_is_heard_or_its_own_lease_is_over() {
    for is_heard in [true, false] {
        let (mut rig, _) = Rig::beside_an_arbiter();
        rig.cx.config.lease = 5 * SECOND;
        let server = add_member(&mut rig.cx, "server");
        rig.peers.handle_link_up(&mut rig.cx, server).unwrap();
        let obstacle = rig.arbiter("desk", true).obstacle.unwrap();
        assert!(obstacle.contains("heard from server, or after a lease of 900 s"), "{obstacle}");
        rig.bid(1, "deploy", false);
        rig.pass(Lease::DEFAULT.current - SECOND);
        assert_eq!(rig.held(), [(ClaimStatus::Provisional, None)]);
        assert!(matches!(rig.notes()[..], [Note::Barrier]));
        if is_heard {
            rig.hear(server, Note::BarrierPassed)
        } else {
            rig.pass(SECOND)
        }
        assert_eq!(rig.held(), [(ClaimStatus::Confirmed, Some((1 << 32) + 1))]);
    }
}

/// A record that changes no view marks nothing dirty, and may be the one that it lacks.
#[test]
fn only_an_arbiter_that_lacks_earlier_records_looks_again_in_every_step() {
    let mut elsewhere = Rig::new();
    elsewhere.bid(1, "deploy", false);
    let after = elsewhere.cx.replica.frontier().unwrap();
    for is_arbiter in [true, false] {
        let (mut rig, laptop) = Rig::beside_an_arbiter();
        let (me, term) = (rig.cx.me(), rig.cx.replica.claims().term().unwrap());
        let arbiter = if is_arbiter { me } else { laptop };
        let term = ArbiterTerm { epoch: term.epoch + 1, arbiter, after: after.clone(), ..term };
        rig.cx.replica.append_work(Entry::Term { mesh: me, term }).unwrap();
        rig.settle();
        assert_eq!(rig.claims.is_behind, is_arbiter);
        // What the recovery file keeps must not name records that are lost with the store.
        assert_eq!(latest_term(&rig.cx).unwrap().after, Frontier::default());
    }
}

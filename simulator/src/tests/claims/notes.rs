//! The queue of notes that wait for the records which their sender had.

use tabmesh_sync::{Frontier, Journal, Lane};

use super::{NOTE, PRESENT, ROLL_CALL, claim};
use crate::{
    tests::story::{MOMENT, Simulation, story},
    world::Host,
};

/// Sends n0 roll calls from a peer that holds a record of n1's which n0 lacks.
fn call_ahead(s: &mut Simulation, from: Host, count: usize) {
    let journal = Journal { lane: Lane::WORK, author: s.id(1) };
    let frontier = vec![(journal, s.world.replica(1).journals().tips(journal)[0])];
    (0..count).for_each(|_| s.forge(0, from, (NOTE, &frontier, ROLL_CALL)));
    s.run_for(MOMENT);
}

fn behind(script: impl Fn(&mut Simulation)) {
    story(3, |s| {
        s.fall_behind(0, 1);
        script(s)
    });
}

fn answers(s: &Simulation) -> [usize; 2] {
    [1, 2].map(|peer| s.notes(0, peer, PRESENT).len())
}

#[test]
fn a_note_is_read_only_once_its_senders_records_have_come_and_holds_up_no_other() {
    behind(|s| {
        call_ahead(s, 1, 1);
        s.forge(0, 2, (NOTE, Frontier::default(), ROLL_CALL));
        s.spread(0, claim(&["src"]));
        assert_eq!(answers(s), [0, 1]);
        s.heal();
        assert_eq!(answers(s), [1, 1]);
    });
}

#[test]
fn at_most_64_notes_of_one_peer_wait_and_they_push_out_no_others() {
    behind(|s| {
        call_ahead(s, 2, 3);
        call_ahead(s, 1, 70);
        s.heal();
        assert_eq!(answers(s), [64, 3]);
    });
}

#[test]
fn a_peers_notes_end_with_its_link() {
    behind(|s| {
        call_ahead(s, 1, 1);
        call_ahead(s, 2, 1);
        s.world.sever(0, 2);
        s.heal();
        assert_eq!(answers(s), [1, 0]);
    });
}

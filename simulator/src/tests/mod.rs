mod chatter;
mod claims;
mod delivery;
mod endings;
mod exceptions;
mod membership;
mod people;
mod stalls;
mod store;
pub mod story;
mod tasks;
mod upgrade;

use std::time::Duration;

use crate::{Detail, run, run_many, scenarios::crowd};

#[test]
fn every_check_holds_through_every_fault() {
    // Any 300 will do that hold each case below. The rarest comes in about one seed of 170.
    let (coverage, failures) = run_many(300..600, 1, false);
    assert!(failures.is_empty(), "{:?}", failures[0]);
    // A workload that drifts into doing nothing would pass every check.
    for what in [
        "accepted person's mail given",
        "answer given without consent",
        "consent withdrawn",
        "erasure checked",
        "forged agent",
        "forged keys",
        "forged mail",
        "forged marks",
        "forged roster",
        "forged verdicts",
        "mail held for consent",
        "message pruned",
        "post after a drop",
        "promotion",
        "removal heard of",
        "store searched for another's mail",
        "two removed each other",
        "claim lapsed",
        "claim lost",
        "compare-and-set",
        "conflict in the store",
        "crash between effects",
        "cycle broken",
        "file merged",
        "file with a conflict",
        "hand-over",
        "post taken",
        "power cut before a flush",
        "question unheeded",
        "race",
        "race in a partition",
        "step of a superseded arbiter",
        "takeover",
        "task finished twice",
        "disturbance in mid-flight",
        "empty store",
        "forwarded request",
        "join",
        "join refused for another's agent",
        "late post refused",
        "leave",
        "message given",
        "message repeated",
        "one name made twice",
        "removal",
        "restore",
        "restore on a new machine",
        "run, with an agent moved",
        "unknown entry",
    ] {
        assert!(coverage.contains_key(what), "no seed had a {what}: {coverage:#?}");
    }
}

#[test]
fn one_seed_gives_one_timeline_byte_for_byte() {
    let timelines = || Vec::from_iter((0..8).map(|seed| run(seed, Detail::Wire).unwrap()));
    // Another thread has other hash keys, so any order that rests on them would show.
    let (here, there) = (timelines(), std::thread::spawn(timelines).join().unwrap());
    assert!(here == there);
    assert!(here.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn what_a_message_costs_each_node_does_not_grow_with_the_mesh() {
    let [small, large] = [4, 12].map(|nodes| crowd::run(0, nodes).unwrap());
    let each = |figures: &crowd::Figures| figures.bytes_per_message / (figures.nodes as u64 - 1);
    assert!(each(&large) <= each(&small) * 5 / 4, "{small}\n{large}");
    assert!(large.heal < Duration::from_secs(2), "{large}");
}

//! The checks' own exceptions cover no more than they should.

use tabmesh_protocol::request::{Remove, StoreSet};
use tabmesh_sync::Lane;

use super::story::{Simulation, story};
use crate::world::{Host, Written};

fn write(s: &mut Simulation, host: Host) -> Written {
    s.spread(host, StoreSet { key: "key".into(), ..Default::default() });
    s.world.written(host, Lane::WORK)
}

#[test]
fn a_lost_store_excuses_only_the_records_that_it_alone_held() {
    story(2, |s| {
        let shared = write(s, 1);
        s.isolate(1);
        let (alone, anothers) = (write(s, 1), write(s, 0));
        s.world.replace_store(1, false);
        s.heal();
        let all = [shared, alone, anothers, write(s, 1)];
        assert_eq!(all.map(|it| s.world.may_be_lost(it)), [false, true, false, false]);
    });
}

#[test]
fn a_removal_excuses_only_what_reached_no_other_member() {
    story(3, |s| {
        s.isolate(0);
        let unseen_by_the_remover = write(s, 1);
        s.isolate(1);
        let unseen_by_all = write(s, 1);
        s.ok(0, Remove { node: "n1".into() });
        let all = [unseen_by_the_remover, unseen_by_all, write(s, 0)];
        assert_eq!(all.map(|it| s.world.may_be_lost(it)), [false, true, false]);
    });
}

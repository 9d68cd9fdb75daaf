//! A removal looks forward.

use tabmesh_protocol::{
    Code,
    request::{Arbiter, Claims, Promote, Remove, StoreGet, StoreSet, TaskAdd, TaskList},
};

use super::{claim, post, send};
use crate::tests::story::{SECOND, story};

fn remove(node: &str) -> Remove {
    Remove { node: node.into() }
}

#[test]
fn a_removal_by_a_node_that_was_out_of_touch_takes_back_no_words_and_no_fence() {
    story(3, |s| {
        s.isolate(0);
        s.spread(1, Arbiter { node: None, force: true });
        let fence = s.spread(2, claim("first"))[0].fence.unwrap();
        let ids =
            [s.spread(1, post("commons", "said")).ids[0], s.spread(1, send("operator", "said")).id];
        let task = s.spread(1, TaskAdd { title: "work".into(), ..Default::default() }).id;
        s.spread(1, StoreSet { key: "key".into(), value: 7.into(), ..Default::default() });
        s.ok(0, remove("n1"));
        s.heal();
        s.run_for(30 * SECOND);
        for host in [0, 2] {
            assert!(!s.world.replica(host).members().contains(s.id(1)));
            assert_eq!(ids.map(|id| s.world.replica(host).mail().body(id).unwrap()), ["said"; 2]);
            assert_eq!(s.ok(host, TaskList::default())[0].id, task);
            assert_eq!(s.ok(host, StoreGet { key: "key".into() }).value, 7);
        }
        assert!(fence > 1 << 32 && s.ok(0, claim("second"))[0].fence.unwrap() > fence);
    });
}

#[test]
fn a_removed_owner_that_answers_in_kind_takes_back_nothing_that_its_remover_said() {
    story(2, |s| {
        let other = s.colleague(0);
        s.spread(0, Promote { who: "n2".into() });
        s.isolate(other);
        let id = s.spread(1, post("commons", "said")).ids[0];
        s.isolate(1);
        s.ok(1, remove("n2"));
        s.ok(other, remove("n1"));
        s.heal();
        s.run_for(30 * SECOND);
        assert_eq!(s.world.replica(0).mail().body(id).unwrap(), "said");
    });
}

#[test]
fn what_a_node_writes_after_every_member_has_heard_of_its_removal_reaches_none() {
    story(2, |s| {
        let other = s.colleague(0);
        s.isolate(other);
        s.spread(0, remove("n2"));
        let id = s.ok(other, post("commons", "too late")).ids[0];
        s.heal();
        s.run_for(30 * SECOND);
        assert_eq!([0, 1].map(|host| s.world.replica(host).mail().get(id).unwrap()), [None, None]);
    });
}

#[test]
fn a_removed_members_claims_end_with_the_removal_even_where_the_arbiter_is_out_of_reach() {
    story(2, |s| {
        let other = s.colleague(0);
        s.spread(other, claim("deploy"));
        s.refused(1, claim("deploy"), Code::Conflict, "is held by operator@n2");
        s.isolate(0);
        s.ok(1, remove("n2"));
        assert_eq!(s.ok(1, Claims::default()), []);
        s.heal();
        assert!(s.ok(1, claim("deploy"))[0].fence.is_some());
    });
}

#[test]
fn a_newcomer_learns_of_a_member_that_alone_vouches_for_the_last_acts_of_its_removed_inviter() {
    story(3, |s| {
        let other = s.colleague(0);
        s.isolate(other);
        s.isolate(0);
        s.spread(1, Promote { who: "n3".into() });
        s.ok(0, remove("n1"));
        s.heal();
        s.run_for(30 * SECOND);
        let new = s.colleague(0);
        s.run_for(SECOND);
        assert!(s.world.replica(new).members().contains(s.id(2)));
    });
}

//! `claim`, `release` and `claims`, with the arbiter at hand.

use tabmesh_protocol::{
    Code, limits,
    reply::{self, ClaimStatus},
    request::{Claim, Claims, Release, Resources, Run, Stop},
};
use tabmesh_sync::Lane;

use super::{claim, confirmed, live, paths, release};
use crate::tests::story::{SECOND, assert_says, story};

fn resources(claims: Vec<reply::Claim>) -> Vec<String> {
    claims.into_iter().map(|claim| claim.resource).collect()
}

#[test]
fn a_claim_names_plain_paths_or_names_up_to_a_limit() {
    story(1, |s| {
        s.refused(0, claim(&[]), Code::Usage, "no path or name was given");
        s.refused(0, release(&[]), Code::Usage, "no path or name was given");
        s.refused(0, claim(&["a/../b"]), Code::Invalid, "a/../b is not a plain path");
        let bad_name = Resources { names: vec!["a b".into()], ..Default::default() };
        s.refused(0, Claim { resources: bad_name, confirmed: false }, Code::Invalid, "a b");

        let longest = "x".repeat(limits::CLAIM - "path/c0ffee//".len());
        s.refused(0, claim(&[&format!("{longest}x")]), Code::TooLarge, "at most 256 KiB");
        assert_eq!(s.ok(0, claim(&[&longest, &longest])).len(), 1);
    });
}

#[test]
fn a_claim_shows_its_holder_node_repository_and_fence() {
    story(2, |s| {
        let ann = s.agent(1, "ann");
        s.spread(0, claim(&["docs"]));
        let expected = reply::Claim {
            project: Some("c0ffee".into()),
            resource: "src".into(),
            repository: Some("c0ffee".into()),
            holder: "ann".into(),
            node: "n1".into(),
            status: ClaimStatus::Confirmed,
            fence: Some(2),
            you: true,
            task: None,
            actions: Default::default(),
        };
        assert_eq!(s.spread(ann, claim(&["src"])), vec![expected.clone()]);
        let seen = s.ok(0, Claims { resources: paths(&["src/a.rs", "src/b.rs"]) });
        assert_eq!(seen, [reply::Claim { you: false, ..expected }]);
        assert_eq!(resources(s.ok(0, Claims::default())), ["docs", "src"]);
    });
}

#[test]
fn claiming_again_bids_only_for_what_is_lacking() {
    story(1, |s| {
        let fences =
            |claims: Vec<reply::Claim>| Vec::from_iter(claims.iter().flat_map(|it| it.fence));
        s.ok(0, claim(&["src"]));
        let records = s.records(0, Lane::WORK);
        assert_eq!(fences(s.ok(0, claim(&["src"]))), [1]);
        assert_eq!(fences(s.ok(0, confirmed(&["src"]))), [1]);
        assert_eq!(s.records(0, Lane::WORK), records);
        assert_eq!(fences(s.ok(0, claim(&["src", "src/a.rs", "docs"]))), [1, 2, 2]);
    });
}

#[test]
fn a_claim_that_overlaps_anothers_takes_nothing_and_names_the_holder() {
    story(2, |s| {
        let ann = s.agent(0, "ann");
        s.spread(ann, claim(&["src/lib"]));
        for path in ["src", "src/lib", "src/lib/a.rs"] {
            let why = "src/lib is held by ann on n0; nothing was claimed; ask ann to release it";
            s.refused(1, claim(&["docs", path]), Code::Conflict, why);
        }
        assert_eq!(s.records(1, Lane::WORK), 0, "a node that is level need not ask");
        assert_eq!(s.take(1, "src/library"), ClaimStatus::Confirmed);
    });
}

#[test]
fn a_holder_can_release_a_part_of_a_claim_and_then_the_rest() {
    story(2, |s| {
        let ann = s.agent(1, "ann");
        s.ok(ann, claim(&["a", "b/x", "b/y"]));
        assert_eq!(resources(s.spread(ann, release(&["b", "b/x"]))), ["b/x", "b/y"]);
        assert_eq!(s.claims(0), ["a ann confirmed"]);
        assert_eq!(s.ok(ann, release(&["b"])), []);
        let id = live(&s.world, 0)[0].id;
        s.spread(ann, release(&["a"]));
        assert!(s.world.replica(0).claims().get(id).unwrap().unwrap().ending.is_some());
        assert!(s.notices_to_agent(ann).is_empty() && s.notices_to_operator(1).is_empty());
    });
}

#[test]
fn releasing_all_frees_only_the_callers_claims() {
    story(1, |s| {
        let ann = s.agent(0, "ann");
        s.ok(ann, claim(&["a", "b"]));
        s.ok(0, claim(&["c"]));
        assert_eq!(resources(s.ok(ann, Release { all: true, ..release(&[]) })), ["a", "b"]);
        assert_eq!(s.claims(0), ["c operator confirmed"]);
    });
}

#[test]
fn a_file_cannot_be_released_out_of_a_claimed_folder_unless_it_was_claimed_too() {
    story(1, |s| {
        s.ok(0, claim(&["src"]));
        let why = "you hold src/a.rs as a part of src; release src";
        s.refused(0, release(&["src/a.rs"]), Code::Invalid, why);
        s.ok(0, claim(&["src/a.rs"]));
        assert_eq!(resources(s.ok(0, release(&["src/a.rs"]))), ["src/a.rs"]);
    });
}

#[test]
fn anothers_claim_is_released_only_by_the_person_of_its_node_who_names_it_exactly() {
    story(2, |s| {
        let (ann, bob) = (s.agent(0, "ann"), s.agent(0, "bob"));
        s.agent(1, "eve");
        s.spread(ann, claim(&["src/lib", "docs"]));
        let why =
            "held by ann on n0; only its holder can release it, or the person whose machine n0 is";
        s.refused(bob, release(&["src/lib"]), Code::Conflict, why);
        s.refused((0, "bob"), release(&["src/lib"]), Code::Conflict, why);
        s.refused((1, "eve"), release(&["src/lib"]), Code::Conflict, why);
        s.refused(0, release(&["src"]), Code::Conflict, why);
        s.refused(0, release(&["src/lib/a.rs"]), Code::Conflict, why);
        assert_eq!(resources(s.ok(0, release(&["src/lib"]))), ["src/lib"]);
        assert_eq!(s.claims(0), ["docs ann confirmed"]);
        let notice = "You have lost your claim on src/lib: a person has released it.";
        assert_says(s.notices_to_agent(ann), &[notice]);
    });
}

#[test]
fn a_running_agents_claim_ends_with_it_and_one_made_while_it_was_stopped_does_not() {
    story(2, |s| {
        let (ann, bob) = (s.agent(1, "ann"), s.agent(1, "bob"));
        s.ok(ann, claim(&["a"]));
        s.ok(bob, claim(&["b"]));
        s.spread(1, Stop { name: "ann".into() });
        s.ok((1, "ann"), claim(&["c"]));
        s.restart_and_link(1);
        assert_eq!(s.claims(0), ["b bob confirmed", "c ann confirmed"]);
        assert!(s.notices_to_agent(ann).is_empty());

        // It runs, but elsewhere.
        let (name, command) = ("bob".into(), vec!["cat".into()]);
        s.ok(0, Run { name, command, takeover: true, ..Default::default() });
        s.run_for(SECOND);
        assert_eq!(s.claims(0), ["c ann confirmed"]);
    });
}

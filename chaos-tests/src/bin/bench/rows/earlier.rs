//! Bulk posts and catching up, in this build and in an earlier one, measured in turns.

use std::{path::Path, time::Duration};

use tabmesh_chaos_tests::{Host, Lan, await_links, tabmesh};

use crate::{
    commons,
    report::{Finding, count},
    timing::{in_turns, run},
};

const ROUNDS: usize = 3;

pub fn measure(posts: usize, earlier: &Path) -> Vec<Finding> {
    let [ours, theirs] = [&tabmesh(), earlier].map(pair);
    let compare = |measure: String, sample: fn(&[Host; 2], usize) -> Duration| {
        let [ours, theirs] =
            in_turns(ROUNDS, [&mut |_| sample(&ours, posts), &mut |_| sample(&theirs, posts)]);
        Finding::new(&measure, ours.median(), "the earlier build", theirs.median()).at_most(1.25)
    };
    vec![
        compare(format!("{} posts by `post --lines`, seen on a second host", count(posts)), post),
        compare(format!("Catching up on {} posts", count(posts)), catch_up),
    ]
}

fn pair(binary: &Path) -> [Host; 2] {
    let lan = Lan::default();
    let hosts = ["desk", "laptop"].map(|name| lan.host(name).with_binary(binary));
    hosts[1].join(&hosts[0]);
    await_links(&hosts.each_ref());
    hosts
}

fn post([desk, laptop]: &[Host; 2], posts: usize) -> Duration {
    let bodies = commons::bodies(posts);
    let (began, _) = commons::post_lines(laptop, &bodies);
    let took = commons::caught_up(desk, laptop).duration_since(began);
    commons::check(desk, &bodies);
    took.expect("a steady clock")
}

fn catch_up([desk, laptop]: &[Host; 2], posts: usize) -> Duration {
    let bodies = commons::bodies(posts);
    desk.ok(&["down"]);
    commons::post_lines(laptop, &bodies);
    let (began, _) = run(desk, &mut desk.verb(&["up"]));
    let took = commons::caught_up(desk, laptop).duration_since(began);
    commons::check(desk, &bodies);
    took.expect("a steady clock")
}

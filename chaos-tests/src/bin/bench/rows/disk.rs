//! How much a home grows with each post, on whichever of two hosts it grows more, and how much
//! `prune` gives back.

use tabmesh_chaos_tests::{Host, Lan, await_links};

use crate::{
    commons::{self, BODY},
    report::{Figure, Finding, count},
    roles::crowd,
    timing::{moment_of, run},
};

/// Posts that are made one at a time share no signature.
const SINGLES: usize = 3_000;

pub fn measure(posts: usize) -> Vec<Finding> {
    let in_bulk = growth(posts, |host, bodies| _ = commons::post_lines(host, bodies));
    let singly =
        growth(SINGLES.min(posts), |host, bodies| _ = crowd::send(host, 1, "#commons", bodies));
    let against_body = |measure, each| {
        Finding::new(measure, each, "its body", Figure::new(BODY as f64, " B")).at_most(5.0)
    };
    vec![
        against_body("Disk for each post by `post --lines`, with its index", in_bulk),
        against_body("The same for posts made one at a time", singly),
    ]
}

pub fn pruned(messages: usize) -> Vec<Finding> {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let (_, writing) = commons::post_lines(&laptop, &commons::bodies(messages));
    moment_of(|| laptop.status().peers[0].backlog == 0);
    let before = bytes_at_rest(&desk);
    let (_, pruning) = run(&desk, &mut desk.verb(&["prune", "--before", "now"]));
    assert!(commons::latest(&desk, 1).is_empty(), "the posts must be gone");
    let [after, before] = [bytes_at_rest(&desk), before].map(|it| Figure::new(it / 1e6, " MB"));
    let measure = format!("A home of {} messages after `prune`", count(messages));
    vec![
        Finding::new(&measure, after, "before", before).at_most(0.5),
        Finding::new(
            "Pruning them",
            Figure::seconds(pruning),
            "writing them",
            Figure::seconds(writing),
        ),
    ]
}

fn growth(posts: usize, post: impl FnOnce(&Host, &[String])) -> Figure {
    let hosts = Lan::mesh(["desk", "laptop"]);
    let [desk, laptop] = &hosts;
    let before = hosts.each_ref().map(bytes_at_rest);
    await_links(&[desk, laptop]);
    let bodies = commons::bodies(posts);
    post(laptop, &bodies);
    commons::caught_up(desk, laptop);
    // This searches too, so the index is there.
    hosts.iter().for_each(|host| commons::check(host, &bodies));

    let growths = hosts.iter().zip(before).map(|(host, before)| bytes_at_rest(host) - before);
    Figure::new(growths.fold(0.0, f64::max) / posts as f64, " B")
}

/// With the node stopped, so that its write-ahead log counts the same before and after.
fn bytes_at_rest(host: &Host) -> f64 {
    host.ok(&["down"]);
    let bytes = host.sh("du -s --block-size=1 \"$TABMESH_HOME\" | cut -f 1");
    host.ok(&["up"]);
    bytes.trim().parse().expect("a number")
}

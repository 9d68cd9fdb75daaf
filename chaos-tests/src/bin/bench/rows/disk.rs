//! How much a home grows with each post, on whichever of two hosts it grows more.

use tabmesh_chaos_tests::{Host, Lan, await_links};

use crate::{
    commons::{self, BODY},
    report::{Figure, Finding},
};

pub fn measure(posts: usize) -> Vec<Finding> {
    let hosts = Lan::mesh(["desk", "laptop"]);
    let [desk, laptop] = &hosts;
    let before = hosts.each_ref().map(bytes_at_rest);
    await_links(&[desk, laptop]);
    let bodies = commons::bodies(posts);
    commons::post_lines(laptop, &bodies);
    commons::caught_up(desk, laptop);
    // This searches too, so the index is there.
    hosts.iter().for_each(|host| commons::check(host, &bodies));

    let growths = hosts.iter().zip(before).map(|(host, before)| bytes_at_rest(host) - before);
    let each = Figure::new(growths.fold(0.0, f64::max) / posts as f64, " B");
    let body = Figure::new(BODY as f64, " B");
    vec![Finding::new("Disk for each post, with its index", each, "its body", body).at_most(5.0)]
}

/// With the node stopped, so that its write-ahead log counts the same before and after.
fn bytes_at_rest(host: &Host) -> f64 {
    host.ok(&["down"]);
    let bytes = host.sh("du -s --block-size=1 \"$TABMESH_HOME\" | cut -f 1");
    host.ok(&["up"]);
    bytes.trim().parse().expect("a number")
}

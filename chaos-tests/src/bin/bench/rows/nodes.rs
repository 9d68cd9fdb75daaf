//! A large mesh against one of two. Each node posts its share of some bodies that are too large
//! for overhead to matter and too random to compress, and each host counts what it receives.

use std::{
    iter, thread,
    time::{Duration, SystemTime},
};

use rand::{RngExt, distr::Alphanumeric};
use tabmesh_chaos_tests::{Host, Lan};

use crate::{
    commons,
    report::{Figure, Finding},
    timing::moment_of,
};

/// It must fit in one argument of a command.
const BODY: usize = 120_000;
/// For the traffic of joining to end, and for late copies of a body to arrive.
const SETTLING: Duration = Duration::from_secs(2);
const ABOUT_ONCE: f64 = 1.25;

pub fn measure(nodes: usize) -> Vec<Finding> {
    let [(copies, time), (copies_of_two, time_of_two)] = [nodes, 2].map(|size| spread(size, nodes));
    let traffic = format!("{nodes} nodes: bytes received for each byte of body");
    let convergence = format!("{nodes} nodes: until all show all of {nodes} large posts");
    vec![
        Finding::new(&traffic, copies, "2 nodes", copies_of_two).at_most(ABOUT_ONCE),
        Finding::new(&convergence, time, "2 nodes", time_of_two),
    ]
}

/// The most that any host received, as a multiple of the others' bodies; and the time taken.
fn spread(nodes: usize, posts: usize) -> (Figure, Figure) {
    let hosts = mesh(nodes);
    let body = || rand::rng().sample_iter(Alphanumeric).map(char::from).take(BODY).collect();
    let mut bodies: Vec<String> = iter::repeat_with(body).take(posts).collect();
    thread::sleep(SETTLING);
    let before = Vec::from_iter(hosts.iter().map(|host| host.link().bytes_received()));

    let began = SystemTime::now();
    for (host, body) in hosts.iter().cycle().zip(&bodies) {
        host.ok(&["post", "commons", body]);
    }
    bodies.sort_unstable();
    for host in &hosts {
        moment_of(|| {
            let mut shown = commons::latest(host, posts);
            shown.sort_unstable();
            shown == bodies
        });
    }
    let took = began.elapsed().expect("a steady clock");
    thread::sleep(SETTLING);

    let copies = hosts.iter().zip(before).enumerate().map(|(index, (host, before))| {
        let foreign = (0..posts).filter(|post| post % nodes != index).count();
        (host.link().bytes_received() - before) as f64 / (foreign * BODY) as f64
    });
    (Figure::new(copies.fold(0.0, f64::max), ""), Figure::seconds(took))
}

fn mesh(nodes: usize) -> Vec<Host> {
    let lan = Lan::default();
    let hosts = Vec::from_iter((0..nodes).map(|number| lan.host(&format!("host{number}"))));
    hosts.iter().for_each(|host| host.link().know(&hosts));
    hosts[1..].iter().for_each(|host| host.join(&hosts[0]));
    for host in &hosts {
        moment_of(|| host.status().peers.iter().filter(|peer| peer.online).count() == nodes - 1);
    }
    hosts
}

//! The processor time that two nodes spend on one message, from its request to its being stored.
//!
//! A post in a private channel takes the same path as one in a public channel, but for finding its
//! readers and key, sealing and opening it. So the difference is what sealing costs.

use std::time::Duration;

use tabmesh_chaos_tests::Lan;

use crate::{
    commons::bodies,
    report::{Figure, Finding},
    roles::crowd,
    timing::{in_turns, moment_of},
};

const ROUNDS: usize = 7;
/// Enough that the kernel's count of time, in hundredths of a second, is fine.
const EACH: usize = 2_000;

pub fn measure() -> Vec<Finding> {
    let hosts = Lan::mesh(["desk", "laptop"]);
    let laptop = &hosts[1];
    laptop.ok(&["channel", "create", "open"]);
    laptop.ok(&["channel", "create", "sealed", "--private"]);
    let spent = || hosts.iter().map(|host| host.node_footprint().cpu).sum::<Duration>();
    let cost = |to: &str| {
        let (bodies, before) = (bodies(EACH), spent());
        crowd::send(laptop, 1, to, &bodies);
        moment_of(|| hosts.iter().all(|host| host.status().peers[0].backlog == 0));
        (spent() - before) / EACH as u32
    };
    let [direct, sealed, open] = in_turns(
        ROUNDS,
        [&mut |_| cost("operator"), &mut |_| cost("#sealed"), &mut |_| cost("#open")],
    )
    .map(|samples| samples.median());
    let sealing = Figure::new(sealed.value - open.value, direct.unit);
    vec![
        Finding::new(
            "Processor time to seal and open a message",
            sealing,
            "a direct message",
            direct,
        )
        .at_most(0.15),
    ]
}

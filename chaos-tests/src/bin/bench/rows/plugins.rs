//! What plugins cost: the same message in a mesh that has the stock plugin, and in one that has no host.

use std::{thread, time::Duration};

use tabmesh_chaos_tests::{Host, Lan};

use super::latency::remote_agent;
use crate::{
    report::{Figure, Finding},
    timing::{await_turn, in_turns_with_rest, to_terminal},
};

pub fn measure(samples: usize) -> Vec<Finding> {
    let (with, without) = (Lan::mesh(["desk", "laptop"]), Lan::mesh(["desk", "laptop"]));
    for host in &without {
        host.ok(&["plugin", "remove", "stock"]);
    }
    let agents = [&with, &without].map(|[desk, laptop]| remote_agent("reader", desk, laptop));
    let send = |index: usize, text: &str| {
        let laptop = &[&with, &without][index][1];
        to_terminal(laptop, &mut laptop.verb(&["send", "reader", text]), &agents[index], text)
    };
    let [ours, bare] = in_turns_with_rest(
        samples,
        [&mut |text| send(0, text), &mut |text| send(1, text)],
        |text| agents.iter().for_each(|agent| await_turn(agent, text)),
    );
    assert!(without.iter().all(|host| plugin_host(host).is_none()));

    // It has done some work, and has not only started.
    with[0].ok(&["plugin", "run", "theme", "off"]);
    thread::sleep(Duration::from_secs(1));
    let footprint = plugin_host(&with[0]).and_then(|pid| with[0].footprint(pid)).expect("a host");
    vec![
        Finding::new(
            "`send` to a terminal, with the stock plugin",
            ours.median(),
            "with no plugin",
            bare.median(),
        )
        .at_most(1.05),
        Finding::limited(
            "The stock plugin's host: private memory",
            Figure::memory(footprint.private_kib),
            10.0,
        ),
    ]
}

fn plugin_host(host: &Host) -> Option<u32> {
    let family = host.family(host.status().pid);
    family.into_iter().find(|(_, command)| command.ends_with("plugin-host")).map(|(pid, _)| pid)
}

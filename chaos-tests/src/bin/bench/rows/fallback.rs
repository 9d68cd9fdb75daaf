//! From a direct path to a member's relay, when the path fails.

use std::{
    thread,
    time::{Duration, SystemTime},
};

use tabmesh_chaos_tests::{Host, Lan, await_links, until_true};
use tabmesh_protocol::reply::AgentState;

use crate::{
    report::{Figure, Finding},
    timing::{await_turn, moment_of, until_read},
};

/// In seconds.
const GOAL: f64 = 2.0;
const SAMPLES: usize = 8;
/// Longer than iroh keeps a silent path through a relay, and than it waits to connect again.
const OUTAGE: Duration = Duration::from_secs(40);

type Plug = fn(&Lan, &str) -> Host;

pub fn measure() -> Vec<Finding> {
    let kinds: [(Plug, _); 2] =
        [(Lan::host, "that began directly"), (Lan::host_behind_nat, "between two NATs")];
    let mut findings = Vec::new();
    for (plug, name) in kinds {
        let worst = (0..SAMPLES).map(|_| fail(hosts(plug))).max().unwrap_or_default();
        let what = format!("Mail flows by a relay after the failure of a direct link {name}");
        findings.push(Finding::limited(&what, Figure::seconds(worst), GOAL));
    }
    let later = thread::scope(|scope| {
        let runs = [(); 2].map(|()| scope.spawn(|| fail(after_an_outage_of_the_relay())));
        runs.map(|run| run.join().expect("a measurement"))
    });
    let later = Figure::seconds(later.into_iter().max().unwrap_or_default());
    findings.push(Finding::limited("The same, if the relay has been away meanwhile", later, GOAL));
    findings
}

/// Two hosts with a direct link, and the member that could relay for them.
fn hosts(plug: Plug) -> [Host; 3] {
    let lan = Lan::default();
    let [desk, laptop, vm] = [plug(&lan, "desk"), plug(&lan, "laptop"), lan.host("vm")];
    vm.ok(&["up", "--serve-relay"]);
    desk.join(&vm);
    laptop.join(&vm);
    await_links(&[&desk, &laptop, &vm]);
    until_true("a direct path", || {
        is_on(&desk, &laptop, "direct") && is_on(&laptop, &desk, "direct")
    });
    desk.await_watched_path(&laptop);
    [desk, laptop, vm]
}

fn after_an_outage_of_the_relay() -> [Host; 3] {
    let [desk, laptop, vm] = hosts(Lan::host_behind_nat);
    vm.kill_node();
    thread::sleep(OUTAGE);
    vm.ok(&["up"]);
    thread::sleep(OUTAGE);
    assert!(is_on(&desk, &laptop, "direct"));
    [desk, laptop, vm]
}

fn is_on(from: &Host, to: &Host, way: &str) -> bool {
    from.peer(to).and_then(|peer| peer.path).is_some_and(|path| path.starts_with(way))
}

/// From the failure until both ends have a link on the relay, and mail sent then has been read.
/// Mail alone would not show it, since the third member passes mail on.
fn fail([desk, laptop, _vm]: [Host; 3]) -> Duration {
    let home = desk.agent("home");
    laptop.await_agent("home", AgentState::Idle);
    // Out of step with the nodes' timers.
    thread::sleep(Duration::from_millis(rand::random_range(1_000..2_000)));
    let began = SystemTime::now();
    desk.link().be_deaf_to(&[&laptop]);
    laptop.link().be_deaf_to(&[&desk]);
    moment_of(|| is_on(&desk, &laptop, "relay") && is_on(&laptop, &desk, "relay"));
    laptop.send("home", "by the relay.");
    let flowed = until_read(&home, "by the relay.", began);
    await_turn(&home, "by the relay.");
    flowed
}

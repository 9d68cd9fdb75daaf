//! Five hosts under steady mail and random faults. Afterwards, what the senders were told is
//! compared with what the terminals got.
//!
//! A seed fixes the faults and each sender's choice of recipients. How they interleave is up
//! to the machine.

mod check;
mod fault;
mod growth;
mod traffic;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use tabmesh_protocol::reply::{AgentState, Delivery};

pub use self::{
    growth::Growth,
    traffic::{Attempt, Told},
};
use crate::{Host, Lan, PATIENCE, agent::FakeAgent, await_links, within};

const HOSTS: [&str; 5] = ["ash", "birch", "cedar", "damson", "elm"];
/// The node that is never killed, so that a leak has the whole run to show.
const WITNESS: usize = 0;
const DISK_MEBIBYTES: u32 = 256;

pub struct Plan {
    pub seed: u64,
    /// The run lasts at least this long, and until every kind of fault has happened.
    pub length: Duration,
    /// Between two messages from one host.
    pub pause: Duration,
}

pub struct Report {
    pub faults: usize,
    pub attempts: Vec<Attempt>,
    /// Of the witness's node, and of its agent's keeper.
    pub growth: [Growth; 2],
    /// Empty if every promise was kept.
    pub violations: Vec<String>,
}

pub fn run(plan: &Plan) -> Report {
    let lan = Lan::default();
    let hosts = HOSTS.map(|name| lan.host(name));
    hosts.iter().for_each(|host| host.mount_small_disk(DISK_MEBIBYTES));
    hosts[1..].iter().for_each(|host| host.join(&hosts[0]));
    let agents = hosts.each_ref().map(|host| host.agent(&format!("on-{}", host.name)));
    // The alternate screen has no history, whose filling would look like a leak.
    agents.iter().for_each(|agent| agent.print("\x1b[?1049h"));
    let pids = await_calm(&hosts, &agents);

    let witness = &hosts[WITNESS];
    let keeper = witness.sh(&format!("ps -o ppid= -p {}", pids[WITNESS]));
    let mut growth = [
        Growth::of("node", witness.status().pid),
        Growth::of("keeper", keeper.trim().parse().expect("a pid")),
    ];
    let (mut rng, over) = (StdRng::seed_from_u64(plan.seed), AtomicBool::new(false));
    let (faults, attempts) = thread::scope(|scope| {
        let senders = hosts.each_ref().map(|host| {
            let (rng, agents, over) = (StdRng::seed_from_u64(rng.random()), &agents, &over);
            scope.spawn(move || traffic::send_until(over, host, agents, plan.pause, rng))
        });
        let stop_senders = RaiseOnDrop(&over);
        let sample = || growth.iter_mut().for_each(|growth| growth.sample(witness));
        let faults = torment(&hosts, plan.length, rng, sample);
        drop(stop_senders);
        (faults, senders.into_iter().flat_map(|sender| sender.join().expect("a sender")).collect())
    });
    let attempts: Vec<Attempt> = attempts;

    let healed = Instant::now();
    let same_pids = await_calm(&hosts, &agents) == pids;
    println!("linked {:.1?} after the last fault", healed.elapsed());
    let compare =
        || agents.iter().flat_map(|it| check::compare(&attempts, &it.name, &it.letters()));
    within(PATIENCE, || compare().next().is_none().then_some(()));
    println!("typed {:.1?} after the last fault", healed.elapsed());
    let mut violations = lagging_receipts(&hosts, &attempts);
    // Again, since a repeat could have come after the last message did.
    violations.extend(compare());
    violations.extend((!same_pids).then(|| "an agent's process was replaced".into()));
    for host in &hosts {
        let log = host.log();
        let panics = log.lines().filter(|line| line.contains("panicked"));
        violations.extend(panics.map(|line| format!("{}: {line}", host.name)));
    }
    Report { faults, attempts, growth, violations }
}

/// Runs rounds of faults, with a breath between them, and returns how many there were.
fn torment(hosts: &[Host], length: Duration, rng: StdRng, mut breathe: impl FnMut()) -> usize {
    let (began, mut dealer, mut count) = (Instant::now(), fault::Dealer::new(rng), 0);
    while began.elapsed() < length || !dealer.has_dealt_every_kind() {
        let round = dealer.deal();
        println!("{:>5} s  {round}", began.elapsed().as_secs());
        count += round.play(hosts);
        breathe();
    }
    count
}

/// Waits until every node sees every agent idle, and returns the agents' pids.
fn await_calm(hosts: &[Host; 5], agents: &[FakeAgent; 5]) -> [u32; 5] {
    await_links(&hosts.each_ref());
    agents.each_ref().map(|agent| {
        let seen = hosts.each_ref().map(|host| host.await_agent(&agent.name, AgentState::Idle));
        seen[0].pid.expect("a running agent's pid")
    })
}

/// Every node must come to know that the last message between each pair was typed.
fn lagging_receipts(hosts: &[Host], attempts: &[Attempt]) -> Vec<String> {
    let lasts = attempts.iter().filter_map(|it| Some(((&it.from, &it.to), it.told.accepted()?)));
    let lasts: BTreeMap<_, _> = lasts.collect();
    let deadline = Instant::now() + PATIENCE;
    let lag = |(host, id): (&Host, _)| {
        let typed = || host.delivery(id).filter(|&stage| stage >= Delivery::Typed);
        let known = within(deadline.saturating_duration_since(Instant::now()), typed);
        known.is_none().then(|| format!("{} never saw {id} typed", host.name))
    };
    hosts
        .iter()
        .flat_map(|host| lasts.values().map(move |&id| (host, id)))
        .filter_map(lag)
        .collect()
}

/// Ends the senders after a panic too.
struct RaiseOnDrop<'a>(&'a AtomicBool);

impl Drop for RaiseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

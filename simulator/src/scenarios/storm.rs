//! One seed: a small mesh, every feature's workload under faults, and then calm.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Duration,
};

use tabmesh_protocol::request;

use crate::{Detail, Failure, features, simulation::Simulation, world::World};

const ACTIONS: Range<u64> = 20..50;
/// Longer than any time-out in replication or delivery.
const CALM: Duration = Duration::from_secs(45);
const MAX_ROUNDS: usize = 40;

/// How often each fault and each notable outcome came about.
pub type Coverage = BTreeMap<&'static str, u64>;

/// Plays one seed, and returns its timeline.
pub fn run(seed: u64, detail: Detail) -> Result<String, Failure> {
    Simulation::play(seed, detail, storm).map(|(_, timeline)| timeline)
}

/// Plays seeds on several threads. Unless told to `keep_going`, it stops at the first failure.
pub fn run_many(seeds: Range<u64>, threads: usize, keep_going: bool) -> (Coverage, Vec<Failure>) {
    let (next, results) = (AtomicU64::new(seeds.start), Mutex::new((Coverage::new(), Vec::new())));
    let work = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < seeds.end
        {
            let played = Simulation::play(seed, Detail::Silent, storm);
            let (coverage, failures) = &mut *results.lock().expect("no thread panics here");
            match played {
                Ok((tally, _)) => {
                    tally.into_iter().for_each(|(what, n)| *coverage.entry(what).or_default() += n)
                }
                Err(failure) => {
                    failures.push(failure);
                    if !keep_going {
                        next.store(seeds.end, Ordering::Relaxed);
                    }
                }
            }
        }
    };
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    let (coverage, mut failures) = results.into_inner().expect("no thread panics here");
    failures.sort_by_key(|failure: &Failure| failure.seed);
    (coverage, failures)
}

fn storm(simulation: &mut Simulation) -> Coverage {
    simulation.world.has_mixed_leases = true;
    simulation.features = features::all(&mut simulation.world);
    for _ in 0..simulation.world.dice.choose(&[2, 3, 3, 4]) {
        let [mine, accept] = [(); 2].map(|()| simulation.world.dice.one_in(2));
        simulation.add_member(mine, accept);
    }
    simulation.world.anchor = simulation.world.any_host().expect("none sleeps");
    if simulation.world.machines.len() < 4 && simulation.world.dice.one_in(3) {
        let host = simulation.add_member(false, false);
        simulation.world.hostile = Some(simulation.world.replica(host).me());
    }
    if simulation.world.dice.one_in(2) {
        simulation.ask(0, request::Promote { who: "n1".into() });
    }
    simulation.add_agent(0, "ann", "harness");
    simulation.add_agent(1, "bob", "cat");

    // A run with few workloads goes deeper into each. The first feature is the faults.
    let Simulation { world, features } = simulation;
    let chosen =
        features.iter().enumerate().filter(|(index, _)| *index == 0 || world.dice.one_in(2));
    let lots: Vec<_> =
        chosen.flat_map(|(index, feature)| [index].repeat(feature.weight())).collect();
    for _ in 0..simulation.world.dice.within(ACTIONS) {
        let Simulation { world, features } = simulation;
        features[world.dice.choose(&lots)].act(world);
        let pause = world.dice.any_scale(8_000);
        simulation.run_for(pause);
    }

    simulation.world.disarm();
    settle(simulation);
    let Simulation { world, features } = simulation;
    if let Some(call) = world.unanswered() {
        fail!("one request gets one reply", "{call:?} has had none");
    }
    features.iter_mut().for_each(|feature| feature.verify(world));
    let steps = world.machines.iter().map(|machine| machine.steps).sum();
    world.tally.insert("hub steps", steps);
    std::mem::take(&mut world.tally)
}

/// Runs until the faults are over, nothing needs mending, and no node has written for a while.
fn settle(simulation: &mut Simulation) {
    let mut before = None;
    for _ in 0..MAX_ROUNDS {
        let world = &simulation.world;
        simulation.run_for(world.healed_at.saturating_sub(world.now) + CALM);
        let Simulation { world, features } = simulation;
        let busy = features.iter_mut().any(|feature| feature.mend(world));
        if before.replace(records(world)) == before && !busy {
            return;
        }
    }
    fail!("everything settles", "nodes are still at work {MAX_ROUNDS} rounds after the last fault")
}

fn records(world: &World) -> u64 {
    let journals = world.hosts().map(|host| world.replica(host).journals());
    journals.flat_map(|journals| journals.all().map(|journal| journals.length(journal))).sum()
}

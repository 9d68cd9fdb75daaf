//! Clocks and percentiles. All hosts share this machine's clock.

use std::{
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant, SystemTime},
};

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use tabmesh_chaos_tests::{Host, agent::FakeAgent, until};

use crate::report::Figure;

/// Time for one sample's aftermath, such as its receipts, to end before the next sample.
const QUIET: Duration = Duration::from_millis(10);
/// With fewer samples, the 99th percentile is only the slowest.
const ENOUGH_FOR_P99: usize = 100;

/// Takes one sample. It is given a text that no other round has.
pub type Contestant<'a> = &'a mut dyn FnMut(&str) -> Duration;

/// Each round takes one sample of each, in a random order, so that whatever else the machine
/// does falls on all alike. One more round comes first, and does not count.
pub fn in_turns<const N: usize>(rounds: usize, contestants: [Contestant; N]) -> [Samples; N] {
    in_turns_with_rest(rounds, contestants, |_| {})
}

/// As [`in_turns`], and calls `rest` after each round.
pub fn in_turns_with_rest<const N: usize>(
    rounds: usize,
    contestants: [Contestant; N],
    mut rest: impl FnMut(&str),
) -> [Samples; N] {
    let mut samples = [const { Samples(Vec::new()) }; N];
    let mut order = Vec::from_iter(0..N);
    for round in 0..=rounds {
        let text = format!("Is change {:08x} ready for review", rand::random::<u32>());
        order.shuffle(&mut rand::rng());
        for &index in &order {
            thread::sleep(QUIET);
            let sample = contestants[index](&text);
            if round > 0 {
                samples[index].push(sample);
            }
        }
        rest(&text);
    }
    samples
}

/// Runs a command, and returns when it was started and how long it ran. The thread that starts
/// it is already on the host, so no wrapper is timed.
pub fn run(host: &Host, command: &mut Command) -> (SystemTime, Duration) {
    host.enter(|| {
        let began = SystemTime::now();
        let status = command.stdout(Stdio::null()).status().expect("a program");
        let ran = began.elapsed().expect("a steady clock");
        assert!(status.success(), "{command:?}");
        (began, ran)
    })
}

/// How long after `began` the agent read this text, by its own account.
pub fn until_read(agent: &FakeAgent, text: &str, began: SystemTime) -> Duration {
    // Looking at once would take a core from what is measured.
    thread::sleep(QUIET);
    let (read, _) = until(text, || agent.reads().into_iter().rfind(|(_, it)| it.contains(text)));
    read.duration_since(began).expect("a read that came after its cause")
}

/// From starting a command to its text being read.
pub fn to_terminal(host: &Host, command: &mut Command, agent: &FakeAgent, text: &str) -> Duration {
    until_read(agent, text, run(host, command).0)
}

/// Waits for the Enter that follows a text, before which the agent gets no more mail.
pub fn await_turn(agent: &FakeAgent, text: &str) {
    until(text, || agent.turns().iter().rfind(|turn| turn.contains(text)).map(drop));
}

/// When a condition was first seen to hold. The pause between looks is a fiftieth of the wait so
/// far, which bounds the error. The row's own limit ends a wait that would never end.
pub fn moment_of(mut look: impl FnMut() -> bool) -> SystemTime {
    let began = Instant::now();
    while !look() {
        thread::sleep(QUIET.max(began.elapsed() / 50));
    }
    SystemTime::now()
}

/// In order of length.
#[derive(Serialize, Deserialize)]
pub struct Samples(Vec<Duration>);

impl Samples {
    fn push(&mut self, sample: Duration) {
        self.0.insert(self.0.partition_point(|&it| it < sample), sample);
    }

    /// In milliseconds, by nearest rank.
    pub fn percentile(&self, percent: usize) -> Figure {
        let rank = (self.0.len() * percent).div_ceil(100);
        Figure::new(self.0[rank - 1].as_secs_f64() * 1e3, " ms")
    }

    pub fn median(&self) -> Figure {
        let p99 = (self.0.len() >= ENOUGH_FOR_P99).then(|| self.percentile(99).value);
        Figure { p99, ..self.percentile(50) }
    }

    /// The median rate, if each sample did this much work.
    pub fn rate(&self, work: usize, unit: &'static str) -> Figure {
        Figure::new(work as f64 * 1e3 / self.median().value, unit)
    }
}

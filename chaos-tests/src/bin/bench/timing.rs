//! Clocks and percentiles. All hosts share this machine's clock.

use std::{
    process::{Command, Stdio},
    thread,
    time::{Duration, SystemTime},
};

use tabmesh_chaos_tests::{Host, agent::FakeAgent, until};

/// Looking for a result would take a core from what is measured, and so would the receipts
/// of the sample before.
const QUIET: Duration = Duration::from_millis(30);

/// Runs a command, and returns when it was started and how long it ran.
pub fn run(host: &Host, command: &mut Command) -> (SystemTime, Duration) {
    thread::sleep(QUIET);
    let (began, ran) = host.enter(|| {
        let began = SystemTime::now();
        let status = command.stdout(Stdio::null()).status().expect("a program");
        assert!(status.success(), "{command:?}");
        (began, began.elapsed().expect("a steady clock"))
    });
    thread::sleep(QUIET);
    (began, ran)
}

/// How long after `began` the agent read this text. Returns once its turn is over.
pub fn until_read(agent: &FakeAgent, text: &str, began: SystemTime) -> Duration {
    until(text, || agent.turns().iter().rfind(|turn| turn.contains(text)).map(drop));
    let (read, _) = agent.reads().into_iter().rfind(|(_, it)| it.contains(text)).expect("a read");
    read.duration_since(began).unwrap_or_default()
}

/// From starting a command to its text being read.
pub fn to_terminal(host: &Host, command: &mut Command, agent: &FakeAgent, text: &str) -> Duration {
    until_read(agent, text, run(host, command).0)
}

#[derive(Default)]
pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn push(&mut self, sample: Duration) {
        self.0.insert(self.0.partition_point(|&it| it < sample), sample);
    }

    /// In milliseconds.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() - 1) * percent / 100].as_secs_f64() * 1e3
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

//! The benchmarks of `docs/performance.md`.

mod attachment;
mod history;
mod latency;
mod recovery;
mod timing;

use clap::Parser;

/// Measures the tabmesh binary that is beside this one. Needs root.
#[derive(Parser)]
enum Benchmark {
    /// From `send` on one host to the bytes in a terminal on another, against `tmux send-keys`
    Latency {
        #[arg(long, default_value_t = 200)]
        samples: usize,
    },
    /// How soon a silent peer shows as unreachable, and mail flows after an outage
    Recovery {
        /// Seconds that each outage lasts
        #[arg(long, value_delimiter = ',', default_value = "1,2,3,4,5,6,8,15,40")]
        outages: Vec<f64>,
    },
    /// Peak memory of both nodes for the largest attachment, against one of 16 MiB
    Attachment,
    /// Latency, start-up and memory with a long history, against none
    History {
        #[arg(long, default_value_t = 100_000)]
        messages: usize,
    },
}

fn main() {
    if cfg!(debug_assertions) {
        println!("This is a debug build, whose figures mean little.");
    }
    match Benchmark::parse() {
        Benchmark::Latency { samples } => latency::run(samples),
        Benchmark::Recovery { outages } => recovery::run(&outages),
        Benchmark::History { messages } => history::run(messages),
        Benchmark::Attachment => attachment::run(),
    }
}

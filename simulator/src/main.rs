//! The simulator's commands.

mod history;

use std::{num::NonZero, process::ExitCode, thread, time::Instant};

use clap::Parser;
use tabmesh_simulator::{Detail, Failure, run, run_many, scenarios::crowd};

/// Runs many tabmesh nodes in one process, on virtual time and under seeded faults.
#[derive(Parser)]
enum Command {
    /// Play many seeds, and stop at the first that fails
    Seeds {
        count: u64,
        #[arg(long, default_value_t = 0)]
        from: u64,
        /// [default: one for each core]
        #[arg(long)]
        threads: Option<NonZero<usize>>,
        /// Play them all, and give each failure one line
        #[arg(long)]
        keep_going: bool,
    },
    /// Print one seed's timeline
    Replay {
        seed: u64,
        /// Show every frame, offer, report and event too
        #[arg(long)]
        wire: bool,
    },
    /// Measure the traffic of a large mesh, and its time to converge
    Crowd {
        #[arg(default_value_t = 100, value_parser = clap::value_parser!(u8).range(2..))]
        nodes: u8,
    },
    /// Measure whether a claim, a store write and `task next` cost more after many of them
    History {
        #[arg(default_value_t = 100_000)]
        many: u64,
    },
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Seeds { count, from, threads, keep_going } => {
            let threads = threads.or(thread::available_parallelism().ok()).map_or(1, NonZero::get);
            seeds(from..from.saturating_add(count), threads, keep_going)
        }
        Command::Replay { seed, wire } => {
            print(run(seed, if wire { Detail::Wire } else { Detail::Story }))
        }
        Command::Crowd { nodes } => print(crowd::run(0, nodes.into())),
        Command::History { many } => history::run(many),
    }
}

fn print(outcome: Result<impl std::fmt::Display, Failure>) -> ExitCode {
    match &outcome {
        Ok(result) => println!("{result}"),
        Err(failure) => println!("{failure}"),
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

fn seeds(seeds: std::ops::Range<u64>, threads: usize, keep_going: bool) -> ExitCode {
    let (start, count) = (Instant::now(), seeds.end - seeds.start);
    let (coverage, failures) = run_many(seeds, threads, keep_going);
    match failures.first() {
        None => {
            coverage.iter().for_each(|(what, times)| println!("{times:>10}  {what}"));
            println!("{count} seeds pass, in {:.1?}", start.elapsed());
            return ExitCode::SUCCESS;
        }
        Some(first) if !keep_going => println!("{first}"),
        Some(_) => {
            for Failure { seed, check, detail, .. } in &failures {
                println!("seed {seed} fails \"{check}\": {}", detail.lines().next().unwrap_or(""));
            }
        }
    }
    println!("failed after {:.1?}; `replay SEED` plays a seed again", start.elapsed());
    ExitCode::FAILURE
}

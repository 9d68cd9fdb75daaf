//! A long run of the nemesis, which also checks that memory and descriptors stay flat.

use std::{process::ExitCode, time::Duration};

use clap::Parser;
use tabmesh_chaos_tests::nemesis::{self, Plan, Report, Told};

/// Five hosts under steady mail and random faults. Needs root.
#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 30)]
    minutes: u64,
    /// Fixes the faults [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// Milliseconds between two messages from one host
    #[arg(long, default_value_t = 500)]
    pause: u64,
}

fn main() -> ExitCode {
    let Args { minutes, seed, pause } = Args::parse();
    let seed = seed.unwrap_or_else(rand::random);
    println!("seed {seed}");
    let (length, pause) = (Duration::from_secs(minutes * 60), Duration::from_millis(pause));
    let Report { faults, attempts, growth, mut violations } =
        nemesis::run(&Plan { seed, length, pause });

    let count = |told| attempts.iter().filter(|attempt| attempt.told == told).count();
    let (sent, refused, unanswered) = (attempts.len(), count(Told::Refused), count(Told::Nothing));
    println!(
        "{faults} faults; {sent} sends, of which {refused} refused and {unanswered} unanswered"
    );
    for growth in growth {
        println!("{growth}");
        violations.extend((!growth.is_flat()).then(|| format!("not flat: {growth}")));
    }
    if violations.is_empty() {
        println!("passed");
        return ExitCode::SUCCESS;
    }
    println!("FAILED with --seed {seed}:\n{}", violations.join("\n"));
    ExitCode::FAILURE
}

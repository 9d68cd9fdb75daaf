//! The benchmark of `docs/performance.md`. Each row sets up its own hosts, measures tabmesh and
//! a baseline in turns, checks that the work was done, and returns what it found.

mod baselines;
mod chart;
mod commons;
mod mcp;
mod prose;
mod report;
mod repository;
mod roles;
mod rows;
mod timing;
mod viewer;

use std::{
    fs,
    path::PathBuf,
    process::{self, ExitCode},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use clap::Parser;

use crate::{
    roles::Role,
    rows::{Row, Sizes},
};

/// Many times what the slowest row takes.
const LONGEST_ROW: Duration = Duration::from_secs(20 * 60);

/// Measures the tabmesh binary that is beside this one against other tools, and prints a
/// Markdown table. Needs root, and what `chaos-tests/install-baselines` installs.
#[derive(Parser)]
struct Args {
    /// [default: all but recovery, attachment, code and earlier]
    #[arg(value_name = "ROW")]
    rows: Vec<Row>,
    /// Also draw each ratio against its goal, in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    sizes: Sizes,
}

fn main() -> ExitCode {
    if let Some(role) = Role::given() {
        role.play();
        return ExitCode::SUCCESS;
    }
    match run(Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(Args { rows, chart, sizes }: Args) -> Result<(), String> {
    let rows = if rows.is_empty() { Row::usual() } else { rows };
    rows.iter().flat_map(|row| row.needs()).try_for_each(|program| program.find().map(drop))?;
    if cfg!(debug_assertions) {
        println!("This is a debug build, whose figures mean little.\n");
    }
    println!("{}", report::heading());
    let mut findings = Vec::new();
    for row in rows {
        let _watchdog = watchdog(row);
        for finding in row.measure(&sizes) {
            println!("{finding}");
            findings.push(finding);
        }
    }
    println!("\n{}", report::summary(&findings));
    let Some(path) = chart else { return Ok(()) };
    fs::write(&path, chart::draw(&findings)).map_err(|e| format!("cannot write {path:?}: {e}"))
}

/// Ends this process, and so all its hosts, unless it is dropped in time.
fn watchdog(row: Row) -> impl Sized {
    let (leash, dropped) = mpsc::channel::<()>();
    thread::spawn(move || {
        if dropped.recv_timeout(LONGEST_ROW) == Err(RecvTimeoutError::Timeout) {
            eprintln!("error: {row:?} has taken {LONGEST_ROW:?}; `--help` lists smaller sizes");
            process::exit(1);
        }
    });
    leash
}

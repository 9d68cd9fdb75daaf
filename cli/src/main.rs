//! The `tabmesh` binary: a file per verb, each an adapter from arguments to a request and
//! from its reply to text. State and routing belong to the node.

mod attaching;
mod context;
mod daemon;
mod failure;
mod input;
mod output;
mod platform;
mod progress;
mod render;
mod seat;
mod verbs;

use std::{env, process::ExitCode};

use clap::{Parser, error::ErrorKind};

use crate::{context::Context, failure::Failure, verbs::Verb};

const CONVENTIONS: &str = "\
An address is NAME, NAME@NODE, role:ROLE, operator or #CHANNEL. TEXT may be - for standard input.
An id may be cut to any unique prefix. TABMESH_HOME holds one node's state and config.

Exit status: 0 done, 1 refused or failed, 2 wrong usage, 3 conflict, 4 timed out.";

/// A serverless mesh for coding agents
#[derive(Parser)]
#[command(name = "tabmesh", version, max_term_width = 100, after_help = CONVENTIONS)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    /// Print JSON: one value, or one a line for a stream
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Act as this agent of this node
    #[arg(long = "as", value_name = "NAME", global = true, help_heading = "Global options")]
    acting_as: Option<String>,
}

fn main() -> ExitCode {
    match Cli::try_parse() {
        Ok(Cli { verb, json, acting_as }) => match verb.run(&Context { json, acting_as }) {
            Ok(()) => ExitCode::SUCCESS,
            Err(failure) => failure.report(json),
        },
        Err(error) => match error.kind() {
            ErrorKind::DisplayHelp
            | ErrorKind::DisplayVersion
            | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => error.exit(),
            _ => {
                let json = env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json");
                Failure::from(error).report(json)
            }
        },
    }
}

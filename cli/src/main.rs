//! The `tabmesh` binary: a file per verb, each an adapter from arguments to a request and
//! from its reply to text. State and routing belong to the node.

mod attaching;
mod context;
mod counting;
mod daemon;
mod failure;
mod input;
mod manual;
mod output;
mod paging;
mod platform;
mod progress;
mod render;
mod time;
mod ui;
mod upgrading;
mod verbs;
mod wiring;

use std::{env, process::ExitCode};

use clap::{Parser, error::ErrorKind};
use tabmesh_protocol::{Code, Home};
use tabmesh_tui::Settings;

use crate::{
    context::Context,
    failure::{Failure, Outcome},
    verbs::{Verb, plain},
};

const CONVENTIONS: &str = "\
`tabmesh COMMAND --help` explains a command, with examples. With no command, tabmesh opens the whole
mesh on one screen, where ? lists the keys.

An address is NAME, PROJECT/NAME, NAME@NODE, role:ROLE, operator or #CHANNEL. TEXT may be - for
standard input. An id may be cut to any unique prefix. TABMESH_HOME holds one node's state and config.

Exit status: 0 done, 1 refused or failed, 2 wrong usage, 3 conflict, 4 timed out.";

/// A serverless mesh for coding agents
#[derive(Parser)]
#[command(name = "tabmesh", version, max_term_width = 100, after_help = CONVENTIONS)]
struct Cli {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// Print JSON: one value, or one a line for a stream
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Act as this agent of this node
    #[arg(long = "as", value_name = "NAME", global = true, help_heading = "Global options")]
    acting_as: Option<String>,
    /// Act in this project [default: that of the current folder]
    #[arg(long, value_name = "NAME", global = true, help_heading = "Global options")]
    project: Option<String>,
}

fn main() -> ExitCode {
    ExitCode::from(match parse() {
        Ok(Cli { verb, json, acting_as, project }) => {
            match run(verb, &Context { json, acting_as, project }) {
                Ok(()) => 0,
                Err(failure) => failure.report(json),
            }
        }
        Err(error) => explain(error),
    })
}

/// The arguments are no call of a verb.
#[cold]
fn explain(error: clap::Error) -> u8 {
    manual::complete::serve_if_asked();
    match error.kind() {
        ErrorKind::DisplayVersion => error.exit(),
        ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            manual::help().try_get_matches().err().unwrap_or(error).exit()
        }
        _ => {
            let json = env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json");
            Failure::from(error).report(json)
        }
    }
}

fn parse() -> Result<Cli, clap::Error> {
    let arguments = Vec::from_iter(env::args_os().skip(1));
    let words: Option<Vec<_>> = arguments.iter().map(|word| word.to_str()).collect();
    match words.and_then(|words| plain::parse(&words)) {
        Some(verb) => Ok(Cli { verb: Some(verb), json: false, acting_as: None, project: None }),
        None => Cli::try_parse(),
    }
}

fn run(verb: Option<Verb>, cx: &Context) -> Outcome {
    match verb {
        Some(verb) => verb.run(cx),
        None if cx.json || cx.acting_as.is_some() || cx.project.is_some() => {
            let hint = "the terminal UI acts as you, in every project; `--help` lists the commands";
            Err(Failure::new(Code::Usage, "--json, --as and --project need a command", hint))
        }
        None if ui::has_terminal() && context::tab().is_some() => {
            let hint = "run it outside the tab; `tabmesh --help` lists the commands that work here";
            Err(Failure::new(Code::Usage, "the terminal UI does not open inside a tab", hint))
        }
        None if ui::has_terminal() => {
            let home = Home::from_env()?;
            let settings = Settings::load(&home)?;
            Ok(ui::open(home, settings, Vec::new())?)
        }
        None => {
            eprint!("{}", manual::help().render_help());
            Err(Failure::Silent(2))
        }
    }
}

//! The command line as people look it up: help with examples, man pages and completions.
//! A verb that runs builds none of this.

pub mod complete;
mod contents;
mod examples;
pub mod man;

use clap::{Command, CommandFactory};

use crate::Cli;

/// Every verb, with its examples at the end of its help.
pub fn help() -> Command {
    contents::arrange(walk(Cli::command(), &|verb, path| {
        let Some(examples) = examples::of(path) else { return verb };
        let own = verb.get_after_help().map(|text| format!("{text}\n\n")).unwrap_or_default();
        verb.after_help(format!("{own}Examples:\n{}", crate::render::indent(&examples).trim_end()))
    }))
}

/// Changes each verb, given the words that name it, as in `task add`.
fn walk(mut top: Command, change: &dyn Fn(Command, &str) -> Command) -> Command {
    fn below(command: Command, path: &str, change: &dyn Fn(Command, &str) -> Command) -> Command {
        change(command, path).mut_subcommands(|verb| {
            let path = format!("{path} {}", verb.get_name());
            below(verb, path.trim_start(), change)
        })
    }
    // Until now, a verb's arguments and actions are deferred.
    top.build();
    below(top, "", change)
}

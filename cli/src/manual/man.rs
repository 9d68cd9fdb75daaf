//! A man page for the program, and for each verb and action.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use clap::{Command, CommandFactory};
use clap_mangen::{
    Man,
    roff::{Roff, roman},
};

use super::examples;
use crate::Cli;

/// Returns the files that it wrote.
pub fn write_all(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut top = Cli::command().disable_help_subcommand(true);
    top.build();
    fs::create_dir_all(folder)?;
    let (mut pending, mut written) = (vec![&top], Vec::new());
    while let Some(command) = pending.pop() {
        written.push(write(command, folder)?);
        pending.extend(command.get_subcommands().filter(|verb| !verb.is_hide_set()));
    }
    Ok(written)
}

fn write(command: &Command, folder: &Path) -> io::Result<PathBuf> {
    // An empty date would be left out, and the source taken for it.
    let man = Man::new(command.clone())
        .date(r#""""#)
        .source(concat!("tabmesh ", env!("CARGO_PKG_VERSION")));
    let path = folder.join(man.get_filename());
    let mut page = File::create(&path)?;
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    synopsis(command).to_writer(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    if command.get_after_help().is_some() {
        man.render_extra_section(&mut page)?;
    }
    let verb = command.get_bin_name().and_then(|name| name.strip_prefix("tabmesh "));
    if let Some(examples) = verb.and_then(examples::of) {
        let mut section = Roff::new();
        section.control("SH", ["EXAMPLES"]).control("nf", []);
        section.text([roman(examples.trim_end())]).control("fi", []).to_writer(&mut page)?;
    }
    Ok(path)
}

/// clap_mangen's own leaves out the values of options and any `--`.
fn synopsis(command: &Command) -> Roff {
    let mut section = Roff::new();
    section.control("SH", ["SYNOPSIS"]);
    for line in command.clone().render_usage().to_string().trim_start_matches("Usage:").lines() {
        section.text([roman(line.trim())]).control("br", []);
    }
    section
}

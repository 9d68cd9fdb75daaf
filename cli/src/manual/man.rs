//! A man page for the program, and for each verb and action.

use std::{
    fs::{self, File},
    io::{self, Write},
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
    let mut whole = Vec::new();
    man.render(&mut whole)?;
    page.write_all(with_usage(&String::from_utf8_lossy(&whole), command).as_bytes())?;
    let verb = command.get_bin_name().and_then(|name| name.strip_prefix("tabmesh "));
    if let Some(examples) = verb.and_then(examples::of) {
        let mut section = Roff::new();
        section.control("SH", ["EXAMPLES"]).control("nf", []);
        section.text([roman(examples.trim_end())]).control("fi", []).to_writer(&mut page)?;
    }
    Ok(path)
}

/// clap_mangen's synopsis leaves out the values of options and any `--`, so clap's own replaces it.
fn with_usage(page: &str, command: &Command) -> String {
    const HEADING: &str = ".SH SYNOPSIS\n";
    let Some((before, (_, after))) =
        page.split_once(HEADING).and_then(|(a, b)| Some((a, b.split_once("\n.SH ")?)))
    else {
        return page.into();
    };
    let usage = command.clone().render_usage().to_string();
    let mut lines = Roff::new();
    for line in usage.trim_start_matches("Usage:").lines() {
        lines.text([roman(line.trim())]).control("br", []);
    }
    format!("{before}{HEADING}{}.SH {after}", lines.to_roff())
}

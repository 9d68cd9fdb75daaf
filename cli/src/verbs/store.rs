use serde_json::Value;
use tabmesh_protocol::{
    Code, Error, Result,
    request::{StoreGet, StoreList, StoreSet},
};

use crate::{context::Context, failure::Outcome, input, output, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a key's value as JSON
    Get { key: String },
    /// Write a value; writes that did not know of each other are all kept, as conflicts
    Set {
        key: String,
        /// JSON, or - for standard input; bare words are a string
        #[arg(allow_hyphen_values = true)]
        value: String,
        /// Go through the arbiter, and exit 3 unless this is the key's version; a new key has 0
        #[arg(long, value_name = "V")]
        if_version: Option<u64>,
    },
    /// Remove a key
    Delete {
        key: String,
        /// Go through the arbiter, and exit 3 unless this is the key's version
        #[arg(long, value_name = "V")]
        if_version: Option<u64>,
    },
    /// List the keys that start with a prefix
    List { prefix: Option<String> },
}

pub fn run(cx: &Context, Args { action }: Args) -> Outcome {
    let write = match action {
        Action::Get { key } => {
            let stored = cx.call(StoreGet { key })?;
            if !cx.json {
                output::note(&render::version(&stored));
            }
            return cx.print(&stored, |stored| output::to_json(&stored.value));
        }
        Action::List { prefix } => {
            let keys = cx.call(StoreList { prefix: prefix.unwrap_or_default(), after: None })?;
            return cx.print(&keys, |keys| render::table(keys.iter().map(|key| [key.clone()])));
        }
        Action::Set { key, value, if_version } => {
            StoreSet { key, value: parse(&input::text(value)?)?, if_version, ..StoreSet::default() }
        }
        Action::Delete { key, if_version } => {
            StoreSet { key, delete: true, if_version, ..StoreSet::default() }
        }
    };
    cx.print(&cx.call(write)?, render::version)
}

/// Text that opens like JSON and is not is a slip, and not a string.
pub fn parse(text: &str) -> Result<Value> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let value: Value =
        serde_json::from_str(text).or_else(|error| match text.starts_with(['{', '[', '"']) {
            true => Err(Error::new(
                Code::Invalid,
                format!("the value is not JSON: {error}"),
                "correct it, or quote it as a JSON string",
            )),
            false => Ok(text.into()),
        })?;
    let digits = text
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .filter(|run| run.len() >= 19 && !run.contains('.'));
    let written = value.to_string();
    match digits.into_iter().find(|run| !written.contains(run)) {
        Some(number) => Err(Error::new(
            Code::Invalid,
            format!("{number} has more digits than a JSON number keeps"),
            "quote it as a JSON string",
        )),
        None => Ok(value),
    }
}

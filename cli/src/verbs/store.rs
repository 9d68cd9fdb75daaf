use serde_json::Value;
use tabmesh_protocol::{
    Code, Error, Result, limits,
    reply::Stored,
    request::{StoreGet, StoreList, StoreSet},
};
use tabmesh_terminal::text::safe;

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
            return cx.print(&stored, text);
        }
        Action::List { prefix } => {
            let keys = keys(cx, prefix.unwrap_or_default())?;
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

fn keys(cx: &Context, prefix: String) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    loop {
        let page = cx.call(StoreList { prefix: prefix.clone(), after: keys.last().cloned() })?;
        let is_last = page.len() < limits::KEYS;
        keys.extend(page);
        if is_last {
            return Ok(keys);
        }
    }
}

/// On one line, unless that would round a number.
pub fn text(Stored { value, json, .. }: &Stored) -> String {
    let exact = json.first().filter(|json| rounded(json, value).is_some());
    exact.map_or_else(|| output::to_json(value), |json| safe(json))
}

/// A whole number in `text` that has not survived in its `value`.
fn rounded<'a>(text: &'a str, value: &Value) -> Option<&'a str> {
    let (mut runs, written) =
        (text.split(|c: char| !c.is_ascii_digit() && c != '.'), value.to_string());
    runs.find(|run| run.len() >= 19 && !run.contains('.') && !written.contains(run))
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
    match rounded(text, &value) {
        Some(number) => Err(Error::new(
            Code::Invalid,
            format!("{number} has more digits than a JSON number keeps"),
            "quote it as a JSON string",
        )),
        None => Ok(value),
    }
}

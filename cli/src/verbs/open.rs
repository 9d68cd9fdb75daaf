use std::{
    io::{self, Read},
    path::PathBuf,
    time::{Duration, Instant},
};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;
use tabmesh_protocol::{
    Code, Error,
    reply::{Direction, Format, Side},
    request::{Open, Update},
};

use super::layout::Tab;
use crate::{
    context::{Context, Key},
    failure::Outcome,
    input, render, time,
};

/// Bytes of standard input in one request. Even as JSON, it is few enough for another node.
const CHUNK: usize = 16 << 10;
/// How long standard input waits for a node that is restarting.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// A file, or - for standard input; with only --title, a panel for `update` to fill
    #[arg(required_unless_present_any = ["diff", "command", "view", "title"], conflicts_with = "command")]
    path: Option<PathBuf>,
    #[command(flatten)]
    tab: Tab,
    /// Show the uncommitted changes of this repository, or of PATH in it
    #[arg(long)]
    diff: bool,
    /// The commit to compare with
    #[arg(long, value_name = "COMMIT", default_value = "HEAD", requires = "diff")]
    base: String,
    /// Show what a shell command prints; not for agents
    #[arg(long, value_name = "CMD")]
    command: Option<String>,
    /// Show a plugin's panel, such as todo
    #[arg(long, value_name = "NAME", conflicts_with_all = ["path", "diff", "command", "format", "tail"])]
    view: Option<String>,
    /// Run the command again after this long, such as 5s
    #[arg(long, value_name = "TIME", requires = "command", value_parser = time::period)]
    every: Option<Duration>,
    /// Run the command again after events of these types, such as message,agent,task,claims
    #[arg(long, value_name = "EVENT", requires = "command", value_delimiter = ',')]
    on: Vec<String>,
    /// [default: by the extension of the path or title]
    #[arg(long, ignore_case = true, value_parser = word::<Format>(&["markdown", "code", "diff", "text", "tail"]))]
    format: Option<Format>,
    /// Follow the end: the same as --format tail
    #[arg(long, conflicts_with = "format")]
    tail: bool,
    /// A name for the pane, which other verbs take in place of its id
    #[arg(long)]
    title: Option<String>,
    /// The pane to split [default: 0, the terminal]
    #[arg(long, value_name = "ID")]
    split: Option<String>,
    /// h: side by side; v: one above the other [default: h]
    #[arg(long, ignore_case = true, value_parser = word::<Direction>(&["h", "v"]))]
    dir: Option<Direction>,
    /// The new pane's share, in percent [default: 50]
    #[arg(long, value_name = "N")]
    ratio: Option<u16>,
    /// The new pane's columns or rows, in place of a share
    #[arg(long, value_name = "N", conflicts_with = "ratio")]
    cells: Option<u16>,
    /// Where the new pane goes; first is left or above [default: second]
    #[arg(long, ignore_case = true, value_parser = word::<Side>(&["first", "second"]))]
    side: Option<Side>,
    /// Print the layout that would result, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    key: Key,
}

pub fn run(cx: &Context, args: Args) -> Outcome {
    let Args { mut path, tab: Tab { agent }, command, every, on, title, .. } = args;
    let Args { split, dir, ratio, cells, side, dry_run, .. } = args;
    let is_piped = path.take_if(|path| path.as_os_str() == "-").is_some();
    if is_piped && args.key.is_given() {
        let message = "a key cannot keep standard input from being shown twice";
        return Err(Error::new(Code::Usage, message, "leave out `--key`, or open a file").into());
    }
    let open = Open {
        view: args.view,
        agent: agent.clone(),
        diff: args.diff.then_some(args.base),
        format: args.format.or((args.tail || is_piped && title.is_none()).then_some(Format::Tail)),
        caller_cwd: Some(input::absolute(".")?),
        within: None,
        path,
        command,
        every: every.map(|time| time.as_secs_f64()),
        on,
        title,
        split,
        dir,
        ratio,
        cells,
        side,
        dry_run,
    };
    let opened = cx.call_once(open, args.key)?;
    cx.print(&opened, |opened| render::opened(opened, dry_run))?;
    if is_piped && !dry_run {
        pour(
            cx,
            &Update { agent, pane: opened.pane.to_string(), append: true, text: String::new() },
        )?;
    }
    Ok(())
}

/// Appends standard input to a panel as it comes.
fn pour(cx: &Context, update: &Update) -> Outcome {
    let (mut pending, mut chunk) = (Vec::new(), [0; CHUNK]);
    loop {
        let read = io::stdin().read(&mut chunk);
        let read = read.map_err(|e| Error::cannot("read standard input", e, "give it a pipe"))?;
        pending.extend(&chunk[..read]);
        // A character may be cut in two.
        let cut =
            pending.utf8_chunks().last().filter(|_| read > 0).map_or(0, |it| it.invalid().len());
        let rest = pending.split_off(pending.len() - cut);
        let update = Update { text: String::from_utf8_lossy(&pending).into(), ..update.clone() };
        cx.across_restarts(Some(Instant::now() + PATIENCE), |mut node| node.call(update.clone()))?;
        if read == 0 {
            return Ok(());
        }
        pending = rest;
    }
}

/// One of the protocol's words.
fn word<T>(words: &'static [&str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words)
        .try_map(|word| serde_json::from_value(word.to_lowercase().into()))
}

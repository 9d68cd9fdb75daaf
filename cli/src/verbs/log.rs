use tabmesh_protocol::request::Log;

use crate::{context::Context, failure::Outcome, output, render};

#[derive(clap::Args)]
pub struct Args {
    /// The channel; everyone is in `commons`
    channel: String,
    /// How many messages to start with [default: 50]
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
    /// Keep printing messages as they come; with --json, one a line
    #[arg(long, short)]
    follow: bool,
    /// Start with the oldest that you have not read
    #[arg(long, short, conflicts_with = "thread")]
    unread: bool,
    /// Only this post and its replies
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
}

pub fn run(cx: &Context, Args { channel, last, follow, unread, thread }: Args) -> Outcome {
    let mut client = cx.client()?;
    let mut messages =
        client.stream(Log { channel, last, follow, unread, thread, ..Log::default() })?;
    if follow || !cx.json {
        return messages.try_for_each(|message| cx.print(&message?, render::post));
    }
    // One array, written as it comes: a log can be larger than memory.
    let mut before = "[";
    for message in messages {
        output::write(&format!("{before}{}", output::to_json(&message?)))?;
        before = ",";
    }
    output::line(if before == "[" { "[]" } else { "]" })
}

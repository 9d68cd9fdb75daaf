use tabmesh_protocol::{reply::Message, request::Log};
use tabmesh_terminal::text::safe;

use crate::{context::Context, failure::Outcome, output, render};

#[derive(clap::Args)]
pub struct Args {
    /// The channel
    channel: String,
    /// Markdown or JSON Lines [default: markdown, or jsonl with --json]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Jsonl,
}

pub fn run(cx: &Context, Args { channel, format }: Args) -> Outcome {
    let as_json = format.map_or(cx.json, |format| format == Format::Jsonl);
    let mut client = cx.client()?;
    client.stream(Log { channel, export: true, ..Log::default() })?.try_for_each(|post| {
        output::line(if as_json { output::to_json(&post?) } else { markdown(&post?) })
    })
}

/// The text stands in a fence that nothing in it can close, so it cannot forge a heading or
/// bring in HTML.
fn markdown(post: &Message) -> String {
    let text =
        format!("{}\n{}", safe(&post.body).trim_end(), render::attachments(&post.attachments));
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    let time =
        jiff::Timestamp::from_second((post.sent_at / 1_000).cast_signed()).unwrap_or_default();
    let thread = post.re.map(|root| format!(", in reply to `{root}`")).unwrap_or_default();
    format!(
        "### `{}` at {time}\n\n`{}`{thread}\n\n{fence}text\n{text}{fence}\n\n",
        render::inline(&post.from),
        post.id
    )
}

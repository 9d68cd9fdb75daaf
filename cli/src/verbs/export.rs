use tabmesh_protocol::{
    reply::Message,
    request::{Former, Log},
};
use tabmesh_terminal::text::safe;

use crate::{context::Context, failure::Outcome, output, render};

#[derive(clap::Args)]
pub struct Args {
    /// The channel
    #[arg(required_unless_present = "former")]
    channel: Option<String>,
    /// Instead, as JSON Lines: all that was shared in the meshes that this node has left
    #[arg(long, conflicts_with_all = ["channel", "format"])]
    former: bool,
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

pub fn run(cx: &Context, Args { channel, format, former: _ }: Args) -> Outcome {
    let as_json = format.map_or(cx.json, |format| format == Format::Jsonl);
    let mut client = cx.client()?;
    let Some(channel) = channel else {
        return client
            .stream(Former {})?
            .try_for_each(|line| output::line(output::to_json(&line?)));
    };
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

use tabmesh_protocol::{reply::Message, request::Search};

use crate::{
    context::Context,
    failure::Outcome,
    paging::Page,
    render::{self, Reader},
};

#[derive(clap::Args)]
pub struct Args {
    /// Words that must all be there, in any letter case; `word*` matches a beginning
    #[arg(required = true)]
    text: Vec<String>,
    /// Look in this channel alone
    #[arg(long = "in", value_name = "CHANNEL")]
    channel: Option<String>,
    #[command(flatten)]
    page: Page,
}

pub fn run(cx: &Context, Args { text, channel, page }: Args) -> Outcome {
    let search = |last, before| {
        cx.call(Search { text: text.join(" "), channel: channel.clone(), last, before })
    };
    let hits = page.fetch(|hit: &Message| hit.id.to_string(), search)?;
    cx.print(&hits, |hits| render::hits(hits, Reader::Shell))
}

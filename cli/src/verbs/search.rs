use tabmesh_protocol::request::Search;

use crate::{
    context::Context,
    failure::Outcome,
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
    /// How many at most [default: 50]
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
}

pub fn run(cx: &Context, Args { text, channel, last }: Args) -> Outcome {
    cx.print(&cx.call(Search { text: text.join(" "), channel, last, before: None })?, |hits| {
        render::hits(hits, Reader::Shell)
    })
}

use tabmesh_protocol::request::Reply;

use crate::{context::Context, failure::Outcome, input, render};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id, or a unique prefix
    id: String,
    /// The answer, or - for standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Refuse the question; TEXT says why
    #[arg(long)]
    decline: bool,
    /// Makes it safe to repeat: the same key twice is one reply
    #[arg(long)]
    key: Option<String>,
}

pub fn run(cx: &Context, Args { id, text, decline, key }: Args) -> Outcome {
    cx.print(&cx.call(Reply { id, text: input::text(text)?, decline, key })?, render::sent)
}

use tabmesh_protocol::request::Send;

use crate::{context::Context, failure::Outcome, input, render};

#[derive(clap::Args)]
pub struct Args {
    /// NAME, NAME@NODE, role:ROLE or operator
    to: String,
    /// The message, or - for standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Do not wake the recipient; it comes with the next message that does
    #[arg(long)]
    fyi: bool,
    /// Makes it safe to repeat: the same key twice is one message
    #[arg(long)]
    key: Option<String>,
}

pub fn run(cx: &Context, Args { to, text, fyi, key }: Args) -> Outcome {
    cx.print(&cx.call(Send { to, text: input::text(text)?, fyi, key })?, render::sent)
}

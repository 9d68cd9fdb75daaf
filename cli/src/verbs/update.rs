use tabmesh_protocol::request::Update;

use super::layout::{Pane, Tab};
use crate::{context::Context, failure::Outcome, input};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pane: Pane,
    /// The new content, or - for standard input
    #[arg(default_value = "-", allow_hyphen_values = true)]
    text: String,
    /// Add to what is there
    #[arg(long)]
    append: bool,
}

pub fn run(
    cx: &Context,
    Args { pane: Pane { pane, tab: Tab { agent } }, text, append }: Args,
) -> Outcome {
    let done = cx.call(Update { agent, pane, text: input::text(text)?, append })?;
    if cx.json { cx.print(&done, |_| String::new()) } else { Ok(()) }
}

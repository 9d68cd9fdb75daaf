use tabmesh_protocol::request::Highlight;

use super::layout::{Pane, Tab};
use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pane: Pane,
    /// Such as 7, 3-9,20 or, in a diff, src/a.rs:3-9 [default: none]
    lines: Option<String>,
}

pub fn run(cx: &Context, Args { pane: Pane { pane, tab: Tab { agent } }, lines }: Args) -> Outcome {
    cx.print(&cx.call(Highlight { agent, pane, lines })?, render::layout)
}

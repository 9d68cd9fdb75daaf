use tabmesh_protocol::request::Resize;

use super::layout::{Pane, Tab};
use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pane: Pane,
    /// Its share of its split, in percent
    ratio: u16,
}

pub fn run(cx: &Context, Args { pane: Pane { pane, tab: Tab { agent } }, ratio }: Args) -> Outcome {
    cx.print(&cx.call(Resize { agent, pane, ratio })?, render::layout)
}

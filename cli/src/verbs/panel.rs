use tabmesh_protocol::request::Rows;

use super::layout::{Pane, Tab};
use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pane: Pane,
    /// The first row, counted from 0 [default: where a viewer starts]
    #[arg(long, value_name = "ROW")]
    from: Option<usize>,
    /// How many rows, up to 1000 [default: as many as the pane has room for]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Columns [default: those of the pane]
    #[arg(long, value_name = "N")]
    width: Option<u16>,
}

pub fn run(
    cx: &Context,
    Args { pane: Pane { pane, tab: Tab { agent } }, from, count, width }: Args,
) -> Outcome {
    cx.print(&cx.call(Rows { agent, pane, width, from, count, selection: None })?, render::rows)
}

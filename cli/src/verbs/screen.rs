use tabmesh_protocol::request::Screen;
use tabmesh_terminal::text::safe;

use crate::{context::Context, failure::Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    name: String,
    /// Start with the lines that have scrolled off
    #[arg(long)]
    history: bool,
}

pub fn run(cx: &Context, Args { name, history }: Args) -> Outcome {
    cx.print(&cx.call(Screen { name, history })?, |screen| safe(&screen.text))
}

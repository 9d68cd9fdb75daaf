use tabmesh_protocol::request::Leave;

use crate::{context::Context, failure::Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// Leave even though no member is in reach to be told
    #[arg(long)]
    force: bool,
}

pub fn run(cx: &Context, Args { force }: Args) -> Outcome {
    cx.print(&cx.call(Leave { force })?, |_| "left the mesh; this node keeps its agents".into())
}

use tabmesh_protocol::request::Arbiter;

use crate::{context::Context, failure::Outcome, render::inline};

#[derive(clap::Args)]
pub struct Args {
    /// Hand over to this node; run it on the present arbiter
    node: Option<String>,
    /// Take over here, asserting that the present arbiter is gone for good
    #[arg(long)]
    force: bool,
}

pub fn run(cx: &Context, Args { node, force }: Args) -> Outcome {
    cx.print(&cx.call(Arbiter { node, force })?, |arbiter| {
        let obstacle = arbiter
            .obstacle
            .as_ref()
            .map(|why| format!("\nclaims are provisional: {}", inline(why)));
        format!(
            "{} is the arbiter (epoch {}){}",
            inline(&arbiter.node),
            arbiter.epoch,
            obstacle.unwrap_or_default()
        )
    })
}

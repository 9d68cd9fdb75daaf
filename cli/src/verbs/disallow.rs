use tabmesh_protocol::request::Disallow;

use crate::{context::Context, failure::Outcome, render::inline};

#[derive(clap::Args)]
pub struct Args {
    /// The node's name
    node: String,
}

pub fn run(cx: &Context, Args { node }: Args) -> Outcome {
    let done = cx.call(Disallow { node: node.clone() })?;
    cx.print(&done, |_| format!("{} may no longer control this node's tabs", inline(&node)))
}

use tabmesh_protocol::request::Remove;

use crate::{context::Context, failure::Outcome, render::inline};

#[derive(clap::Args)]
pub struct Args {
    /// The node's name
    node: String,
}

pub fn run(cx: &Context, Args { node }: Args) -> Outcome {
    let done = cx.call(Remove { node: node.clone() })?;
    cx.print(&done, |_| format!("removed {}; it keeps the history that it has", inline(&node)))
}

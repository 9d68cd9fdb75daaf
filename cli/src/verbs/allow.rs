use tabmesh_protocol::request::Allow;

use crate::{context::Context, failure::Outcome, output, render::inline};

#[derive(clap::Args)]
pub struct Args {
    /// The node's name
    node: String,
}

pub fn run(cx: &Context, Args { node }: Args) -> Outcome {
    let done = cx.call(Allow { node: node.clone() })?;
    output::note(
        "control is a shell as you on this machine, and includes all that this node controls; \
         `tabmesh disallow` withdraws it",
    );
    cx.print(&done, |_| format!("{} may now control this node's tabs", inline(&node)))
}

use tabmesh_protocol::request::Remove;

use crate::{context::Context, failure::Outcome, output, render::inline};

#[derive(clap::Args)]
pub struct Args {
    /// The node's name
    node: String,
}

pub fn run(cx: &Context, Args { node }: Args) -> Outcome {
    let removed = cx.call(Remove { node: node.clone() })?;
    if !removed.remaining.is_empty() {
        let machines = removed.remaining.join(", ");
        output::note(&format!(
            "its person is still a member on {machines}; remove each to put them out"
        ));
    }
    cx.print(&removed, |_| format!("removed {}; it keeps the history that it has", inline(&node)))
}

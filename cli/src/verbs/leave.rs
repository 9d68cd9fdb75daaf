use tabmesh_protocol::request::Leave;

use crate::{context::Context, failure::Outcome, output};

#[derive(clap::Args)]
pub struct Args {
    /// Leave even though no member is in reach to be told
    #[arg(long)]
    force: bool,
    /// Give each tab a new agent, as a cloned VM needs; its original stays a member and keeps the old
    #[arg(long)]
    copy: bool,
}

pub fn run(cx: &Context, Args { force, copy }: Args) -> Outcome {
    let left = cx.call(Leave { force, copy })?;
    output::note("what that mesh shared is set aside; `tabmesh export --former` writes it");
    cx.print(&left, |left| match left.as_copy {
        true => "left the mesh as a copy; each tab here has a new agent".into(),
        false => "left the mesh; this node keeps its agents".into(),
    })
}

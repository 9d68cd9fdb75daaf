use tabmesh_protocol::request::Leave;

use crate::{context::Context, failure::Outcome, output};

#[derive(clap::Args)]
pub struct Args {
    /// Leave even though no member is in reach to be told
    #[arg(long)]
    force: bool,
    /// This home is a copy, as in a cloned VM; the original stays a member and keeps its agents
    #[arg(long)]
    copy: bool,
}

pub fn run(cx: &Context, Args { force, copy }: Args) -> Outcome {
    let left = cx.call(Leave { force, copy })?;
    output::note("what that mesh shared is set aside; `tabmesh export --former` writes it");
    cx.print(&left, |left| match left.as_copy {
        true => "left the mesh as a copy; the original stays a member, with the agents".into(),
        false => "left the mesh; this node keeps its agents".into(),
    })
}

use std::{env, path::PathBuf};

use tabmesh_protocol::request::CheckOut;

use crate::{attaching, context::Context, failure::Outcome, input, output, render};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a message or a task, or a unique prefix
    id: String,
    /// A new folder for the work tree [default: one that is removed once the question is settled]
    dir: Option<PathBuf>,
}

pub fn run(cx: &Context, Args { id, dir }: Args) -> Outcome {
    attaching::fetch(cx, &id)?;
    let tree = cx.call(CheckOut {
        id,
        caller_cwd: env::current_dir().ok(),
        folder: dir.map(input::absolute).transpose()?,
        workspace: None,
    })?;
    output::note(render::snapshot(&tree.snapshot).trim_end());
    cx.print(&tree, |tree| render::inline(&tree.path.to_string_lossy()))
}

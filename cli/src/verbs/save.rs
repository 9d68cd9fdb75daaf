use std::path::PathBuf;

use tabmesh_protocol::request::Save;

use crate::{attaching, context::Context, failure::Outcome, input, render::inline};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a message or a task, or a unique prefix
    id: String,
    /// Where to write the files; none that is there is replaced
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub fn run(cx: &Context, Args { id, dir }: Args) -> Outcome {
    attaching::fetch(cx, &id)?;
    let saved = cx.call(Save { id, folder: Some(input::absolute(dir)?), ..Save::default() })?;
    cx.print(&saved, |saved| {
        saved.iter().map(|path| inline(&path.to_string_lossy()) + "\n").collect()
    })
}

use std::{fs, path::PathBuf};

use tabmesh_protocol::{
    Error,
    request::{FrameLoad, FrameSave},
};

use super::layout::Tab;
use crate::{context::Context, failure::Outcome, input, output, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    tab: Tab,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the requests that build the layout, with paths from this folder
    Save {
        /// [default: standard output]
        file: Option<PathBuf>,
    },
    /// Replace the layout; a frame that holds commands needs `tabmesh trust FILE` first
    Load { file: PathBuf },
}

pub fn run(cx: &Context, Args { action, tab: Tab { agent } }: Args) -> Outcome {
    let caller_cwd = Some(input::absolute(".")?);
    match action {
        Action::Save { file } => {
            let frame = cx.call(FrameSave { agent, caller_cwd })?;
            let file = file.filter(|file| file.as_os_str() != "-");
            if let Some(file) = &file {
                fs::write(file, &frame.contents).map_err(|cause| {
                    Error::cannot(format_args!("write {}", file.display()), cause, "check the path")
                })?;
            }
            match file {
                _ if cx.json => cx.print(&frame, |_| String::new()),
                Some(_) => Ok(()),
                None => output::document(&frame.contents),
            }
        }
        Action::Load { file } => {
            // Trust goes by the path without links, which standard input lacks.
            let (contents, path) = (input::file(&file)?, file.canonicalize().unwrap_or(file));
            let load = FrameLoad { agent, path, contents, caller_cwd, within: None };
            cx.print(&cx.call(load)?, render::layout)
        }
    }
}

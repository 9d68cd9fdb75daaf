use std::path::PathBuf;

use tabmesh_protocol::request::Trust;
use tabmesh_terminal::text::safe;

use super::team;
use crate::{context::Context, failure::Outcome, input, render};

#[derive(clap::Args)]
pub struct Args {
    /// A team's file or a frame [default: the nearest tabmesh.toml]
    file: Option<PathBuf>,
    /// Withdraw the approval
    #[arg(long)]
    revoke: bool,
}

pub fn run(cx: &Context, Args { file, revoke }: Args) -> Outcome {
    let path = team::find(file)?;
    let (name, contents) = (render::inline(&path.to_string_lossy()), input::file(&path)?);
    cx.print(&cx.call(Trust { path, contents: contents.clone(), revoke })?, |_| match revoke {
        true => format!("{name} is no longer trusted"),
        false => format!(
            "{}trusted {name}, for as long as it says exactly this",
            render::indent(&safe(&contents))
        ),
    })
}

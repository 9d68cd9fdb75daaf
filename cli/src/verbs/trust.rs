use std::path::{Path, PathBuf};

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
    let contents = input::file(&path)?;
    let files = if revoke { Vec::new() } else { team::persona_files(cx, &path, &contents)? };
    let personas = files.iter().map(|(_, text)| text.clone()).collect();
    let done =
        cx.call(Trust { path: path.clone(), contents: contents.clone(), personas, revoke })?;
    let name = |path: &Path| render::inline(&path.to_string_lossy());
    cx.print(&done, |_| match revoke {
        true => format!("{} is no longer trusted", name(&path)),
        false => String::from_iter([(path, contents)].iter().chain(&files).map(|(path, text)| {
            let text = render::indent(&safe(text));
            format!("{text}trusted {}, for as long as it says exactly this\n", name(path))
        })),
    })
}

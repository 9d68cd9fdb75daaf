use std::path::PathBuf;

use serde_json::json;
use tabmesh_protocol::{Home, request::Status};

use crate::{context::Context, daemon, failure::Outcome, output, progress, render, upgrading};

#[derive(clap::Args)]
pub struct Args {
    /// What `backup` wrote
    file: PathBuf,
}

pub fn run(cx: &Context, Args { file }: Args) -> Outcome {
    let home = Home::from_env()?;
    cx.must_be_a_person("replace the store")?;
    tabmesh_node::Settings::check(&home)?;
    let restore = tabmesh_node::Restore::prepare(&home, &file, upgrading::display())?;
    daemon::stop(&home)?;
    let replaced = restore.finish()?.map(|folder| folder.to_string_lossy().into_owned());
    if let Some(folder) = &replaced {
        output::note(&format!("the store that this replaced is kept in {folder}"));
    }
    output::note("tickets and `allow` grants from before the backup are void");
    let status = progress::catch_up(cx, cx.call(Status {})?)?;
    let text = format!("restored\n{}", render::status(&status));
    cx.print(&json!({ "replaced": replaced }), |_| text)
}

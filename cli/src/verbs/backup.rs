use std::path::PathBuf;

use serde_json::json;
use tabmesh_protocol::Home;

use crate::{context::Context, failure::Outcome, output, render::inline};

#[derive(clap::Args)]
pub struct Args {
    /// The new file to write
    file: PathBuf,
}

pub fn run(cx: &Context, Args { file }: Args) -> Outcome {
    cx.must_be_a_person("copy the node's key")?;
    tabmesh_node::backup(&Home::from_env()?, &file)?;
    output::note("the file holds this node's key and every message; keep it private");
    let file = file.to_string_lossy();
    cx.print(&json!({ "file": file }), |_| format!("backed up to {}", inline(&file)))
}

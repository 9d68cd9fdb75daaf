use serde_json::json;
use tabmesh_protocol::Home;

use crate::{context::Context, daemon, failure::Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// End its tabs too
    #[arg(long)]
    all: bool,
}

pub fn run(cx: &Context, Args { all }: Args) -> Outcome {
    let home = Home::from_env()?;
    let was_running = if all { daemon::stop_all(&home)? } else { daemon::stop(&home)? };
    let text = match (was_running, all) {
        (false, _) => "the node was not running",
        (true, false) => "the node is down; any agents keep running",
        (true, true) => "the node is down, and its tabs have ended",
    };
    cx.print(&json!({ "was_running": was_running }), |_| text.into())
}

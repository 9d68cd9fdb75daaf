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
    // Before, so that no tunnel is quicker, and after, since ending the tabs may start a node.
    daemon::set_put_down(&home, true);
    let stopped = if all { daemon::stop_all(&home) } else { daemon::stop(&home) };
    daemon::set_put_down(&home, stopped.is_ok());
    let was_running = stopped?;
    let text = match (was_running, all) {
        (false, _) => "the node was not running",
        (true, false) => "the node is down; any agents keep running",
        (true, true) => "the node is down, and its tabs have ended",
    };
    cx.print(&json!({ "was_running": was_running }), |_| text.into())
}

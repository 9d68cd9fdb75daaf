use std::time::{Duration, Instant};

use serde_json::json;
use tabmesh_node::Service;
use tabmesh_protocol::{Home, Result};

use crate::{context::Context, daemon, failure::Outcome, output, render::inline};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a systemd user unit or a launchd agent, and move the node into it
    Install,
    /// Remove it; a running node goes on
    Uninstall,
}

pub fn run(cx: &Context, Args { action }: Args) -> Outcome {
    let home = Home::from_env()?;
    let service = Service::of(&home)?;
    let done = match action {
        Action::Uninstall => service.remove().map(|()| "removed")?,
        Action::Install => {
            service.write(daemon::exe()?)?;
            match service.enable() {
                Ok(()) => daemon::stop(&home).and_then(|_| start(cx, &service))?,
                Err(error) => {
                    output::note(&format!("it is not enabled yet: {error}; {}", error.hint))
                }
            }
            if cfg!(target_os = "linux") {
                output::note(
                    "`loginctl enable-linger` starts it at boot, and keeps it while you are logged out",
                );
            }
            "wrote"
        }
    };
    let path = service.path.to_string_lossy();
    cx.print(&json!({ "path": path }), |_| format!("{done} {}", inline(&path)))
}

/// Returns once the node answers.
pub fn start(cx: &Context, service: &Service) -> Result<()> {
    service.start()?;
    cx.across_restarts(Some(Instant::now() + PATIENCE), |_| Ok(()))
}

use tabmesh_node::Settings;
use tabmesh_protocol::{Code, Home, request::Status};

use crate::{context::Context, daemon, failure::Outcome, output, render, upgrading};

#[derive(clap::Args)]
pub struct Args {
    /// This node's name in the mesh [default: the host name]
    #[arg(long)]
    name: Option<String>,
    /// Where to listen for peers; a loopback address also turns mDNS off
    #[arg(long, value_name = "IP:PORT")]
    bind: Option<String>,
    /// Another address at which peers can reach this node; repeatable, and `none` clears them
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<Vec<String>>,
    /// A relay for peers with no direct path: its URL, `n0` for the public ones, or `none`
    #[arg(long, value_name = "URL|n0")]
    relay: Option<String>,
    /// Relay for other members; `--serve-relay=false` stops that
    #[arg(
        long,
        value_name = "BOOL",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "true",
        hide_possible_values = true
    )]
    serve_relay: Option<bool>,
    /// Run the node in this process, until `down`, SIGTERM or Ctrl-C
    #[arg(long)]
    foreground: bool,
    /// Another verb started this process, and reads its standard error until it is ready.
    #[arg(long, hide = true, requires = "foreground")]
    detached: bool,
    /// launchd runs this process, and starts it again after any status but 0.
    #[arg(long, hide = true, requires = "foreground")]
    launchd: bool,
}

pub fn run(cx: &Context, args: Args) -> Outcome {
    let Args { name, bind, advertise, relay, serve_relay, foreground, detached, launchd } = args;
    let home = Home::from_env()?;
    if foreground {
        daemon::set_put_down(&home, false);
    }
    if detached {
        return Ok(tabmesh_node::run(&home, upgrading::report, || daemon::report_ready(&home))?);
    }
    let settings = Settings { name, bind, advertise, relay, serve_relay };
    if settings != Settings::default() {
        cx.must_be_a_person("change the node's settings")?;
    }
    if settings.remember(&home)? && daemon::stop(&home)? {
        output::note("restarting the node with the new settings");
    }
    if foreground {
        let ready = format!("the node is up; its logs are in {}", home.logs().display());
        return match tabmesh_node::run(&home, upgrading::display(), || output::note(&ready)) {
            // Another node runs in this home, so starting again would not help.
            Err(error) if launchd && error.code == Code::Conflict => {
                output::note(&error.message);
                Ok(())
            }
            ended => Ok(ended?),
        };
    }
    cx.print(&daemon::bring_up(&home, || cx.call(Status {}))?, render::status)
}

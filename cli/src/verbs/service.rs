use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::json;
use tabmesh_node::Service;
use tabmesh_protocol::{Code, Error, Home, Result};
use tabmesh_web::{Origin, devices};

use super::web;
use crate::{context::Context, daemon, failure::Outcome, output, render::inline};

const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a systemd user unit or a launchd agent, and move the node into it
    Install {
        /// Also keep `tabmesh web --origin URL` up, for paired devices
        #[arg(long, value_name = "URL")]
        web: Option<Origin>,
        /// The port of 127.0.0.1 at which your proxy finds it [default: as installed, or 7420]
        #[arg(long, requires = "web", value_parser = clap::value_parser!(u16).range(1..))]
        port: Option<u16>,
    },
    /// Remove it; a running node goes on, and the browser client ends
    Uninstall {
        /// Remove only the browser client's service
        #[arg(long)]
        web: bool,
    },
}

pub fn run(cx: &Context, Args { action }: Args) -> Outcome {
    let home = Home::from_env()?;
    let (node, page) = (Service::of(&home)?, Service::of_web(&home)?);
    let (done, node, page) = match action {
        Action::Install { web, port } => {
            // One that is installed moves to this binary and `PATH` along with the node's.
            let (old_origin, old_port) = page.read_web().unzip();
            let port = port.or(old_port).unwrap_or(web::PROXIED_PORT);
            let web = web.or_else(|| old_origin?.parse().ok()).map(|origin| (origin, port));
            install(cx, &home, &node, web.as_ref().map(|(origin, port)| (&page, origin, *port)))?;
            ("wrote", Some(node), web.map(|_| page))
        }
        Action::Uninstall { web: only_web } => {
            let page = Some(page).filter(|page| only_web || page.path.exists());
            if let Some(page) = &page {
                cx.must_be_a_person("end the browser client")?;
                // It fails if the page is not running, which is as good.
                let _ = page.stop();
                page.remove()?;
            }
            let node = Some(node).filter(|_| !only_web);
            node.as_ref().map(Service::remove).transpose()?;
            ("removed", node, page)
        }
    };
    let paths = [node, page].map(|it| it.map(|it| it.path.to_string_lossy().into_owned()));
    cx.print(&json!({ "path": paths[0], "web": paths[1] }), |_| {
        paths.iter().flatten().map(|path| format!("{done} {}\n", inline(path))).collect()
    })
}

fn install(
    cx: &Context,
    home: &Home,
    node: &Service,
    page: Option<(&Service, &Origin, u16)>,
) -> Outcome {
    if let Some((page, origin, port)) = page {
        web::must_be_you(cx, "open the browser client")?;
        page.write_web(daemon::exe()?, origin.as_str(), port)?;
    }
    node.write(daemon::exe()?)?;
    match node.enable().and_then(|()| page.map_or(Ok(()), |(page, ..)| page.enable())) {
        Ok(()) => {
            daemon::stop(home).and_then(|_| start(cx, node))?;
            page.map(|(page, origin, port)| start_web(home, page, origin, port)).transpose()?;
        }
        Err(error) => output::note(&format!("it is not enabled yet: {error}; {}", error.hint)),
    }
    if cfg!(target_os = "linux") {
        output::note(
            "`loginctl enable-linger` starts it at boot, and keeps it while you are logged out",
        );
    }
    Ok(())
}

/// Returns once the page is served.
fn start_web(home: &Home, page: &Service, origin: &Origin, port: u16) -> Result<()> {
    let _ = page.stop();
    let is_run_by_hand = devices::is_served(home);
    page.start()?;
    if is_run_by_hand {
        output::note("the service takes over once you stop the `tabmesh web --origin` that runs");
        return Ok(());
    }
    let deadline = Instant::now() + PATIENCE;
    while !devices::is_served(home) {
        if Instant::now() > deadline {
            let hint = format!("`tabmesh web --origin {origin} --port {port}` shows why");
            return Err(Error::new(Code::TimedOut, "the browser client has not started", hint));
        }
        thread::sleep(POLL);
    }
    output::note(&format!(
        "have your proxy pass {origin} to 127.0.0.1:{port}; `tabmesh web pair` then admits a device"
    ));
    Ok(())
}

/// Returns once the node answers.
pub fn start(cx: &Context, service: &Service) -> Result<()> {
    service.start()?;
    cx.across_restarts(Some(Instant::now() + PATIENCE), |_| Ok(()))
}

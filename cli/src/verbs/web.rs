use std::{
    env,
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    process::Command,
    time::Duration,
};

use serde_json::json;
use tabmesh_protocol::{Code, Home, request::Person};
use tabmesh_web::{
    Launchpad, Origin,
    devices::{self, Listed, Pairing},
};

use crate::{
    context::{self, Context},
    daemon,
    failure::{Failure, Outcome},
    output, render, time,
};

/// Where a proxy finds the page, unless it is told otherwise.
pub const PROXIED_PORT: u16 = 7420;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    /// Listen on this port of 127.0.0.1 [default: any that is free, or 7420 with --origin]
    #[arg(long, short)]
    port: Option<u16>,
    /// Serve paired devices alone, through your own HTTPS proxy at this address
    #[arg(long, value_name = "URL")]
    origin: Option<Origin>,
    /// For the service, in which a node must not be started
    #[arg(long, hide = true, requires = "origin")]
    await_node: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show a QR code that pairs one device with the page behind your proxy
    Pair {
        /// What to call the device [default: phone, phone-2 and so on]
        name: Option<String>,
        /// How long the code lasts, up to an hour
        #[arg(long, value_name = "TIME", default_value = "10m", value_parser = time::period)]
        expires: Duration,
    },
    /// List the paired devices
    Devices,
    /// Shut a device out, close its connections and end its notifications
    Revoke { name: String },
}

pub fn run(cx: &Context, Args { port, origin, await_node, action }: Args) -> Outcome {
    let home = Home::from_env()?;
    if let Some(action) = action {
        return manage(cx, &home, action);
    }
    if await_node {
        cx.across_restarts(None, |_| Ok(()))?;
        take_login_environment(&home);
    }
    must_be_you(cx, "open the browser client")?;
    let launchpad = Launchpad { cwd: env::current_dir().ok(), env: context::environment() };
    // A reader that wanted only the first line is no reason to stop serving.
    if let Some(origin) = origin {
        let announce = |address| {
            let serving = json!({ "origin": origin, "listening": address });
            let _ = cx.print(&serving, |_| format!("serving {origin} to a proxy at {address}"));
            if io::stdout().is_terminal() {
                output::note("`tabmesh web pair`, in another terminal, admits a device");
            }
        };
        let port = port.unwrap_or(PROXIED_PORT);
        return Ok(tabmesh_web::serve_devices(home, launchpad, port, origin.clone(), announce)?);
    }
    let cx = cx.clone();
    let announce = move |url: &str| {
        let _ = cx.print(&json!({ "url": url }), |_| url.into());
        if io::stdout().is_terminal() {
            output::note("this address admits one browser, and then a new one is printed");
        }
    };
    Ok(tabmesh_web::serve(home, launchpad, port.unwrap_or(0), announce)?)
}

/// Starts this verb again as a terminal would. A service has none of the shell's variables, which
/// pushes need for a proxy and agents for their keys. It returns only if that fails.
fn take_login_environment(home: &Home) {
    let cause = daemon::exe().and_then(|exe| {
        let mut again = Command::new(exe);
        again.args(env::args_os().skip(1).filter(|word| word != "--await-node"));
        again.envs(tabmesh_node::read_login()?.variables).env(Home::VARIABLE, home.path());
        Ok(again.exec().to_string())
    });
    let cause = cause.unwrap_or_else(|error| error.message);
    output::note(&format!("serving without your shell's variables: {cause}"));
}

/// Whoever reads an address or a code can approve, so an agent must never get one.
pub fn must_be_you(cx: &Context, action: &str) -> Outcome {
    cx.call(Person { action: action.into() })?;
    if cx.acting_as.is_some() || context::tab().is_some() {
        let hint = "run it outside any tab, and without --as";
        return Err(Failure::new(Code::Usage, "the browser client acts only as you", hint));
    }
    Ok(())
}

/// A lost device can be found and revoked even while the node is past answering.
fn manage(cx: &Context, home: &Home, action: Action) -> Outcome {
    match action {
        Action::Pair { name, expires } => {
            must_be_you(cx, "pair a device")?;
            let pairing = devices::pair(home, name.as_deref(), expires)?;
            if !devices::is_served(home) {
                output::note(
                    "the code works only while `tabmesh web --origin` runs, and none does",
                );
            }
            cx.print(&pairing, |pairing| invitation(pairing, expires))
        }
        Action::Devices => {
            cx.must_be_a_person("list devices")?;
            cx.print(&devices::list(home)?, |devices| listing(devices))
        }
        Action::Revoke { name } => {
            cx.must_be_a_person("revoke a device")?;
            let name = devices::revoke(home, &name)?;
            cx.print(&json!({ "name": name }), |_| format!("revoked {}", render::inline(&name)))
        }
    }
}

fn invitation(Pairing { name, code, url, .. }: &Pairing, lasts: Duration) -> String {
    format!(
        "{}Scan this, or open {url}\n\
         In the installed page, type {code}\n\
         It pairs one device as {name}, within {}. That device can do all that you can.",
        render::qr::draw(url, io::stdout().is_terminal()),
        render::span(lasts.as_secs()),
    )
}

fn listing(devices: &[Listed]) -> String {
    if devices.is_empty() {
        return "no device is paired; `tabmesh web pair` pairs one".into();
    }
    render::table(devices.iter().map(|device| {
        let notifications = match (&device.push, &device.push_error) {
            _ if device.shut_out => "shut out while another origin is served".into(),
            (Some(service), None) => format!("notified through {service}"),
            (Some(_), Some(error)) => format!("notifications are failing: {error}"),
            (None, Some(error)) => format!("notifications have ended: {error}"),
            (None, None) => "no notifications".into(),
        };
        [
            device.name.clone(),
            device.origin.to_string(),
            format!("paired {}", render::age(device.paired_at)),
            format!("seen {}", render::age(device.seen_at)),
            notifications,
        ]
    }))
}

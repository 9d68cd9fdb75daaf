//! What `add` and its tunnel run on the other machine, at the far end of `ssh`.

use std::{
    io::{self, Write},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use tabmesh_node::{Service, Settings, lend_standard_streams, ssh::HEARTBEAT};
use tabmesh_protocol::{Client, Code, Error, Home, Result};

use super::restart;
use crate::{context::Context, daemon, failure::Outcome, input};

const POLL: Duration = Duration::from_millis(100);
/// A node that has a service is given this long to be started by it.
const SERVICE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take settings from standard input, and restart the node
    Start,
    /// Have the node serve standard input and output
    Tunnel,
}

/// The settings for a home that has no settings or state yet.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub name: Option<String>,
    pub bind: Option<String>,
}

pub fn run(cx: &Context, Args { action }: Args) -> Outcome {
    cx.must_be_a_person("serve `add`")?;
    let home = Home::from_env()?;
    match action {
        Action::Start => start(cx, &home),
        Action::Tunnel => Ok(tunnel(&home)?),
    }
}

fn start(cx: &Context, home: &Home) -> Outcome {
    let Start { name, bind } = serde_json::from_str(&input::text("-".into())?)
        .map_err(|error| Error::cannot("read the settings", error, "only `add` runs this"))?;
    if !home.config().exists() && !home.state().exists() {
        Settings { name, bind, ..Settings::default() }.remember(home)?;
    }
    restart::run(cx)
}

fn tunnel(home: &Home) -> Result<()> {
    let ((sender, connected), home) = (mpsc::channel(), home.clone());
    thread::spawn(move || drop(sender.send(await_node(&home))));
    let node = loop {
        match connected.recv_timeout(HEARTBEAT) {
            Ok(client) => break client?.into_stream().into_inner(),
            Err(RecvTimeoutError::Timeout) if writeln!(io::stdout()).is_ok() => {}
            Err(_) => return Ok(()),
        }
    };
    lend_standard_streams(node)
        .map_err(|error| Error::cannot("carry the tunnel", error, "only a node runs this"))
}

/// Starts the node, as after a restart of this machine, unless its person has put it down.
fn await_node(home: &Home) -> Result<Client> {
    let has_service = Service::of(home).is_ok_and(|service| service.path.exists());
    let began = Instant::now();
    while daemon::was_put_down(home) || (has_service && began.elapsed() < SERVICE) {
        match Client::connect(home) {
            Err(error) if error.code == Code::NodeDown => thread::sleep(POLL),
            connected => return connected,
        }
    }
    daemon::connect(home)
}

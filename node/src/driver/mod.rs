//! The process around the hub: one thread steps it, and tasks on another move bytes.
//!
//! This module builds each driver and hands it what it needs. A driver reaches the hub through
//! [`handle`], and other nodes through [`peers`].

mod clients;
mod code;
mod environment;
mod exchange;
mod handle;
mod jsonl;
mod keepers;
mod logs;
mod network;
mod panes;
mod peers;
mod pids;
mod plugin_host;
mod project_file;
mod shell;
mod transfers;
mod tunnels;
mod usage;

use std::{path::Path, sync::Arc, time::Duration};

use tabmesh_protocol::{Error, Home, Name, Result, socket};
use tabmesh_sync as sync;
use tokio::{
    net::UnixListener,
    signal::unix::{SignalKind, signal},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use self::{
    clients::Server,
    code::Repositories,
    handle::Inbox,
    keepers::{Keepers, external},
    network::Network,
    panes::Panes,
    pids::Pids,
    plugin_host::PluginHost,
    transfers::Transfers,
    tunnels::Tunnels,
};
pub use self::{clients::lend_standard_streams, environment::read_login};
use crate::{
    hub::{self, Effect, Hub, Input, Now},
    settings::Config,
    storage, upgrade,
};

/// The most inputs from each source in one step, and so in one commit.
const BATCH: usize = 256;

/// Runs the node of `home` until it is told to end. `ready` is called once it answers. If the home
/// must be upgraded first, `upgrading` is told how many of how many messages are done.
pub fn run(home: &Home, upgrading: impl FnMut(u64, u64), ready: impl FnOnce()) -> Result<()> {
    // Held until the process exits: `down` waits for it.
    std::mem::forget(storage::lock(home)?);
    let config = Config::load(home)?;
    logs::start(home);
    upgrade::upgrade_home(home, upgrading)?;
    if let Err(error) = tabmesh_terminal::platform::raise_descriptor_limit() {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let failed = |error| {
        Error::cannot("start the node", error, "check this user's limits on files and threads")
    };
    // Found at the start, while the file is still the one that is running.
    let exe = std::env::current_exe().map_err(failed)?;
    let mut ready = Some(ready);
    loop {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(failed)?;
        let ended = runtime.block_on(async {
            Driver::open(home, &exe, &config)?
                .serve(|| ready.take().map_or((), |ready| ready()))
                .await
        });
        runtime.shutdown_background();
        match ended {
            Ok(()) => return Ok(()),
            Err(Stopped::Failed(error)) => return Err(error),
            // So many point at the disk, and another store would fare no better.
            Err(Stopped::Damaged(cause)) if storage::damaged(home).len() >= 8 => {
                return Err(Error::cannot("keep a store", cause, "check this machine's disk"));
            }
            Err(Stopped::Damaged(cause)) => {
                let folder = storage::set_aside(home, "damaged")?;
                tracing::error!(cause, folder = %folder.display(), "set a damaged store aside");
            }
        }
    }
}

/// Unlike [`std::time::Instant`], it counts time asleep, as a lease must.
fn uptime() -> Duration {
    #[cfg(target_os = "linux")]
    let clock = rustix::time::ClockId::Boottime;
    #[cfg(target_os = "macos")]
    let clock = rustix::time::ClockId::Monotonic;
    rustix::time::clock_gettime(clock).try_into().unwrap_or_default()
}

enum Stopped {
    Damaged(String),
    Failed(Error),
}

impl Stopped {
    fn by_store(home: &Home, error: sync::Error) -> Self {
        match error {
            sync::Error::Damaged(cause) => Self::Damaged(cause),
            error => Self::Failed(storage::store_error(&storage::store_path(home), &error)),
        }
    }
}

struct Driver {
    home: Home,
    hub: Hub,
    inbox: Inbox,
    shutdown: CancellationToken,
    server: Arc<Server>,
    pids: Pids,
    keepers: Keepers,
    usage: usage::Reader,
    plugin_host: PluginHost,
    network: Network,
    panes: Arc<Panes>,
    transfers: Arc<Transfers>,
    repositories: Arc<Repositories>,
    epoch: Duration,
    /// Inputs for the next step.
    batch: Vec<Input>,
}

impl Driver {
    fn open(home: &Home, exe: &Path, config: &Config) -> Result<Self, Stopped> {
        let system = rustix::system::uname();
        let host_name = system.nodename().to_string_lossy();
        let settings = hub::Config {
            name: config.name.clone(),
            host_name: Name::lossy(host_name.split('.').next().unwrap_or_default()),
            max_depth: config.max_depth,
            lease: Duration::from_secs(config.lease_seconds.get().into()),
            remind_after: Duration::from_secs(config.remind_seconds.get().into()),
            keep: config
                .keep_days
                .map(|days| Duration::from_secs(u64::from(days.get()) * 24 * 60 * 60)),
            zone: jiff::tz::TimeZone::system(),
            prices: config.prices.clone(),
            pid: std::process::id(),
            seed: rand::random(),
        };
        let now = Now { wall: tabmesh_protocol::now(), ..Now::default() };
        let hub = storage::open(home).and_then(|store| Hub::open(store, settings, now));
        let hub = hub.map_err(|error| Stopped::by_store(home, error))?;

        let ((handle, inbox), (net, peers)) = (handle::channel(), peers::channel());
        let (shutdown, pids) = (CancellationToken::new(), Pids::default());
        let panes =
            Arc::new(Panes::new(home.clone(), exe.into(), handle.clone(), shutdown.clone()));
        let transfers = Arc::new(Transfers::new(home.clone(), handle.clone(), peers.clone()));
        let repositories = Arc::new(Repositories::new(
            home.clone(),
            handle.clone(),
            peers.clone(),
            transfers.clone(),
        ));
        let tunnels = Arc::new(Tunnels::new(home.clone(), handle.clone(), peers.clone()));
        let server = Arc::new(Server::new(
            (home.clone(), exe.into()),
            handle.clone(),
            (peers, tunnels.clone()),
            panes.clone(),
            transfers.clone(),
            repositories.clone(),
            shutdown.clone(),
        ));
        let usage = usage::Reader::new(home.clone(), handle.clone());
        Ok(Self {
            keepers: Keepers::new(home.clone(), exe.into(), handle.clone(), pids.clone()),
            plugin_host: PluginHost::new(home.clone(), exe.into(), handle.clone(), pids.clone()),
            pids,
            network: Network::new(
                home.clone(),
                config.clone(),
                handle,
                server.clone(),
                tunnels,
                net,
            ),
            home: home.clone(),
            hub,
            inbox,
            shutdown,
            server,
            panes,
            transfers,
            repositories,
            epoch: uptime(),
            batch: usage.start(),
            usage,
        })
    }

    async fn serve(mut self, ready: impl FnOnce()) -> Result<(), Stopped> {
        let served = self.step_until_shutdown(ready).await;
        // First, so that it does not meet a node that is half gone.
        self.plugin_host.stop().await;
        // Whatever is left of it is replaced at the next start.
        let _ = std::fs::remove_file(self.home.node_socket());
        self.network.stop().await;
        served
    }

    async fn step_until_shutdown(&mut self, ready: impl FnOnce()) -> Result<(), Stopped> {
        let path = self.home.node_socket();
        let failed = |error| Stopped::Failed(storage::unusable(&path, error));
        for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
            let (mut signal, shutdown) = (signal(kind).map_err(failed)?, self.shutdown.clone());
            tokio::spawn(async move { signal.recv().await.map(|()| shutdown.cancel()) });
        }
        self.step().await?;
        let listener = socket::listen(&path).map_err(failed)?;
        self.plugin_host.open();
        let listener =
            listener.set_nonblocking(true).and_then(|()| UnixListener::from_std(listener));
        tokio::spawn(self.server.clone().accept(listener.map_err(failed)?, self.pids.clone()));
        tracing::info!(version = env!("CARGO_PKG_VERSION"), "started");
        ready();

        while !self.shutdown.is_cancelled() {
            if self.batch.is_empty() {
                let wake =
                    self.hub.next_wake().map(|wake| wake.saturating_sub(uptime() - self.epoch));
                tokio::select! {
                    Some(input) = self.inbox.recv() => self.batch.push(input),
                    input = self.network.next() => self.batch.extend(input),
                    () = async { sleep(wake.unwrap_or_default()).await }, if wake.is_some() => {}
                    () = self.shutdown.cancelled() => break,
                }
            }
            self.batch.extend(self.inbox.drain().take(BATCH));
            self.network.drain(&mut self.batch, BATCH);
            self.step().await?;
        }
        Ok(())
    }

    async fn step(&mut self) -> Result<(), Stopped> {
        let now = Now { steady: uptime() - self.epoch, wall: tabmesh_protocol::now() };
        self.batch.iter().for_each(|input| self.transfers.observe(input));
        let effects = self.hub.step(now, std::mem::take(&mut self.batch));
        let stopped = |error| Stopped::by_store(&self.home, error);
        for effect in effects.map_err(stopped)? {
            match effect {
                Effect::Flush => self.hub.replica().store().flush().map_err(stopped)?,
                Effect::Respond(client, response) => self.inbox.respond(client, response),
                Effect::Network(plan) => self.batch.extend(self.network.configure(plan).await),
                Effect::Send(peer, frame) => self.network.send(peer, frame),
                Effect::ResetLink(peer) => self.network.reset(peer),
                Effect::Revoke(peer) => self.network.revoke(peer),
                Effect::JoinRequest { client, ticket, request } => {
                    self.network.request_join(client, *ticket, request)
                }
                Effect::Launch(launch) => self.keepers.launch(*launch),
                Effect::Watch(tab) => self.keepers.watch(tab),
                Effect::Order(tab, order) => self.keepers.order(tab, order),
                Effect::Interrupt(tab, harness) => self.keepers.interrupt(tab, harness),
                Effect::Follow(tab, process) => self.keepers.watch_external(tab, process),
                Effect::WatchTurns(tab, turns) => self.keepers.watch_turns(tab, turns),
                Effect::ReadLimit(tab, turn) => self.keepers.read_limit(tab, turn),
                Effect::InterruptDriver(process) => {
                    external::signal(process, rustix::process::Signal::USR1)
                }
                Effect::ReadUsage(round) => self.usage.read(round),
                Effect::Discard(tab) => self.keepers.discard(tab),
                Effect::Board(agent, board) => self.panes.set_board(agent, board),
                Effect::Fetch(want) => self.transfers.fetch_in_background(want),
                Effect::CheckBlobs(held) => self.transfers.check(held),
                Effect::Erase(erasure) => self.transfers.erase(erasure),
                Effect::Tidy(tidying) => self.transfers.tidy(*tidying),
                Effect::Survey(place) => self.repositories.survey(place),
                Effect::StartHost { id, has_trusted_lua } => {
                    self.plugin_host.start(id, has_trusted_lua)
                }
                Effect::EndHost => self.plugin_host.end(),
                Effect::Redraw(revision) => self.panes.redraw(revision),
                Effect::SaveRecoveryFile(recovery_file) => {
                    if let Err(error) = storage::write_recovery_file(&self.home, &recovery_file) {
                        tracing::warn!(%error, "the recovery file is out of date");
                    }
                }
            }
        }
        Ok(())
    }
}

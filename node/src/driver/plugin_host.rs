//! The plugin host's process. The hub says when there should be one, and one task sees to it, so
//! that no two ever run at once.

use std::{
    io::{self, PipeWriter},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use rustix::process::Signal;
use tabmesh_protocol::{Client, Home, Result};
use tabmesh_terminal::platform;
use tokio::{
    process::{Child, ChildStdin, Command},
    sync::watch,
    task::JoinHandle,
    time::timeout,
};

use super::{
    environment::{self, Variables},
    handle::HubHandle,
    logs,
    pids::Pids,
};
use crate::{
    hub::{HostId, HostNews, Input},
    lua_files,
};

/// Between the request to end and the kill.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
struct Wanted {
    id: HostId,
    has_trusted_lua: bool,
}

pub struct PluginHost {
    wanted: watch::Sender<Option<Wanted>>,
    /// Until the node's socket is there.
    supervisor: Option<Supervisor>,
    task: Option<JoinHandle<()>>,
}

impl PluginHost {
    pub fn new(home: Home, exe: PathBuf, hub: HubHandle, pids: Pids) -> Self {
        let supervisor = Some(Supervisor { home, exe, hub, pids, log: None });
        Self { wanted: watch::Sender::new(None), supervisor, task: None }
    }

    /// The node is listening, so a host could connect.
    pub fn open(&mut self) {
        self.task = self.supervisor.take().map(|it| tokio::spawn(it.run(self.wanted.subscribe())));
    }

    pub fn start(&self, id: HostId, has_trusted_lua: bool) {
        self.wanted.send_replace(Some(Wanted { id, has_trusted_lua }));
    }

    pub fn end(&self) {
        self.wanted.send_replace(None);
    }

    /// Returns once the host, and all that it has started, has been ended.
    pub async fn stop(self) {
        self.end();
        drop(self.wanted);
        if let Some(task) = self.task {
            let _ = task.await;
        }
    }
}

/// For the processes that plugins start.
pub async fn environment(home: &Home, exe: &Path) -> Result<Variables> {
    let mut variables = environment::for_commands(home, exe).await?;
    variables.insert(Client::PLUGIN_VARIABLE.into(), "1".into());
    Ok(variables)
}

struct Supervisor {
    home: Home,
    exe: PathBuf,
    hub: HubHandle,
    pids: Pids,
    /// Leads to the log. It is made for the first host.
    log: Option<PipeWriter>,
}

impl Supervisor {
    async fn run(mut self, mut orders: watch::Receiver<Option<Wanted>>) {
        loop {
            let wanted = *orders.borrow_and_update();
            let mut running = None;
            let order = tokio::select! {
                biased;
                order = orders.changed() => order,
                never = self.keep(wanted, &mut running) => never,
            };
            if let Some(running) = running {
                self.end(running).await;
            }
            if order.is_err() {
                return;
            }
        }
    }

    /// Runs one host, tells the hub what becomes of it, and then waits for ever.
    async fn keep<T>(&mut self, wanted: Option<Wanted>, running: &mut Option<Running>) -> T {
        if let Some(Wanted { id, has_trusted_lua }) = wanted {
            let news = match (has_trusted_lua || lua_files::exist(&self.home))
                .then(|| self.spawn(id))
            {
                None => HostNews::NoLua,
                Some(Err(cause)) => HostNews::Ended(format!("could not be started ({cause})")),
                Some(Ok(started)) => {
                    let host = running.insert(started);
                    self.hub.tell(Input::Host(id, HostNews::Started)).await;
                    let status = host.child.wait().await;
                    running.take().iter().for_each(|host| self.sweep(host));
                    let how = status.map_or_else(|error| error.to_string(), |it| it.to_string());
                    HostNews::Ended(format!("has ended ({how})"))
                }
            };
            self.hub.tell(Input::Host(id, news)).await;
        }
        std::future::pending().await
    }

    fn spawn(&mut self, id: HostId) -> io::Result<Running> {
        let log = match &self.log {
            Some(log) => log,
            None => self.log.insert(logs::start_for_plugins(&self.home)?),
        };
        let mut command = Command::new(&self.exe);
        command.arg("plugin-host").current_dir("/").kill_on_drop(true);
        command.env(Home::VARIABLE, self.home.path()).env(Client::PLUGIN_VARIABLE, "1");
        command.env_remove(Client::TAB_VARIABLE).env_remove(Client::DRIVEN_VARIABLE);
        command.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        platform::lead_session(command.as_std_mut());
        platform::restore_descriptor_limit(command.as_std_mut());
        let mut child = self.pids.spawn_host(id, &mut command)?;
        let session = child.id().ok_or(io::ErrorKind::NotFound)?;
        Ok(Running { _input: child.stdin.take(), child, session })
    }

    async fn end(&self, mut host: Running) {
        platform::signal_session(host.session, Signal::TERM);
        let _ = timeout(GRACE, host.child.wait()).await;
        self.sweep(&host);
        let _ = timeout(GRACE, host.child.wait()).await;
    }

    fn sweep(&self, host: &Running) {
        platform::signal_session(host.session, Signal::KILL);
        self.pids.forget_host();
    }
}

struct Running {
    child: Child,
    /// Each child of the host has a process group of its own, but they share this.
    session: u32,
    /// Nothing is written to it. It closes however the node ends, and the host then exits.
    _input: Option<ChildStdin>,
}

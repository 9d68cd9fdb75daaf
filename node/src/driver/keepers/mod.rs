//! One task for each tab: orders to its keeper, and reports from it.

pub mod connection;
pub mod external;
mod launch;
mod limits;
mod site;
mod transcripts;

use std::{collections::HashMap, fs, io, path::PathBuf, sync::Arc, time::Duration};

use rustix::process::Signal;
use tabmesh_protocol::{Home, TabId, request::Process};
use tabmesh_terminal::wire::{self, Exit, Order, Purpose};
use tokio::{
    io::{AsyncWriteExt, BufReader},
    sync::mpsc,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use self::launch::Launcher;
use super::{handle::HubHandle, pids::Pids};
use crate::{
    hub::{Input, Launch, WatchedTurn},
    settings::Settings,
};

const RECONNECT: Duration = Duration::from_millis(10);
const RETRY: Duration = Duration::from_secs(1);
/// Two presses of Escape that come together read as one key.
const BETWEEN_KEYS: Duration = Duration::from_millis(200);

pub struct Keepers {
    home: Home,
    hub: HubHandle,
    pids: Pids,
    launcher: Arc<Launcher>,
    tabs: HashMap<TabId, Watcher>,
    turns: HashMap<TabId, JoinSet<()>>,
}

struct Watcher {
    /// Unbounded, as orders follow reports: a keeper that is stuck is given few.
    commands: mpsc::UnboundedSender<Command>,
    _task: AbortOnDropHandle<()>,
}

enum Command {
    Order(Order),
    Reconnect,
}

impl Keepers {
    pub fn new(home: Home, exe: PathBuf, hub: HubHandle, pids: Pids) -> Self {
        let launcher = Arc::new(Launcher::new(home.clone(), exe, hub.clone(), pids.clone()));
        Self { home, hub, pids, launcher, tabs: HashMap::new(), turns: HashMap::new() }
    }

    pub fn launch(&mut self, launch: Launch) {
        let (launcher, hub, tab) = (self.launcher.clone(), self.hub.clone(), launch.tab);
        self.spawn(tab, async move {
            let result = launcher.start(launch).await;
            hub.tell(Input::Launched { tab, result }).await;
        });
    }

    pub fn watch(&mut self, tab: TabId) {
        if self
            .tabs
            .get(&tab)
            .is_none_or(|watcher| watcher.commands.send(Command::Reconnect).is_err())
        {
            // Known before any client is served, so that none in a tab passes for a person.
            let pid = connection::connect(&self.home, tab)
                .and_then(|stream| stream.peer_cred())
                .ok()
                .and_then(|keeper| keeper.pid());
            self.pids.set(tab, pid.map(i32::unsigned_abs));
            self.spawn(tab, async {});
        }
    }

    /// Watches an external agent's process in place of a keeper.
    pub fn watch_external(&mut self, tab: TabId, process: Process) {
        let (hub, (sender, mut commands)) = (self.hub.clone(), mpsc::unbounded_channel());
        self.pids.set(tab, external::is_alive(process).then_some(process.pid));
        let task = tokio::spawn(async move {
            let mut ended = std::pin::pin!(external::ended(process));
            loop {
                tokio::select! {
                    () = &mut ended => break,
                    Some(next) = commands.recv() => if let Command::Order(Order::Stop) = next {
                        external::signal(process, Signal::TERM);
                    },
                }
            }
            hub.tell(Input::TabEnded { tab, exit: None }).await;
        });
        self.tabs.insert(tab, Watcher { commands: sender, _task: AbortOnDropHandle::new(task) });
    }

    pub fn watch_turns(&mut self, tab: TabId, turns: Vec<WatchedTurn>) {
        self.turns.insert(tab, transcripts::watch(&self.home, &self.hub, tab, turns));
    }

    pub fn read_limit(&self, tab: TabId, turn: crate::hub::FailedTurn) {
        let (home, hub) = (self.home.clone(), self.hub.clone());
        tokio::spawn(async move {
            let reset = limits::read(&home, &turn).await;
            hub.tell(Input::LimitRead { tab, agent: turn.agent, reset }).await;
        });
    }

    /// Presses the keys that cancel a turn of that harness, or else Escape.
    pub fn interrupt(&self, tab: TabId, harness: Option<String>) {
        let Some(commands) = self.tabs.get(&tab).map(|watcher| watcher.commands.clone()) else {
            return;
        };
        let harness = harness.and_then(|name| Settings::harness(&self.home, &name).ok());
        let keys = harness.map(|harness| harness.interrupt).filter(|keys| !keys.is_empty());
        tokio::spawn(async move {
            for key in keys.unwrap_or_else(|| vec!["\x1b".into()]) {
                let _ = commands.send(Command::Order(Order::Interrupt(key)));
                tokio::time::sleep(BETWEEN_KEYS).await;
            }
        });
    }

    fn spawn(&mut self, tab: TabId, first: impl Future<Output = ()> + Send + 'static) {
        let (home, hub) = (self.home.clone(), self.hub.clone());
        let (sender, mut commands) = mpsc::unbounded_channel();
        let task = tokio::spawn(async move {
            first.await;
            watch(&home, &hub, tab, &mut commands).await;
        });
        self.tabs.insert(tab, Watcher { commands: sender, _task: AbortOnDropHandle::new(task) });
    }

    pub fn order(&self, tab: TabId, order: Order) {
        if let Some(watcher) = self.tabs.get(&tab) {
            let _ = watcher.commands.send(Command::Order(order));
        }
    }

    pub fn discard(&mut self, tab: TabId) {
        self.tabs.remove(&tab);
        self.turns.remove(&tab);
        self.pids.set(tab, None);
        for path in [Exit::path(&self.home, tab), self.home.tab_socket(tab)] {
            // A keeper leaves one of the two at most.
            let _ = fs::remove_file(path);
        }
    }
}

async fn watch(
    home: &Home,
    hub: &HubHandle,
    tab: TabId,
    commands: &mut mpsc::UnboundedReceiver<Command>,
) {
    use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
    loop {
        let pause = match run_connection(home, hub, tab, commands).await {
            Err(error) if matches!(error.kind(), NotFound | ConnectionRefused) => break,
            Err(error) if !matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset) => {
                tracing::warn!(%tab, %error, "cannot talk to a keeper");
                RETRY
            }
            _ => RECONNECT,
        };
        tokio::time::sleep(pause).await;
    }
    commands.close();
    hub.tell(Input::TabEnded { tab, exit: Exit::read(home, tab) }).await;
}

async fn run_connection(
    home: &Home,
    hub: &HubHandle,
    tab: TabId,
    commands: &mut mpsc::UnboundedReceiver<Command>,
) -> io::Result<()> {
    let (reader, mut writer) = connection::open(home, tab, Purpose::Node).await?.into_split();
    let reports = async {
        let (mut reader, mut first) = (BufReader::new(reader), true);
        loop {
            if let Ok(report) = wire::decode(&connection::read_frame(&mut reader).await?) {
                hub.tell(Input::Report { tab, first: std::mem::take(&mut first), report }).await;
            }
        }
    };
    let orders = async {
        while let Some(Command::Order(order)) = commands.recv().await {
            writer.write_all(&wire::encode(&order)).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = reports => ended,
        ended = orders => ended,
    }
}

//! Links where no UDP passes: their packets ride on SSH, or through the member that has the SSH.
//! `docs/ssh.md` is the manual.

mod bridge;
mod entrance;
mod pace;
mod session;
mod upkeep;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use tabmesh_net::Path;
use tabmesh_protocol::{
    Error, Home, Line, Result,
    reply::{Peer, Tunnelled},
    request::Login,
};
use tabmesh_sync::NodeId;
use tokio::{
    io::BufReader,
    sync::{Notify, watch},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use self::{
    entrance::{Carrier, Entrances},
    pace::Pace,
    session::Failure,
    upkeep::{Control, State, Upkeep},
};
use super::{
    handle::HubHandle,
    jsonl::{self, Socket},
    peers::Peers,
};
use crate::{hub::Tunnel, mutex::lock};

/// How long `add` waits for its tunnel.
const PATIENCE: Duration = Duration::from_secs(40);

pub struct Tunnels {
    shared: Arc<Shared>,
    upkeeps: Mutex<BTreeMap<NodeId, Running>>,
}

type Running = (Arc<Control>, AbortOnDropHandle<()>);

struct Shared {
    home: Home,
    hub: HubHandle,
    peers: Peers,
    entrances: Entrances,
    /// The nodes that this one has logins for.
    added: Mutex<BTreeSet<NodeId>>,
    /// The peers that have a link.
    links: watch::Sender<BTreeSet<NodeId>>,
}

impl Tunnels {
    pub fn new(home: Home, hub: HubHandle, peers: Peers) -> Self {
        let (entrances, links) = (Entrances::default(), watch::Sender::default());
        let shared =
            Arc::new(Shared { home, hub, peers, entrances, added: Mutex::default(), links });
        Self { shared, upkeeps: Mutex::default() }
    }

    /// Names all the machines to log in to. The tunnels to any others end.
    pub fn set_logins(&self, here: NodeId, logins: &[(NodeId, Login)]) {
        *lock(&self.shared.added) = logins.iter().map(|(node, _)| *node).collect();
        let mut upkeeps = lock(&self.upkeeps);
        upkeeps.retain(|&node, (control, _)| logins.contains(&(node, control.login.clone())));
        for (there, login) in logins.iter().cloned() {
            upkeeps.entry(there).or_insert_with(|| {
                let (state, hurry) = (watch::Sender::new(State::Trying), Notify::new());
                let control = Arc::new(Control { login, state, hurry });
                let (shared, pace) = (self.shared.clone(), Pace::default());
                let upkeep = Upkeep { shared, control: control.clone(), here, there, pace };
                (control, AbortOnDropHandle::new(tokio::spawn(upkeep.run())))
            });
        }
    }

    /// The network has stopped. Returns once each `ssh` has been ended.
    pub async fn stop(&self) {
        let upkeeps = std::mem::take(&mut *lock(&self.upkeeps));
        for (_, task) in upkeeps.into_values() {
            task.abort();
            let _ = task.await;
        }
        self.shared.links.send_replace(BTreeSet::new());
    }

    pub fn handle_link(&self, peer: NodeId, is_up: bool) {
        let links = &self.shared.links;
        links
            .send_if_modified(|links| if is_up { links.insert(peer) } else { links.remove(&peer) });
    }

    /// This machine is on another network, from which SSH may work.
    pub fn handle_move(&self) {
        lock(&self.upkeeps).values().for_each(|(control, _)| control.hurry.notify_one());
    }

    /// Returns whether the connection can take another request.
    pub async fn serve(
        &self,
        socket: &mut BufReader<impl Socket>,
        job: Tunnel,
    ) -> io::Result<bool> {
        match job {
            Tunnel::Await { node, reply } => {
                let ready = async { self.await_reach(node).await.map(|()| reply) };
                jsonl::answer(socket, ready).await.map(|()| true)
            }
            Tunnel::Accept { here, peer, via } => {
                let net = self.shared.peers.net().ok_or(io::ErrorKind::NotConnected)?;
                let carrier = via.map_or(Carrier::Sshd, Carrier::Member);
                let entrance = self.shared.entrances.open(&net, peer, carrier);
                jsonl::write(socket, &Line::Ok(Tunnelled { node: here.to_string() })).await?;
                let (from, to) = tokio::io::split(socket);
                entrance.carry(from, to).await;
                Ok(false)
            }
        }
    }

    /// The way that a link goes, as `status` words it.
    pub fn describe(&self, peer: NodeId, path: &Path, peers: &[Peer]) -> String {
        match (self.shared.entrances.carrier(path), self.control(peer)) {
            (Some(Carrier::Ssh), Some(control)) => format!("ssh {}", control.login.destination),
            (Some(Carrier::Ssh | Carrier::Sshd), _) => "ssh from there".into(),
            (Some(Carrier::Member(via)), _) => {
                let via = peers.iter().find(|peer| peer.id == via.to_string());
                format!("through {}", via.map_or("a member", |peer| &peer.name))
            }
            (None, _) => path.to_string(),
        }
    }

    /// Why each tunnel that is needed has not opened, or would not open again.
    pub fn failures(&self) -> Vec<Error> {
        let upkeeps = lock(&self.upkeeps);
        let failures = upkeeps.values().filter_map(|(it, _)| match &*it.state.borrow() {
            State::Failed(failure) => Some(failure.error.clone()),
            State::InReach(refused) => refused.clone(),
            State::Trying => None,
        });
        failures.collect()
    }

    /// Gives up on a refusal, or after a while.
    async fn await_reach(&self, node: NodeId) -> Result<()> {
        let Some(control) = self.control(node) else { return Ok(()) };
        // `add` has just logged in, so an earlier failure says nothing.
        control.state.send_if_modified(|state| {
            matches!(state, State::Failed(_)).then(|| *state = State::Trying).is_some()
        });
        control.hurry.notify_one();
        let mut state = control.state.subscribe();
        let is_settled = |it: &State| {
            matches!(it, State::InReach(_) | State::Failed(Failure { is_refusal: true, .. }))
        };
        let _ = timeout(PATIENCE, state.wait_for(is_settled)).await.map(drop);
        match state.borrow().clone() {
            State::InReach(_) => Ok(()),
            State::Failed(failure) => Err(failure.error),
            State::Trying => Err(session::outage(&control.login, "it does not answer").error),
        }
    }

    fn control(&self, node: NodeId) -> Option<Arc<Control>> {
        lock(&self.upkeeps).get(&node).map(|(control, _)| control.clone())
    }
}

impl Shared {
    fn path(&self, peer: NodeId) -> Option<Path> {
        Some(self.peers.net()?.link(peer.0)?.path)
    }

    fn carrier(&self, peer: NodeId) -> Option<Carrier> {
        self.entrances.carrier(&self.path(peer)?)
    }

    /// A link outlasts its tunnel by a moment, in which it has no carrier.
    fn is_reached_without_tunnel(&self, peer: NodeId) -> bool {
        self.path(peer).is_some_and(|path| !matches!(path, Path::Tunnel(_)))
    }
}

//! The handle that a node holds, and the state that its tasks share.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use iroh::{Endpoint, EndpointId, RelayMap, RelayUrl, SecretKey};
use tokio::sync::{Notify, broadcast, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::config::Scope;
use crate::endpoint::Via;
use crate::link::Link;
use crate::peer::Peer;
use crate::policy::SILENCE;
use crate::relay::pass::{self, MAX_PASSES, Pass};
use crate::relay::proxy::Proxy;
use crate::relay::server::RelayServer;
use crate::relay::{self, Relays};
use crate::tunnel::{Tunnel, Tunnels, User};
use crate::wire::{ALPNS, Close, Nonce, WIRE};
use crate::{Config, Contact, Error, Event, Key, LinkInfo, Stream, Ticket};
use crate::{accept, contact, discovery, endpoint, event, join, lock};

/// A node's presence on the network. Clones are the same one; it stops when the last is dropped.
#[derive(Clone)]
pub struct Net {
    shared: Arc<Shared>,
    _running: Arc<DropGuard>,
}

pub(crate) struct Shared {
    pub secret: SecretKey,
    pub scope: Scope,
    pub port: u16,
    pub advertise: Vec<String>,
    pub relays: Relays,
    pub proxy: Proxy,
    pub wire: RangeInclusive<u16>,
    /// Tells this process from any other with its key.
    pub run: u64,
    pub events: mpsc::Sender<Event>,
    pub stop: CancellationToken,
    pub contact: watch::Sender<Contact>,
    /// This machine's addresses.
    pub local: watch::Sender<Vec<SocketAddr>>,
    /// The relays that other members serve.
    pub member_relays: watch::Sender<Vec<RelayUrl>>,
    /// The outside relay at which this node listens.
    pub outside_home: watch::Sender<Option<RelayUrl>>,
    /// The endpoint that uses relays, while there are any.
    pub relayed: Mutex<Option<Endpoint>>,
    /// Members' answers to the question of this node's public address.
    pub observed: broadcast::Sender<(Nonce, SocketAddr)>,
    /// Join requests under way.
    pub join_requests: watch::Sender<usize>,
    /// The passes of this node's live tickets.
    pub passes: watch::Sender<Vec<Pass>>,
    /// The relays that a joiner has from its inviter, until its roster names any.
    borrowed_relays: Mutex<Vec<RelayUrl>>,
    pub tunnels: Arc<Tunnels>,
    serials: AtomicU64,
    peers: Mutex<HashMap<Key, Arc<Peer>>>,
    /// A peer's turn outlives it, in case it is a member again before its last `Down` is reported.
    turns: Mutex<HashMap<Key, Weak<tokio::sync::Mutex<()>>>>,
    /// Taken by `close`, so that the port is freed though clones of the `Net` remain.
    endpoint: Mutex<Option<Endpoint>>,
    review_relay: Arc<Notify>,
    runtime: tokio::runtime::Handle,
}

impl Net {
    /// Opens the port. The events must be read: while they are not, peers are made to wait.
    pub async fn start(config: Config) -> Result<(Self, mpsc::Receiver<Event>), Error> {
        Self::start_speaking(config, WIRE).await
    }

    /// As `start`, for a node that speaks other wire versions than [`WIRE`].
    pub async fn start_speaking(
        config: Config,
        wire: RangeInclusive<u16>,
    ) -> Result<(Self, mpsc::Receiver<Event>), Error> {
        let advertise = contact::advertised(&config.advertise)?;
        let outside = relay::outside(config.relay.as_deref())?;
        let secret = SecretKey::from_bytes(&config.secret);
        let tunnels = Arc::default();
        let (endpoint, port, server) = listen(&config, &secret, &tunnels).await?;
        endpoint::addressed(&endpoint).await;

        let own = endpoint.addr();
        let local = server.as_ref().and_then(|server| server.local_url.clone());
        let (events, receiver) = mpsc::channel(event::BACKLOG);
        let stop = CancellationToken::new();
        let shared = Arc::new(Shared {
            secret,
            scope: config.scope(),
            port,
            advertise,
            outside_home: watch::Sender::new(outside.first().cloned()),
            relayed: Mutex::default(),
            relays: Relays { outside, local },
            wire,
            run: rand::random(),
            events,
            proxy: Proxy::new(config.scope(), config.login, stop.clone()),
            stop,
            observed: broadcast::Sender::new(2 * contact::MAX_ADDRESSES),
            contact: watch::Sender::default(),
            local: watch::Sender::new(own.ip_addrs().copied().collect()),
            member_relays: watch::Sender::default(),
            passes: watch::Sender::default(),
            join_requests: watch::Sender::default(),
            borrowed_relays: Mutex::default(),
            tunnels,
            // Apart from those of other runs, with room to rise.
            serials: AtomicU64::new(rand::random::<u64>() >> 1),
            peers: Mutex::default(),
            turns: Mutex::default(),
            endpoint: Mutex::new(Some(endpoint.clone())),
            review_relay: Arc::default(),
            runtime: tokio::runtime::Handle::current(),
        });
        shared.contact.send_replace(contact::ours(&shared));

        if let Some(server) = server {
            shared.spawn(server.run(shared.clone(), shared.review_relay.clone()));
        }
        shared.spawn(contact::report(shared.clone()));
        shared.spawn(contact::follow(shared.clone(), endpoint.clone()));
        shared.spawn(accept::run(shared.clone(), endpoint, Via::Port));
        shared.spawn(relay::client::run(shared.clone()));
        if !shared.scope.is_loopback() {
            shared.spawn(discovery::run(shared.clone()));
        }
        let running = Arc::new(shared.stop.clone().drop_guard());
        Ok((Self { shared, _running: running }, receiver))
    }

    pub fn port(&self) -> u16 {
        self.shared.port
    }

    /// How this node is reached.
    pub fn contact(&self) -> Contact {
        self.shared.contact.borrow().clone()
    }

    /// Names all the other members. They are dialled for ever, and links to anyone else are closed.
    pub fn set_members(&self, members: Vec<(Key, Contact)>) {
        let shared = &self.shared;
        let Some(endpoint) = lock(&shared.endpoint).clone() else { return };
        let _runtime = shared.runtime.enter();
        let mut members: HashMap<_, _> =
            members.into_iter().map(|(key, contact)| (key, contact.bounded())).collect();
        members.remove(shared.secret.public().as_bytes());
        let relays = shared.relays_for(&members);
        let new_relays = *shared.member_relays.borrow() != relays;
        if new_relays {
            shared.member_relays.send_replace(relays);
        }

        let mut peers = lock(&shared.peers);
        for (_, removed) in peers.extract_if(|key, _| !members.contains_key(key)) {
            removed.stop.cancel();
            shared.review_relay.notify_one();
        }
        for (key, contact) in members {
            if let Some(peer) = peers.get(&key) {
                let before = std::mem::replace(&mut *lock(&peer.contact), contact.clone());
                if before.addresses != contact.addresses {
                    peer.moved();
                } else if new_relays || before != contact {
                    peer.nudge();
                }
            } else if let Ok(id) = EndpointId::from_bytes(&key) {
                let peer = Peer::start(shared, endpoint.clone(), id, contact, shared.turn(key));
                peers.insert(key, peer);
            }
        }
    }

    /// Opens another path to a peer, which need not be a member yet. The caller carries its packets: these
    /// to the peer, and the peer's to [`Tunnel::deliver`].
    pub fn tunnel(&self, peer: Key) -> (Tunnel, mpsc::Receiver<Bytes>) {
        Tunnel::open(self.shared.clone(), peer)
    }

    /// Names the secrets of this node's live tickets, whose holders may use the mesh's relays.
    pub fn set_tickets(&self, secrets: Vec<[u8; 16]>) {
        let pass = |secret| pass::of_token(&pass::token(secret));
        let passes: Vec<_> = secrets.iter().take(MAX_PASSES).map(pass).collect();
        if *self.shared.passes.borrow() != passes {
            self.shared.passes.send_replace(passes);
        }
    }

    /// Queues a frame on the peer's link, or drops it if there is none. A frame over
    /// [`MAX_FRAME`](crate::MAX_FRAME), or a queue over [`MAX_QUEUED`](crate::MAX_QUEUED), resets
    /// the link.
    ///
    /// The link is that of the latest `Up` to be issued, which the caller may not have read yet.
    pub fn send(&self, peer: Key, frame: Bytes) {
        if let Some(link) = self.live(&peer) {
            link.send(frame);
        }
    }

    /// Drops the peer's link and dials again.
    pub fn reset(&self, peer: Key) {
        let Some(peer) = self.shared.peer(&peer) else { return };
        match peer.live() {
            Some(link) => Close::Reset.send(&link.connection),
            None => peer.nudge(),
        }
    }

    /// Opens a stream on the peer's link. The peer learns of it with the first bytes written.
    pub async fn open(&self, peer: Key) -> Result<Stream, Error> {
        let link = self.live(&peer).ok_or(Error::NoLink)?;
        match timeout(SILENCE, link.connection.open_bi()).await {
            Ok(opened) => opened.map(Stream::from).map_err(|_| Error::NoLink),
            Err(_) => Err(Error::TooManyStreams),
        }
    }

    pub fn link(&self, peer: Key) -> Option<LinkInfo> {
        self.live(&peer)?.info()
    }

    /// What on this machine keeps it from a member that has no link, if anything is known to.
    pub fn obstacle(&self) -> Option<Error> {
        let mut unlinked = self.shared.all_peers().into_iter().filter(|peer| peer.live().is_none());
        unlinked.find_map(|peer| {
            let addresses = lock(&peer.contact).addresses.clone();
            crate::privacy::refusal(self.shared.scope, &addresses)
                .or_else(|| self.shared.proxy.fault())
        })
    }

    /// Sends `request` to the node that made the ticket, and returns its reply.
    pub async fn request_join(&self, ticket: &Ticket, request: Vec<u8>) -> Result<Vec<u8>, Error> {
        join::request(&self.shared, ticket, &request).await
    }

    /// Ends every link, so that peers see `Down` at once. Frames that are still queued are lost.
    pub async fn close(&self) {
        let endpoints = [&self.shared.endpoint, &self.shared.relayed].map(|it| lock(it).take());
        self.shared.all_peers().iter().for_each(|peer| peer.stop.cancel());
        let closing: JoinSet<_> = endpoints.into_iter().flatten().map(endpoint::close).collect();
        closing.join_all().await;
        // Last, because a relay that we serve must outlast the farewells that go through it.
        self.shared.stop.cancel();
    }

    fn live(&self, peer: &Key) -> Option<Arc<Link>> {
        self.shared.peer(peer)?.live()
    }
}

impl Shared {
    pub fn peer(&self, key: &Key) -> Option<Arc<Peer>> {
        lock(&self.peers).get(key).cloned()
    }

    pub fn all_peers(&self) -> Vec<Arc<Peer>> {
        lock(&self.peers).values().cloned().collect()
    }

    /// Whether it is this node that picks the link among its connections with `peer`.
    pub fn chooses(&self, peer: &Key) -> bool {
        self.secret.public().as_bytes() < peer
    }

    pub fn serial(&self) -> u64 {
        self.serials.fetch_add(1, Ordering::Relaxed)
    }

    /// A joiner knows only its inviter, and may need a relay to fetch the roster that says who
    /// serves that relay. The roster comes in pieces, so the loan lasts until one does say so.
    fn relays_for(&self, members: &HashMap<Key, Contact>) -> Vec<RelayUrl> {
        let served = relay::served(self.scope, members.values());
        let reachable: Vec<_> = members.values().filter(|it| **it != Contact::default()).collect();
        let starting = lock(&self.peers).is_empty();
        let mut borrowed = lock(&self.borrowed_relays);
        if !served.is_empty() {
            borrowed.clear();
            return served;
        }
        if starting && let [inviter] = reachable[..] {
            *borrowed = relay::named(self.scope, inviter);
        }
        borrowed.clone()
    }

    fn turn(&self, key: Key) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = lock(&self.turns);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(key, Arc::downgrade(&turn));
        turn
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(task));
    }
}

/// Binds the first of the configured ports that is free: for UDP, and for TCP if serving a relay.
async fn listen(
    config: &Config,
    secret: &SecretKey,
    tunnels: &Arc<Tunnels>,
) -> Result<(Endpoint, u16, Option<RelayServer>), Error> {
    let try_port = async |port| {
        let (relays, tunnels) = (RelayMap::empty(), Some(tunnels.transport(User::Node)));
        let (endpoint, port) =
            endpoint::bind(secret, config.scope(), port, ALPNS, relays, None, tunnels).await?;
        if !config.serve_relay {
            return Ok((endpoint, port, None));
        }
        match RelayServer::bind(config.scope(), port).await {
            Ok(server) => Ok((endpoint, port, Some(server))),
            Err(error) => {
                endpoint::close(endpoint).await;
                Err(error)
            }
        }
    };
    let mut ports = config.ports().into_iter().peekable();
    loop {
        let outcome = try_port(ports.next().unwrap_or(0)).await;
        if outcome.is_ok() || ports.peek().is_none() {
            return outcome;
        }
    }
}

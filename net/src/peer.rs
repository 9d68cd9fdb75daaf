//! One other member, and the task that keeps exactly one link to it.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use iroh::endpoint::Connection;
use iroh::{Endpoint, EndpointId};
use tokio::io::AsyncReadExt;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::{sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use crate::link::Link;
use crate::net::Shared;
use crate::policy::{LinkId, Liveness, Redial, SILENCE};
use crate::route::Route;
use crate::wire::{Close, Hello, LINK_ALPN, MAX_HELLO, negotiate, read_frame, write_frame};
use crate::{Contact, Event, Key, Stream, endpoint, lock, relay};

/// How long a dial may go unanswered. Several run at once.
const DIAL_TIMEOUT: Duration = Duration::from_secs(4);
/// How often the names of a peer that is down are resolved again.
const LOOKUP_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct Peer {
    pub key: Key,
    pub id: EndpointId,
    pub contact: Mutex<Contact>,
    /// The link, from just before its `Up` until just before its `Down`.
    pub link: Mutex<Option<Arc<Link>>>,
    /// Held by the link whose events are being reported.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    pub stop: CancellationToken,
    /// Where mDNS last saw it.
    sighted: Mutex<Vec<SocketAddr>>,
    lost: Mutex<Option<u64>>,
    incompatible: Mutex<Option<RangeInclusive<u16>>>,
    offers: mpsc::Sender<Offer>,
    nudged: Notify,
    moved: Notify,
}

/// A connection that has been greeted and could be the link.
struct Offer {
    connection: Connection,
    frames: Stream,
    hello: Hello,
    wire: u16,
    /// Its serial, if it is the peer that chooses.
    chosen: Option<u64>,
}

impl Peer {
    pub fn start(
        shared: &Arc<Shared>,
        endpoint: Endpoint,
        id: EndpointId,
        contact: Contact,
        turn: Arc<tokio::sync::Mutex<()>>,
    ) -> Arc<Self> {
        let (offers, offered) = mpsc::channel(4);
        let peer = Arc::new(Self {
            key: *id.as_bytes(),
            id,
            contact: Mutex::new(contact),
            link: Mutex::default(),
            turn,
            stop: shared.stop.child_token(),
            sighted: Mutex::default(),
            lost: Mutex::default(),
            incompatible: Mutex::default(),
            offers,
            nudged: Notify::new(),
            moved: Notify::new(),
        });
        let keeper = Keeper {
            peer: peer.clone(),
            shared: shared.clone(),
            endpoint,
            held: None,
            redial: Redial::new(Instant::now()),
            dials: JoinSet::new(),
            lookups: JoinSet::new(),
            looked_up: None,
        };
        tokio::spawn(keeper.run(offered));
        peer
    }

    pub fn live(&self) -> Option<Arc<Link>> {
        lock(&self.link).clone()
    }

    /// Dial now, unless there is a link.
    pub fn nudge(&self) {
        self.nudged.notify_one();
    }

    /// As `nudge`, and a link that there is must soon show that it still works.
    pub fn moved(&self) {
        self.moved.notify_one();
    }

    pub fn sighted(&self, addresses: Vec<SocketAddr>) {
        let before = std::mem::replace(&mut *lock(&self.sighted), addresses.clone());
        if before.is_empty() || before == addresses { self.nudge() } else { self.moved() }
    }

    /// Exchanges greetings on a new connection, dialled by either end, and offers it as the link.
    pub async fn greet(&self, shared: &Shared, connection: Connection) -> io::Result<()> {
        let offer = timeout(SILENCE, self.exchange(shared, connection)).await??;
        *lock(&self.incompatible) = None;
        self.offers.send(offer).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    async fn exchange(&self, shared: &Shared, connection: Connection) -> io::Result<Offer> {
        let dialled = connection.side().is_client();
        let opened =
            if dialled { connection.open_bi().await } else { connection.accept_bi().await };
        let mut frames = Stream::from(opened?);
        endpoint::trust(&connection);
        let ours = Hello { wire: shared.wire.clone(), run: shared.run, lost: *lock(&self.lost) };
        write_frame(&mut frames, &ours.encode()?).await?;
        let hello = Hello::decode(&read_frame(&mut frames, MAX_HELLO).await?)?;

        let Some(wire) = negotiate(&ours.wire, &hello.wire) else {
            self.report_incompatible(shared, hello.wire);
            if !dialled {
                // Closing first could discard our greeting before the peer has read it.
                connection.closed().await;
            }
            return Err(io::Error::other("no wire version in common"));
        };
        let chosen = if shared.chooses(&self.key) { None } else { Some(frames.read_u64().await?) };
        Ok(Offer { connection, frames, hello, wire, chosen })
    }

    fn report_incompatible(&self, shared: &Shared, theirs: RangeInclusive<u16>) {
        let mut reported = lock(&self.incompatible);
        let event = Event::Incompatible { peer: self.key, theirs: theirs.clone() };
        // If the owner is busy, a later dial tells it.
        if reported.as_ref() != Some(&theirs) && shared.events.try_send(event).is_ok() {
            *reported = Some(theirs);
        }
    }
}

/// Drives the policy for one peer. It never waits for the owner or for the network.
struct Keeper {
    peer: Arc<Peer>,
    shared: Arc<Shared>,
    endpoint: Endpoint,
    held: Option<Held>,
    redial: Redial,
    /// Each says whether the peer answered and refused.
    dials: JoinSet<bool>,
    lookups: JoinSet<Vec<SocketAddr>>,
    looked_up: Option<Instant>,
}

struct Held {
    link: Arc<Link>,
    since: Instant,
    liveness: Liveness,
}

impl Keeper {
    async fn run(mut self, mut offered: mpsc::Receiver<Offer>) {
        let peer = self.peer.clone();
        loop {
            let due = self.held.as_ref().map_or(self.redial.due(), |held| held.liveness.due());
            tokio::select! {
                biased;
                () = peer.stop.cancelled() => break,
                () = closed(self.held.as_ref()) => self.release(Close::Reset),
                Some(offer) = offered.recv() => self.consider(offer),
                () = sleep_until(due.into()) => self.beat(),
                Some(dial) = self.dials.join_next() => {
                    if matches!(dial, Ok(true)) {
                        self.redial.refused(Instant::now());
                    }
                }
                Some(found) = self.lookups.join_next() => self.resolved(found.unwrap_or_default()),
                () = peer.nudged.notified() => self.redial.nudged(Instant::now()),
                () = peer.moved.notified() => self.moved(),
            }
        }
        self.release(Close::Done);
    }

    fn beat(&mut self) {
        let now = Instant::now();
        if let Some(held) = &mut self.held {
            let packets = held.link.connection.stats().udp_rx.datagrams;
            if !held.liveness.check(now, SystemTime::now(), packets) {
                self.release(Close::Reset);
            }
            return;
        }
        let route = self.route();
        if self.lookups.is_empty() && self.looked_up.is_none_or(|at| now - at > LOOKUP_INTERVAL) {
            self.looked_up = Some(now);
            route.look_up(&mut self.lookups);
        }
        self.redial.started(now);
        self.dial(&route);
    }

    fn moved(&mut self) {
        let now = Instant::now();
        self.looked_up = None;
        self.redial.nudged(now);
        if let Some(held) = &mut self.held {
            held.liveness.moved(now);
        }
    }

    /// The endpoint remembers every address that it was given, so later dials use these too.
    fn resolved(&mut self, found: Vec<SocketAddr>) {
        if self.held.is_none() && !found.is_empty() {
            let mut route = self.route();
            route.add(found);
            self.dial(&route);
        }
    }

    fn route(&self) -> Route {
        let contact = lock(&self.peer.contact).clone();
        let relays = relay::to_member(&self.shared, &contact);
        let mut route = Route::new(self.shared.scope, &contact.addresses, relays);
        route.add(lock(&self.peer.sighted).iter().copied());
        route
    }

    fn dial(&mut self, route: &Route) {
        let (peer, shared) = (self.peer.clone(), self.shared.clone());
        let (endpoint, to) = (self.endpoint.clone(), route.to(peer.id));
        self.dials.spawn(async move {
            let dialled = timeout(DIAL_TIMEOUT, endpoint.connect(to, LINK_ALPN)).await;
            let Ok(Ok(connection)) = dialled else { return false };
            let Err(error) = peer.greet(&shared, connection.clone()).await else { return false };
            debug!(peer = %peer.id.fmt_short(), %error, "a dial did not become the link");
            Close::NotMember.ended(&connection) || lock(&peer.incompatible).is_some()
        });
    }

    fn consider(&mut self, Offer { connection, frames, hello, wire, chosen }: Offer) {
        if let Some(current) = self.held.as_ref().map(|held| held.link.id) {
            if !current.yields_to(&hello, chosen) {
                return Close::Done.send(&connection);
            }
            self.release(if hello.run == current.run { Close::Reset } else { Close::Displaced });
        }
        self.dials.abort_all();
        let id = LinkId { run: hello.run, serial: chosen.unwrap_or_else(|| self.shared.serial()) };
        let link = Link::start(&self.peer, &self.shared, id, wire, connection, frames);
        let since = Instant::now();
        self.held = Some(Held { link, since, liveness: Liveness::new(since, SystemTime::now()) });
    }

    /// While a connection to a peer is open, iroh sends new dials down its path alone. So a
    /// doubtful link is closed before another is looked for.
    fn release(&mut self, why: Close) {
        let Some(Held { link, since, .. }) = self.held.take() else { return };
        let now = Instant::now();
        *lock(&self.peer.lost) = Some(link.id.serial);
        if Close::Displaced.ended(&link.connection) {
            self.redial.displaced(now);
        } else {
            self.redial.lost(now, now - since);
        }
        why.send(&link.connection);
    }
}

async fn closed(held: Option<&Held>) {
    match held {
        Some(held) => drop(held.link.connection.closed().await),
        None => pending().await,
    }
}

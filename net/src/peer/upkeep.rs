//! The task that keeps exactly one link to a peer.

use std::future::pending;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use iroh::{Endpoint, EndpointAddr};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, sleep_until, timeout};
use tracing::debug;

use super::{Offer, Peer};
use crate::endpoint::Via;
use crate::link::Link;
use crate::net::Shared;
use crate::policy::{LinkId, Liveness, Redial};
use crate::route::Route;
use crate::wire::{Close, LINK_ALPN};
use crate::{Event, lock, relay};

/// How long a dial may go unanswered. Several run at once.
const DIAL_TIMEOUT: Duration = Duration::from_secs(4);
/// A relayed dial waits this long, so that a direct one wins where both would work.
const HEAD_START: Duration = Duration::from_millis(150);
/// How often the names of a peer that is down are resolved again.
const LOOKUP_INTERVAL: Duration = Duration::from_secs(10);

/// Drives the policy for one peer. It never waits for the owner or for the network.
pub(super) struct Upkeep {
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

impl Upkeep {
    pub fn new(peer: Arc<Peer>, shared: Arc<Shared>, endpoint: Endpoint) -> Self {
        let (redial, dials, lookups) =
            (Redial::new(Instant::now()), JoinSet::new(), JoinSet::new());
        Self { peer, shared, endpoint, held: None, redial, dials, lookups, looked_up: None }
    }

    pub async fn run(mut self, mut offered: mpsc::Receiver<Offer>) {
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
            if !held.liveness.check(now, SystemTime::now(), held.link.packets()) {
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
        self.dial(self.endpoint.clone(), route.to(self.peer.id), Via::Port);
        let relayed = lock(&self.shared.relayed).clone();
        if let Some(endpoint) = relayed {
            let relays = relay::to_member(&self.shared, &lock(&self.peer.contact));
            let route = Route::new(self.shared.scope, &[], relays);
            self.dial(endpoint, route.to(self.peer.id), Via::Relay);
        }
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
            self.dial(self.endpoint.clone(), route.to(self.peer.id), Via::Port);
        }
    }

    fn route(&self) -> Route {
        let addresses = &lock(&self.peer.contact).addresses;
        let mut route = Route::new(self.shared.scope, addresses, Vec::new());
        route.add(lock(&self.peer.sighted).iter().copied());
        route.add(self.shared.tunnels_to(&self.peer.key));
        route
    }

    fn dial(&mut self, endpoint: Endpoint, to: EndpointAddr, via: Via) {
        let (peer, shared) = (self.peer.clone(), self.shared.clone());
        self.dials.spawn(async move {
            if via == Via::Relay {
                sleep(HEAD_START).await;
            }
            let dialled = timeout(DIAL_TIMEOUT, endpoint.connect(to, LINK_ALPN)).await;
            let Ok(Ok(connection)) = dialled else { return false };
            let Err(error) = peer.greet(&shared, connection.clone(), via).await else {
                return false;
            };
            debug!(peer = %peer.id.fmt_short(), %error, "a dial did not become the link");
            let is_disowned = Close::NotMember.ended(&connection);
            if is_disowned {
                // If the owner is busy, a later dial tells it.
                let _ = shared.events.try_send(Event::Disowned(*peer.id.as_bytes()));
            }
            is_disowned || lock(&peer.incompatible).is_some()
        });
    }

    fn consider(&mut self, offer: Offer) {
        let Offer { ref hello, chosen, .. } = offer;
        if let Some(current) = self.held.as_ref().map(|held| held.link.id) {
            if !current.yields_to(hello, chosen) {
                return Close::Done.send(&offer.connection);
            }
            self.release(if hello.run == current.run { Close::Reset } else { Close::Displaced });
        }
        self.dials.abort_all();
        let id = LinkId { run: hello.run, serial: chosen.unwrap_or_else(|| self.shared.serial()) };
        let link = Link::start(&self.peer, &self.shared, id, offer);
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

//! The task that keeps exactly one link to a peer.

use std::future::pending;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use iroh::endpoint::ConnectionError;
use iroh::{Endpoint, EndpointAddr};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, sleep_until, timeout};
use tracing::{debug, info};

use super::{Offer, Peer};
use crate::endpoint::Via;
use crate::link::Link;
use crate::net::Shared;
use crate::policy::{BEAT, Fallback, LinkId, Liveness, Redial, Return, Step};
use crate::route::Route;
use crate::wire::{Close, LINK_ALPN, PING_ALPN, STANDBY_ALPN};
use crate::{Event, lock, relay};

/// How long a dial may go unanswered. Several run at once.
const DIAL_TIMEOUT: Duration = Duration::from_secs(4);
/// A relayed dial waits this long, so that a direct one wins where both would work.
const HEAD_START: Duration = Duration::from_millis(150);
/// The same, from a ping that found the peer's port in reach again.
const RETURN_HEAD_START: Duration = Duration::from_millis(1_500);
const LONGEST_STANDBY_PAUSE: Duration = Duration::from_secs(8);
/// How often the names of a peer that is down are resolved again.
const LOOKUP_INTERVAL: Duration = Duration::from_secs(10);

/// Drives the policy for one peer. It never waits for the owner or for the network.
pub(super) struct Upkeep {
    peer: Arc<Peer>,
    shared: Arc<Shared>,
    endpoint: Endpoint,
    held: Option<Held>,
    redial: Redial,
    back: Return,
    /// Each says whether the peer answered and refused.
    dials: JoinSet<bool>,
    lookups: JoinSet<Vec<SocketAddr>>,
    looked_up: Option<Instant>,
}

struct Held {
    link: Arc<Link>,
    since: Instant,
    liveness: Liveness,
    /// Present while the link is direct and there is a relay to fall back to.
    fallback: Option<Fallback>,
    /// Each says whether the peer answered at the endpoint that the link does not use.
    pings: JoinSet<bool>,
    standby_due: Instant,
    standby_pause: Duration,
}

/// What can happen to a link that is held.
enum Outcome {
    Closed,
    Pinged(bool),
}

impl Upkeep {
    pub fn new(peer: Arc<Peer>, shared: Arc<Shared>, endpoint: Endpoint) -> Self {
        let (redial, dials, lookups) =
            (Redial::new(Instant::now()), JoinSet::new(), JoinSet::new());
        Self {
            peer,
            shared,
            endpoint,
            held: None,
            redial,
            back: Return::new(Instant::now()),
            dials,
            lookups,
            looked_up: None,
        }
    }

    pub async fn run(mut self, mut offered: mpsc::Receiver<Offer>) {
        let peer = self.peer.clone();
        loop {
            let due = self.held.as_ref().map_or(self.redial.due(), |held| held.liveness.due());
            let look =
                self.held.as_ref().and_then(|held| held.fallback.as_ref()).map(Fallback::due);
            tokio::select! {
                biased;
                () = peer.stop.cancelled() => break,
                outcome = outcome(self.held.as_mut()) => match outcome {
                    Outcome::Closed => self.release(Close::Reset),
                    Outcome::Pinged(true) => self.pinged(),
                    Outcome::Pinged(false) => {}
                },
                Some(offer) = offered.recv() => self.consider(offer),
                () = sleep_until(due.into()) => self.beat(),
                () = sleep_until(look.unwrap_or(due).into()), if look.is_some() => self.look(),
                Some(dial) = self.dials.join_next() => {
                    if matches!(dial, Ok(true)) {
                        self.redial.refused(Instant::now());
                    }
                }
                Some(found) = self.lookups.join_next() => self.resolved(found.unwrap_or_default()),
                () = peer.nudged.notified() => self.redial.nudged(Instant::now()),
                () = peer.standing_by.notified() => self.watch(Instant::now()),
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
            } else if held.link.is_on_relay() && self.back.tries(now) {
                self.ping(self.endpoint.clone(), self.route().to(self.peer.id));
            } else {
                self.watch(now);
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
        if let Some((endpoint, to)) = self.relay_route() {
            self.dial(endpoint, to, Via::Relay);
        }
    }

    /// Watches the link's direct path, if it has one and a relay could replace it.
    fn watch(&mut self, now: Instant) {
        let relay_route = self.relay_route();
        let Some(held) = &mut self.held else { return };
        let link = held.link.clone();
        let Some((relayed, to)) = relay_route.filter(|_| !link.is_on_relay()) else {
            return link.set_standby(None);
        };
        let standby = link.standby();
        if held.fallback.is_none() && link.path_signs().is_some() {
            info!(peer = %self.peer.id.fmt_short(), "watching the direct path, with a relay in reserve");
            held.fallback = Some(Fallback::new(now));
        }
        // iroh gives up a path through a relay that is away for long, and opens one again only on
        // a new connection.
        let is_whole = standby.is_some_and(|standby| {
            link.via == Via::Port
                || standby.paths().iter().any(|path| path.is_relay())
                || !relay::client::is_connected(&relayed)
        });
        if is_whole {
            held.standby_pause = BEAT / 2;
        } else if link.connection.side().is_client() && now >= held.standby_due {
            held.standby_due = now + held.standby_pause;
            held.standby_pause = (held.standby_pause * 2).min(LONGEST_STANDBY_PAUSE);
            // Either dial takes the path that the link has.
            let (endpoint, to) = match link.via {
                Via::Port => (self.endpoint.clone(), EndpointAddr::new(self.peer.id)),
                Via::Relay => (relayed, to),
            };
            let peer = self.peer.clone();
            held.pings.spawn(async move {
                let dialled = timeout(DIAL_TIMEOUT, endpoint.connect(to, STANDBY_ALPN)).await;
                if let Ok(Ok(standby)) = dialled {
                    link.set_standby(Some(standby));
                    peer.standing_by.notify_one();
                }
                false
            });
        }
    }

    fn look(&mut self) {
        let relay_route = self.relay_route();
        let Some(Held { link, fallback: watched, .. }) = &mut self.held else { return };
        let (Some(fallback), Some(signs), Some((endpoint, to))) =
            (watched.as_mut(), link.path_signs(), relay_route)
        else {
            *watched = None;
            return;
        };
        match fallback.look(Instant::now(), signs) {
            Step::Wait => {}
            // A link that began at a relay has a path there, which answers unasked.
            Step::Ask if link.via == Via::Port => {
                link.probe();
                self.ping(endpoint, to);
            }
            Step::Probe | Step::Ask => link.probe(),
            Step::Leave => {
                debug!(?fallback, ?signs, "a direct path has failed");
                self.switch("the direct path is silent; falling back to a relay");
            }
        }
    }

    fn ping(&mut self, endpoint: Endpoint, to: EndpointAddr) {
        let Some(held) = &mut self.held else { return };
        held.pings.spawn(async move {
            matches!(timeout(DIAL_TIMEOUT, endpoint.connect(to, PING_ALPN)).await, Ok(Ok(_)))
        });
    }

    fn pinged(&mut self) {
        let Some(Held { link, fallback, .. }) = &mut self.held else { return };
        if link.is_on_relay() {
            self.peer.pinged_at_port();
            self.switch("the peer's port answers; leaving the relay");
        } else if let (Via::Port, Some(fallback)) = (link.via, fallback) {
            fallback.answered();
        }
    }

    /// Ends the link, so that the next takes the path that works.
    fn switch(&mut self, why: &str) {
        info!(peer = %self.peer.id.fmt_short(), "{why}");
        *lock(&self.peer.switched) = Some(Instant::now());
        self.release(Close::Reset);
    }

    fn relay_route(&self) -> Option<(Endpoint, EndpointAddr)> {
        let endpoint = lock(&self.shared.relayed).clone()?;
        let relays = relay::to_member(&self.shared, &lock(&self.peer.contact));
        let to = Route::new(self.shared.scope, &[], relays).to(self.peer.id);
        (!to.is_empty()).then_some((endpoint, to))
    }

    fn moved(&mut self) {
        let now = Instant::now();
        self.looked_up = None;
        self.back.moved(now);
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
        route.add_tunnels(self.shared.tunnels.to(&self.peer.key));
        route
    }

    fn dial(&mut self, endpoint: Endpoint, to: EndpointAddr, via: Via) {
        let (peer, shared) = (self.peer.clone(), self.shared.clone());
        self.dials.spawn(async move {
            if via == Via::Relay {
                sleep(HEAD_START).await;
                let pinged = *lock(&peer.pinged);
                if pinged.is_some_and(|at| at.elapsed() < RETURN_HEAD_START) {
                    return false;
                }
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
        let liveness = Liveness::new(since, SystemTime::now());
        self.held = Some(Held {
            link,
            since,
            liveness,
            fallback: None,
            pings: JoinSet::new(),
            standby_due: since,
            standby_pause: BEAT / 2,
        });
        self.watch(since);
    }

    /// While a connection to a peer is open, iroh sends new dials down its path alone. So a
    /// doubtful link is closed before another is looked for.
    fn release(&mut self, why: Close) {
        let Some(Held { link, since, .. }) = self.held.take() else { return };
        let now = Instant::now();
        *lock(&self.peer.lost) = Some(link.id.serial);
        if let Some(ConnectionError::ApplicationClosed(_)) = link.connection.close_reason() {
            *lock(&self.peer.switched) = Some(now);
        }
        if link.via == Via::Port {
            self.back.left(now, now - since);
        }
        if Close::Displaced.ended(&link.connection) {
            self.redial.displaced(now);
        } else {
            self.redial.lost(now, now - since);
        }
        why.send(&link.connection);
        link.set_standby(None);
    }
}

async fn outcome(held: Option<&mut Held>) -> Outcome {
    let Some(held) = held else { return pending().await };
    tokio::select! {
        biased;
        _ = held.link.connection.closed() => Outcome::Closed,
        Some(answered) = held.pings.join_next() => Outcome::Pinged(answered.unwrap_or_default()),
    }
}

//! One other member: what is known of it, and the greeting that makes a connection an offer.

mod upkeep;

use std::io;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use iroh::endpoint::Connection;
use iroh::{Endpoint, EndpointId};
use tokio::io::AsyncReadExt;
use tokio::sync::{Notify, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::upkeep::Upkeep;
use crate::endpoint::{self, Via};
use crate::link::Link;
use crate::net::Shared;
use crate::policy::{BEAT, SILENCE};
use crate::wire::{Hello, MAX_HELLO, negotiate, read_frame, write_frame};
use crate::{Contact, Event, Key, Stream, lock};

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
    /// When a link last ended while the peer was known to be in reach.
    switched: Mutex<Option<Instant>>,
    /// When a ping last got through between its port and ours.
    pinged: Mutex<Option<Instant>>,
    incompatible: Mutex<Option<RangeInclusive<u16>>>,
    offers: mpsc::Sender<Offer>,
    nudged: Notify,
    moved: Notify,
    /// Its link has a new standby.
    pub standing_by: Notify,
}

/// A connection that has been greeted and could be the link.
pub(crate) struct Offer {
    pub connection: Connection,
    pub via: Via,
    pub frames: Stream,
    pub wire: u16,
    hello: Hello,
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
            switched: Mutex::default(),
            pinged: Mutex::default(),
            incompatible: Mutex::default(),
            offers,
            nudged: Notify::new(),
            moved: Notify::new(),
            standing_by: Notify::new(),
        });
        tokio::spawn(Upkeep::new(peer.clone(), shared.clone(), endpoint).run(offered));
        peer
    }

    pub fn live(&self) -> Option<Arc<Link>> {
        lock(&self.link).clone()
    }

    /// Whether it has no link, other than for the moment that a change of path takes.
    pub fn is_missing(&self) -> bool {
        self.live().is_none() && lock(&self.switched).is_none_or(|at| at.elapsed() > 2 * BEAT)
    }

    /// Its port is in reach, so the next link is to begin there even if a relay is quicker.
    pub fn pinged_at_port(&self) {
        *lock(&self.pinged) = Some(Instant::now());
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
    pub async fn greet(&self, shared: &Shared, connection: Connection, via: Via) -> io::Result<()> {
        let offer = timeout(SILENCE, self.exchange(shared, connection, via)).await??;
        *lock(&self.incompatible) = None;
        self.offers.send(offer).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    async fn exchange(
        &self,
        shared: &Shared,
        connection: Connection,
        via: Via,
    ) -> io::Result<Offer> {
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
        Ok(Offer { connection, via, frames, hello, wire, chosen })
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

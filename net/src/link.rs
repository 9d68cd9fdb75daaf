//! One live connection to a member: its frames, its streams, and the events that frame its life.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use iroh::TransportAddr;
use iroh::endpoint::{Connection, LocalTransportAddr, RecvStream, SendStream};
use tokio::io::{AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::mpsc;
use tracing::{debug, warn};

use crate::endpoint::Via;
use crate::net::Shared;
use crate::peer::{Offer, Peer};
use crate::policy::{LinkId, PathSigns};
use crate::relay::pass::{self, Pass};
use crate::wire::{Close, Datagram, MAX_FRAME, read_frame, write_frame};
use crate::{Event, Stream, event, lock, tunnel};

/// The most bytes that may wait to be sent to one peer. Past it, the link is reset.
pub const MAX_QUEUED: usize = 64 << 20;
/// What a queued frame costs besides its bytes, so that empty frames are bounded too.
const FRAME_OVERHEAD: usize = 64;

/// The state of a live link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkInfo {
    pub path: Path,
    pub rtt: Duration,
    /// The wire version that the two ends agreed.
    pub wire: u16,
}

/// The way that a link's packets go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Path {
    Direct(SocketAddr),
    /// See [`Tunnel::path`](crate::Tunnel::path).
    Tunnel(u64),
    Relay(String),
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Direct(address) => write!(f, "direct {address}"),
            Self::Tunnel(_) => write!(f, "tunnel"),
            Self::Relay(url) => write!(f, "relay {url}"),
        }
    }
}

pub(crate) struct Link {
    pub id: LinkId,
    pub via: Via,
    pub connection: Connection,
    /// The passes of the peer's live tickets.
    pub passes: Mutex<Vec<Pass>>,
    /// A second connection to the peer, on which the direct path is probed. The link's own will not
    /// do: with its congestion window full, the peer sends not even acknowledgements.
    standby: Mutex<Option<Connection>>,
    wire: u16,
    outbox: mpsc::UnboundedSender<Bytes>,
    queued: AtomicUsize,
}

impl Link {
    /// Starts carrying frames, on the stream that held the greeting.
    pub fn start(
        peer: &Arc<Peer>,
        shared: &Arc<Shared>,
        id: LinkId,
        Offer { connection, via, frames, wire, .. }: Offer,
    ) -> Arc<Self> {
        let (outbox, queue) = mpsc::unbounded_channel();
        let (passes, standby, queued) = Default::default();
        let link = Arc::new(Self { id, via, connection, passes, standby, wire, outbox, queued });
        tokio::spawn(link.clone().run(peer.clone(), shared.clone(), frames, queue));
        link
    }

    pub fn send(&self, frame: Bytes) {
        let cost = frame.len() + FRAME_OVERHEAD;
        let queued = self.queued.fetch_add(cost, Ordering::Relaxed) + cost;
        if frame.len() <= MAX_FRAME && queued <= MAX_QUEUED {
            self.outbox.send(frame).ok();
        } else if self.connection.close_reason().is_none() {
            warn!(frame = frame.len(), queued, "resetting a link: too much to send");
            Close::Reset.send(&self.connection);
        }
    }

    /// It may be lost, and is if the peer's version takes none.
    pub fn send_datagram(&self, datagram: &Datagram) {
        if let Ok(bytes) = postcard::to_stdvec(datagram) {
            self.connection.send_datagram(bytes.into()).ok();
        }
    }

    pub fn is_on_relay(&self) -> bool {
        self.via == Via::Relay && !self.connection.paths().iter().any(|path| path.is_ip())
    }

    /// `None` unless its standby has a path to probe: a direct one, or a tunnel.
    pub fn path_signs(&self) -> Option<PathSigns> {
        let standby = self.standby().filter(|it| it.paths().iter().any(|path| !path.is_relay()))?;
        let mut signs = PathSigns::default();
        for (paths, is_standby) in [(self.connection.paths(), false), (standby.paths(), true)] {
            for path in paths.iter() {
                let stats = path.stats();
                let (packets, rtt) = match path.is_relay() {
                    false => (&mut signs.direct, &mut signs.rtt),
                    true => (&mut signs.relayed, &mut signs.relayed_rtt),
                };
                *packets += stats.udp_rx.datagrams;
                if is_standby {
                    *rtt = stats.rtt.max(*rtt);
                }
            }
        }
        Some(signs)
    }

    pub fn probe(&self) {
        // Any bytes draw an acknowledgement.
        self.standby().and_then(|standby| standby.send_datagram(Bytes::from_static(&[0])).ok());
    }

    pub fn standby(&self) -> Option<Connection> {
        lock(&self.standby).clone().filter(|standby| standby.close_reason().is_none())
    }

    pub fn set_standby(&self, standby: Option<Connection>) {
        if let Some(before) = std::mem::replace(&mut *lock(&self.standby), standby) {
            Close::Done.send(&before);
        }
    }

    /// Resets the link if its every path starts at one of the addresses that this machine has lost.
    pub fn reset_if_from(&self, gone: &[SocketAddr]) {
        let stranded = |from: &LocalTransportAddr| {
            gone.iter().any(|at| *from == LocalTransportAddr::Ip(Some(at.ip())))
        };
        if self.connection.paths().iter().all(|path| stranded(path.local_addr())) {
            Close::Reset.send(&self.connection);
        }
    }

    /// How many packets it has received.
    pub fn packets(&self) -> u64 {
        self.connection.stats().udp_rx.datagrams
    }

    pub fn info(&self) -> Option<LinkInfo> {
        let paths = self.connection.paths();
        // iroh selects a path for a peer, which may be one of the link that this one replaced.
        let best =
            paths.iter().max_by_key(|path| (path.is_selected(), path.is_ip(), !path.is_relay()))?;
        let path = match best.remote_addr() {
            TransportAddr::Ip(address) => Path::Direct(*address),
            TransportAddr::Relay(url) => Path::Relay(url.to_string()),
            TransportAddr::Custom(address) => Path::Tunnel(tunnel::id(address)?),
            _ => return None,
        };
        Some(LinkInfo { path, rtt: best.rtt(), wire: self.wire })
    }

    async fn run(
        self: Arc<Self>,
        peer: Arc<Peer>,
        shared: Arc<Shared>,
        Stream { send, recv }: Stream,
        queue: mpsc::UnboundedReceiver<Bytes>,
    ) {
        // Held from before `Up` until after `Down`, which is what makes them alternate.
        let mut turn = None;
        let report = async {
            let held = peer.turn.lock().await;
            let slot = shared.events.reserve().await.map_err(io::Error::other)?;
            *lock(&peer.link) = Some(self.clone());
            slot.send(Event::Up(peer.key));
            turn = Some(held);
            tokio::try_join!(read(recv, &peer, &shared), self.accept(&peer, &shared)).map(drop)
        };
        let serial = shared.chooses(&peer.key).then_some(self.id.serial);
        let outcome = tokio::select! {
            outcome = self.write(send, serial, queue) => outcome,
            outcome = report => outcome,
            outcome = pass::share(&self.connection, shared.passes.subscribe()) => outcome,
            outcome = pass::collect(&self.connection, &self.passes) => outcome,
            outcome = self.read_datagrams(&shared) => outcome,
            error = self.connection.closed() => Err(error.into()),
        };
        debug!(peer = %peer.id.fmt_short(), ?outcome, "link ended");
        if self.connection.close_reason().is_none() {
            Close::Reset.send(&self.connection);
        }
        if turn.is_some() {
            *lock(&peer.link) = None;
            shared.events.send(Event::Down(peer.key)).await.ok();
        }
    }

    /// Tells the peer the link's `serial`, if we chose it, and then sends the queue.
    async fn write(
        &self,
        send: SendStream,
        serial: Option<u64>,
        mut queue: mpsc::UnboundedReceiver<Bytes>,
    ) -> io::Result<()> {
        let mut send = BufWriter::new(send);
        if let Some(serial) = serial {
            send.write_u64(serial).await?;
        }
        loop {
            // Frames that are already waiting share packets; none waits for company.
            if queue.is_empty() {
                send.flush().await?;
            }
            let Some(frame) = queue.recv().await else { return Ok(()) };
            write_frame(&mut send, &frame).await?;
            self.queued.fetch_sub(frame.len() + FRAME_OVERHEAD, Ordering::Relaxed);
        }
    }

    async fn read_datagrams(&self, shared: &Shared) -> io::Result<()> {
        loop {
            let bytes = self.connection.read_datagram().await?;
            if let Ok(Datagram::Observed { nonce, address }) = postcard::from_bytes(&bytes) {
                shared.observed.send((nonce, address)).ok();
            }
        }
    }

    async fn accept(&self, peer: &Peer, shared: &Shared) -> io::Result<()> {
        loop {
            let stream = Event::Stream(peer.key, self.connection.accept_bi().await?.into());
            shared.events.send(stream).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
    }
}

async fn read(recv: RecvStream, peer: &Peer, shared: &Shared) -> io::Result<()> {
    let mut recv = BufReader::new(recv);
    loop {
        let frame = read_frame(&mut recv, MAX_FRAME).await?;
        if !event::send_frame(&shared.events, peer.key, frame.into()).await {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
    }
}

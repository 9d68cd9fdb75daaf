//! Where a tunnel meets this node's network: a UDP socket on loopback that stands for the far node.
//!
//! The link dials it like any other address, so what a tunnel carries is QUIC that only its two ends
//! can read. On the tunnel, a packet is a 2-byte big-endian length and that many bytes.

use std::{
    collections::BTreeMap,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Mutex,
    time::Duration,
};

use tabmesh_net::{Net, Path};
use tabmesh_sync::NodeId;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::UdpSocket,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::mutex::lock;

/// An idle tunnel over SSH sends an empty packet this often.
pub const HEARTBEAT: Duration = Duration::from_millis(500);
/// More than QUIC ever sends.
const MAX_PACKET: usize = 2_048;
/// The most bytes in one write. Packets that are waiting already share it.
const BATCH: usize = 32 << 10;

/// What carries a tunnel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Carrier {
    /// An `ssh` that this node runs.
    Ssh,
    /// One that the peer runs.
    Sshd,
    /// The links of another member to both ends.
    Member(NodeId),
}

/// Each entrance's address, and what ends it.
type Open = BTreeMap<(NodeId, Carrier), (SocketAddr, CancellationToken)>;

pub struct Entrances {
    /// The address that the node is bound to, if any.
    bound: Option<IpAddr>,
    open: Mutex<Open>,
}

/// It closes when dropped.
pub struct Entrance<'a> {
    all: &'a Entrances,
    net: Net,
    key: (NodeId, Carrier),
    socket: UdpSocket,
    address: SocketAddr,
    replaced: CancellationToken,
    heard: Mutex<Instant>,
}

impl Entrances {
    pub fn new(bound: Option<IpAddr>) -> Self {
        Self { bound: bound.filter(|ip| !ip.is_unspecified()), open: Mutex::default() }
    }

    /// It replaces one with the same peer and carrier, which may have died without a sign.
    pub async fn open(&self, net: Net, peer: NodeId, by: Carrier) -> io::Result<Entrance<'_>> {
        let loopback: IpAddr = match self.bound {
            Some(IpAddr::V6(_)) => Ipv6Addr::LOCALHOST.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        let socket = UdpSocket::bind((loopback, 0)).await?;
        let (key, address, replaced) = ((peer, by), socket.local_addr()?, CancellationToken::new());
        let mut open = lock(&self.open);
        if let Some((_, earlier)) = open.insert(key, (address, replaced.clone())) {
            earlier.cancel();
        }
        announce(&net, &open);
        let heard = Mutex::new(Instant::now());
        Ok(Entrance { all: self, net, key, socket, address, replaced, heard })
    }

    pub fn addresses(&self, peer: NodeId) -> Vec<SocketAddr> {
        let open = lock(&self.open);
        open.iter().filter(|((to, _), _)| *to == peer).map(|(_, (address, _))| *address).collect()
    }

    /// What carries a link with this path, if that leads into a tunnel.
    pub fn carrier(&self, path: &Path) -> Option<Carrier> {
        let open = lock(&self.open);
        open.iter().find(|(_, (at, _))| *path == Path::Direct(*at)).map(|((_, by), _)| *by)
    }
}

impl Entrance<'_> {
    /// Since anything last came through the tunnel.
    pub fn silence(&self) -> Duration {
        lock(&self.heard).elapsed()
    }

    /// Returns when the tunnel ends or is replaced.
    pub async fn carry(&self, from: impl AsyncRead + Unpin, to: impl AsyncWrite + Unpin) {
        let node = SocketAddr::new(self.all.bound.unwrap_or(self.address.ip()), self.net.port());
        let receiver = Mutex::new(None);
        let ended = tokio::select! {
            ended = self.send(to, node, &receiver) => ended,
            ended = self.deliver(from, node, &receiver) => ended,
            () = self.replaced.cancelled() => Ok(()),
        };
        tracing::debug!(peer = %self.key.0, ?ended, "a tunnel ended");
    }

    /// A join request comes from a port of its own, so packets go back to whoever last sent one. Once
    /// the node's own port has, no other is heard.
    async fn send(
        &self,
        mut tunnel: impl AsyncWrite + Unpin,
        node: SocketAddr,
        receiver: &Mutex<Option<SocketAddr>>,
    ) -> io::Result<()> {
        let (mut packet, mut batch) = ([0; MAX_PACKET], Vec::new());
        // A member's links notice for themselves when they die.
        let idle = if matches!(self.key.1, Carrier::Member(_)) { Duration::MAX } else { HEARTBEAT };
        loop {
            let mut next =
                timeout(idle, self.socket.recv_from(&mut packet)).await.ok().transpose()?;
            if next.is_none() {
                batch.extend([0, 0]);
            }
            while let Some((length, sender)) = next {
                let mut receiver = lock(receiver);
                if sender == node || *receiver != Some(node) {
                    *receiver = Some(sender);
                    batch.extend((length as u16).to_be_bytes());
                    batch.extend(&packet[..length]);
                }
                let more = (batch.len() < BATCH).then(|| self.socket.try_recv_from(&mut packet));
                next = more.and_then(Result::ok);
            }
            tunnel.write_all(&batch).await?;
            batch.clear();
        }
    }

    async fn deliver(
        &self,
        mut tunnel: impl AsyncRead + Unpin,
        node: SocketAddr,
        receiver: &Mutex<Option<SocketAddr>>,
    ) -> io::Result<()> {
        let mut buffer = [0; MAX_PACKET];
        loop {
            let length = tunnel.read_u16().await?.into();
            let packet = buffer.get_mut(..length).ok_or(io::ErrorKind::InvalidData)?;
            tunnel.read_exact(packet).await?;
            *lock(&self.heard) = Instant::now();
            let to = lock(receiver).unwrap_or(node);
            if length > 0 {
                // QUIC sends again what is lost.
                let _ = self.socket.send_to(packet, to).await;
            }
        }
    }
}

impl Drop for Entrance<'_> {
    fn drop(&mut self) {
        let mut open = lock(&self.all.open);
        if !self.replaced.is_cancelled() {
            open.remove(&self.key);
            announce(&self.net, &open);
        }
        // The link would take seconds to find out.
        let peer = self.key.0.0;
        if self.net.link(peer).is_some_and(|link| link.path == Path::Direct(self.address)) {
            self.net.reset(peer);
        }
    }
}

fn announce(net: &Net, open: &Open) {
    net.set_tunnels(open.iter().map(|((peer, _), (address, _))| (peer.0, *address)).collect());
}

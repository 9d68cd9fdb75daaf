//! Where a stream of bytes meets this node's network, as a path to the node at its far end.
//!
//! What a tunnel carries is QUIC that only its two ends can read. On the stream, a packet is a 2-byte
//! big-endian length and that many bytes.

use std::{collections::BTreeMap, io, sync::Mutex, time::Duration};

use bytes::Bytes;
use tabmesh_net::{Net, Path, Tunnel};
use tabmesh_sync::NodeId;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{mutex::lock, ssh::HEARTBEAT};

/// More than QUIC ever sends.
const MAX_PACKET: usize = 2_048;
/// The most packets in one write. Those that are waiting already share it.
const BATCH: usize = 24;
/// A shorter packet holds little but an acknowledgement. QUIC sends one just ahead of every other echo or
/// answer, and each write is dear to SSH. So it waits a moment for company.
const SHORT_PACKET: usize = 44;
const MOMENT: Duration = Duration::from_millis(1);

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

/// Each entrance's path, and what ends it.
#[derive(Default)]
pub struct Entrances(Mutex<BTreeMap<(NodeId, Carrier), (Path, CancellationToken)>>);

/// It closes when dropped.
pub struct Entrance<'a> {
    all: &'a Entrances,
    key: (NodeId, Carrier),
    tunnel: Tunnel,
    outgoing: tokio::sync::Mutex<mpsc::Receiver<Bytes>>,
    replaced: CancellationToken,
    heard: Mutex<Instant>,
}

impl Entrances {
    /// It replaces one with the same peer and carrier, which may have died without a sign.
    pub fn open(&self, net: &Net, peer: NodeId, by: Carrier) -> Entrance<'_> {
        let ((tunnel, outgoing), replaced) = (net.tunnel(peer.0), CancellationToken::new());
        let key = (peer, by);
        if let Some((_, earlier)) = lock(&self.0).insert(key, (tunnel.path(), replaced.clone())) {
            earlier.cancel();
        }
        let heard = Mutex::new(Instant::now());
        Entrance { all: self, key, tunnel, outgoing: outgoing.into(), replaced, heard }
    }

    /// What carries a link with this path, if that leads into a tunnel.
    pub fn carrier(&self, path: &Path) -> Option<Carrier> {
        lock(&self.0).iter().find(|(_, (it, _))| it == path).map(|((_, by), _)| *by)
    }
}

impl Entrance<'_> {
    /// Since anything last came through the tunnel.
    pub fn silence(&self) -> Duration {
        lock(&self.heard).elapsed()
    }

    /// Returns when the tunnel ends or is replaced.
    pub async fn carry(&self, from: impl AsyncRead + Unpin, to: impl AsyncWrite + Unpin) {
        let ended = tokio::select! {
            ended = self.send(to) => ended,
            ended = self.deliver(from) => ended,
            () = self.replaced.cancelled() => Ok(()),
        };
        tracing::debug!(peer = %self.key.0, ?ended, "a tunnel ended");
    }

    async fn send(&self, mut stream: impl AsyncWrite + Unpin) -> io::Result<()> {
        let (mut outgoing, mut packets) = (self.outgoing.lock().await, Vec::new());
        // A member's links notice for themselves when they die.
        let idle = if matches!(self.key.1, Carrier::Member(_)) { Duration::MAX } else { HEARTBEAT };
        loop {
            if timeout(idle, outgoing.recv_many(&mut packets, BATCH)).await.is_err() {
                packets.push(Bytes::new());
            }
            if matches!(&packets[..], [only] if only.len() < SHORT_PACKET) {
                let _ = timeout(MOMENT, outgoing.recv_many(&mut packets, BATCH)).await;
            }
            let mut batch = Vec::new();
            for packet in packets.drain(..) {
                batch.extend((packet.len() as u16).to_be_bytes());
                batch.extend_from_slice(&packet);
            }
            stream.write_all(&batch).await?;
        }
    }

    async fn deliver(&self, mut stream: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut buffer = [0; MAX_PACKET];
        loop {
            let length = stream.read_u16().await?.into();
            let packet = buffer.get_mut(..length).ok_or(io::ErrorKind::InvalidData)?;
            stream.read_exact(packet).await?;
            *lock(&self.heard) = Instant::now();
            if length > 0 {
                self.tunnel.deliver(Bytes::copy_from_slice(packet)).await;
            }
        }
    }
}

impl Drop for Entrance<'_> {
    fn drop(&mut self) {
        let mut open = lock(&self.all.0);
        if !self.replaced.is_cancelled() {
            open.remove(&self.key);
        }
    }
}

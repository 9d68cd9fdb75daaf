//! Paths whose packets the owner carries itself, as over SSH. To iroh they are a transport beside UDP.

use std::collections::BTreeMap;
use std::io::{self, IoSliceMut};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use iroh::endpoint::transports::{
    CustomEndpoint, CustomSender, CustomTransport, RecvInfo, Transmit,
};
use iroh_base::CustomAddr;
use n0_watcher::Watchable;
use noq_udp::RecvMeta;
use tokio::sync::mpsc;

use crate::net::Shared;
use crate::wire::Close;
use crate::{Key, Path, lock};

/// Names this transport in iroh's addresses, which never leave the process.
const TRANSPORT: u64 = 8226;
/// Packets that may wait, in each direction. It is about what a UDP socket holds.
const BACKLOG: usize = 256;

/// One way to a peer, for as long as this is kept.
pub struct Tunnel {
    id: u64,
    peer: Key,
    shared: Arc<Shared>,
}

impl Tunnel {
    /// Also returns the packets that are to go through it. Those that are not taken in time are lost.
    pub(crate) fn open(shared: Arc<Shared>, peer: Key) -> (Self, mpsc::Receiver<Bytes>) {
        let (id, (sender, packets)) = (shared.serial(), mpsc::channel(BACKLOG));
        lock(&shared.tunnels.open).insert(id, (peer, sender));
        shared.peer(&peer).inspect(|peer| peer.moved());
        (Self { id, peer, shared }, packets)
    }

    /// That of a link that goes through it.
    pub fn path(&self) -> Path {
        Path::Tunnel(self.id)
    }

    /// Takes a packet that has come through it.
    pub async fn deliver(&self, packet: Bytes) {
        let is_joining = *self.shared.join_requests.borrow() > 0;
        let user = if is_joining { User::Joiner } else { User::Node };
        let inbox = lock(&self.shared.tunnels.inboxes).get(&user).cloned();
        if let Some(inbox) = inbox {
            // Its endpoint may have closed.
            inbox.send((self.id, packet)).await.ok();
        }
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        lock(&self.shared.tunnels.open).remove(&self.id);
        let Some(peer) = self.shared.peer(&self.peer) else { return };
        peer.moved();
        // The link would take seconds to find out.
        if let Some(link) = peer.live()
            && link.info().is_some_and(|info| info.path == self.path())
        {
            Close::Reset.send(&link.connection);
        }
    }
}

/// Which endpoint a transport is for. A joiner has no links, so its requests may have all that comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum User {
    Node,
    Joiner,
}

#[derive(Debug, Default)]
pub(crate) struct Tunnels {
    open: Mutex<BTreeMap<u64, (Key, mpsc::Sender<Bytes>)>>,
    /// That of each user's latest endpoint.
    inboxes: Mutex<BTreeMap<User, mpsc::Sender<(u64, Bytes)>>>,
}

impl Tunnels {
    pub fn transport(self: &Arc<Self>, user: User) -> Arc<dyn CustomTransport> {
        Arc::new(Transport { tunnels: self.clone(), user })
    }

    pub fn to(&self, peer: &Key) -> Vec<CustomAddr> {
        let open = lock(&self.open);
        open.iter().filter(|(_, (to, _))| to == peer).map(|(&id, _)| address(id)).collect()
    }
}

fn address(id: u64) -> CustomAddr {
    CustomAddr::from_parts(TRANSPORT, &id.to_be_bytes())
}

pub(crate) fn id(address: &CustomAddr) -> Option<u64> {
    address.data().try_into().ok().map(u64::from_be_bytes)
}

#[derive(Debug)]
struct Transport {
    tunnels: Arc<Tunnels>,
    user: User,
}

impl CustomTransport for Transport {
    fn bind(&self) -> io::Result<Box<dyn CustomEndpoint>> {
        let (sender, inbox) = mpsc::channel(BACKLOG);
        lock(&self.tunnels.inboxes).insert(self.user, sender);
        let (tunnels, addresses) = (self.tunnels.clone(), Watchable::default());
        Ok(Box::new(Socket { tunnels, inbox, addresses }))
    }
}

#[derive(Debug)]
struct Socket {
    tunnels: Arc<Tunnels>,
    inbox: mpsc::Receiver<(u64, Bytes)>,
    /// None, since no peer could dial them.
    addresses: Watchable<Vec<CustomAddr>>,
}

impl CustomEndpoint for Socket {
    fn watch_local_addrs(&self) -> n0_watcher::Direct<Vec<CustomAddr>> {
        self.addresses.watch()
    }

    fn create_sender(&self) -> Arc<dyn CustomSender> {
        self.tunnels.clone()
    }

    fn poll_recv(
        &mut self,
        cx: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
        infos: &mut [RecvInfo],
    ) -> Poll<io::Result<usize>> {
        let mut packets = Vec::new();
        // An endpoint that a later one has replaced hears nothing more.
        if ready!(self.inbox.poll_recv_many(cx, &mut packets, buffers.len())) == 0 {
            return Poll::Pending;
        }
        for (index, (id, packet)) in packets.iter().enumerate() {
            // As UDP does, it cuts one that is too long.
            let length = packet.len().min(buffers[index].len());
            buffers[index][..length].copy_from_slice(&packet[..length]);
            // It may still describe a packet that came by UDP.
            metas[index] = RecvMeta::default();
            (metas[index].len, metas[index].stride) = (length, length);
            infos[index] = RecvInfo::new(address(*id), None);
        }
        Poll::Ready(Ok(packets.len()))
    }

    /// An endpoint batches no more than its least able transport does, so this must not hold UDP back.
    fn max_transmit_segments(&self) -> NonZeroUsize {
        NonZeroUsize::MAX
    }
}

impl CustomSender for Tunnels {
    fn is_valid_send_addr(&self, address: &CustomAddr) -> bool {
        address.id() == TRANSPORT
    }

    fn poll_send(
        &self,
        _: &mut Context,
        to: &CustomAddr,
        _: Option<&CustomAddr>,
        transmit: &Transmit<'_>,
    ) -> Poll<io::Result<()>> {
        let open = lock(&self.open);
        if let Some((_, tunnel)) = id(to).and_then(|id| open.get(&id)) {
            for packet in transmit.contents.chunks(transmit.segment_size.unwrap_or(usize::MAX)) {
                // QUIC sends again what is lost.
                tunnel.try_send(Bytes::copy_from_slice(packet)).ok();
            }
        }
        Poll::Ready(Ok(()))
    }
}

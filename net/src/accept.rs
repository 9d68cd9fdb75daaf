//! Incoming connections: members get a link, and anyone else one bounded join request.

use std::io;
use std::sync::Arc;

use iroh::Endpoint;
use iroh::endpoint::Incoming;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::debug;

use crate::endpoint::Via;
use crate::net::Shared;
use crate::policy::{BEAT, SILENCE};
use crate::wire::{Close, JOIN_ALPN, PING_ALPN, STANDBY_ALPN};
use crate::{join, relay};

/// The most connections that may be on their way to becoming links or answered join requests.
const MAX_PENDING: usize = 128;
/// Past this many, a caller must first prove its address, which costs us no state. That sheds
/// forged packets, and the stale dials that pile up in the socket of a stopped process.
const TRUSTING: usize = 16;
const MAX_JOIN_REQUESTS: usize = 8;

pub(crate) async fn run(shared: Arc<Shared>, endpoint: Endpoint, via: Via) {
    let join_requests = Arc::new(Semaphore::new(MAX_JOIN_REQUESTS));
    let mut pending = JoinSet::new();
    while let Some(incoming) = endpoint.accept().await {
        let Some(incoming) = relay::address::answer(&shared, incoming) else { continue };
        while pending.try_join_next().is_some() {}
        if pending.len() >= MAX_PENDING {
            incoming.ignore();
        } else if pending.len() >= TRUSTING && !incoming.remote_addr_validated() {
            incoming.retry().ok();
        } else {
            let (shared, join_requests) = (shared.clone(), join_requests.clone());
            pending.spawn(async move {
                if let Err(error) = admit(&shared, &join_requests, incoming, via).await {
                    debug!(%error, "an incoming connection came to nothing");
                }
            });
        }
    }
}

async fn admit(
    shared: &Shared,
    join_requests: &Semaphore,
    incoming: Incoming,
    via: Via,
) -> io::Result<()> {
    let connection = timeout(SILENCE, incoming).await?.map_err(io::Error::other)?;
    match (connection.alpn(), shared.peer(connection.remote_id().as_bytes())) {
        (JOIN_ALPN, _) => match join_requests.try_acquire() {
            Ok(_place) => return join::answer(shared, &connection).await,
            Err(_) => Close::Busy.send(&connection),
        },
        (_, None) => Close::NotMember.send(&connection),
        (PING_ALPN, Some(peer)) => {
            if via == Via::Port {
                peer.pinged_at_port();
            }
            // The caller hangs up, once it has seen the handshake through.
            timeout(BEAT, connection.closed()).await.ok();
        }
        (STANDBY_ALPN, Some(peer)) => match peer.live().filter(|link| link.via == via) {
            Some(link) => {
                link.set_standby(Some(connection));
                peer.standing_by.notify_one();
            }
            None => Close::Done.send(&connection),
        },
        (_, Some(peer)) => return peer.greet(shared, connection, via).await,
    }
    Ok(())
}

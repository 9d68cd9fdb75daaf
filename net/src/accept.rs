//! Incoming connections: members get a link, and anyone else one bounded knock.

use std::io;
use std::sync::Arc;

use iroh::Endpoint;
use iroh::endpoint::Incoming;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::debug;

use crate::endpoint::Via;
use crate::knock;
use crate::net::Shared;
use crate::policy::SILENCE;
use crate::wire::{Close, KNOCK_ALPN};

/// The most connections that may be on their way to becoming links or answered knocks.
const MAX_PENDING: usize = 128;
/// Past this many, a caller must first prove its address, which costs us no state. That sheds
/// forged packets, and the stale dials that pile up in the socket of a stopped process.
const TRUSTING: usize = 16;
const MAX_KNOCKS: usize = 8;

pub(crate) async fn run(shared: Arc<Shared>, endpoint: Endpoint, via: Via) {
    let knocks = Arc::new(Semaphore::new(MAX_KNOCKS));
    let mut pending = JoinSet::new();
    while let Some(incoming) = endpoint.accept().await {
        while pending.try_join_next().is_some() {}
        if pending.len() >= MAX_PENDING {
            incoming.ignore();
        } else if pending.len() >= TRUSTING && !incoming.remote_addr_validated() {
            incoming.retry().ok();
        } else {
            let (shared, knocks) = (shared.clone(), knocks.clone());
            pending.spawn(async move {
                if let Err(error) = admit(&shared, &knocks, incoming, via).await {
                    debug!(%error, "an incoming connection came to nothing");
                }
            });
        }
    }
}

async fn admit(
    shared: &Shared,
    knocks: &Semaphore,
    incoming: Incoming,
    via: Via,
) -> io::Result<()> {
    let connection = timeout(SILENCE, incoming).await?.map_err(io::Error::other)?;
    if connection.alpn() == KNOCK_ALPN {
        match knocks.try_acquire() {
            Ok(_place) => return knock::answer(shared, &connection).await,
            Err(_) => Close::Busy.send(&connection),
        }
    } else {
        match shared.peer(connection.remote_id().as_bytes()) {
            Some(peer) => return peer.greet(shared, connection, via).await,
            None => Close::NotMember.send(&connection),
        }
    }
    Ok(())
}

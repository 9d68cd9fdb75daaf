//! The limit on local clients.
//!
//! A connection past the limit is kept until it has made a request. So the node can still be told to
//! end, and any other client reads why it is refused instead of failing to write.

use std::{collections::VecDeque, sync::Arc};

use tabmesh_protocol::{Code, Error};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

const MAX_CLIENTS: usize = 512;
/// Connections past the limit. One more evicts the oldest, so silent ones keep nobody out.
const MAX_WAITING: usize = 64;

pub struct Lobby {
    permits: Arc<Semaphore>,
    /// Oldest first. Dropping one evicts its connection.
    waiting: VecDeque<oneshot::Sender<()>>,
}

impl Default for Lobby {
    fn default() -> Self {
        Self { permits: Arc::new(Semaphore::new(MAX_CLIENTS)), waiting: VecDeque::new() }
    }
}

impl Lobby {
    pub fn enter(&mut self) -> Admission {
        if let Ok(permit) = self.permits.clone().try_acquire_owned() {
            return Admission::Admitted { _permit: permit };
        }
        self.waiting.retain(|it| !it.is_closed());
        if self.waiting.len() == MAX_WAITING {
            self.waiting.pop_front();
        }
        let (sender, eviction) = oneshot::channel();
        self.waiting.push_back(sender);
        Admission::Waiting { permits: self.permits.clone(), eviction }
    }
}

pub enum Admission {
    /// A peer's stream, the plugin host's connection, or the node's own.
    Exempt,
    Admitted {
        _permit: OwnedSemaphorePermit,
    },
    Waiting {
        permits: Arc<Semaphore>,
        eviction: oneshot::Receiver<()>,
    },
}

impl Admission {
    /// Another client may have left since this one connected.
    pub fn admit(&mut self) -> Result<(), Error> {
        if let Self::Waiting { permits, .. } = self {
            let permit = permits.clone().try_acquire_owned().map_err(|_| full())?;
            *self = Self::Admitted { _permit: permit };
        }
        Ok(())
    }

    /// Completes when the connection must close to make room, with what to tell its client.
    pub async fn evicted(&mut self) -> Error {
        match self {
            Self::Waiting { eviction, .. } => _ = eviction.await,
            _ => std::future::pending().await,
        }
        full()
    }
}

fn full() -> Error {
    let message = format!("{MAX_CLIENTS} clients are connected already");
    Error::new(Code::TooLarge, message, "end some first, or all with `tabmesh restart`")
}

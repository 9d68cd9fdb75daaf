//! Links between the nodes of a mesh: QUIC dialled by public key, discovery, tickets and relays.
//!
//! This crate knows peers and bytes, not agents. Its owner says who the members are; it keeps one
//! link to each for as long as any path exists, and reports what happens as [`Event`]s. What is
//! decided about time (when to dial, when a link is dead, which connection wins) is in `policy`,
//! which has no sockets and no clock. `docs/network.md` is the manual.

mod accept;
mod config;
mod contact;
mod discovery;
mod endpoint;
mod error;
mod event;
mod join;
mod link;
mod net;
mod peer;
mod policy;
mod privacy;
mod relay;
mod route;
mod selector;
mod stream;
mod ticket;
mod tunnel;
#[doc(hidden)]
pub mod untrusted;
mod wire;

pub use config::{Config, DEFAULT_PORT, Login, Variables};
pub use contact::Contact;
pub use error::Error;
pub use event::Event;
pub use join::MAX_JOIN_REQUEST;
pub use link::{LinkInfo, MAX_QUEUED, Path};
pub use net::Net;
pub use stream::Stream;
pub use ticket::Ticket;
pub use tunnel::Tunnel;
pub use wire::{MAX_FRAME, WIRE};

/// A node's ed25519 public key.
pub type Key = [u8; 32];

/// Every lock here guards a value that is whole after each statement, so poison means nothing.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// The same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(8226);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

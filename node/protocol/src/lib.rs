//! What a client of a tabmesh node needs: requests, replies, events, errors, and a
//! blocking [`Client`] for the node's JSON Lines socket.
//!
//! This crate holds no state and no routing, and knows nothing of storage or the network.
//! `docs/protocol.md` describes the same protocol for programs in other languages.

mod change;
mod client;
pub mod command;
mod error;
mod event;
mod hint;
mod home;
mod id;
pub mod limits;
mod name;
pub mod reply;
pub mod request;
mod schema;
pub mod socket;
mod viewer;

pub use change::Change;
pub use client::{Client, Items};
pub use error::{Code, Error, Result};
pub use event::{Event, EventKind};
pub use hint::{Hint, Listing, Remedy, Step};
pub use home::Home;
pub use id::{ApprovalId, MessageId, RevisionId, TabId, TaskId};
pub use name::Name;
pub use reply::Line;
pub use request::{Call, Conditions, Envelope, Request};
pub use schema::schema;
pub use viewer::{FromViewer, Size, ToViewer};

/// The version of the client protocol. A node refuses a request that names a later one.
pub const VERSION: u32 = 1;

/// The present as the protocol gives moments: in milliseconds since the Unix epoch.
pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

/// Whether this is the whole id of a git object. Only such text from a peer is ever given to git.
pub fn is_commit(text: &str) -> bool {
    [40, 64].contains(&text.len()) && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

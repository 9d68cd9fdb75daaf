//! The replicated state of a mesh: signed journals, the mail and Automerge documents that
//! they carry, the views derived from them, and the exchange that keeps peers level.
//!
//! [`Replica`] is one node's copy and [`Exchange`] its side of replication. Neither opens a
//! socket, reads a clock or has any source of randomness but its seed, so a run is a function of its inputs.
//!
//! Writes gather in one transaction until [`Replica::commit`]. After any [`Error`] that
//! transaction is in doubt, and the only safe call is [`Replica::reopen`].

mod cause;
mod codec;
mod contents;
mod documents;
mod entry;
mod events;
mod exchange;
mod id;
mod journal;
mod json;
mod keys;
mod local;
pub mod mail;
mod migration;
mod read_only;
mod replica;
pub mod roster;
mod salvage;
mod store;
#[cfg(test)]
mod tests;
pub mod texts;
pub mod timesheet;
pub mod usage;
pub mod work;

pub use cause::Cause;
pub use contents::Erasable;
pub use documents::{Document, Fields};
pub use events::EventLog;
pub use exchange::{Exchange, Frame};
pub use id::{AgentId, NodeId, Seed};
pub use journal::{Journal, Journals, Lane, Record, Tip};
pub use json::canonical_json;
pub use local::Local;
pub use migration::{Migrated, migrate};
pub use replica::{Audit, Frontier, Identity, Replica, ViewChange, audit};
pub use salvage::salvage;
pub use store::{Error, Result, Store};

#[doc(hidden)]
pub mod untrusted;

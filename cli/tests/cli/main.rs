//! The real binary, against real nodes on loopback.

#![allow(clippy::unwrap_used)]

mod agents;
mod attach;
mod attachments;
mod backup;
mod channels;
mod claims;
mod debt;
mod demo;
mod hooks;
mod lifecycle;
mod mcp;
mod mesh;
mod messages;
mod reference;
mod rig;
mod shared;
mod tasks;
mod usage;

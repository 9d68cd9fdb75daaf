//! Real endpoints on loopback, with mDNS and relays off.
#![allow(clippy::unwrap_used)]

mod joining;
mod linking;
mod node;
mod starting;

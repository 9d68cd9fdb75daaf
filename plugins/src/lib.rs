//! Lua plugins: the process that runs them, the API that they call, and their packages on disk.
//!
//! The host is a client of the node like any other, so no Lua runs inside the node. It runs every
//! plugin on one thread, each in a Lua state of its own. This crate knows nothing of how the node
//! stores, routes or draws what plugins offer.

mod api;
mod files;
mod group;
mod host;
mod lua;
mod node;
pub mod packages;
pub mod project;
mod sources;

pub use host::{Options, serve};

/// The API as LuaLS annotations.
pub const ANNOTATIONS: &str = include_str!("../lua/meta/tabmesh.lua");

/// The file with which a plugin starts.
pub const ENTRY: &str = "init.lua";

/// The name of the plugin that is built in.
pub const STOCK: &str = "stock";

/// The name under which the home's `init.lua` is listed.
pub const OWN: &str = "init";

//! The node of one machine: all of tabmesh's state and routing.
//!
//! [`hub`] decides everything and touches nothing but its store. The drivers behind [`run`]
//! connect it to clients, keepers and the network, and decide nothing.

mod backup;
mod blob_files;
mod blocking;
mod contact;
mod doctor;
mod driver;
mod git;
mod group;
mod guard;
pub mod hub;
mod locks;
mod lua_files;
mod mutex;
mod path;
mod prices;
mod secrets;
mod service;
mod settings;
pub mod ssh;
mod storage;
mod upgrade;

pub use backup::{Restore, backup, verify};
pub use doctor::{Check, doctor};
pub use driver::{lend_standard_streams, read_login, run};
pub use guard::Guard;
pub use service::Service;
pub use settings::Settings;
use tabmesh_panel as panel;
pub use upgrade::is_upgrading;

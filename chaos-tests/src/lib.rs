//! A rig that runs the real `tabmesh` binary on hosts whose network, disk and processes fail
//! on command. It sees the product only as a user does: through verbs and terminals.
//!
//! A [`Host`] is either a set of namespaces plugged into a [`Lan`], which needs root, or a
//! folder with a node on loopback, which needs nothing. Whatever goes wrong is a panic, and
//! dropping a host ends all that ran on it.

pub mod agent;
pub mod clis;
mod footprint;
mod host;
mod lan;
pub mod model;
mod namespace;
pub mod nemesis;
mod node;
mod proxy;
pub mod ssh;
mod terminal;
mod wait;

use std::{env, path::PathBuf};

pub use footprint::Footprint;
pub use host::{Host, Output};
pub use lan::{Lan, Link};
pub use namespace::Process;
pub use node::await_links;
pub use proxy::Proxy;
pub use terminal::{Pty, Terminal};
pub use wait::{PATIENCE, until, until_true, within};

/// The binary under test: `TABMESH_UNDER_TEST`, or the one that was built with this program.
pub fn tabmesh() -> PathBuf {
    env::var_os("TABMESH_UNDER_TEST").map_or_else(|| built("tabmesh"), PathBuf::from)
}

/// Cargo puts binaries in the profile's folder, and tests one level down.
fn built(name: &str) -> PathBuf {
    let exe = env::current_exe().expect("this program's path");
    let mut candidates = exe.ancestors().skip(1).take(2).map(|folder| folder.join(name));
    candidates
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("no `{name}` beside {exe:?}; run `cargo build --workspace`"))
}

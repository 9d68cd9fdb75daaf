//! The settings of one run of the hub.

use std::time::Duration;

use jiff::tz::TimeZone;
use tabmesh_protocol::Name;
use tabmesh_sync::roster::Lease;

use crate::prices::Prices;

#[derive(Debug, Clone)]
pub struct Config {
    /// The name that the user chose, if any.
    pub name: Option<Name>,
    /// The name of a new node for which the user chose none.
    pub host_name: Name,
    /// The loop guard holds messages deeper than this.
    pub max_depth: u32,
    /// How long this node's claims last while the arbiter does not hear from it.
    pub lease: Duration,
    /// How long a debtor may be idle before each reminder.
    pub remind_after: Duration,
    /// How old a settled message gets before it is pruned. `None` keeps everything.
    pub keep: Option<Duration>,
    /// It says when a day begins.
    pub zone: TimeZone,
    pub prices: Prices,
    pub pid: u32,
    /// Must be secret, and differ at every start.
    pub seed: [u8; 32],
}

impl Default for Config {
    /// For tests and simulation: the seed is no secret.
    fn default() -> Self {
        Self {
            name: None,
            host_name: Name::lossy("node"),
            max_depth: 50,
            lease: Lease::DEFAULT.current,
            remind_after: Duration::from_secs(2 * 60),
            keep: None,
            zone: TimeZone::UTC,
            prices: Prices::default(),
            pid: 0,
            seed: [0; 32],
        }
    }
}

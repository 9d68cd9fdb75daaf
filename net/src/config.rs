//! What a node chooses about its network.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;

use crate::{Error, contact, relay};

/// The port that a node prefers: UDP for links, and TCP for the relay if it serves one.
pub const DEFAULT_PORT: u16 = 8226;

/// Environment variables, by name.
pub type Variables = BTreeMap<String, String>;
/// Reads the environment that the user's terminal would have.
pub type Login = fn() -> Pin<Box<dyn Future<Output = Variables> + Send>>;

/// The settings of a [`Net`](crate::Net). It has no `Debug`, to keep the secret out of logs.
#[derive(Clone)]
pub struct Config {
    /// The node's ed25519 secret key.
    pub secret: [u8; 32],

    /// `None` is every interface, IPv4 and IPv6. Port 0 leaves the port open; any other must be
    /// free.
    pub bind: Option<SocketAddr>,
    /// Tried first when `bind` leaves the port open.
    pub last_port: Option<u16>,
    /// Further `HOST:PORT`s at which this node is reached.
    pub advertise: Vec<String>,
    /// An outside relay: its URL, or `n0`.
    pub relay: Option<String>,
    /// Whether to relay for the other members.
    pub serve_relay: bool,
    /// Where to look for `HTTPS_PROXY` if this process has none, as when it is a service. It is
    /// called once at most, when a relay is first needed.
    pub login: Option<Login>,
}

impl Config {
    /// Refuses the addresses and relay that [`Net::start`](crate::Net::start) would.
    pub fn check(&self) -> Result<(), Error> {
        contact::advertised(&self.advertise)?;
        relay::outside(self.relay.as_deref()).map(drop)
    }

    /// The ports to try, in order. Zero is any free port.
    pub(crate) fn ports(&self) -> Vec<u16> {
        // A port that is free for UDP on IPv4 can still be taken for IPv6 or TCP.
        const ANY: [u16; 3] = [0; 3];
        match self.bind {
            Some(bind) if bind.port() != 0 => vec![bind.port()],
            Some(_) => self.last_port.into_iter().chain(ANY).collect(),
            None => [self.last_port.unwrap_or(DEFAULT_PORT)].into_iter().chain(ANY).collect(),
        }
    }

    pub(crate) fn scope(&self) -> Scope {
        Scope(self.bind.map(|bind| bind.ip()))
    }
}

/// The IP address that a node is bound to, if any, and so what it may touch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scope(pub Option<IpAddr>);

impl Scope {
    pub fn is_loopback(self) -> bool {
        self.0.is_some_and(|ip| ip.is_loopback())
    }

    /// The one address that is bound, unless it is all of them.
    pub fn only(self) -> Option<IpAddr> {
        self.0.filter(|ip| !ip.is_unspecified())
    }

    pub fn reaches(self, ip: IpAddr) -> bool {
        // A link-local IPv6 address means nothing without its interface, which is not passed on.
        let unscoped = matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local());
        let unicast = !ip.is_multicast() && !ip.is_unspecified();
        unicast && !unscoped && (ip.is_loopback() || !self.is_loopback())
    }

    /// As `reaches`, for a name or a written address, without asking DNS.
    pub fn reaches_host(self, host: &str) -> bool {
        match host.trim_matches(['[', ']']).parse() {
            Ok(ip) => self.reaches(ip),
            Err(_) => !self.is_loopback() || host.eq_ignore_ascii_case("localhost"),
        }
    }
}

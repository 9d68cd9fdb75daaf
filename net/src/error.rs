//! What can go wrong, and what to do about it.

use std::net::SocketAddr;

/// `Display` gives the cause, and [`Error::hint`] the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {protocol} {address}: {cause}")]
    Bind { protocol: &'static str, address: SocketAddr, cause: String },
    #[error("cannot advertise {0:?}: it is not HOST:PORT")]
    BadAddress(String),
    #[error("cannot advertise more than {0} addresses")]
    TooManyAddresses(usize),
    #[error("the relay {0:?} is neither an http or https URL nor \"n0\"")]
    BadRelay(String),
    /// It does not quote the value, which may hold a password.
    #[error("HTTPS_PROXY is not the URL of an http or https proxy, so no proxy is used")]
    BadProxy,
    #[error("the proxy {proxy} did not connect this node to the relay {relay}: {cause}")]
    Proxy { proxy: String, relay: String, cause: String },
    #[error("there is no link to that node")]
    NoLink,
    #[error("too many streams are open to that node")]
    TooManyStreams,
    #[error("that is not a tabmesh ticket")]
    NotATicket,
    #[error("the ticket is truncated: its end is missing")]
    TruncatedTicket,
    #[error("the ticket is damaged: it does not match its checksum")]
    DamagedTicket,
    #[error("the ticket was made by a newer tabmesh (ticket version {0})")]
    NewerTicket(u32),
    #[error("the ticket was made by this node")]
    OwnTicket,
    #[error("the inviting node did not answer; tried {}", list(tried))]
    Unreachable {
        tried: Vec<String>,
        /// What the ticket names that a loopback bind put out of reach.
        beyond_loopback: Vec<String>,
        /// Outside relays that the ticket names and this node was not asked to use.
        outside_relays: Vec<String>,
    },
    #[error("{prefix}: it refused a packet to {0}", prefix = Self::LOCAL_NETWORK_DENIED)]
    LocalNetworkDenied(SocketAddr),
    #[error("the inviting node was reached, but the exchange failed: {0}")]
    Join(String),
}

impl Error {
    /// How the text of [`Error::LocalNetworkDenied`] starts.
    pub const LOCAL_NETWORK_DENIED: &str = "macOS keeps this node from the local network";

    pub fn hint(&self) -> String {
        let hint = match self {
            Self::Bind { .. } => {
                "choose a free port on an address of this machine: `tabmesh up --bind IP:PORT`"
            }
            Self::BadAddress(_) => "write it as vm.example.org:8226 or [2001:db8::1]:8226",
            Self::TooManyAddresses(_) => "advertise one name that resolves to all of them",
            Self::BadRelay(_) => "write it as https://relay.example.org",
            Self::BadProxy => {
                "write it as http://USER:PASSWORD@proxy.example.org:3128, and run `tabmesh restart`"
            }
            Self::Proxy { .. } => {
                "check that the relay's node is running; if HTTPS_PROXY is wrong, correct it and run \
                 `tabmesh restart`; if the proxy allows only port 443, serve the relay on that port"
            }
            Self::NoLink => "`tabmesh status` shows which nodes are reachable",
            Self::TooManyStreams => "detach from some of its tabs, and try again",
            Self::NotATicket => "`tabmesh invite` on a member prints one; it starts with tabmesh1",
            Self::TruncatedTicket | Self::DamagedTicket => {
                "copy the whole ticket again, and nothing else; line breaks in it do no harm"
            }
            Self::NewerTicket(_) => "upgrade tabmesh on this machine",
            Self::OwnTicket => "run `tabmesh join` on the other machine",
            Self::Unreachable { outside_relays, beyond_loopback, .. } => {
                let fix = how_to_reach(outside_relays, beyond_loopback);
                return format!(
                    "{fix}; between machines of your own, `tabmesh add HOST` needs only SSH"
                );
            }
            Self::LocalNetworkDenied(_) => {
                "allow tabmesh, or the terminal that started it, in System Settings > Privacy & \
                 Security > Local Network, and run `tabmesh restart`; or keep `tabmesh up \
                 --foreground` running in Terminal, which needs no permission"
            }
            Self::Join(_) => "try again; if the ticket is then refused as used, ask for a new one",
        };
        hint.to_owned()
    }
}

fn how_to_reach(outside_relays: &[String], beyond_loopback: &[String]) -> String {
    if !outside_relays.is_empty() {
        format!(
            "it uses an outside relay, which is never contacted unasked: \
             run `tabmesh up --relay {}`, then join again",
            list(&outside_relays[..1])
        )
    } else if !beyond_loopback.is_empty() {
        format!(
            "this node is bound to loopback, so it did not try {}; \
             `tabmesh up --bind 0.0.0.0:0` lets it",
            list(beyond_loopback)
        )
    } else {
        "check that it is running and that its firewall admits that UDP port; across networks, \
         use `tabmesh up --advertise HOST:PORT` there or `tabmesh up --serve-relay` on a member \
         that both can reach, then invite again; behind a proxy, set HTTPS_PROXY and run \
         `tabmesh restart`"
            .into()
    }
}

/// The items come from a ticket, which anyone can write, so control characters are escaped.
fn list(items: &[String]) -> String {
    if items.is_empty() { "no address".into() } else { items.join(", ").escape_debug().to_string() }
}

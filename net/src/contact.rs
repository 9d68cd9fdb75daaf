//! How a node is reached, and keeping this node's own answer current.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use iroh::{Endpoint, Watcher};
use serde::{Deserialize, Serialize};

use crate::net::Shared;
use crate::{Error, Event, relay};

pub(crate) const MAX_ADDRESSES: usize = 8;
pub(crate) const MAX_RELAYS: usize = 4;
/// Room for the longest DNS name with a scheme and a port.
pub(crate) const MAX_ENTRY: usize = 300;

/// How a node is reached. It is replicated and put in tickets, so it is small and changes rarely.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact {
    /// `IP:PORT` or `HOST:PORT`.
    pub addresses: Vec<String>,
    /// URLs of the relays through which it is reached. One that a member serves ends in `#member`.
    pub relays: Vec<String>,
    /// The URL of the relay that it serves.
    pub serves: Vec<String>,
}

impl Contact {
    /// Drops whatever is past the limits.
    pub fn bounded(mut self) -> Self {
        let lists = [
            (&mut self.addresses, MAX_ADDRESSES),
            (&mut self.relays, MAX_RELAYS),
            (&mut self.serves, 1),
        ];
        for (list, most) in lists {
            list.retain(|entry| entry.len() <= MAX_ENTRY);
            list.truncate(most);
        }
        self
    }
}

/// The host of a well-formed `HOST:PORT`.
pub(crate) fn host_of(address: &str) -> Option<&str> {
    let (host, port) = address.rsplit_once(':')?;
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    let named = (1..=253).contains(&host.len()) && host.chars().all(is_name);
    let ported = port.parse::<u16>().is_ok_and(|port| port != 0);
    (ported && (named || address.parse::<SocketAddr>().is_ok())).then_some(host)
}

/// Checks and tidies the addresses that a user asked to advertise.
pub(crate) fn advertised(addresses: &[String]) -> Result<Vec<String>, Error> {
    if addresses.len() > MAX_ADDRESSES {
        return Err(Error::TooManyAddresses(MAX_ADDRESSES));
    }
    let check = |address: &String| match host_of(address.trim()) {
        Some(_) => Ok(address.trim().to_ascii_lowercase()),
        None => Err(Error::BadAddress(address.clone())),
    };
    addresses.iter().map(check).collect()
}

/// This node's contact, as things stand.
pub(crate) fn ours(shared: &Shared) -> Contact {
    let mut local = shared.local.borrow().clone();
    local.retain(|at| shared.scope.reaches(at.ip()));
    local.sort_by_key(|at| match at.ip() {
        IpAddr::V4(ip) => (false, ip.is_link_local(), ip.is_private()),
        IpAddr::V6(ip) => (true, false, ip.is_unique_local()),
    });
    let mut addresses = shared.advertise.clone();
    addresses
        .extend(local.iter().map(|at| at.to_string()).filter(|at| !shared.advertise.contains(at)));

    // One URL only: a relay keeps one live connection for each key, whichever name it came by.
    let served = shared.relays.local.as_ref().and(addresses.first());
    let serves = served.map(|address| format!("http://{address}/")).into_iter().collect();
    let outside = shared.outside_home.borrow().as_ref().map(ToString::to_string);
    let members = shared.member_relays.borrow();
    let relays = outside.into_iter().chain(members.iter().map(relay::mark)).collect();
    Contact { addresses, relays, serves }.bounded()
}

/// Follows the endpoint's addresses and the mesh's relays, and tells those who depend on them.
pub(crate) async fn follow(shared: Arc<Shared>, endpoint: Endpoint) {
    let mut own = endpoint.watch_addr();
    let mut member_relays = shared.member_relays.subscribe();
    let mut outside_home = shared.outside_home.subscribe();
    loop {
        let local: Vec<_> = own.get().ip_addrs().copied().collect();
        // With no network at all, the last addresses are the best guess at the next.
        let offline = !shared.scope.is_loopback() && local.iter().all(|at| at.ip().is_loopback());
        if *shared.local.borrow() != local {
            let mut gone = shared.local.send_replace(local.clone());
            gone.retain(|at| !local.contains(at));
            for peer in shared.all_peers() {
                if let Some(link) = peer.live() {
                    link.reset_if_from(&gone);
                }
                peer.moved();
            }
        }
        let contact = ours(&shared);
        if !offline && *shared.contact.borrow() != contact {
            shared.contact.send_replace(contact);
        }

        tokio::select! {
            changed = own.updated() => if changed.is_err() { return },
            _ = member_relays.changed() => {}
            _ = outside_home.changed() => {}
        }
    }
}

/// Reports the contact. It is apart from `follow` so that a busy owner does not hold that up.
pub(crate) async fn report(shared: Arc<Shared>) {
    let mut contact = shared.contact.subscribe();
    loop {
        let current = contact.borrow_and_update().clone();
        let sent = shared.events.send(Event::Contact(current)).await;
        if sent.is_err() || contact.changed().await.is_err() {
            return;
        }
    }
}

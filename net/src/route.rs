//! From a contact to the places that this node may dial.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use iroh::{EndpointAddr, EndpointId, RelayUrl, TransportAddr};
use iroh_base::CustomAddr;
use tokio::task::JoinSet;

use crate::config::Scope;
use crate::contact::{MAX_ADDRESSES, host_of};

/// Where to dial one node.
#[derive(Debug)]
pub(crate) struct Route {
    scope: Scope,
    known: BTreeSet<TransportAddr>,
    names: Vec<String>,
}

impl Route {
    pub fn new(scope: Scope, addresses: &[String], relays: Vec<RelayUrl>) -> Self {
        let known = relays.into_iter().map(TransportAddr::Relay).collect();
        let mut route = Self { scope, known, names: Vec::new() };
        for address in addresses.iter().filter(|address| Self::allows(scope, address)) {
            match address.parse() {
                Ok(ip) => route.add([ip]),
                Err(_) => route.names.push(address.clone()),
            }
        }
        route
    }

    pub fn allows(scope: Scope, address: &str) -> bool {
        host_of(address).is_some_and(|host| scope.reaches_host(host))
    }

    pub fn add(&mut self, addresses: impl IntoIterator<Item = SocketAddr>) {
        let allowed = addresses.into_iter().filter(|at| self.scope.reaches(at.ip()));
        self.known.extend(allowed.map(TransportAddr::Ip));
    }

    pub fn add_tunnels(&mut self, tunnels: Vec<CustomAddr>) {
        self.known.extend(tunnels.into_iter().map(TransportAddr::Custom));
    }

    /// Starts resolving the names. Dials do not wait: DNS hangs just when a network is failing.
    pub fn look_up(&self, lookups: &mut JoinSet<Vec<SocketAddr>>) {
        for name in self.names.clone() {
            lookups.spawn(async move {
                let found = tokio::net::lookup_host(name).await;
                found.into_iter().flatten().take(MAX_ADDRESSES).collect()
            });
        }
    }

    pub fn to(&self, node: EndpointId) -> EndpointAddr {
        EndpointAddr::from_parts(node, self.known.iter().cloned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_bound_to_loopback_neither_dials_nor_resolves_beyond_it() {
        let addresses = ["192.0.2.1:1", "vm.example:1", "127.0.0.1:1", "localhost:1"];
        let loopback = Scope(Some([127, 0, 0, 1].into()));
        let mut route = Route::new(loopback, &addresses.map(String::from), Vec::new());
        route.add([([192, 0, 2, 2], 1).into()]);
        assert_eq!(route.known, [TransportAddr::Ip(([127, 0, 0, 1], 1).into())].into());
        assert_eq!(route.names, ["localhost:1"]);
    }
}

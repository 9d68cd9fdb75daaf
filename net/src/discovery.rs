//! Finding members on the local network with mDNS. A sighting is only a hint of where to dial.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use data_encoding::HEXLOWER;
use mdns_sd::{IfKind, ResolvedService, ServiceDaemon, ServiceEvent, ServiceInfo};
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use crate::Key;
use crate::contact::MAX_ADDRESSES;
use crate::net::Shared;

const SERVICE: &str = "_tabmesh._udp.local.";
/// How often to ask afresh while a member is missing. mDNS's own queries back off to an hour.
const SEARCH_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) async fn run(shared: Arc<Shared>) {
    let mut local = shared.local.subscribe();
    loop {
        // A new daemon for each network announces and asks at once, with nothing stale cached.
        tokio::select! {
            _ = local.changed() => {}
            Err(error) = announce_and_search(&shared) => {
                warn!(%error, "mDNS is off until the network changes");
                local.changed().await.ok();
            }
        }
    }
}

/// Stands for a node in announcements, as instance and as host. Only its key gives it meaning.
fn label(key: &Key) -> String {
    HEXLOWER.encode(&blake3::derive_key("tabmesh mdns label 1", key)[..12])
}

/// The daemon is a thread, which dropping its handle would leave running.
struct Daemon(ServiceDaemon);

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.shutdown().ok();
    }
}

async fn announce_and_search(shared: &Shared) -> mdns_sd::Result<()> {
    let Daemon(daemon) = &Daemon(ServiceDaemon::new()?);
    match (shared.scope.only(), shared.scope.0) {
        (Some(ip), _) => {
            daemon.disable_interface(IfKind::All)?;
            daemon.enable_interface(IfKind::Addr(ip))?;
        }
        (None, Some(ip)) if ip.is_ipv4() => daemon.disable_interface(IfKind::IPv6)?,
        (None, _) => {}
    }
    daemon.disable_interface(vec![IfKind::LoopbackV4, IfKind::LoopbackV6])?;

    let name = label(shared.secret.public().as_bytes());
    let host = format!("{name}.local.");
    let mut service = ServiceInfo::new(SERVICE, &name, &host, (), shared.port, None)?;
    // Nobody else has this name, and probing for it would delay the announcement by a second.
    service.set_requires_probe(false);
    daemon.register(service.enable_addr_auto())?;

    loop {
        let found = daemon.browse(SERVICE)?;
        let mut review = Instant::now() + SEARCH_INTERVAL;
        loop {
            tokio::select! {
                Ok(event) = found.recv_async() => {
                    if let ServiceEvent::ServiceResolved(service) = event {
                        sighted(shared, &service);
                    }
                }
                () = sleep_until(review) => {
                    if shared.all_peers().iter().any(|peer| peer.live().is_none()) {
                        break;
                    }
                    review = Instant::now() + SEARCH_INTERVAL;
                }
            }
        }
        daemon.stop_browse(SERVICE)?;
    }
}

fn sighted(shared: &Shared, service: &ResolvedService) {
    let name = service.fullname.split('.').next().unwrap_or_default();
    let ips = service.addresses.iter().map(|ip| ip.to_ip_addr());
    let mut addresses: Vec<_> = ips
        .filter(|ip| shared.scope.reaches(*ip) && !ip.is_loopback())
        .map(|ip| SocketAddr::new(ip, service.port))
        .collect();
    addresses.sort();
    addresses.truncate(MAX_ADDRESSES);
    let member = shared.all_peers().into_iter().find(|peer| label(&peer.key) == name);
    if let Some(member) = member.filter(|_| !addresses.is_empty()) {
        member.sighted(addresses);
    }
}

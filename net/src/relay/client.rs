//! A second endpoint, with the same key, for the links that begin at a relay.
//!
//! iroh backs off from a lost relay for up to half a minute and cannot be hurried, so the way back
//! is a new endpoint. This one holds no port that anyone knows and none of the links that were
//! dialled directly, which makes it cheap to replace.

use std::sync::Arc;
use std::time::Instant;

use iroh::{Endpoint, RelayConfig, RelayUrl, Watcher};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{debug, warn};

use super::{Relays, address};
use crate::endpoint::{self, Via};
use crate::net::Shared;
use crate::policy::{BEAT, RelayDoubt, RelaySigns};
use crate::wire::ALPNS;
use crate::{accept, lock};

pub(crate) async fn run(shared: Arc<Shared>) {
    let mut member_relays = shared.member_relays.subscribe();
    let mut join_requests = shared.join_requests.subscribe();
    loop {
        join_requests.wait_for(|&count| count == 0).await.ok();
        let installed = wanted(&shared);
        if installed.is_empty() {
            member_relays.changed().await.ok();
            continue;
        }
        let proxy = shared.proxy.gateway().await;
        let map = installed.iter().map(|url| config(&shared, url)).collect();
        match endpoint::bind(&shared.secret, shared.scope, 0, ALPNS, map, proxy, None).await {
            Ok((endpoint, _)) => {
                *lock(&shared.relayed) = Some(endpoint.clone());
                shared.all_peers().iter().for_each(|peer| peer.nudge());
                tokio::select! {
                    () = accept::run(shared.clone(), endpoint.clone(), Via::Relay) => return,
                    () = follow(&shared, &endpoint, installed) => {}
                    () = address::discover(&shared, &endpoint) => {}
                    _ = join_requests.changed() => {}
                    () = outage_ended(&shared, &endpoint) => debug!("a relay is back in reach"),
                }
                *lock(&shared.relayed) = None;
                tokio::spawn(endpoint::close(endpoint));
            }
            Err(error) => {
                warn!(%error, "cannot use relays");
                sleep(10 * BEAT).await;
            }
        }
    }
}

pub(crate) fn is_connected(endpoint: &Endpoint) -> bool {
    endpoint.home_relay_status().get().iter().any(|home| home.is_connected())
}

fn wanted(shared: &Shared) -> Vec<RelayUrl> {
    let Relays { outside, local } = &shared.relays;
    shared.member_relays.borrow().iter().chain(local).chain(outside).cloned().collect()
}

fn config(shared: &Shared, url: &RelayUrl) -> RelayConfig {
    match shared.relays.outside.contains(url) {
        true => RelayConfig::from(url.clone()),
        // A member's relay has no certificate, so it offers no address discovery over QUIC.
        false => RelayConfig::new(url.clone(), None),
    }
}

/// Keeps the endpoint's relays those of the roster, and notes the outside one at which it listens.
/// Returns when there are none left.
async fn follow(shared: &Shared, endpoint: &Endpoint, mut installed: Vec<RelayUrl>) {
    let mut member_relays = shared.member_relays.subscribe();
    let mut own = endpoint.watch_addr();
    loop {
        let wanted = wanted(shared);
        if wanted.is_empty() {
            return;
        }
        for url in installed.iter().filter(|url| !wanted.contains(url)) {
            endpoint.remove_relay(url).await;
        }
        for url in wanted.iter().filter(|url| !installed.contains(url)) {
            endpoint.insert_relay(url.clone(), Arc::new(config(shared, url))).await;
        }
        installed = wanted;
        if let Some(home) = own.get().relay_urls().find(|url| shared.relays.outside.contains(url)) {
            shared.outside_home.send_replace(Some(home.clone()));
        }
        tokio::select! {
            Ok(_) = own.updated() => {}
            _ = member_relays.changed() => {}
        }
    }
}

/// Returns when a relay answers that the endpoint has probably lost.
async fn outage_ended(shared: &Arc<Shared>, endpoint: &Endpoint) {
    let mut local = shared.local.subscribe();
    let mut worth_probing = |doubt: &mut RelayDoubt| {
        let peers = shared.all_peers();
        let relayed =
            peers.iter().filter_map(|peer| peer.live()).filter(|link| link.via == Via::Relay);
        let signs = RelaySigns {
            packets: relayed.map(|link| link.packets()).reduce(u64::saturating_add),
            connected: is_connected(endpoint),
            moved: local.borrow_and_update().has_changed(),
            missing: peers.iter().any(|peer| peer.is_missing()),
        };
        doubt.observe(Instant::now(), signs)
    };
    let mut doubt = RelayDoubt::default();
    loop {
        let beat = sleep(BEAT / 2);
        if worth_probing(&mut doubt) {
            let answered = answers(shared).await;
            // The links may have come back while the probe was out.
            if worth_probing(&mut doubt) && doubt.probed(answered) {
                return;
            }
        }
        beat.await;
    }
}

/// Whether any of the relays takes a TCP connection within a beat.
async fn answers(shared: &Arc<Shared>) -> bool {
    let probe = async |shared: Arc<Shared>, url: RelayUrl| {
        if let Some(is_reached) = shared.proxy.reaches(&url, BEAT).await {
            return is_reached.then_some(());
        }
        let address = format!("{}:{}", url.host_str()?, url.port_or_known_default()?);
        // A lookup cannot be cancelled, so it is waited for rather than left to pile up.
        let found: Vec<_> = lookup_host(address).await.ok()?.collect();
        timeout(BEAT, TcpStream::connect(&found[..])).await.ok()?.ok().map(drop)
    };
    let mut probes: JoinSet<_> =
        wanted(shared).into_iter().map(|url| probe(shared.clone(), url)).collect();
    while let Some(outcome) = probes.join_next().await {
        if matches!(outcome, Ok(Some(()))) {
            return true;
        }
    }
    false
}

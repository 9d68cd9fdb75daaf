//! How a node behind a NAT learns its public address from a member that serves a relay.
//!
//! The address that matters is that of the endpoint for relays, so the question must leave from
//! its socket. iroh's own address discovery would need a certificate and a second UDP port. Here
//! the question is the first packet of a dial to the member's usual port, and is written in the
//! ALPN. The member refuses the dial, and says on the link where it came from.
//!
//! No connection is made, and the dial names a key that nobody has. iroh keeps one choice of path
//! and one list of addresses for each key, so a real connection would disturb the link.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use iroh::endpoint::{Incoming, IncomingAddr};
use iroh::{Endpoint, EndpointAddr, SecretKey};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::debug;

use crate::contact::MAX_ADDRESSES;
use crate::lock;
use crate::net::Shared;
use crate::peer::Peer;
use crate::policy::BEAT;
use crate::route::Route;
use crate::wire::{AddressQuery, Datagram};

/// How long the first round of questions lasts. Later ones double.
const FIRST_ROUND: Duration = Duration::from_secs(2);
const LONGEST_ROUND: Duration = Duration::from_secs(16);
const LOOK: Duration = Duration::from_millis(250);

/// Answers a dial that is a question, and hands back any other.
pub(crate) fn answer(shared: &Shared, incoming: Incoming) -> Option<Incoming> {
    let alpn = || incoming.decrypt()?.alpns()?.next()?.ok();
    let query = shared.relays.local.as_ref().and_then(|_| AddressQuery::from_alpn(&alpn()?));
    let Some(AddressQuery { from, nonce }) = query else { return Some(incoming) };
    if let IncomingAddr::Ip(at) = incoming.remote_addr()
        && let Some(link) = shared.peer(&from).and_then(|peer| peer.live())
    {
        let address = SocketAddr::new(at.ip().to_canonical(), at.port());
        link.send_datagram(&Datagram::Observed { nonce, address });
    }
    incoming.refuse();
    None
}

/// Keeps `endpoint`'s public addresses fresh for as long as some link is on a relay.
///
/// Each round withdraws the addresses and adds them again, which also has iroh punch holes afresh.
pub(crate) async fn discover(shared: &Shared, endpoint: &Endpoint) {
    let (mut known, mut round) = (BTreeSet::new(), FIRST_ROUND);
    let mut local = shared.local.subscribe();
    loop {
        let (relayed, servers) = (relayed(shared), servers(shared));
        if relayed.is_empty() || servers.is_empty() {
            round = FIRST_ROUND;
            sleep(LOOK).await;
            continue;
        }
        for address in std::mem::take(&mut known) {
            endpoint.remove_external_addr(&address).await;
        }
        let (ours, began) = (rand::random(), Instant::now());
        let mut answers = shared.observed.subscribe();
        let query = AddressQuery { from: *shared.secret.public().as_bytes(), nonce: ours };
        let ask = |(nobody, route)| ask(endpoint.clone(), nobody, route, query.to_alpn());
        let _questions: JoinSet<_> = servers.into_iter().map(ask).collect();
        local.mark_unchanged();
        round = loop {
            if let Ok(Ok((nonce, address))) = timeout(LOOK, answers.recv()).await
                && nonce == ours
                && shared.scope.reaches(address.ip())
                && known.len() < MAX_ADDRESSES
                && known.insert(address)
            {
                debug!(%address, "a member sees this node at");
                endpoint.add_external_addr(address).await;
            }
            let is_news = local.has_changed().unwrap_or_default()
                || !self::relayed(shared).is_subset(&relayed);
            if is_news && began.elapsed() >= FIRST_ROUND {
                break FIRST_ROUND;
            } else if began.elapsed() >= round {
                break (round * 2).min(LONGEST_ROUND);
            }
        };
    }
}

/// The serials of the links that are on a relay.
fn relayed(shared: &Shared) -> BTreeSet<u64> {
    let links = shared.all_peers().into_iter().filter_map(|peer| peer.live());
    links.filter(|link| link.is_on_relay()).map(|link| link.id.serial).collect()
}

/// For each linked member whose relay is in use, the key to dial and where.
fn servers(shared: &Shared) -> Vec<(SecretKey, Route)> {
    let in_use = shared.member_relays.borrow().clone();
    let route = |peer: &Peer| {
        let contact = lock(&peer.contact).clone();
        let serves = super::served(shared.scope, [&contact].into_iter());
        (peer.live().is_some() && serves.iter().any(|url| in_use.contains(url))).then(|| {
            // The same in each round, and new with each address: iroh keeps what it has dialled.
            let seed = [&shared.secret.to_bytes(), contact.addresses.join(" ").as_bytes()].concat();
            let nobody = SecretKey::from_bytes(&blake3::derive_key("tabmesh nobody 1", &seed));
            (nobody, Route::new(shared.scope, &contact.addresses, Vec::new()))
        })
    };
    shared.all_peers().iter().filter_map(|peer| route(peer)).collect()
}

async fn ask(endpoint: Endpoint, nobody: SecretKey, mut route: Route, alpn: Vec<u8>) {
    let dial = |to: EndpointAddr| {
        let (endpoint, alpn) = (endpoint.clone(), alpn.clone());
        async move { drop(timeout(3 * BEAT, endpoint.connect(to, &alpn)).await) }
    };
    let (mut dials, mut lookups) = (JoinSet::new(), JoinSet::new());
    route.look_up(&mut lookups);
    dials.spawn(dial(route.to(nobody.public())));
    while let Some(found) = lookups.join_next().await {
        route.add(found.unwrap_or_default());
        dials.spawn(dial(route.to(nobody.public())));
    }
    dials.join_all().await;
}

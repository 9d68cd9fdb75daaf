//! The one exchange that a node has with a mesh before it is a member.

use std::io;
use std::time::Duration;

use iroh::endpoint::Connection;
use iroh::{Endpoint, EndpointId, RelayConfig, RelayUrl};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{interval, timeout};

use crate::net::Shared;
use crate::policy::BEAT;
use crate::relay::{self, pass};
use crate::route::Route;
use crate::tunnel::User;
use crate::wire::{Close, JOIN_ALPN, MAX_FRAME, read_frame, write_frame};
use crate::{Error, Event, Stream, Ticket, endpoint, privacy};

/// The most bytes in a join request. Its reply may be as long as a frame.
pub const MAX_JOIN_REQUEST: usize = 64 << 10;
const REACH_TIMEOUT: Duration = Duration::from_secs(8);
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) async fn request(
    shared: &Shared,
    ticket: &Ticket,
    request: &[u8],
) -> Result<Vec<u8>, Error> {
    let node = EndpointId::from_bytes(&ticket.node).map_err(|_| Error::DamagedTicket)?;
    if node == shared.secret.public() {
        return Err(Error::OwnTicket);
    }
    if request.len() > MAX_JOIN_REQUEST {
        return Err(Error::Join(format!(
            "the request is over the limit of {MAX_JOIN_REQUEST} bytes"
        )));
    }
    let contact = ticket.contact.clone().bounded();
    let (relays, outside_relays) =
        relay::to_inviter(shared.scope, &shared.relays.outside, &contact);

    // An endpoint never forgets a relay's token or a peer's addresses. With one for each join,
    // a bad ticket leaves nothing behind to spoil the next.
    let with_pass = |url: &RelayUrl| match shared.relays.outside.contains(url) {
        true => RelayConfig::new(url.clone(), None),
        false => RelayConfig::new(url.clone(), None).with_auth_token(pass::token(&ticket.secret)),
    };
    let map = relays.iter().map(with_pass).collect();
    let proxy = if relays.is_empty() { None } else { shared.proxy.gateway().await };
    let _joining = Joining::begin(shared);
    let tunnels = Some(shared.tunnels.transport(User::Joiner));
    let (endpoint, _) =
        endpoint::bind(&shared.secret, shared.scope, 0, &[], map, proxy, tunnels).await?;

    // A tunnel goes alone, since the inviter answers the first packet to come, and UDP may pass only one way.
    let tunnels = shared.tunnels.to(&ticket.node);
    let addresses = if tunnels.is_empty() { &contact.addresses[..] } else { &[] };
    let mut route = Route::new(shared.scope, addresses, relays.clone());
    route.add_tunnels(tunnels);
    let outcome = match timeout(REACH_TIMEOUT, reach(&endpoint, node, route)).await {
        Ok(connection) => ask(&connection, &ticket.secret, request).await,
        Err(_) => {
            let refusal = privacy::refusal(shared.scope, &contact.addresses);
            let refusal = refusal.or_else(|| shared.proxy.fault().filter(|_| !relays.is_empty()));
            let allowed = |address: &String| Route::allows(shared.scope, address);
            let (mut tried, mut beyond_loopback): (Vec<_>, Vec<_>) =
                contact.addresses.into_iter().partition(allowed);
            beyond_loopback.retain(|_| shared.scope.is_loopback());
            tried.extend(relays.iter().map(|url| format!("the relay {url}")));
            Err(refusal.unwrap_or(Error::Unreachable { tried, beyond_loopback, outside_relays }))
        }
    };
    endpoint::close(endpoint).await;
    outcome
}

/// A relay delivers to a key's latest connection alone, so the node's own endpoint for relays
/// stands down while this lasts. A joiner has no links to lose by that.
struct Joining<'a>(&'a Shared);

impl<'a> Joining<'a> {
    fn begin(shared: &'a Shared) -> Self {
        shared.join_requests.send_modify(|count| *count += 1);
        Self(shared)
    }
}

impl Drop for Joining<'_> {
    fn drop(&mut self) {
        self.0.join_requests.send_modify(|count| *count -= 1);
    }
}

/// Dials afresh every beat until one dial is answered.
async fn reach(endpoint: &Endpoint, node: EndpointId, mut route: Route) -> Connection {
    let (mut dials, mut lookups, mut beat) = (JoinSet::new(), JoinSet::new(), interval(BEAT));
    route.look_up(&mut lookups);
    loop {
        tokio::select! {
            Some(dial) = dials.join_next() => match dial {
                Ok(Ok(connection)) => return connection,
                _ => continue,
            },
            Some(found) = lookups.join_next() => route.add(found.unwrap_or_default()),
            _ = beat.tick() => {}
        }
        let (endpoint, to) = (endpoint.clone(), route.to(node));
        dials.spawn(async move { endpoint.connect(to, JOIN_ALPN).await });
    }
}

/// Asks once only: the request spends the ticket.
async fn ask(connection: &Connection, secret: &[u8; 16], request: &[u8]) -> Result<Vec<u8>, Error> {
    let exchange = async {
        let mut stream = Stream::from(connection.open_bi().await?);
        stream.write_all(secret).await?;
        write_frame(&mut stream, request).await?;
        read_frame(&mut stream, MAX_FRAME).await
    };
    let cause = match timeout(EXCHANGE_TIMEOUT, exchange).await {
        Ok(Ok(reply)) => return Ok(reply),
        Ok(Err(_)) if Close::Busy.ended(connection) => "it is busy with other joiners",
        Ok(Err(_)) => "it hung up without a reply",
        Err(_) => "it did not reply in time",
    };
    Err(Error::Join(cause.into()))
}

pub(crate) async fn answer(shared: &Shared, connection: &Connection) -> io::Result<()> {
    let exchange = async {
        let mut stream = Stream::from(connection.accept_bi().await?);
        let mut secret = [0; 16];
        stream.read_exact(&mut secret).await?;
        let request = read_frame(&mut stream, MAX_JOIN_REQUEST).await?;
        let (reply, replied) = oneshot::channel();
        let from = *connection.remote_id().as_bytes();
        let join = Event::JoinRequest { from, secret, request, reply };
        shared.events.send(join).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
        write_frame(&mut stream, &replied.await.map_err(io::Error::other)?).await?;
        // Closing first could discard the reply.
        connection.closed().await;
        Ok(())
    };
    timeout(EXCHANGE_TIMEOUT, exchange).await?
}

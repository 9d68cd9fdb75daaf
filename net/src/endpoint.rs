//! An iroh endpoint that talks to nobody unasked.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use iroh::dns::DnsResolver;
use iroh::endpoint::transports::CustomTransport;
use iroh::endpoint::{BindOpts, Connection, QuicTransportConfig, VarInt, presets};
use iroh::{Endpoint, NetReportConfig, RelayMap, RelayMode, SecretKey, Watcher};
use tokio::time::timeout;
use url::Url;

use crate::Error;
use crate::config::Scope;
use crate::policy::{BEAT, SILENCE};
use crate::selector::Selector;

/// The most streams that one end may have open on a link.
const MAX_STREAMS: u32 = 64;
/// What a connection may send unread until it is known to be a member's.
const STRANGERS_WINDOW: u32 = 128 << 10;
/// In bytes.
const UNREAD_DATAGRAMS: usize = 4 << 10;
/// How long to wait for peers to confirm a close. One that is cut off never does.
const FAREWELL: Duration = Duration::from_millis(300);

/// Which of a node's two endpoints a connection belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Via {
    Port,
    /// It began at a relay, though it may since have found a direct path.
    Relay,
}

/// Binds `port`, or a free one if that is zero, and returns which.
pub(crate) async fn bind(
    secret: &SecretKey,
    scope: Scope,
    port: u16,
    alpns: &[&[u8]],
    relays: RelayMap,
    proxy: Option<Url>,
    tunnels: Option<Arc<dyn CustomTransport>>,
) -> Result<(Endpoint, u16), Error> {
    let ip = scope.0.unwrap_or(Ipv4Addr::UNSPECIFIED.into());
    let failed = |cause: String| Error::Bind { protocol: "UDP", address: (ip, port).into(), cause };
    // Asking first gives both address families the same port, and a failure its plain cause.
    let free = UdpSocket::bind((ip, port)).and_then(|socket| socket.local_addr());
    let port = free.map_err(|error| failed(error.to_string()))?.port();

    let mut probes = NetReportConfig::default();
    probes.captive_portal_check = false;
    let mut builder = Endpoint::builder(presets::Minimal)
        .secret_key(secret.clone())
        .alpns(alpns.iter().map(|alpn| alpn.to_vec()).collect())
        .transport_config(transport(!relays.is_empty()))
        .dns_resolver(DnsResolver::builder().with_system_defaults().disable_fallback().build())
        .net_report_config(probes)
        .path_selector(Arc::new(Selector))
        .relay_mode(RelayMode::Custom(relays))
        .clear_ip_transports();
    if let Some(proxy) = proxy {
        builder = builder.proxy_url(proxy);
    }
    if let Some(tunnels) = tunnels {
        builder = builder.add_custom_transport(tunnels);
    }
    let other_family: Option<IpAddr> = match scope.0 {
        None => Some(Ipv6Addr::UNSPECIFIED.into()),
        Some(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => Some(Ipv4Addr::UNSPECIFIED.into()),
        Some(_) => None,
    };
    for each in [ip].into_iter().chain(other_family) {
        let options = BindOpts::default().set_is_required(each == ip);
        builder = builder
            .bind_addr_with_opts(SocketAddr::new(each, port), options)
            .map_err(|error| failed(error.to_string()))?;
    }
    let endpoint = builder.bind().await.map_err(|error| failed(format!("{error:#}")))?;
    Ok((endpoint, port))
}

/// Waits until the endpoint has listed its interfaces, which it does just after binding.
pub(crate) async fn addressed(endpoint: &Endpoint) {
    let mut own = endpoint.watch_addr();
    let listed = async { while own.get().is_empty() && own.updated().await.is_ok() {} };
    timeout(BEAT, listed).await.ok();
}

pub(crate) async fn close(endpoint: Endpoint) {
    // Cancelled half way, a close would leave the endpoint's tasks running.
    timeout(FAREWELL, tokio::spawn(async move { endpoint.close().await })).await.ok();
}

/// Every connection starts with a stranger's allowance.
fn transport(has_relays: bool) -> QuicTransportConfig {
    // Under a link that has gone direct, keep-alives are what shows that the relay still works.
    let path_keep_alive = if has_relays { BEAT / 2 } else { 2 * BEAT };
    // No `ack_frequency_config`: with one, noq 1.6 panics on a connection whose last path has been abandoned.
    QuicTransportConfig::builder()
        .keep_alive_interval(BEAT)
        .default_path_keep_alive_interval(path_keep_alive)
        .default_path_max_idle_timeout(SILENCE)
        .max_concurrent_bidi_streams(1u32.into())
        .max_concurrent_uni_streams(0u32.into())
        .receive_window(STRANGERS_WINDOW.into())
        .datagram_receive_buffer_size(Some(UNREAD_DATAGRAMS))
        .build()
}

/// Gives a connection a member's allowance. Each stream's own window still bounds what is unread.
pub(crate) fn trust(connection: &Connection) {
    // One more for the stream that carries the frames.
    let frames = u32::from(connection.side().is_server());
    connection.set_max_concurrent_bi_streams((MAX_STREAMS + frames).into());
    connection.set_max_concurrent_uni_streams(1u32.into());
    connection.set_receive_window(VarInt::from_u32(u32::MAX));
}

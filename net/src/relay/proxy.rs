//! Reaching relays through the HTTP proxy that `HTTPS_PROXY` names.

mod gateway;
mod settings;

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fmt, io};

use iroh_relay::tls::{CaTlsConfig, default_provider};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{Notify, OnceCell};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use url::Url;

use self::settings::{NO_PROXY, PROXY, Settings};
use crate::config::{Login, Scope};
use crate::policy::SILENCE;
use crate::{Error, Variables, lock};

/// How long the proxy has before a direct connection is tried beside it. A laptop keeps its
/// variables when it leaves the proxy's network, and many proxies refuse all ports but 443.
const HEAD_START: Duration = Duration::from_millis(500);
const MAX_HEAD: u64 = 16 << 10;

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// The proxy, if there is one. It is looked for when a relay is first needed.
pub(crate) struct Proxy {
    scope: Scope,
    login: Option<Login>,
    stop: CancellationToken,
    found: OnceCell<Result<Option<Found>, Error>>,
}

/// With the URL of its gateway.
type Found = (Arc<Dialler>, Url);

impl Proxy {
    pub fn new(scope: Scope, login: Option<Login>, stop: CancellationToken) -> Self {
        Self { scope, login, stop, found: OnceCell::new() }
    }

    /// What to give iroh as its proxy.
    pub async fn gateway(&self) -> Option<Url> {
        self.found().await.map(|(_, gateway)| gateway.clone())
    }

    /// Whether the relay takes a connection in time. `None` if there is no proxy to ask.
    pub async fn reaches(&self, relay: &Url, within: Duration) -> Option<bool> {
        let (dialler, _) = self.found().await?;
        let outcome = timeout(HEAD_START + within, dialler.connect(&Target::of(relay)?)).await;
        Some(matches!(outcome, Ok(Ok(_))))
    }

    /// What is wrong with the proxy's setting, or why it last failed to reach a relay.
    pub fn fault(&self) -> Option<Error> {
        match self.found.get()? {
            Ok(found) => lock(&found.as_ref()?.0.fault).clone(),
            Err(error) => Some(error.clone()),
        }
    }

    async fn found(&self) -> Option<&Found> {
        let find = async || self.find().await.inspect_err(|error| warn!(%error, "using no proxy"));
        self.found.get_or_init(find).await.as_ref().ok()?.as_ref()
    }

    async fn find(&self) -> Result<Option<Found>, Error> {
        if self.scope.is_loopback() {
            return Ok(None);
        }
        let own = |name: &str| Some((name.to_owned(), env::var(name).ok()?));
        let mut variables: Variables = PROXY.into_iter().chain(NO_PROXY).filter_map(own).collect();
        if let Some(login) = self.login.filter(|_| PROXY.iter().all(|name| own(name).is_none())) {
            variables = login().await.into_iter().chain(variables).collect();
        }
        let Some(settings) = Settings::read(&variables)? else { return Ok(None) };
        info!(proxy = %settings.at, "relays are reached through a proxy");
        let dialler = Arc::new(Dialler { settings, fault: Mutex::default() });
        let gateway = gateway::open(dialler.clone(), self.stop.clone()).await?;
        Ok(Some((dialler, gateway)))
    }
}

/// A host, as a URL writes it, and a port.
struct Target {
    host: String,
    port: u16,
}

impl Target {
    fn of(url: &Url) -> Option<Self> {
        Some(Self { host: url.host_str()?.into(), port: url.port_or_known_default()? })
    }

    fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    async fn connect(&self) -> io::Result<Box<dyn Duplex>> {
        let stream = TcpStream::connect((self.bare_host(), self.port)).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

struct Dialler {
    settings: Settings,
    fault: Mutex<Option<Error>>,
}

impl Dialler {
    async fn connect(&self, relay: &Target) -> io::Result<Box<dyn Duplex>> {
        if !self.settings.applies_to(relay) {
            return relay.connect().await;
        }
        let failed = Notify::new();
        let proxied = async {
            let outcome = timeout(SILENCE, self.tunnel(relay)).await;
            outcome.unwrap_or_else(|_| Err(io::Error::other("it did not answer"))).map_err(
                |error| {
                    self.note(relay, &error);
                    failed.notify_one();
                },
            )
        };
        let direct = async {
            timeout(HEAD_START, failed.notified()).await.ok();
            timeout(SILENCE, relay.connect()).await?
        };
        let stream = tokio::select! {
            Ok(stream) = proxied => stream,
            Ok(stream) = direct => stream,
            else => return Err(io::ErrorKind::HostUnreachable.into()),
        };
        *lock(&self.fault) = None;
        Ok(stream)
    }

    async fn tunnel(&self, relay: &Target) -> io::Result<Box<dyn Duplex>> {
        let Settings { at, is_tls, authorization, .. } = &self.settings;
        let mut stream = at.connect().await?;
        if *is_tls {
            let tls = Arc::new(CaTlsConfig::default().client_config(default_provider())?);
            let name = at.bare_host().to_owned().try_into().map_err(io::Error::other)?;
            stream = Box::new(TlsConnector::from(tls).connect(name, stream).await?);
        }
        let mut stream = BufReader::new(stream);
        let credentials = authorization.iter().map(|it| format!("Proxy-Authorization: {it}\r\n"));
        let credentials = String::from_iter(credentials);
        let request = format!("CONNECT {relay} HTTP/1.1\r\nHost: {relay}\r\n{credentials}\r\n");
        stream.write_all(request.as_bytes()).await?;
        stream.flush().await?;

        let head = read_head(&mut stream).await?;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut response = httparse::Response::new(&mut headers);
        let cause = match response.parse(&head).ok().and(response.code) {
            Some(200..300) => return Ok(Box::new(stream)),
            Some(code @ (401 | 407)) => format!("it wants another user name or password ({code})"),
            Some(403) => "it forbids that host or port (403)".into(),
            Some(code) => format!("it answered with status {code}"),
            None => "its answer is not HTTP".into(),
        };
        Err(io::Error::other(cause))
    }

    fn note(&self, relay: &Target, cause: &io::Error) {
        let (proxy, relay) = (self.settings.at.to_string(), relay.to_string());
        *lock(&self.fault) = Some(Error::Proxy { proxy, relay, cause: cause.to_string() });
    }
}

/// Reads up to the empty line that ends the head of a request or response.
async fn read_head(from: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let (mut from, mut head) = (from.take(MAX_HEAD), Vec::new());
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if from.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::Error::other("its answer is not HTTP"));
        }
    }
    Ok(head)
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    fn dialler(proxy: &str) -> Arc<Dialler> {
        let settings = Settings::read(&[("HTTPS_PROXY".into(), proxy.into())].into());
        Arc::new(Dialler { settings: settings.unwrap().unwrap(), fault: Mutex::default() })
    }

    /// A server on loopback that answers one request, and returns its head.
    async fn answering(answer: &'static str) -> (Target, tokio::task::JoinHandle<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let served = tokio::spawn(async move {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let head = read_head(&mut stream).await.unwrap();
            stream.write_all(answer.as_bytes()).await.unwrap();
            String::from_utf8(head).unwrap()
        });
        (Target { host: "127.0.0.1".into(), port }, served)
    }

    #[tokio::test]
    async fn a_tunnel_keeps_the_bytes_that_come_with_the_answer_and_a_refusal_is_explained() {
        let relay = Target { host: "vm.example".into(), port: 8226 };
        for (answer, expected) in [
            ("HTTP/1.0 200 OK\r\nVia: x\r\n\r\nearly", "early"),
            ("HTTP/1.1 407 No\r\n\r\n", "it wants another user name or password (407)"),
            ("HTTP/1.1 502 No\n\n", "it answered with status 502"),
            ("SSH-2.0-OpenSSH\r\n", "its answer is not HTTP"),
        ] {
            let (proxy, asked) = answering(answer).await;
            let mut got = String::new();
            match dialler(&format!("a:b@{proxy}")).tunnel(&relay).await {
                Ok(mut stream) => drop(stream.read_to_string(&mut got).await.unwrap()),
                Err(error) => got = error.to_string(),
            }
            assert_eq!(got, expected);
            assert_eq!(
                asked.await.unwrap(),
                "CONNECT vm.example:8226 HTTP/1.1\r\nHost: vm.example:8226\r\n\
                 Proxy-Authorization: Basic YTpi\r\n\r\n"
            );
        }
    }

    #[tokio::test]
    async fn the_gateway_serves_only_its_own_node_and_passes_on_no_password() {
        let (relay, asked) = answering("HTTP/1.1 200 OK\r\n\r\n").await;
        let (proxy, _unasked) = answering("").await;
        let url =
            gateway::open(dialler(&proxy.to_string()), CancellationToken::new()).await.unwrap();
        let get = async |password: &str| {
            let basic = data_encoding::BASE64.encode(format!("tabmesh:{password}").as_bytes());
            let request = format!(
                "GET http://{relay}/ping HTTP/1.1\r\nproxy-authorization: Basic {basic}\r\n\r\n"
            );
            let mut stream = Target::of(&url).unwrap().connect().await.unwrap();
            stream.write_all(request.as_bytes()).await.unwrap();
            String::from_utf8(read_head(&mut BufReader::new(stream)).await.unwrap()).unwrap()
        };
        assert!(get("another").await.starts_with("HTTP/1.1 407"));
        assert!(get(url.password().unwrap()).await.starts_with("HTTP/1.1 200"));
        let expected = format!("GET /ping HTTP/1.1\r\nHost: {relay}\r\nConnection: close\r\n\r\n");
        assert_eq!(asked.await.unwrap(), expected);
    }
}

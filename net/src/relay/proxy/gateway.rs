//! The proxy that iroh is given: a listener on loopback, which hands each request to the dialler.
//!
//! iroh cannot be given the user's proxy. It would use it for every relay, loopback and `NO_PROXY`
//! or not, and would log its credentials. It also probes an `http://` relay with a plain `GET`,
//! which a proxy that only tunnels refuses.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use data_encoding::{BASE64, HEXLOWER};
use tokio::io::{AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use url::{Position, Url};

use super::{Dialler, Target, read_head};
use crate::Error;
use crate::policy::{BEAT, SILENCE};

const MAX_CONNECTIONS: usize = 128;

/// Returns its URL, which holds a password: other users of this machine can reach the port.
pub(super) async fn open(dialler: Arc<Dialler>, stop: CancellationToken) -> Result<Url, Error> {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    let credentials = format!("tabmesh:{}", HEXLOWER.encode(&rand::random::<[u8; 16]>()));
    let listen = async {
        let listener = TcpListener::bind(address).await?;
        let url = format!("http://{credentials}@{}", listener.local_addr()?);
        io::Result::Ok((listener, url.parse().map_err(io::Error::other)?))
    };
    let failed =
        |error: io::Error| Error::Bind { protocol: "TCP", address, cause: error.to_string() };
    let (listener, url) = listen.await.map_err(failed)?;
    // Hashes compare in constant time.
    let expected =
        blake3::hash(format!("Basic {}", BASE64.encode(credentials.as_bytes())).as_bytes());
    tokio::spawn(stop.run_until_cancelled_owned(async move {
        let mut connections = JoinSet::new();
        loop {
            let accepted = listener.accept().await;
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((client, _)) if connections.len() < MAX_CONNECTIONS => {
                    connections.spawn(serve(client, dialler.clone(), expected));
                }
                Ok(_) => {}
                Err(_) => sleep(BEAT).await,
            }
        }
    }));
    Ok(url)
}

async fn serve(client: TcpStream, dialler: Arc<Dialler>, expected: blake3::Hash) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut client = BufReader::new(client);
    let head = timeout(SILENCE, read_head(&mut client)).await??;
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).map_err(io::Error::other)?;
    let is_ours = |header: &httparse::Header| {
        header.name.eq_ignore_ascii_case("proxy-authorization")
            && blake3::hash(header.value) == expected
    };
    if !request.headers.iter().any(is_ours) {
        return client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await;
    }

    let is_tunnel = request.method == Some("CONNECT");
    let scheme = if is_tunnel { "http://" } else { "" };
    let url = format!("{scheme}{}", request.path.unwrap_or_default());
    let url = Url::parse(&url).map_err(io::Error::other)?;
    let target = Target::of(&url).ok_or(io::ErrorKind::InvalidInput)?;
    let Ok(mut relay) = dialler.connect(&target).await else {
        return client.write_all(b"HTTP/1.1 502 Bad Gateway\r\n\r\n").await;
    };
    if is_tunnel {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    } else {
        let path = &url[Position::BeforePath..];
        let get = format!("GET {path} HTTP/1.1\r\nHost: {target}\r\nConnection: close\r\n\r\n");
        relay.write_all(get.as_bytes()).await?;
        relay.flush().await?;
    }
    copy_bidirectional(&mut client, &mut relay).await.map(drop)
}

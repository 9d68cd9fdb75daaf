//! Joining a client to what answers it without the hub: a keeper, or another node.
//!
//! Where a function returns a `bool`, it is whether the client can make another request.

use std::{io, time::Duration};

use serde::de::IgnoredAny;
use tabmesh_protocol::{
    Code, Envelope, Error, FromViewer, Home, Line, Listing, Remedy, Request, Size, TabId, ToViewer,
    hint, reply,
    request::{Plugins, Tabs},
};
use tabmesh_sync::NodeId;
use tabmesh_terminal::wire::{self, MAX_FRAME, Purpose};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    time::timeout,
};

use crate::driver::{
    jsonl::{Socket, while_open, write, write_error},
    keepers::connection,
    peers::Peers,
};

const MAX_VIEWER_LINE: u64 = 1 << 20;
/// Bytes moved at a time, from a client and to it.
const KEYS: usize = 8 << 10;
const OUTPUT: usize = 64 << 10;
const KEEPER_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than any wait of the other node's own.
const PEER_TIMEOUT: Duration = Duration::from_secs(60);

fn silent_keeper(cause: io::Error) -> Error {
    Error::cannot(
        "reach the tab",
        cause,
        hint!("it may just have ended; {} shows", Remedy::list(Listing::Agents)),
    )
}

pub async fn screen(
    client: &mut impl Socket,
    home: &Home,
    tab: TabId,
    history: bool,
) -> io::Result<()> {
    let text = async {
        connection::read(&mut connection::open(home, tab, Purpose::Screen { history }).await?).await
    };
    match timeout(KEEPER_TIMEOUT, text).await.unwrap_or_else(|late| Err(late.into())) {
        Ok(text) => write(client, &Line::Ok(reply::Screen { text })).await,
        Err(cause) => write_error(client, silent_keeper(cause)).await,
    }
}

pub async fn view(
    client: &mut impl Socket,
    home: &Home,
    tab: TabId,
    size: Size,
) -> io::Result<bool> {
    let opened = timeout(KEEPER_TIMEOUT, connection::open(home, tab, Purpose::Viewer(size))).await;
    let keeper = match opened.unwrap_or_else(|late| Err(late.into())) {
        Ok(keeper) => keeper,
        Err(cause) => return write_error(client, silent_keeper(cause)).await.map(|()| true),
    };
    write(client, &Line::Ok(reply::Done {})).await?;
    let (from_keeper, mut to_keeper) = keeper.into_split();
    let (from_client, mut to_client) = tokio::io::split(client);
    let (mut from_keeper, mut from_client) =
        (BufReader::with_capacity(OUTPUT, from_keeper), BufReader::new(from_client));
    let output = async {
        while let Ok(frame) = connection::read_frame(&mut from_keeper).await {
            if let Ok(output) = wire::decode::<ToViewer>(&frame) {
                to_client.write_all(output.line().as_bytes()).await?;
            }
        }
        Ok(false)
    };
    let input = async {
        let mut line = Vec::new();
        while (&mut from_client).take(MAX_VIEWER_LINE).read_until(b'\n', &mut line).await? > 0 {
            if let Ok(input) = serde_json::from_slice::<FromViewer>(&line) {
                // A keeper that has gone may still have last words to be read.
                let _ = to_keeper.write_all(&wire::encode(&input)).await;
            }
            line.clear();
        }
        Ok(false)
    };
    tokio::select! {
        ended = output => ended,
        ended = input => ended,
    }
}

pub async fn forward(
    client: &mut BufReader<impl Socket>,
    peers: &Peers,
    node: NodeId,
    envelope: Envelope,
) -> io::Result<bool> {
    // These take as long as a repository, a setup, a turn or a plugin does. They end with the link all the same.
    let patience = match envelope.request {
        Request::Tabs(Tabs::Run(_))
        | Request::Branches(_)
        | Request::Plugins(Plugins::RunCommand(_)) => Duration::MAX,
        _ => PEER_TIMEOUT,
    };
    let exchange = async {
        let mut peer = peers.request(node, &envelope).await.ok()?;
        let mut line = Vec::new();
        (&mut peer).take(2 * MAX_FRAME as u64).read_until(b'\n', &mut line).await.ok()?;
        line.ends_with(b"\n").then_some((peer, line))
    };
    let Ok(Some((mut peer, line))) = while_open(client, timeout(patience, exchange)).await? else {
        let hint = hint!(
            "the request may or may not have taken effect; see {}",
            Remedy::list(Listing::Agents)
        );
        return write_error(
            client,
            Error::new(Code::Unreachable, "the other node did not answer", hint),
        )
        .await
        .map(|()| true);
    };
    client.write_all(&line).await?;
    let attached = matches!(envelope.request, Request::Tabs(Tabs::Attach(_)))
        && matches!(serde_json::from_slice(&line), Ok(Line::Ok(reply::Done {})));
    let streams = matches!(serde_json::from_slice(&line), Ok(Line::Item(IgnoredAny)));
    if attached || streams {
        tokio::io::copy_bidirectional_with_sizes(client, &mut peer, KEYS, OUTPUT).await?;
    }
    Ok(!attached && !streams)
}

//! The page's requests on their way to the node, and the answers on their way back.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    body::{Body, to_bytes},
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    response::Response,
};
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use serde_json::{Value, json};
use tabmesh_protocol::{Code, Error, FromViewer, Line, Result, limits};
use tokio::time::timeout;

use crate::{
    Server,
    access::Revocation,
    node, replies,
    requests::{self, Carrier},
};

/// Bytes in one message on a socket. The page cuts a paste into pieces.
const LONGEST_MESSAGE: usize = 128 << 10;
/// Proxies close a socket that is silent for a minute.
const PING_AFTER: Duration = Duration::from_secs(25);
/// How long a page that does not read keeps a socket that has ended.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// As on the node's socket: a refusal is an answer like any other.
pub fn answer<T>(result: Result<T>) -> Json<Line<T>> {
    Json(result.map_or_else(Line::Error, Line::Ok))
}

pub async fn call(State(server): State<Arc<Server>>, body: Body) -> Json<Line<Value>> {
    let relayed = async {
        let text = to_bytes(body, limits::LINE).await.map_err(|_| Error::request_too_large())?;
        let request = requests::admit(&text, Carrier::Post, &server.launchpad)?;
        let op = request["op"].as_str().unwrap_or_default().to_owned();
        let mut reply = node::call(&server.home, request).await?;
        replies::enrich(&op, &mut reply);
        Ok(reply)
    };
    answer(relayed.await)
}

/// A socket's first message is a request, and any later one is for an attached tab. It carries
/// the node's lines back, and at last an error that says why it ends.
pub async fn stream(
    State(server): State<Arc<Server>>,
    Extension(Revocation(revocation)): Extension<Revocation>,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade.max_message_size(LONGEST_MESSAGE).on_upgrade(async move |socket| {
        let (mut to_page, mut from_page) = socket.split();
        let Err(error) = tokio::select! {
            biased;
            () = revocation.cancelled() => Err(revoked()),
            ended = carry(&server, &mut to_page, &mut from_page) => ended,
        };
        let closing = async {
            to_page.send(json!(Line::<()>::Error(error)).to_string().into()).await?;
            to_page.close().await
        };
        // If this fails, the page has left.
        let _ = timeout(LAST_WORDS, closing).await;
    })
}

async fn carry(
    server: &Server,
    to_page: &mut SplitSink<WebSocket, Message>,
    from_page: &mut SplitStream<WebSocket>,
) -> Result<Infallible> {
    let request = hear(from_page).await?;
    let request = requests::admit(request.as_bytes(), Carrier::Socket, &server.launchpad)?;
    let (mut reader, mut writer) = node::open(&server.home, request).await?;
    let output = async {
        loop {
            let message = match timeout(PING_AFTER, reader.line()).await {
                Ok(line) => replies::enrich_line(line?).into(),
                Err(_) => Message::Ping(Default::default()),
            };
            to_page.send(message).await.map_err(|_| page_left())?;
        }
    };
    let input = async {
        loop {
            // Read and written afresh, so that no second request can get past `admit`.
            let input: FromViewer =
                serde_json::from_str(&hear(from_page).await?).map_err(|_| {
                    Error::new(
                        Code::Usage,
                        "a socket takes one request",
                        "then send input or resize",
                    )
                })?;
            writer.write(&input).await?;
        }
    };
    tokio::select! {
        ended = output => ended,
        ended = input => ended,
    }
}

async fn hear(from_page: &mut SplitStream<WebSocket>) -> Result<String> {
    loop {
        match from_page.next().await {
            Some(Ok(Message::Text(text))) => return Ok(text.as_str().into()),
            Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
            _ => return Err(page_left()),
        }
    }
}

fn page_left() -> Error {
    Error::new(Code::Failed, "the socket has closed", "open another")
}

fn revoked() -> Error {
    Error::new(Code::Denied, "this device has been revoked", "`tabmesh web pair` pairs it again")
}

//! A connection to the node that never blocks the server's thread. Dropping it hangs up, and the
//! node then drops the request.

use tabmesh_protocol::{Call, Client, Code, Conditions, Error, Result};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

use crate::{context::Context, wiring::Wiring};

pub struct Connection(BufReader<UnixStream>);

impl Connection {
    /// Connects, and makes the request.
    pub async fn open(
        cx: &Context,
        wiring: &Wiring,
        call: impl Call,
        key: Option<String>,
    ) -> Result<Self> {
        Self::over(connect(cx, wiring).await?, call, key).await
    }

    pub async fn over(client: Client, call: impl Call, key: Option<String>) -> Result<Self> {
        let line =
            client.encode_if(call.into(), Conditions { idempotency_key: key, if_match: None })?;
        let stream = client.into_stream().into_inner();
        let stream = stream.set_nonblocking(true).and_then(|()| UnixStream::from_std(stream));
        let mut stream = stream.map_err(unusable)?;
        // A node that has gone is found by reading.
        let _ = stream.write_all(&line).await;
        Ok(Self(BufReader::new(stream)))
    }

    pub async fn reply<C: Call>(mut self) -> Result<C::Reply> {
        Client::decode_reply(&self.line().await)
    }

    /// `None` at the end of the stream.
    pub async fn item<C: Call>(&mut self) -> Result<Option<C::Reply>> {
        Client::decode(&self.line().await)
    }

    async fn line(&mut self) -> Vec<u8> {
        let mut line = Vec::new();
        // A failure leaves the line without its end.
        let _ = self.0.read_until(b'\n', &mut line).await;
        line
    }
}

/// Starting the node and finding a set-up workspace's agent both wait, so they get a thread.
async fn connect(cx: &Context, wiring: &Wiring) -> Result<Client> {
    if wiring.setup.is_none() {
        match cx.running_client() {
            Err(error) if error.code == Code::NodeDown => {}
            connected => return connected,
        }
    }
    let (cx, wiring) = (cx.clone(), wiring.clone());
    tokio::task::spawn_blocking(move || wiring.identify(&cx)?.client()).await.map_err(unusable)?
}

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::cannot("connect to the node", cause, "check this user's limits on files and threads")
}

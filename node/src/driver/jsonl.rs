//! Reading and writing JSON Lines, on a client's socket or a peer's stream.

use std::{io, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use tabmesh_protocol::{Error, Line};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    time::sleep,
};

pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value)
        .expect("all text in a reply came from JSON or SQLite, and is UTF-8");
    line.push(b'\n');
    line
}

pub async fn write(
    socket: &mut (impl AsyncWrite + Unpin),
    value: &impl Serialize,
) -> io::Result<()> {
    socket.write_all(&encode(value)).await
}

pub async fn write_error(socket: &mut (impl AsyncWrite + Unpin), error: Error) -> io::Result<()> {
    write(socket, &Line::<()>::Error(error)).await
}

/// `None` at the end of a stream.
pub async fn read<T: DeserializeOwned>(
    stream: &mut BufReader<impl Socket>,
) -> io::Result<Option<T>> {
    let mut line = Vec::new();
    stream.take(64 << 10).read_until(b'\n', &mut line).await?;
    match serde_json::from_slice(&line)? {
        Line::Ok(value) | Line::Item(value) => Ok(Some(value)),
        Line::End {} => Ok(None),
        Line::Error(error) => Err(io::Error::other(error)),
    }
}

/// Completes when the client can no longer be answered. One that has only finished writing,
/// as `nc` does, still can.
pub async fn closed(socket: &mut BufReader<impl Socket>) {
    match socket.fill_buf().await {
        Ok([]) => {
            while socket.write(&[]).await.is_ok() {
                sleep(Duration::from_millis(250)).await;
            }
        }
        Ok(_) => std::future::pending().await,
        Err(_) => {}
    }
}

/// The work is dropped if its client goes.
pub async fn while_open<T>(
    socket: &mut BufReader<impl Socket>,
    work: impl Future<Output = T>,
) -> io::Result<T> {
    tokio::select! {
        result = work => Ok(result),
        () = closed(socket) => Err(io::ErrorKind::BrokenPipe.into()),
    }
}

pub async fn answer<T: Serialize>(
    socket: &mut BufReader<impl Socket>,
    work: impl Future<Output = Result<T, Error>>,
) -> io::Result<()> {
    let line = encode(&while_open(socket, work).await?.map_or_else(Line::Error, Line::Ok));
    socket.write_all(&line).await
}

//! Requests to the node. Each has a connection of its own, so one that waits holds up no other, and
//! dropping it withdraws the request.

use std::fmt::Display;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tabmesh_protocol::{Call, Client, Code, Envelope, Error, Home, Line, Result, limits};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

/// Bytes in all the items of a stream that is read whole.
const LONGEST_STREAM: usize = 16 << 20;

pub struct Connection(BufReader<UnixStream>);

pub async fn call<C: Call>(home: &Home, call: C) -> Result<C::Reply> {
    let mut connection = Connection::open(home, &Envelope::new(call)).await?;
    Client::decode_reply(&connection.line().await)
}

impl Connection {
    /// Connects, and makes the request.
    pub async fn open(home: &Home, request: &impl Serialize) -> Result<Self> {
        let mut line = serde_json::to_vec(request).map_err(unusable)?;
        if line.len() > limits::LINE {
            return Err(Error::request_too_large());
        }
        line.push(b'\n');
        let stream = Client::connect(home)?.into_stream().into_inner();
        let stream = stream.set_nonblocking(true).and_then(|()| UnixStream::from_std(stream));
        let mut stream = stream.map_err(unusable)?;
        // A node that has gone is found by reading.
        let _ = stream.write_all(&line).await;
        Ok(Self(BufReader::new(stream)))
    }

    /// `None` at the end of the stream.
    pub async fn item<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        Client::decode(&self.line().await)
    }

    /// The reply, or all the items of a stream as a list.
    pub async fn whole(mut self) -> Result<Value> {
        let (mut items, mut bytes) = (Vec::new(), 0);
        while bytes <= LONGEST_STREAM {
            let line = self.line().await;
            bytes += line.len();
            match serde_json::from_slice(&line) {
                Ok(Line::Ok(reply)) => return Ok(reply),
                Ok(Line::Item(item)) => items.push(item),
                Ok(Line::End {}) => return Ok(items.into()),
                Ok(Line::Error(error)) => return Err(error),
                Err(_) => return Client::decode_reply(&line),
            }
        }
        let message = format!("the reply is longer than {} MiB", LONGEST_STREAM >> 20);
        Err(Error::new(Code::TooLarge, message, "ask for less of it at a time"))
    }

    async fn line(&mut self) -> Vec<u8> {
        let mut line = Vec::new();
        // A failure leaves the line without its end.
        let _ = self.0.read_until(b'\n', &mut line).await;
        line
    }
}

fn unusable(cause: impl Display) -> Error {
    Error::cannot("make the request", cause, "check this user's limit on open files")
}

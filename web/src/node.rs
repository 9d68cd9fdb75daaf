//! A connection to the node, for one request.

use std::io;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tabmesh_protocol::{Client, Code, Error, Home, Line, Result, VERSION};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
};

pub struct Reader(Lines<BufReader<OwnedReadHalf>>);
pub struct Writer(OwnedWriteHalf);

/// Makes a request, which must be an object.
pub async fn open(home: &Home, mut request: Value) -> Result<(Reader, Writer)> {
    let socket = Client::connect(home)?.into_stream().into_inner();
    let socket = socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket));
    let (reader, writer) = socket.map_err(gone)?.into_split();
    let mut writer = Writer(writer);
    request["v"] = VERSION.into();
    writer.write(&request).await?;
    Ok((Reader(BufReader::new(reader).lines()), writer))
}

/// The reply to a request. A stream comes as one array.
pub async fn call<T: DeserializeOwned>(home: &Home, request: Value) -> Result<T> {
    let ((mut reader, _writer), mut items) = (open(home, request).await?, Vec::new());
    let reply = loop {
        match serde_json::from_str(&reader.line().await?).map_err(garbled)? {
            Line::Ok(reply) => break reply,
            Line::Item(item) => items.push(item),
            Line::End {} => break Value::Array(items),
            Line::Error(error) => return Err(error),
        }
    };
    serde_json::from_value(reply).map_err(garbled)
}

impl Reader {
    pub async fn line(&mut self) -> Result<String> {
        let line = self.0.next_line().await.map_err(gone)?;
        line.ok_or_else(|| gone(io::ErrorKind::UnexpectedEof.into()))
    }
}

impl Writer {
    pub async fn write(&mut self, value: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(value).map_err(garbled)? + "\n";
        self.0.write_all(line.as_bytes()).await.map_err(gone)
    }
}

fn gone(_: io::Error) -> Error {
    Error::new(Code::NodeDown, "the node went away", "`tabmesh up` starts it")
}

fn garbled(cause: serde_json::Error) -> Error {
    if cause.is_eof() {
        return gone(cause.into());
    }
    let message = format!("cannot read the node's answer: {cause}");
    Error::new(Code::Version, message, "after an upgrade, start `tabmesh web` again")
}

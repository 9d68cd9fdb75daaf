//! A conversation with another node's driver on one stream, and the git objects that go over it.
//!
//! The giver asks which of its commits the taker has, and sends a pack of the rest. The pack goes in
//! pieces, each after its length, so that the stream can go on.

use std::sync::Arc;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tabmesh_net::Stream;
use tabmesh_protocol::{
    Code, Envelope, Error, Line, Listing, Remedy, Request, Result, hint, is_commit, reply::Done,
};
use tabmesh_sync::NodeId;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{
    jsonl::{self, Socket},
    peers::Peers,
};
use crate::git::{
    Mark, Tree, history,
    pack::{self, Contents, Lacking, Receiver},
};

const LONGEST_LINE: u64 = 16 << 20;
const PIECE: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Offer {
    /// It is answered with those that the taker has.
    Candidates(Vec<String>),
    Pack {
        shallow: Vec<String>,
    },
    Nothing,
}

pub fn cut(cause: impl std::fmt::Display) -> Error {
    let message = format!("the connection to the other node has ended: {cause}");
    Error::new(
        Code::Unreachable,
        message,
        hint!("{} shows the links; then try again", Remedy::list(Listing::Nodes)),
    )
}

pub async fn open(
    peers: &Peers,
    node: NodeId,
    request: impl Into<Request>,
) -> Result<BufReader<Stream>> {
    peers.request(node, &Envelope::new(request)).await.map_err(cut)
}

pub async fn send(stream: &mut impl Socket, value: impl Serialize) -> Result<()> {
    let line = jsonl::encode(&Line::Ok(value));
    stream.write_all(&line).await.map_err(cut)
}

/// An error on the other side is returned as it is.
pub async fn receive<T: DeserializeOwned>(stream: &mut BufReader<impl Socket>) -> Result<T> {
    let mut line = Vec::new();
    stream.take(LONGEST_LINE).read_until(b'\n', &mut line).await.map_err(cut)?;
    match serde_json::from_slice(&line) {
        Ok(Line::Ok(value)) => Ok(value),
        Ok(Line::Error(error)) => Err(error),
        _ if !line.ends_with(b"\n") => Err(cut("it gave no answer")),
        _ => Err(Error::new(
            Code::Version,
            "cannot read the other node's answer",
            "upgrade both machines",
        )),
    }
}

/// Sends what the other side lacks of `tips` and their history.
pub async fn give(
    stream: &mut BufReader<impl Socket>,
    tree: &Tree,
    scratch: &Arc<TempDir>,
    tips: &[String],
) -> Result<()> {
    // They are no ancestors, but have many of the same files.
    let given =
        history::held(&tree.git, &[Mark::Given, Mark::Copy].map(|it| tree.marks(it)).concat())
            .await?;
    let mut held = Vec::new();
    for is_first_round in [true, false] {
        let mut candidates = pack::candidates(&tree.git, tips, is_first_round).await?;
        if candidates.is_empty() || !held.is_empty() {
            break;
        }
        candidates.extend(given.iter().cloned());
        send(stream, Offer::Candidates(candidates.clone())).await?;
        held = receive(stream).await?;
        held.retain(|commit| candidates.contains(commit));
    }
    let lacking = Lacking::find(tree, scratch, tips, &held).await?;
    let span = lacking.span(tips);
    if span.commits.is_empty() {
        return send(stream, Offer::Nothing).await;
    }
    send(stream, Offer::Pack { shallow: span.shallow }).await?;
    let files = given.iter().filter(|it| held.contains(it)).map(|it| format!("{it}^{{tree}}"));
    let range =
        Contents::Range(history::lines(tips, &Vec::from_iter(span.needs.into_iter().chain(files))));
    let (mut writer, mut reader) = tokio::io::duplex(PIECE);
    let written = async move { pack::write(&lacking.git, range, &mut writer).await };
    let sent = async move {
        let mut piece = Vec::with_capacity(PIECE);
        loop {
            piece.clear();
            let length = reader.read_buf(&mut piece).await?;
            stream.write_u32(length as u32).await?;
            stream.write_all(&piece).await?;
            if length == 0 {
                return std::io::Result::Ok(stream);
            }
        }
    };
    let (written, sent) = tokio::join!(written, sent);
    let stream = sent.map_err(cut)?;
    written?;
    send(stream, Done {}).await
}

pub async fn take(stream: &mut BufReader<impl Socket>, receiver: &Receiver) -> Result<()> {
    let shallow = loop {
        match receive(stream).await? {
            Offer::Candidates(mut commits) => {
                commits.retain(|commit| is_commit(commit));
                send(stream, history::held(&receiver.git, &commits).await?).await?
            }
            Offer::Pack { shallow } => {
                break Vec::from_iter(shallow.into_iter().filter(|it| is_commit(it)));
            }
            Offer::Nothing => return Ok(()),
        }
    };
    let (mut writer, mut reader) = tokio::io::duplex(PIECE);
    let read = async move { receiver.read(&shallow, &mut reader).await };
    let received = async move {
        let mut piece = Vec::new();
        while let length @ 1.. = stream.read_u32().await.map_err(cut)? {
            piece.resize(PIECE.min(length as usize), 0);
            stream.read_exact(&mut piece).await.map_err(cut)?;
            // If git has given up, it says why. The giver is heard out, and can then be told.
            let _ = writer.write_all(&piece).await;
        }
        drop(writer);
        receive::<Done>(stream).await
    };
    let (read, received) = tokio::join!(read, received);
    received.and(read)
}

/// The same between two repositories of this machine.
pub async fn copy(
    tree: &Tree,
    scratch: &Arc<TempDir>,
    tips: &[String],
    receiver: &Receiver,
) -> Result<()> {
    let (giving, taking) = tokio::io::duplex(PIECE);
    let given = async move { give(&mut BufReader::new(giving), tree, scratch, tips).await };
    let taken = async move { take(&mut BufReader::new(taking), receiver).await };
    let (given, taken) = tokio::join!(given, taken);
    given.and(taken)
}

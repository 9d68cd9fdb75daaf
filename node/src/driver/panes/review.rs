//! Turning unsent comments into one message.
//!
//! Comments are kept where the tab is, but only a person's own node can speak for them. So that
//! node fetches the text, sends it, and reports back. The message's key makes a repeat harmless.

use std::{collections::HashMap, pin::Pin};

use tabmesh_protocol::{
    Call, Code, Envelope, Error, Line, Result,
    reply::{Comment, Format, Review, Sent},
    request::{self, ReviewDraft, ReviewSent, ReviewSubmit},
};
use tokio::io::{AsyncBufReadExt, BufReader, DuplexStream};

use super::files;
use crate::{
    driver::jsonl,
    hub::board::{Board, Note, Reader},
    panel::Doc,
};

/// The node's own server, to which a review makes its requests. A request may be for another node,
/// so it cannot go straight to the hub.
pub trait LocalServer: Sync {
    /// Serves the operator on `socket`. Boxed, since this is called while a request is served.
    fn serve_local(&self, socket: DuplexStream) -> Pin<Box<dyn Future<Output = ()> + Send + '_>>;
}

/// Each note, with the line at which its quote now starts, unless that has changed.
fn locate<'a>(
    board: &Board,
    notes: impl Iterator<Item = &'a Note>,
) -> impl Iterator<Item = (&'a Note, Option<u32>)> {
    let mut docs = HashMap::new();
    notes.map(move |note| {
        let place = &note.comment.place;
        if !note.on_disk {
            return (note, Some(place.line));
        }
        let doc = docs.entry(&place.path).or_insert_with(|| {
            let text = files::read(&board.folder.join(&place.path), None, false);
            Doc::new(text.unwrap_or_default(), Format::Text, &place.path, str::to_owned)
        });
        (note, doc.find(place, &note.anchor).and_then(|found| found.line))
    })
}

pub fn comments<'a>(board: &Board, notes: impl Iterator<Item = &'a Note>) -> Vec<Comment> {
    let moved = |(note, line): (&Note, Option<u32>)| {
        let mut comment = note.comment.clone();
        comment.place.line = line.unwrap_or(comment.place.line);
        comment
    };
    locate(board, notes).map(moved).collect()
}

pub fn draft(board: &Board, reader: &Reader, summary: &str) -> Result<Review> {
    let notes = Vec::from_iter(reader.unsent(board));
    if notes.is_empty() {
        let hint = "comment on some lines of a panel first";
        return Err(Error::new(Code::Invalid, "you have no unsent comments in that tab", hint));
    }
    let mut text = "Review comments follow. To answer on a line, use the pane tool's `answer`, or \
                    `tabmesh review answer N TEXT`.\n"
        .to_owned();
    if !summary.is_empty() {
        text += &format!("\n{summary}\n");
    }
    let mut key = blake3::Hasher::new();
    for (Note { comment, anchor, nonce, .. }, now) in locate(board, notes.iter().copied()) {
        let Comment { id, place, quote, text: words, .. } = comment;
        let first = now.unwrap_or(place.line) as usize;
        let last = Some(first + anchor.lines.len() - 1).filter(|&last| last > first);
        let last = last.map(|last| format!("-{last}")).unwrap_or_default();
        let remark = match now {
            None => " (these lines have changed since)",
            _ if place.old => " (removed; numbered as in the old file)",
            _ => "",
        };
        let quote = String::from_iter(quote.iter().map(|line| format!("> {line}\n")));
        text +=
            &format!("\nComment {id} on {}:{first}{last}{remark}\n{quote}{words}\n", place.path);
        key.update(&nonce.to_le_bytes());
    }
    let key = key.update(text.as_bytes()).finalize().to_string();
    Ok(Review { text, key, comments: notes.iter().map(|note| note.comment.id).collect() })
}

pub async fn submit(
    server: &impl LocalServer,
    ReviewSubmit { agent, text }: ReviewSubmit,
) -> Result<Sent> {
    let Review { text, key, comments } =
        call(server, ReviewDraft { agent: agent.clone(), text }).await?;
    let to = agent.clone().unwrap_or_default();
    let sent =
        call(server, request::Send { to, text, key: Some(key), ..Default::default() }).await?;
    call(server, ReviewSent { agent, comments }).await.map_err(|error| {
        let message =
            format!("the review was sent as {}, but still shows as unsent: {error}", sent.id);
        let hint =
            "submit it again unchanged once the tab is in reach; the same text is not sent twice";
        Error::new(error.code, message, hint)
    })?;
    Ok(sent)
}

/// Makes a request as the operator, through all that a client's passes through.
async fn call<C: Call>(server: &impl LocalServer, call: C) -> Result<C::Reply> {
    let envelope = Envelope::new(call);
    let (ours, theirs) = tokio::io::duplex(64 << 10);
    let ask = async move {
        let (mut ours, mut line) = (BufReader::new(ours), String::new());
        jsonl::write(&mut ours, &envelope).await?;
        ours.read_line(&mut line).await.map(|_| line)
    };
    let (line, ()) = tokio::join!(ask, server.serve_local(theirs));
    match serde_json::from_str(&line.unwrap_or_default()) {
        Ok(Line::Ok(reply)) => Ok(reply),
        Ok(Line::Error(error)) => Err(error),
        _ => Err(Error::new(Code::NodeDown, "the node is ending", "submit it again")),
    }
}

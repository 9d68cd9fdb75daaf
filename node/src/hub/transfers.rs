//! Which attachments a request is about. The drivers move the bytes.

use tabmesh_protocol::{
    Code, Error, MessageId,
    reply::Attachment,
    request::{self, Transfers},
};
use tabmesh_sync::mail::{Access, Blob, BlobState, Party};

use super::{
    attachments,
    caller::Caller,
    consent,
    context::Context,
    error::{Fault, Result, refuse},
    io::{Act, Response, Transfer, Want},
    outcome::Outcome,
    peers::Peers,
    tasks,
};

/// A peer may ask for a message's attachments just ahead of the message.
const OVERTAKEN: std::time::Duration = std::time::Duration::from_secs(2);

pub fn serve(cx: &Context, peers: &Peers, caller: &Caller, request: &Transfers) -> Result<Outcome> {
    let transfer = match request {
        Transfers::Import(call) => {
            call.id.as_deref().map(|id| must_exist(cx, id)).transpose()?;
            Transfer::Import(call.clone())
        }
        Transfers::Blobs(call) => {
            Transfer::Serve { blob: held(cx, &call.hash)?, offset: call.offset }
        }
        Transfers::Attachments(call) => {
            return Ok(attachments_of(cx, &caller.party, &call.id)?.1.into());
        }
        Transfers::Fetch(call) if caller.via.is_some() => match wanted_for_peer(cx, &call.id) {
            Err(Fault::Refused(error)) if error.code == Code::NotFound => {
                return Ok(Outcome::Retry(error, OVERTAKEN));
            }
            wanted => Transfer::Fetch { id: call.id.trim().into(), wanted: wanted? },
        },
        Transfers::Fetch(call) => {
            let (_, attachments) = attachments_of(cx, &caller.party, &call.id)?;
            let wanted =
                attachments.iter().map(|it| Want { blob: Blob::of(it), is_carried: false });
            Transfer::Fetch { id: call.id.trim().into(), wanted: wanted.collect() }
        }
        Transfers::SendAhead(call) => {
            act_on(cx, caller, &call.id, Act::SendAhead(peers.linked().collect()))?
        }
        Transfers::Save(call) => act_on(cx, caller, &call.id, Act::Save(call.clone()))?,
        Transfers::CheckOut(call) => act_on(cx, caller, &call.id, Act::CheckOut(call.clone()))?,
    };
    Ok(Outcome::Done(Response::Transfer(transfer)))
}

/// Any member may have any: without its key, which is in a message, a blob is of no use.
fn held(cx: &Context, hash: &str) -> Result<Blob> {
    let blobs = cx.store().blobs();
    if let (Some((BlobState::Held, _)), Some(&owner)) =
        (blobs.state(hash)?, blobs.owners(hash)?.first())
        && let Some(blob) = blobs.of(owner)?.into_iter().find(|blob| blob.hash == hash)
    {
        return Ok(blob);
    }
    refuse(Code::NotFound, "this node does not hold that file", "ask another")
}

/// What this node fetches of a message anyway, since a peer only follows its progress.
fn wanted_for_peer(cx: &Context, id: &str) -> Result<Vec<Want>> {
    let (blobs, mut wanted) = (cx.store().blobs(), Vec::new());
    for blob in blobs.of(must_exist(cx, id)?)? {
        match blobs.state(&blob.hash)? {
            Some((BlobState::Deferred, _)) => {
                return refuse(
                    Code::TooLarge,
                    "this node has no room to carry that",
                    "ask another",
                );
            }
            Some((_, is_carried)) => wanted.push(Want { blob, is_carried }),
            None => {}
        }
    }
    Ok(wanted)
}

fn act_on(cx: &Context, caller: &Caller, id: &str, act: Act) -> Result<Transfer> {
    let (owner, mut attachments) = attachments_of(cx, &caller.party, id)?;
    if let Act::Save(request::Save { only: Some(hash), .. }) = &act {
        attachments.retain(|attachment| attachment.hash == *hash);
    }
    let wanted = match act {
        Act::Save(_) => Some((false, "files", "checkout")),
        Act::CheckOut(_) => Some((true, "code", "save")),
        _ => None,
    };
    if let Some((code, what, other)) = wanted {
        attachments.retain(|attachment| attachment.code.is_some() == code);
        if attachments.is_empty() {
            return refuse(
                Code::Invalid,
                format!("{id} has no {what} attached"),
                format!("`tabmesh {other} {id}` takes what it has"),
            );
        }
    }
    Ok(Transfer::Of { id: id.trim().into(), owner: MessageId::from_bits(owner), attachments, act })
}

/// The bits of the message or task with this id.
fn must_exist(cx: &Context, id: &str) -> Result<u64> {
    match cx.names().find_message(id) {
        Err(Fault::Refused(error @ Error { code: Code::NotFound, .. })) => {
            Ok(tasks::find(cx, id).map_err(|_| error)?.id.bits())
        }
        found => Ok(found?.message.id.bits()),
    }
}

fn attachments_of(cx: &Context, reader: &Party, id: &str) -> Result<(u64, Vec<Attachment>)> {
    let (owner, mail) = (must_exist(cx, id)?, cx.replica.mail());
    let attachments = match mail.get(MessageId::from_bits(owner))? {
        Some(stored) if stored.access == Access::Locked => {
            let message = format!("{id} is sealed, and this node has no key to it");
            return refuse(Code::Denied, message, "only the people at its two ends can read it");
        }
        Some(stored) if !consent::may_read(cx, reader, &stored) => {
            return consent::refuse_unaccepted(cx, id, stored.author);
        }
        Some(stored) => mail.content_of(&stored)?.attachments,
        None => match attachments::of_task(&tasks::find(cx, id)?) {
            Some((author, _)) if !consent::reaches(cx, author, reader) => {
                return consent::refuse_unaccepted(cx, &format!("the work on task {id}"), author);
            }
            found => found.map(|(_, attachments)| attachments).unwrap_or_default(),
        },
    };
    if attachments.is_empty() {
        return refuse(
            Code::Invalid,
            format!("{id} has nothing attached"),
            "its sender can use `--attach FILE` or `--code`",
        );
    }
    Ok((owner, attachments))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::hub::testing::*;

    #[test]
    fn a_peer_that_is_ahead_of_a_message_waits_and_a_local_caller_does_not() {
        let mut cx = context();
        let (peer, id) = (add_member(&mut cx, "laptop"), MessageId::from_bits(1));
        let fetch = Transfers::Fetch(call(json!({ "id": id })));
        let serve = |via| serve(&cx, &Peers::default(), &Caller { via, ..operator(&cx) }, &fetch);
        assert_eq!(refusal(serve(None)), Code::NotFound);
        assert!(matches!(serve(Some(peer)), Ok(Outcome::Retry(_, OVERTAKEN))));
    }
}

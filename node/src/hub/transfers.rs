//! Which attachments a request is about. The drivers move the bytes.

use tabmesh_protocol::{
    Code, Error, MessageId, TaskId,
    reply::Attachment,
    request::{CheckOut, Transfers},
};
use tabmesh_sync::{
    NodeId,
    mail::{Access, Blob, BlobState, Message, Party},
};

use super::{
    attachments,
    caller::Caller,
    code_job::{Packing, Parcel},
    consent,
    context::Context,
    error::{Fault, Result, refuse},
    fetched::Fetches,
    io::{Response, Transfer, Want},
    outcome::Outcome,
    parcels,
    peers::Peers,
    tabs, tasks,
};

/// A peer may ask for a message's attachments just ahead of the message.
const OVERTAKEN: std::time::Duration = std::time::Duration::from_secs(2);

/// `to` is whom an import is for, if it names an address.
pub fn serve(
    cx: &Context,
    peers: &Peers,
    fetches: &Fetches,
    (caller, to): (&Caller, Option<Party>),
    request: &Transfers,
) -> Result<Outcome> {
    let (you, holder) = (&caller.party, caller.party.clone());
    let transfer = match request {
        Transfers::Import(call) => {
            let packing = match (&call.id, to) {
                (Some(id), _) => packing_about(cx, fetches, you, id)?,
                (None, Some(to)) => {
                    Packing { readers: parcels::readers(cx, &to)?, ..Packing::default() }
                }
                (None, None) => Packing { readers: everyone(cx), ..Packing::default() },
            };
            Transfer::Import(call.clone(), packing)
        }
        Transfers::Blobs(call) => {
            Transfer::Serve { blob: held(cx, &call.hash)?, offset: call.offset }
        }
        Transfers::Attachments(call) => {
            return Ok(attachments_of(cx, &caller.party, &call.id)?.attachments.into());
        }
        Transfers::Fetch(call) if caller.via.is_some() => match wanted_for_peer(cx, &call.id) {
            Err(Fault::Refused(error)) if error.code == Code::NotFound => {
                return Ok(Outcome::Retry(error, OVERTAKEN));
            }
            wanted => Transfer::Fetch { id: call.id.trim().into(), wanted: wanted? },
        },
        Transfers::Fetch(call) => {
            let Found { attachments, .. } = attachments_of(cx, you, &call.id)?;
            let wanted =
                attachments.iter().map(|it| Want { blob: Blob::of(it), is_carried: false });
            Transfer::Fetch { id: call.id.trim().into(), wanted: wanted.collect() }
        }
        Transfers::SendAhead(call) => {
            let Found { owner, attachments, .. } = attachments_of(cx, you, &call.id)?;
            Transfer::SendAhead {
                id: owner.to_string(),
                attachments,
                peers: peers.linked().collect(),
            }
        }
        Transfers::Save(call) => {
            let Found { owner, attachments: mut files, .. } = attachments_of(cx, you, &call.id)?;
            files.retain(|it| {
                it.code.is_none()
                    && call.only.as_ref().is_none_or(|hash| it.hash == *hash)
                    && call.name.as_ref().is_none_or(|name| it.name == *name)
            });
            if files.is_empty() {
                let (id, hint) =
                    (&call.id, format!("`tabmesh checkout {}` takes what it has", call.id));
                return refuse(Code::Invalid, format!("{id} has no files attached"), hint);
            }
            Transfer::Save { call: call.clone(), owner, holder, files }
        }
        Transfers::CheckOut(call) => {
            let place = caller
                .agent()
                .filter(|_| caller.is_agent)
                .map(|it| tabs::workplace(cx, it))
                .transpose()?;
            let workspace = call.workspace.clone().or(place.flatten().map(|place| place.folder));
            Transfer::CheckOut {
                call: CheckOut { workspace, ..call.clone() },
                holder,
                parcel: parcel(cx, you, &call.id)?,
            }
        }
        Transfers::Apply(call) => Transfer::Apply {
            call: call.clone(),
            agent: caller.agent(),
            parcel: parcel(cx, you, &call.id)?,
        },
    };
    Ok(Outcome::Done(Response::Transfer(Box::new(transfer))))
}

/// For a reply to a message, or the end of a task.
fn packing_about(cx: &Context, fetches: &Fetches, writer: &Party, id: &str) -> Result<Packing> {
    let Some(stored) = cx.replica.mail().get(MessageId::from_bits(must_exist(cx, id)?))? else {
        let message = Some(tasks::find(cx, id)?.about.title);
        return Ok(Packing { readers: everyone(cx), message, ..Packing::default() });
    };
    let Message { from, to, .. } = &stored.message;
    let readers = parcels::readers(cx, if matches!(to, Party::Channel(_)) { to } else { from })?;
    let asked = parcels::of_message(cx, stored.message.id).ok().flatten().map(|it| it.snapshot);
    let message = asked.as_ref().filter(|it| it.is_target).map(|it| {
        format!("Merge {} and mend the work", it.branch.as_deref().unwrap_or("the branch"))
    });
    let question = asked.map(|it| (it.work.clone(), fetches.tree_of(&it.work, writer)));
    Ok(Packing { readers, message, question, only_with_clones: false })
}

fn everyone(cx: &Context) -> Vec<NodeId> {
    cx.replica.members().current().map(|member| member.id).filter(|&node| node != cx.me()).collect()
}

/// The code of a message or a task.
pub fn parcel(cx: &Context, reader: &Party, id: &str) -> Result<Parcel> {
    if let Some(task) = cx.replica.tasks().get(TaskId::from_bits(must_exist(cx, id)?))?
        && let Some(work) = attachments::work_of_task(&task)
    {
        return parcel(cx, reader, &work.to_string());
    }
    let Found { owner, author, attachments } = attachments_of(cx, reader, id)?;
    parcels::open(cx, owner, author, &attachments)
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

/// The bits of the message or task with this id.
fn must_exist(cx: &Context, id: &str) -> Result<u64> {
    match cx.names().find_message(id) {
        Err(Fault::Refused(error @ Error { code: Code::NotFound, .. })) => {
            Ok(tasks::find(cx, id).map_err(|_| error)?.id.bits())
        }
        found => Ok(found?.message.id.bits()),
    }
}

struct Found {
    /// The message, or the bits of the task.
    owner: MessageId,
    author: NodeId,
    attachments: Vec<Attachment>,
}

fn attachments_of(cx: &Context, reader: &Party, id: &str) -> Result<Found> {
    let (owner, mail) = (MessageId::from_bits(must_exist(cx, id)?), cx.replica.mail());
    let (author, attachments) = match mail.get(owner)? {
        Some(stored) if stored.access == Access::Locked => {
            let message = format!("{id} is sealed, and this node has no key to it");
            return refuse(Code::Denied, message, "only the people at its two ends can read it");
        }
        Some(stored) if !consent::may_read(cx, reader, &stored) => {
            return consent::refuse_unaccepted(cx, id, stored.author);
        }
        Some(stored) => (stored.author, mail.content_of(&stored)?.attachments),
        None if let task = tasks::find(cx, id)?
            && let Some(work) = attachments::work_of_task(&task)
            && attachments::of_task(&task).is_some_and(|(_, files)| files.is_empty()) =>
        {
            return attachments_of(cx, reader, &work.to_string());
        }
        None => match attachments::of_task(&tasks::find(cx, id)?) {
            Some((author, _)) if !consent::reaches(cx, author, reader) => {
                return consent::refuse_unaccepted(cx, &format!("the work on task {id}"), author);
            }
            found => found.unwrap_or((cx.me(), Vec::new())),
        },
    };
    if attachments.is_empty() {
        return refuse(
            Code::Invalid,
            format!("{id} has nothing attached"),
            "its sender can attach a file, or their code",
        );
    }
    Ok(Found { owner, author, attachments })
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
        let (peers, fetches) = (Peers::default(), Fetches::load(&cx).unwrap());
        let serve =
            |via| serve(&cx, &peers, &fetches, (&Caller { via, ..operator(&cx) }, None), &fetch);
        assert_eq!(refusal(serve(None)), Code::NotFound);
        assert!(matches!(serve(Some(peer)), Ok(Outcome::Retry(_, OVERTAKEN))));
    }
}

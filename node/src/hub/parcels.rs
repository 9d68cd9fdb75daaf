//! The code that a message or a task holds, and whom new code is for.

use tabmesh_protocol::{
    Code, MessageId, is_commit,
    reply::{Attachment, Snapshot},
};
use tabmesh_sync::{
    self as sync, NodeId,
    mail::{Access, Party},
};

use super::{
    code_job::Parcel,
    context::Context,
    error::{Result, refuse},
    scope,
};

/// Replies that build on each other.
const LONGEST_CHAIN: usize = 256;

pub fn snapshot_of(attachments: &[Attachment]) -> Option<&Snapshot> {
    attachments.iter().rev().find_map(|attachment| attachment.code.as_ref())
}

/// `author` wrote the attachments, so every id in them is checked before git sees it.
pub fn open(
    cx: &Context,
    id: MessageId,
    author: NodeId,
    attachments: &[Attachment],
) -> Result<Parcel> {
    let Some(mut snapshot) = snapshot_of(attachments).cloned() else {
        let hint = format!("`tabmesh save {id}` takes what it has");
        return refuse(Code::Invalid, format!("{id} has no code attached"), hint);
    };
    snapshot.is_target &= cx.replica.roster().is_own(author);
    let mut bundles = Vec::from_iter(attachments.iter().filter(|it| it.code.is_some()).cloned());
    let (mut reply, mut base) = (id, snapshot.base.clone());
    for _ in 0..LONGEST_CHAIN {
        let Some(wanted) = base.take() else { break };
        let Some((question, earlier)) = question_with(cx, reply, &wanted)? else { break };
        (reply, base) = (question, snapshot_of(&earlier).and_then(|it| it.base.clone()));
        bundles.splice(..0, earlier.into_iter().filter(|it| it.code.is_some()));
    }
    let is_sound = |it: &Snapshot| {
        [&it.root_commit, &it.head, &it.work]
            .into_iter()
            .chain(&it.base)
            .chain(&it.shallow)
            .all(|id| is_commit(id))
    };
    if !bundles.iter().flat_map(|bundle| &bundle.code).all(is_sound) {
        return refuse(Code::Invalid, "the attached code names no commit", "ask for it again");
    }
    let mut sources = Vec::from_iter([author].into_iter().chain(cx.names().machines(cx.me())));
    sources.retain(|&node| node != cx.me());
    let (clones, project) =
        (scope::clones(cx, &snapshot.root_commit)?, cx.names().project(&snapshot.root_commit));
    Ok(Parcel { id, snapshot, bundles, sources, clones, project })
}

/// The message that `reply` answers, if its code is `work`.
fn question_with(
    cx: &Context,
    reply: MessageId,
    work: &str,
) -> sync::Result<Option<(MessageId, Vec<Attachment>)>> {
    let mail = cx.replica.mail();
    let Some(id) = mail.get(reply)?.and_then(|reply| reply.message.re) else { return Ok(None) };
    let attachments = mail.content(id)?.attachments;
    Ok(snapshot_of(&attachments).is_some_and(|it| it.work == work).then_some((id, attachments)))
}

pub fn of_message(cx: &Context, id: MessageId) -> Result<Option<Parcel>> {
    let Some(stored) = cx.replica.mail().get(id)?.filter(|it| it.access == Access::Open) else {
        return Ok(None);
    };
    let attachments = cx.replica.mail().content_of(&stored)?.attachments;
    snapshot_of(&attachments).map(|_| open(cx, id, stored.author, &attachments)).transpose()
}

/// The other nodes on which what is sent to a party is likely to be opened.
pub fn readers(cx: &Context, to: &Party) -> sync::Result<Vec<NodeId>> {
    let mut nodes = match *to {
        Party::Agent(agent) => Vec::from_iter(cx.replica.agents().get(agent).map(|it| it.host)),
        _ => {
            let (people, members) = (cx.replica.readers(to)?, cx.replica.members().current());
            let reading =
                members.filter(|it| people.as_ref().is_none_or(|all| all.contains(&it.person)));
            reading.map(|member| member.id).collect()
        }
    };
    nodes.retain(|&node| node != cx.me());
    Ok(nodes)
}

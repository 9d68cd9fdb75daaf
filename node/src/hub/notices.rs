//! Mail from the mesh itself. A notice never quotes a message, since that may be retracted.

use serde::Serialize;
use tabmesh_protocol::{MessageId, reply::Kind};
use tabmesh_sync::{
    self as sync, Seed,
    mail::{Content, Entry, Message, Party, Stage},
};

use super::{
    context::Context,
    envelope::{self, derived_seed},
};

fn seed(cause: &impl Serialize) -> Seed {
    derived_seed(&("notice", cause))
}

pub fn id(to: &Party, cause: &impl Serialize) -> MessageId {
    seed(cause).notice_id(to)
}

/// How far the notice of `cause` has come, if it has been sent.
pub fn stage(cx: &Context, to: &Party, cause: &impl Serialize) -> sync::Result<Option<Stage>> {
    let (id, mail) = (id(to, cause), cx.replica.mail());
    let mut found = envelope::written_with(cx, seed(cause), id)?;
    // Only its own person's notice to a party would replace one that another has sent.
    if found.is_none() && !cx.replica.roster().speaks_for(cx.me(), to) {
        found = mail.get(id)?;
    }
    match found {
        Some(notice) => Ok(Some(notice.stage)),
        None => Ok(mail.is_pruned(id)?.then_some(Stage::Received)),
    }
}

/// Once for each `cause`, whichever nodes send it.
pub fn send(cx: &mut Context, to: Party, cause: &impl Serialize, body: String) -> sync::Result<()> {
    write(cx, to, cause, body, None)
}

pub fn tell_operator(cx: &mut Context, cause: &impl Serialize, body: String) -> sync::Result<()> {
    send(cx, Party::Operator(cx.me()), cause, body)
}

/// Takes back a notice to this node's person or agent, which then wakes nobody and is not unread.
pub fn withdraw(cx: &mut Context, id: MessageId) -> sync::Result<()> {
    if cx.replica.mail().get(id)?.is_some_and(|it| it.stage < Stage::Typed) {
        cx.replica.append(Entry::Resolve { id })?;
        cx.replica.append(Entry::Receipt { id, stage: Stage::Received })?;
    }
    Ok(())
}

/// A notice that follows from a question carries its depth on, or it would end the loop guard's
/// count. To another person's agent it also names the question, and so passes without consent.
pub fn send_about(
    cx: &mut Context,
    question: &Message,
    to: &Party,
    cause: &impl Serialize,
    body: String,
) -> sync::Result<()> {
    // The asker may be of a mesh that this node has left, and nothing could be sealed for it.
    if cx.replica.roster().person_of(to).is_none() {
        return Ok(());
    }
    write(cx, to.clone(), cause, body, Some(question))
}

fn write(
    cx: &mut Context,
    to: Party,
    cause: &impl Serialize,
    body: String,
    about: Option<&Message>,
) -> sync::Result<()> {
    if stage(cx, &to, cause)?.is_some() {
        return Ok(());
    }
    tracing::info!("{body}");
    let re = about.filter(|_| !cx.replica.roster().speaks_for(cx.me(), &to)).map(|it| it.id);
    let (seed, depth) = (seed(cause), about.map_or(0, |it| it.depth));
    let message = Message { re, depth, ..envelope::new(cx, seed, Kind::Notice, Party::Mesh, to)? };
    cx.replica.send(seed, message, &Content::text(body))
}

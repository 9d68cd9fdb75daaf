//! What is attached to messages and to finished tasks.

use tabmesh_protocol::{Code, MessageId, limits, reply::Attachment};
use tabmesh_sync::{
    self as sync, NodeId,
    mail::{Blob, Content, Stored},
    work::Task,
};

use super::{
    consent,
    context::Context,
    error::{Result, refuse},
};

/// Bytes that describe all the attachments of one message.
const MOST_BYTES: usize = 256 << 10;

/// Checks what a request attaches.
pub fn check(cx: &Context, attachments: &[Attachment]) -> Result<()> {
    let bytes = serde_json::to_vec(attachments).map_or(0, |json| json.len());
    if attachments.len() > limits::ATTACHMENTS || bytes > MOST_BYTES {
        let message = format!("a message has at most {} attachments", limits::ATTACHMENTS);
        return refuse(Code::TooLarge, message, "put them in an archive");
    }
    for attachment in attachments {
        if cx.store().blobs().state(&Blob::of(attachment).hash)?.is_none() {
            let message = format!("this node does not have the attachment {:?}", attachment.name);
            let hint = "`import` it again, and pass on all of the reply, with its field `sealed`";
            return refuse(Code::NotFound, message, hint);
        }
    }
    Ok(())
}

/// A task has what came with its finish, from that node. Of two, it has the first that was a
/// success.
pub fn of_task(task: &Task) -> Option<(NodeId, Vec<Attachment>)> {
    let (node, finish) = task.finishes.iter().min_by_key(|(_, finish)| finish.failed)?;
    Some((*node, finish.attachments.iter().cloned().map(Attachment::from).collect()))
}

/// The message that holds the code of that finish, if it did not attach any.
pub fn work_of_task(task: &Task) -> Option<MessageId> {
    let (_, finish) = task.finishes.iter().min_by_key(|(_, finish)| finish.failed)?;
    finish.work.map(MessageId::from_bits)
}

/// A message's text as its recipient is given it, after lines on whose it is and what is attached.
pub fn text_for_recipient(cx: &Context, stored: &Stored) -> sync::Result<String> {
    let Content { text: body, attachments } = cx.replica.mail().content_of(stored)?;
    let (id, mut text) = (stored.message.id, consent::mark(cx, stored.author));
    if attachments.iter().any(|it| it.code.is_some()) {
        text += &format!(
            "[Code is attached: the fetch tool or `tabmesh checkout {id}` makes a work tree \
            of it, and apply merges it into yours.]\n"
        );
    }
    if attachments.iter().any(|it| it.code.is_none()) {
        text +=
            &format!("[Files are attached: the fetch tool or `tabmesh save {id}` writes them.]\n");
    }
    Ok(text + &body)
}

//! Which attachments a request is about, and which this node has yet to fetch. The drivers
//! move the bytes.

use tabmesh_protocol::{
    Code, Error, MessageId, TaskId,
    reply::Attachment,
    request::{self, Transfers},
};
use tabmesh_sync::{
    self as sync, NodeId,
    mail::{Entry, Party},
    work::Task,
};

use super::{Effect, Fault, Hub, Response, Result, caller::Caller, refuse, requests::Outcome};

/// A peer may ask for a message's attachments just ahead of the message.
const OVERTAKEN: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Debug, Clone)]
pub enum Transfer {
    Import(request::Import),
    /// Do something with the attachments of the message or task with this id.
    Of {
        id: String,
        owner: MessageId,
        attachments: Vec<Attachment>,
        act: Act,
    },
    ServeBlobs,
}

#[derive(Debug, Clone)]
pub enum Act {
    Fetch,
    SendAhead(Vec<NodeId>),
    Save(request::Save),
    CheckOut(request::CheckOut),
}

/// What is attached belongs to one finish of a task, and not to the task.
pub(super) fn finish_owner(task: TaskId, round: u32, by: &Party) -> u64 {
    super::mail::derived_id(&("finish", task, round, by)).bits()
}

impl Hub {
    pub(super) fn serve_transfers(&self, caller: &Caller, request: &Transfers) -> Result<Outcome> {
        let linked = self
            .contacts()
            .into_iter()
            .map(|(peer, _)| peer)
            .filter(|&peer| self.mesh.is_linked(peer));
        let (id, act) = match request {
            Transfers::Import(call) => {
                if let Some(to) = &call.to
                    && self.channel_addressed(to)?.is_none()
                {
                    self.recipient(to, &caller.party)?;
                }
                call.id.as_deref().map(|id| self.attached_to(id)).transpose()?;
                return Ok(Outcome::Done(Response::Transfer(Transfer::Import(call.clone()))));
            }
            Transfers::Blobs(_) => {
                return Ok(Outcome::Done(Response::Transfer(Transfer::ServeBlobs)));
            }
            Transfers::Attachments(call) => return Ok(self.attachments_of(&call.id)?.1.into()),
            Transfers::Fetch(call) => (&call.id, Act::Fetch),
            Transfers::SendAhead(call) => (&call.id, Act::SendAhead(linked.collect())),
            Transfers::Save(call) => (&call.id, Act::Save(call.clone())),
            Transfers::CheckOut(call) => (&call.id, Act::CheckOut(call.clone())),
        };
        let (owner, mut attachments) = match self.attachments_of(id) {
            Err(Fault::Refused(error)) if caller.via.is_some() => {
                return Ok(Outcome::Retry(error, OVERTAKEN));
            }
            found => found?,
        };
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
        Ok(Outcome::Done(Response::Transfer(Transfer::Of {
            id: id.trim().into(),
            owner: MessageId::from_bits(owner),
            attachments,
            act,
        })))
    }

    /// A task has what came with its finish. Of two, it has the first that was a success.
    pub(super) fn task_attachments(&self, task: &Task) -> sync::Result<(u64, Vec<Attachment>)> {
        let finish =
            task.finishes.iter().map(|(_, finish)| finish).min_by_key(|finish| finish.failed);
        let owner =
            finish.map_or(task.id.bits(), |finish| finish_owner(task.id, task.round, &finish.by));
        Ok((owner, self.replica.mail().attachments(owner)?))
    }

    /// What a message or task has, and the id under which that is kept.
    fn attached_to(&self, id: &str) -> Result<(u64, Vec<Attachment>)> {
        match self.find_message(id).map(|stored| stored.message.id.bits()) {
            Ok(bits) => Ok((bits, self.replica.mail().attachments(bits)?)),
            Err(Fault::Refused(error @ Error { code: Code::NotFound, .. })) => {
                Ok(self.task_attachments(&self.find_task(id).map_err(|_| error)?)?)
            }
            Err(fault) => Err(fault),
        }
    }

    fn attachments_of(&self, id: &str) -> Result<(u64, Vec<Attachment>)> {
        let (owner, attachments) = self.attached_to(id)?;
        if attachments.is_empty() {
            return refuse(
                Code::Invalid,
                format!("{id} has nothing attached"),
                "its sender can use `--attach FILE` or `--code`",
            );
        }
        Ok((owner, attachments))
    }

    pub(super) fn attach_to(&mut self, owner: u64, attachments: &[Attachment]) -> sync::Result<()> {
        if attachments.is_empty() {
            return Ok(());
        }
        self.replica.append(Entry::Attach { owner, attachments: attachments.into() })
    }

    /// A message's text as its recipient is given it, after a line on what is attached.
    pub(super) fn letter_text(&self, id: MessageId) -> sync::Result<String> {
        let mail = self.replica.mail();
        let (code, files): (Vec<_>, Vec<_>) =
            mail.attachments(id.bits())?.into_iter().partition(|it| it.code.is_some());
        let mut text = String::new();
        if !code.is_empty() {
            text += &format!(
                "[Code is attached: the fetch tool or `tabmesh checkout {id}` makes a work tree \
                 of it.]\n"
            );
        }
        if !files.is_empty() {
            text += &format!(
                "[Files are attached: the fetch tool or `tabmesh save {id}` writes them.]\n"
            );
        }
        Ok(text + &mail.body(id)?)
    }

    /// Every member fetches every attachment, so that none depends on its sender for long.
    pub(super) fn want(&mut self, Attachment { hash, size, .. }: Attachment) -> sync::Result<()> {
        if self.store().execute("INSERT OR IGNORE INTO wanted VALUES (?, ?)", (&hash, size))? > 0 {
            self.effects.push(Effect::Fetch { hash, size });
        }
        Ok(())
    }

    pub(super) fn recall_wants(&mut self) -> sync::Result<()> {
        let want = "SELECT hash, size FROM wanted";
        let wanted = self
            .store()
            .rows(want, [], |row| Ok(Effect::Fetch { hash: row.get(0)?, size: row.get(1)? }))?;
        self.effects.extend(wanted);
        Ok(())
    }

    pub(super) fn fetched(&self, hash: &str) -> sync::Result<()> {
        self.store().execute("DELETE FROM wanted WHERE hash = ?", [hash]).map(drop)
    }
}

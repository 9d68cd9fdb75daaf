//! A message's text and attachments. They travel beside its record, which holds only their hash, so
//! they can be missing, sealed or erased while the journal still verifies.

use minicbor::{Decode, Encode};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use tabmesh_protocol::{
    MessageId, limits,
    reply::{Attachment, Sealed, Snapshot},
};

use super::{Blob, Mail, Stored, blobs, query::select, search};
use crate::{
    NodeId, Result, Store, ViewChange, codec,
    contents::{self, Slot},
    keys::{self, KeyId, Secret, Vault},
    replica::Projection,
};

/// Random bytes before a content that is not sealed, so that its hash gives no short text away.
const SALT: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Content {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

/// Whether this node can read a message's content.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum Access {
    Open = 0,
    Retracted = 1,
    /// It is sealed, and the key is for others or has yet to come.
    Locked = 2,
    /// It did not come with its record.
    Lacking = 3,
}

#[derive(Encode, Decode)]
#[cbor(map)]
struct Form {
    #[n(0)]
    text: String,
    #[n(1)]
    attachments: Option<Vec<Attached>>,
}

/// An attachment as it is stored. Hashes, keys and commits are in hex.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub struct Attached {
    #[n(0)]
    name: String,
    #[n(1)]
    size: u64,
    #[n(2)]
    hash: String,
    /// With its key. One from format 1 is not sealed.
    #[n(3)]
    sealed: Option<(Blob, String)>,
    #[n(4)]
    code: Option<Code>,
}

#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
struct Code {
    #[n(0)]
    root_commit: String,
    #[n(1)]
    branch: Option<String>,
    #[n(2)]
    head: String,
    #[n(3)]
    work: String,
    #[n(4)]
    changes: Vec<String>,
    #[n(5)]
    changed: usize,
    #[n(6)]
    withheld: Vec<String>,
    #[n(7)]
    base: Option<String>,
    #[n(8)]
    shallow: Option<Vec<String>>,
    #[n(9)]
    is_target: Option<bool>,
}

impl From<Snapshot> for Code {
    fn from(snapshot: Snapshot) -> Self {
        let Snapshot { root_commit, branch, head, work, changes, changed, withheld, base, .. } =
            snapshot;
        let shallow = Some(snapshot.shallow).filter(|commits| !commits.is_empty());
        let is_target = snapshot.is_target.then_some(true);
        Self {
            root_commit,
            branch,
            head,
            work,
            changes,
            changed,
            withheld,
            base,
            shallow,
            is_target,
        }
    }
}

impl From<Code> for Snapshot {
    fn from(code: Code) -> Self {
        let Code { root_commit, branch, head, work, changes, changed, withheld, base, .. } = code;
        let (shallow, is_target) = (code.shallow.unwrap_or_default(), code.is_target == Some(true));
        Self {
            root_commit,
            branch,
            head,
            work,
            changes,
            changed,
            withheld,
            base,
            shallow,
            is_target,
        }
    }
}

impl From<Attachment> for Attached {
    fn from(Attachment { name, size, hash, code, sealed }: Attachment) -> Self {
        let sealed = sealed.map(|Sealed { hash, size, key }| (Blob { hash, size }, key));
        Self { name, size, hash, sealed, code: code.map(Into::into) }
    }
}

impl From<Attached> for Attachment {
    fn from(Attached { name, size, hash, sealed, code }: Attached) -> Self {
        let sealed = sealed.map(|(Blob { hash, size }, key)| Sealed { hash, size, key });
        Self { name, size, hash, code: code.map(Into::into), sealed }
    }
}

impl Content {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), attachments: Vec::new() }
    }

    /// The bytes that travel.
    pub(crate) fn pack(&self, vault: &mut Vault, seal: Option<(&Secret, &[u8])>) -> Vec<u8> {
        let attachments = Vec::from_iter(self.attachments.iter().cloned().map(Attached::from));
        let attachments = (!attachments.is_empty()).then_some(attachments);
        let plain = codec::encode(&Form { text: self.text.clone(), attachments });
        match seal {
            Some((secret, context)) => vault.seal(secret, &plain, context),
            None => [&vault.nonce(&plain)[..SALT], &plain].concat(),
        }
    }

    pub(crate) fn unpack(bytes: &[u8], seal: Option<(&Secret, &[u8])>) -> Option<Self> {
        let Form { text, attachments } = match seal {
            Some((secret, context)) => codec::decode(&secret.open(bytes, context)?),
            None => codec::decode(bytes.get(SALT..)?),
        }?;
        let attachments = Vec::from_iter(attachments.into_iter().flatten().map(Attachment::from));
        (text.len() <= limits::BODY && attachments.len() <= limits::ATTACHMENTS)
            .then_some(Self { text, attachments })
    }

    /// What a seal covers besides the content, so that nobody can send another's as their own.
    pub(crate) fn context(author: NodeId, id: MessageId) -> Vec<u8> {
        codec::encode(&(author, id.bits()))
    }
}

impl Mail<'_> {
    /// Where it cannot be read, its text says why.
    pub fn content_of(self, stored: &Stored) -> Result<Content> {
        Ok(match stored.access {
            Access::Open => read(self.0, stored)?.unwrap_or_else(|| Content::text("(unreadable)")),
            Access::Retracted => Content::text("(retracted)"),
            Access::Locked => Content::text("(sealed: this node has no key to it)"),
            Access::Lacking => Content::text("(its text has not reached this node)"),
        })
    }

    pub fn content(self, id: MessageId) -> Result<Content> {
        self.get(id)?.map_or_else(|| Ok(Content::text("(pruned)")), |it| self.content_of(&it))
    }

    pub fn body(self, id: MessageId) -> Result<String> {
        Ok(self.content(id)?.text)
    }

    /// The rows of records that came without some content, after `row`, in order. Those that are
    /// `urgent` hold direct mail which has yet to be delivered.
    pub(crate) fn lacking(self, urgent: bool, mut row: i64, limit: usize) -> Result<Vec<i64>> {
        let sql = match urgent {
            true => {
                "SELECT slot FROM messages INDEXED BY urgent
                     WHERE access = 3 AND kind < 6 AND stage < 4 AND slot >= ? ORDER BY slot"
            }
            false => {
                "SELECT slot FROM messages INDEXED BY lacking
                      WHERE access = 3 AND slot >= ? ORDER BY slot"
            }
        };
        let mut rows = Vec::new();
        while rows.len() < limit
            && let Some(slot) =
                self.0.row(sql, [Slot::new(row + 1, 0)], |it| it.get::<_, Slot>(0))?
        {
            row = slot.record();
            rows.push(row);
        }
        Ok(rows)
    }

    pub(crate) fn last_lacking(self) -> Result<i64> {
        let sql =
            "SELECT slot FROM messages INDEXED BY lacking WHERE access = 3 ORDER BY slot DESC";
        Ok(self.0.row(sql, [], |row| row.get(0))?.map_or(0, Slot::record))
    }
}

fn read(store: &Store, stored: &Stored) -> Result<Option<Content>> {
    let secret = stored.key.map(|key| keys::secret(store, key)).transpose()?.flatten();
    let context = Content::context(stored.author, stored.message.id);
    let seal = secret.as_ref().map(|secret| (secret, &context[..]));
    Ok(contents::get(store, stored.slot)?.and_then(|bytes| Content::unpack(&bytes, seal)))
}

/// Of a content that this node holds.
pub(super) fn access(store: &Store, key: Option<KeyId>) -> Result<Access> {
    let is_locked = key.map_or(Ok(false), |key| keys::secret(store, key).map(|it| it.is_none()))?;
    Ok(if is_locked { Access::Locked } else { Access::Open })
}

/// This node has just learnt a key.
pub(crate) fn unlock(views: &mut Projection, key: KeyId) -> Result<()> {
    let sql = select!("INDEXED BY locked WHERE access = 2 AND key = ? LIMIT 1");
    while let Some(stored) = views.store.row(sql, [key.0], Stored::read)? {
        set_access(views, stored, Access::Open)?;
    }
    Ok(())
}

/// Takes a content that has come after its record, unless the message has been erased meanwhile.
pub(crate) fn fill(views: &mut Projection, slot: Slot, bytes: &[u8]) -> Result<()> {
    let sql = select!("INDEXED BY lacking WHERE access = 3 AND slot = ?");
    let Some(stored) = views.store.row(sql, [slot], Stored::read)? else { return Ok(()) };
    contents::put(views.store, slot, bytes)?;
    let access = access(views.store, stored.key)?;
    set_access(views, stored, access)
}

fn set_access(views: &mut Projection, stored: Stored, access: Access) -> Result<()> {
    let (id, stored) = (stored.message.id, Stored { access, ..stored });
    views.store.execute("UPDATE messages SET access = ? WHERE id = ?", (access, id.bits()))?;
    if access == Access::Open {
        let content = Mail(views.store).content_of(&stored)?;
        search::add_late(views.store, stored.arrival, &content.text)?;
        views.changes.push(ViewChange::Message { message: stored.message, stage: stored.stage });
        blobs::attach(views, id.bits(), content.attachments.iter().map(Blob::of))?;
    }
    Ok(())
}

/// Takes a message's content off the disk, with all that was derived from it.
pub(super) fn erase(views: &mut Projection, stored: &Stored) -> Result<()> {
    let (store, id) = (views.store, stored.message.id);
    store.execute("UPDATE messages SET access = 1 WHERE id = ?", [id.bits()])?;
    let sql = "DELETE FROM twins WHERE id = ? RETURNING slot, arrival";
    let twins = store.rows(sql, [id.bits()], |row| <(Slot, Option<u64>)>::try_from(row))?;
    for (slot, arrival) in twins.into_iter().chain([(stored.slot, Some(stored.arrival))]) {
        contents::erase(store, slot)?;
        arrival.map_or(Ok(()), |arrival| search::forget(store, arrival))?;
    }
    let blobs = blobs::detach(store, id.bits())?;
    views.changes.push(ViewChange::Retracted { message: stored.message.clone(), blobs });
    Ok(())
}

impl ToSql for Access {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        (*self as u8).to_sql(slot)
    }
}

impl FromSql for Access {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let all = [Self::Open, Self::Retracted, Self::Locked, Self::Lacking];
        all.get(usize::column_result(value)?).copied().ok_or(FromSqlError::InvalidType)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(256))]

        #[test]
        fn a_content_reads_back_whole_and_is_refused_when_cut(text: String, is_sealed: bool) {
            let mut vault = Vault::new(&[1; 32], 0);
            let (secret, content) = (vault.fresh_secret(), Content::text(text));
            let seal = is_sealed.then_some((&secret, &b"context"[..]));
            let bytes = content.pack(&mut vault, seal);
            prop_assert_ne!(&bytes, &content.pack(&mut vault, seal));
            prop_assert!((0..bytes.len()).all(|cut| Content::unpack(&bytes[..cut], seal).is_none()));
            prop_assert_eq!(Content::unpack(&bytes, seal), Some(content));
        }
    }
}

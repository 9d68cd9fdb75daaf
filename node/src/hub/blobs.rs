//! Which attachments' files this node keeps. The drivers move the bytes.
//!
//! It keeps for good what it can read. It carries the sealed files of others while a recipient
//! lacks them, within a quota, so that two machines need never be online together.

use tabmesh_protocol::MessageId;
use tabmesh_sync::{
    self as sync, Local, NodeId,
    mail::{Access, Blob, BlobState, Entry, Party, Stored},
};

use super::{
    context::Context,
    io::{Effect, Erasure, Want},
};

/// Bytes carried for others.
const QUOTA: u64 = 2 << 30;
/// They have been asked for, and must be again after a crash.
const ERASING: Local<Vec<Erasure>> = Local::new("erasing");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    None,
    Carry,
    Keep,
}

/// Takes up what the node's last run left.
pub fn resume(cx: &mut Context) -> sync::Result<()> {
    let blobs = cx.store().blobs();
    let (wanted, held) = (blobs.all(BlobState::Wanted)?, blobs.all(BlobState::Held)?);
    ERASING.get_or_default(cx.store())?.into_iter().for_each(|it| cx.effect(Effect::Erase(it)));
    for (blob, is_carried) in wanted {
        cx.effect(Effect::Fetch(Want { blob, is_carried }));
    }
    if !held.is_empty() {
        cx.effect(Effect::CheckBlobs(held.into_iter().map(|(blob, _)| blob).collect()));
    }
    Ok(())
}

/// Something has changed about the message or task with these bits.
pub fn review(cx: &mut Context, owner: u64) -> sync::Result<()> {
    let mut has_freed = false;
    for blob in cx.store().blobs().of(owner)? {
        has_freed |= plan(cx, blob)?;
    }
    if has_freed {
        review_carried(cx)?;
    }
    say_if_fetched(cx, MessageId::from_bits(owner))
}

/// For when there may be room for more, or those who lack them may have changed.
pub fn review_carried(cx: &mut Context) -> sync::Result<()> {
    let mut carried = cx.store().blobs().carried()?;
    carried.sort_by_key(|&(_, is_deferred)| is_deferred);
    carried.into_iter().try_for_each(|(blob, _)| plan(cx, blob).map(drop))
}

pub fn handle_imported(cx: &Context, blobs: &[Blob]) -> sync::Result<()> {
    blobs.iter().try_for_each(|blob| cx.store().blobs().set(blob, BlobState::Held, false))
}

pub fn handle_fetched(cx: &mut Context, hash: String) -> sync::Result<()> {
    if !cx.store().blobs().mark_held(&hash)? {
        return erase(cx, Erasure { blobs: vec![hash], saved: None });
    }
    let owners = cx.store().blobs().owners(&hash)?;
    owners.into_iter().try_for_each(|owner| say_if_fetched(cx, MessageId::from_bits(owner)))
}

pub fn handle_lost(cx: &mut Context, blob: Blob) -> sync::Result<()> {
    if let Some((BlobState::Held, is_carried)) = cx.store().blobs().state(&blob.hash)? {
        cx.store().blobs().set(&blob, BlobState::Wanted, is_carried)?;
        cx.effect(Effect::Fetch(Want { blob, is_carried }));
    }
    Ok(())
}

pub fn erase(cx: &mut Context, erasure: Erasure) -> sync::Result<()> {
    if erasure == Erasure::default() {
        return Ok(());
    }
    let mut erasing = ERASING.get_or_default(cx.store())?;
    erasing.push(erasure.clone());
    cx.effect(Effect::Erase(erasure));
    ERASING.set(cx.store(), &erasing)
}

/// Those that nothing has attached, as after pruning or leaving a mesh.
pub fn erase_orphans(cx: &mut Context) -> sync::Result<()> {
    erase(cx, Erasure { blobs: cx.store().blobs().forget_orphans()?, saved: None })
}

pub fn handle_erased(cx: &Context, erasure: &Erasure) -> sync::Result<()> {
    let mut erasing = ERASING.get_or_default(cx.store())?;
    erasing.retain(|it| it != erasure);
    ERASING.set(cx.store(), &erasing)
}

/// Returns whether it is carried no more.
fn plan(cx: &mut Context, blob: Blob) -> sync::Result<bool> {
    let (blobs, need) = (cx.store().blobs(), need(cx, &blob)?);
    let (known, is_carried) = (blobs.state(&blob.hash)?, need == Need::Carry);
    let state = match (need, known) {
        // What has been kept once stays until its message is retracted or pruned.
        (_, Some((_, false))) | (Need::None, None) => return Ok(false),
        (Need::None, Some(_)) => {
            blobs.forget(&blob.hash)?;
            return erase(cx, Erasure { blobs: vec![blob.hash], saved: None }).map(|()| true);
        }
        (_, Some((state @ (BlobState::Held | BlobState::Wanted), _))) => state,
        (Need::Carry, _) if carried_bytes(cx)? + blob.size > QUOTA => BlobState::Deferred,
        _ => BlobState::Wanted,
    };
    if known != Some((state, is_carried)) {
        blobs.set(&blob, state, is_carried)?;
        if state == BlobState::Wanted {
            cx.effect(Effect::Fetch(Want { blob, is_carried }));
        }
    }
    Ok(false)
}

fn carried_bytes(cx: &Context) -> sync::Result<u64> {
    let carried = cx.store().blobs().carried()?;
    Ok(carried.iter().filter(|(_, is_deferred)| !is_deferred).map(|(blob, _)| blob.size).sum())
}

fn need(cx: &Context, blob: &Blob) -> sync::Result<Need> {
    let mut need = Need::None;
    for owner in cx.store().blobs().owners(&blob.hash)? {
        need = need.max(match cx.replica.mail().get(MessageId::from_bits(owner))? {
            // Until its sender is accepted, it gets no more room than a stranger's would.
            Some(stored) if stored.access == Access::Open && stored.is_gated => Need::Carry,
            Some(stored) if stored.access != Access::Open => {
                if is_lacked(cx, &stored)? {
                    Need::Carry
                } else {
                    Need::None
                }
            }
            _ => Need::Keep,
        });
    }
    Ok(need)
}

/// Whether some machine on which a message is to be read has yet to fetch its files.
fn is_lacked(cx: &Context, stored: &Stored) -> sync::Result<bool> {
    let (holders, members) = (cx.store().blobs().holders(stored.message.id)?, cx.replica.members());
    let lacks =
        |node: NodeId| node != stored.author && !holders.contains(&node) && members.contains(node);
    if let Party::Agent(agent) = stored.message.to {
        return Ok(cx
            .replica
            .agents()
            .get(agent)
            .is_none_or(|it| !it.is_forgotten() && lacks(it.host)));
    }
    let readers = cx.replica.readers(&stored.message.to)?.unwrap_or_default();
    Ok(members.current().any(|member| readers.contains(&member.person) && lacks(member.id)))
}

/// Tells the carriers of a sealed message that this reader has all its files.
fn say_if_fetched(cx: &mut Context, id: MessageId) -> sync::Result<()> {
    let blobs = cx.store().blobs();
    let is_readers =
        |it: &Stored| it.is_sealed() && it.access == Access::Open && it.author != cx.me();
    let mut is_due = cx.replica.mail().get(id)?.as_ref().is_some_and(is_readers)
        && !blobs.holders(id)?.contains(&cx.me());
    let files = blobs.of(id.bits())?;
    for blob in &files {
        is_due &= matches!(blobs.state(&blob.hash)?, Some((BlobState::Held, _)));
    }
    if is_due && !files.is_empty() { cx.replica.append(Entry::Fetched { id }) } else { Ok(()) }
}

//! Folding envelopes into the views.

use rusqlite::params;
use tabmesh_protocol::{MessageId, reply::Kind};

use super::{
    Access, Blob, ChannelId, Envelope, Mail, Message, Party, Stage, Stored, blobs, consent,
    content, marks, search,
};
use crate::{
    Result, Store, ViewChange,
    codec::plain::Plain,
    contents,
    documents::{Document, Fields},
    replica::{Projection, Source},
    store::fits,
};

pub(crate) fn project(views: &mut Projection, source: &Source, envelope: &Envelope) -> Result<()> {
    let Some(message) = envelope.message(source.author).filter(is_sound) else { return Ok(()) };
    // Format 1 let a node speak as any agent, but never as another person.
    let is_for_a_person = matches!(message.from, Party::Operator(_)) && !source.lane.is_local();
    if (!source.is_trusted || is_for_a_person) && !may_send(views, source, &message)? {
        return views.park(source, None, true);
    }
    // An answer that has been pruned has still settled its question.
    let is_inserted = insert(views, source, envelope, message.clone())?.is_some();
    if is_inserted || Mail(views.store).is_pruned(message.id)? {
        marks::project_answer(views, source, &message)?;
        consent::review(views, message.id, &message.to)?;
    }
    Ok(())
}

fn is_sound(message: &Message) -> bool {
    let is_shared = |party: &Party| matches!(party, Party::Channel(_) | Party::Persona(_));
    (message.kind == Kind::Notice) == (message.from == Party::Mesh)
        && (message.kind == Kind::Post) == is_shared(&message.to)
        && !is_shared(&message.from)
        && fits([message.sent_at, message.term.0])
}

/// A private channel takes the posts of all who have ever read it, since a post cannot be shown to
/// have come before or after its author was dropped.
fn may_send(views: &Projection, source: &Source, message: &Message) -> Result<bool> {
    let (roster, author) = (views.roster, source.author);
    if message.from != Party::Mesh && !roster.speaks_for(author, &message.from) {
        return Ok(false);
    }
    let Party::Channel(id @ ChannelId { maker: Some(maker), .. }) = &message.to else {
        return Ok(true);
    };
    let fields = Fields::read(views.store, &Document::Channel(id.clone()), roster.person(*maker))?;
    let readers = fields.under(ChannelId::READER).filter_map(|(_, node)| node.parse().ok());
    Ok(readers.chain([*maker]).any(|reader| roster.person(reader) == roster.person(author)))
}

/// Returns the message, unless another has its id or it has been pruned.
fn insert(
    views: &mut Projection,
    source: &Source,
    envelope: &Envelope,
    message: Message,
) -> Result<Option<Stored>> {
    let (store, id) = (views.store, message.id);
    let mut new = Stored {
        message,
        stage: Stage::Queued,
        settled: false,
        clock: source.clock,
        author: source.author,
        arrival: Mail(store).last_arrival()? + 1,
        access: Access::Lacking,
        is_gated: false,
        is_answer: false,
        is_proven: envelope.seed.is_some(),
        is_local: source.lane.is_local(),
        slot: source.slot,
        key: envelope.key,
    };
    let twin = Mail(store).get(id)?;
    match &twin {
        Some(twin) if twin.slot == new.slot => return Ok(Some(twin.clone())),
        Some(twin) if !replace(views, twin, &mut new)? => return Ok(None),
        None if Mail(store).is_pruned(id)? => {
            return contents::erase(store, new.slot).map(|()| None);
        }
        _ => {}
    }
    let held = contents::get(store, new.slot)?;
    new.access = match new.access {
        Access::Retracted => contents::erase(store, new.slot).map(|()| Access::Retracted)?,
        _ if held.is_some() => content::access(store, new.key)?,
        _ => Access::Lacking,
    };
    if let Some(arrivals) = &mut views.due.arrivals {
        new.arrival = arrivals.number(store, id)?;
    }
    write_row(store, &new)?;
    tally(store, &new, 1)?;

    let mut attached = envelope.blobs.clone().unwrap_or_default();
    match new.access {
        Access::Open => {
            attached.extend(Mail(store).content_of(&new)?.attachments.iter().map(Blob::of));
            attached.sort();
            attached.dedup();
            let change = ViewChange::Message { message: new.message.clone(), stage: new.stage };
            let is_shown =
                |it: Stored| it.access == Access::Open && it.message.from == new.message.from;
            views.changes.extend((!twin.is_some_and(is_shown)).then_some(change));
        }
        Access::Retracted => attached.clear(),
        Access::Locked | Access::Lacking => {
            views.changes.push(ViewChange::Envelope { id, to: new.message.to.clone() })
        }
    }
    if new.access == Access::Lacking && source.item.content.is_some() {
        views.due.last_lacking = views.due.last_lacking.max(new.slot.record());
    }
    blobs::attach(views, id.bits(), attached)?;
    if views.due.arrivals.is_none() {
        search::keep_up(store, new.arrival)?;
    }
    // Only now, and not each time that a parked reply is tried again: two that answered each other
    // would wake each other for ever.
    views.wake(id)?;
    Ok(Some(new))
}

/// Decides between two entries with one id. If the new one wins, the old one's row is removed, and
/// what was said of it carries over if it was the same person's.
fn replace(views: &Projection, old: &Stored, new: &mut Stored) -> Result<bool> {
    let (store, roster, id) = (views.store, views.roster, old.message.id.bits());
    let is_notice = |it: &Stored| it.is_proven && it.message.from == Party::Mesh;
    let is_same = old.is_local
        || new.is_local
        || roster.person(old.author) == roster.person(new.author)
        || is_notice(old) && is_notice(new) && old.message.to == new.message.to;
    let rank = |it: &Stored| {
        let is_recipients = is_notice(it) && roster.speaks_for(it.author, &it.message.to);
        (!it.is_local, !it.is_proven, !is_recipients, it.clock, it.author, it.message.sent_at)
    };
    // Nobody displaces another person's message but by proving that its id is not theirs.
    let wins = if is_same { rank(new) < rank(old) } else { new.is_proven && !old.is_proven };
    let sql = "INSERT OR IGNORE INTO twins VALUES (?, ?, ?)";
    if !wins {
        match old.access {
            Access::Retracted => contents::erase(store, new.slot)?,
            _ => store.execute(sql, (id, new.slot, None::<u64>)).map(drop)?,
        }
        return Ok(false);
    }
    store.execute(sql, (id, old.slot, old.arrival))?;
    store.execute("DELETE FROM messages WHERE id = ?", [id])?;
    tally(store, old, -1)?;
    if is_same {
        (new.stage, new.settled) = (old.stage, old.settled);
        new.access = if old.access == Access::Retracted { old.access } else { new.access };
    }
    Ok(true)
}

fn write_row(store: &Store, stored: &Stored) -> Result<()> {
    let Stored { message, stage, settled, clock, author, arrival, access, slot, .. } = stored;
    let Message { id, kind, from, to, re, depth, term, follows, sent_at } = message;
    let (code, re, key) = (kind.form(), re.map(MessageId::bits), stored.key.map(|key| key.0));
    let from = Some(from).filter(|it| *kind != Kind::Post || **it != Party::Operator(*author));
    let sql = "INSERT INTO messages
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0)";
    let (id, proven, local) = (id.bits(), stored.is_proven, stored.is_local);
    let row = params![
        arrival, id, stage, settled, clock, author, code, from, to, re, depth, term.0, follows,
        sent_at, slot, key, access, proven, local
    ];
    store.execute(sql, row).map(drop)
}

/// Counts a message in or out, if it is unread.
pub(super) fn tally(store: &Store, stored: &Stored, change: i64) -> Result<()> {
    let Message { ref to, kind, .. } = stored.message;
    if kind == Kind::Post || stored.stage == Stage::Received || stored.is_gated {
        return Ok(());
    }
    let sql = "INSERT INTO tallies VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET unread = unread + ?3";
    store.execute(sql, (to, kind.form(), change))?;
    if change < 0 {
        let sql = "DELETE FROM tallies WHERE recipient = ? AND kind = ? AND unread = 0";
        store.execute(sql, (to, kind.form()))?;
    }
    Ok(())
}

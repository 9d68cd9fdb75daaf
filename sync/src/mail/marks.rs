//! Folding in what is said of messages. Stages only rise, and a settled question stays settled, so
//! the order does not matter. Who may say it depends on the message, so it waits for that.

use tabmesh_protocol::{MessageId, reply::Kind};

use super::{Access, Entry, Mail, Message, Party, Stage, Stored, consent, content, project::tally};
use crate::{
    Result, ViewChange,
    replica::{Projection, Source},
    store::fits,
};

pub(crate) fn project(views: &mut Projection, source: &Source, entry: Entry) -> Result<()> {
    let (store, roster, author) = (views.store, views.roster, source.author);
    let acts_for = |party: &Party| roster.speaks_for(author, party);
    match entry {
        Entry::Receipt { id, stage } => {
            let found = find(views, source, id, |it| Ok(acts_for(&it.message.to)))?;
            found.map_or(Ok(()), |stored| advance(views, stored, stage))
        }
        Entry::Resolve { id } => {
            let may = |it: &Stored| Ok(acts_for(&it.message.to) || acts_for(&it.message.from));
            find(views, source, id, may)?.map_or(Ok(()), |stored| settle(views, &stored))
        }
        // What this node has made of it outside the store is still to be erased.
        Entry::Retract { id } if Mail(store).is_pruned(id)? => {
            if let Some((writer, message)) = Mail(store).envelope(id)?
                && Mail(store).may_retract(roster, author, writer, &message)?
            {
                views.changes.push(ViewChange::Retracted { message, blobs: Vec::new() });
            }
            Ok(())
        }
        Entry::Retract { id } => {
            let may = |it: &Stored| Mail(store).may_retract(roster, author, it.author, &it.message);
            let Some(stored) = find(views, source, id, may)? else {
                return await_original(views, source, id);
            };
            if stored.access != Access::Retracted {
                content::erase(views, &stored)?;
            }
            settle(views, &stored)?;
            consent::review(views, id, &stored.message.to)
        }
        Entry::Seen { ref reader, .. } if !source.is_trusted && !acts_for(reader) => {
            views.park(source, None, true)
        }
        Entry::Seen { reader, channel, author, clock } if fits([clock]) => {
            let sql = "INSERT INTO seen VALUES (?1, ?2, ?3, ?4)
                       ON CONFLICT DO UPDATE SET clock = max(clock, ?4)";
            store.execute(sql, (reader, channel, author, clock)).map(drop)
        }
        Entry::Seen { .. } => Ok(()),
        Entry::Fetched { id } => {
            views.changes.push(ViewChange::Blobs(id.bits()));
            store
                .execute("INSERT OR IGNORE INTO fetched VALUES (?, ?)", (id.bits(), author))
                .map(drop)
        }
        Entry::Inquiry { id, stage, settled } => {
            views.changes.push(ViewChange::Inquiry { id, stage, settled });
            Ok(())
        }
    }
}

/// A reply settles a question only if it comes from whoever was asked, and goes to whoever asked. A
/// notice about a question is tied to it in the same way.
pub(super) fn project_answer(
    views: &mut Projection,
    source: &Source,
    answer: &Message,
) -> Result<()> {
    let Message { id, kind, re, ref to, .. } = *answer;
    let Some(re) = re.filter(|_| matches!(kind, Kind::Reply | Kind::Decline | Kind::Notice)) else {
        return Ok(());
    };
    let roster = views.roster;
    let may = |it: &Stored| Ok(roster.speaks_for(source.author, &it.message.to));
    let Some(question) = find(views, source, re, may)?.filter(|it| it.message.from == *to) else {
        return Ok(());
    };
    // An answer that was kept on leaving is taken on trust only if its question was kept too.
    if source.lane.is_local() && !question.is_local && !may(&question)? {
        return views.park(source, Some(re), true);
    }
    views.store.execute("UPDATE messages SET answers = 1 WHERE id = ?", [id.bits()])?;
    if kind == Kind::Notice { Ok(()) } else { settle(views, &question) }
}

/// An owner's right to retract a mention shows only once its post is here, which is in another lane.
fn await_original(views: &Projection, source: &Source, id: MessageId) -> Result<()> {
    let mail = Mail(views.store);
    match mail.get(id)?.filter(|it| it.message.is_repeat()).and_then(|it| it.message.re) {
        Some(original) if mail.get(original)?.is_none() => views.park(source, Some(original), true),
        _ => Ok(()),
    }
}

/// The message that an entry is about, if it is here and the author `may`. If not, it is parked.
fn find(
    views: &mut Projection,
    source: &Source,
    id: MessageId,
    may: impl Fn(&Stored) -> Result<bool>,
) -> Result<Option<Stored>> {
    let mail = Mail(views.store);
    match mail.get(id)? {
        // The parties of mail from another mesh are unknown in this one.
        Some(it)
            if source.is_trusted
                || it.is_local && source.author == views.roster.me
                || may(&it)? =>
        {
            // Another message may yet prove that the id is its own, and be the one that was meant.
            if !it.is_proven && !it.is_local {
                views.park(source, Some(id), false)?;
            }
            return Ok(Some(it));
        }
        None if mail.is_pruned(id)? => {}
        found => views.park(source, Some(id), found.is_some())?,
    }
    Ok(None)
}

fn advance(views: &mut Projection, stored: Stored, stage: Stage) -> Result<()> {
    let (id, was) = (stored.message.id, stored.stage);
    if stage <= was {
        return Ok(());
    }
    views.store.execute("UPDATE messages SET stage = ? WHERE id = ?", (stage, id.bits()))?;
    if stage == Stage::Received {
        tally(views.store, &stored, -1)?;
    }
    if stored.is_gated {
        consent::review(views, id, &stored.message.to)?;
    }
    views.changes.push(ViewChange::Stage { id, to: stored.message.to, was, stage });
    Ok(())
}

fn settle(views: &mut Projection, stored: &Stored) -> Result<()> {
    let Message { id, ref to, .. } = stored.message;
    if !stored.settled {
        views.store.execute("UPDATE messages SET settled = 1 WHERE id = ?", [id.bits()])?;
        views.changes.push(ViewChange::Settled { id, to: to.clone() });
    }
    Ok(())
}

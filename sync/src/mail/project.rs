//! Folding entries into the views. The result depends on the set of entries alone: stages
//! only rise, a settled question stays settled, and of two messages with one id the
//! earlier stands.

use rusqlite::params;
use tabmesh_protocol::{MessageId, limits, reply::Kind};

use super::{Entry, Mail, Message, Party, Stage, Stored, attachments, entry::kind, search};
use crate::{News, NodeId, Result, Store, store::fits};

pub(crate) fn project(
    store: &Store,
    author: NodeId,
    clock: u64,
    entry: Entry,
    news: &mut Vec<News>,
) -> Result<()> {
    match entry {
        Entry::Message { message, body } if is_sound(author, clock, &message, &body) => {
            let answered =
                message.re.filter(|_| matches!(message.kind, Kind::Reply | Kind::Decline));
            insert(store, author, clock, message, &body, news)?;
            answered.map_or(Ok(()), |id| mark(store, id, Stage::Queued, true, news))
        }

        Entry::Receipt { id, stage } => mark(store, id, stage, false, news),
        Entry::Resolve { id } => mark(store, id, Stage::Queued, true, news),
        Entry::Retract { id } => {
            if store.execute("INSERT OR IGNORE INTO retracted VALUES (?)", [id.bits()])? > 0 {
                news.push(News::Retracted(id));
            }
            mark(store, id, Stage::Queued, true, news)
        }
        Entry::Attach { owner, attachments } => {
            attachments::project(store, owner, attachments, news)
        }
        Entry::Seen { reader, channel, author, clock } if fits([clock]) => {
            let sql = "INSERT INTO seen VALUES (?1, ?2, ?3, ?4)
                       ON CONFLICT DO UPDATE SET clock = max(clock, ?4)";
            store.execute(sql, (reader, channel, author.0, clock)).map(drop)
        }
        Entry::Message { .. } | Entry::Seen { .. } => Ok(()),
    }
}

fn is_sound(author: NodeId, clock: u64, message: &Message, body: &str) -> bool {
    let may_speak = match message.from {
        Party::Agent(_) => message.kind != Kind::Notice,
        Party::Operator(node) => message.kind != Kind::Notice && node == author,
        Party::Mesh => message.kind == Kind::Notice,
        Party::Channel(_) | Party::Persona(_) => false,
    };
    may_speak
        && (message.kind == Kind::Post)
            == matches!(message.to, Party::Channel(_) | Party::Persona(_))
        && body.len() <= limits::BODY
        && fits([clock, message.sent_at, message.term.0])
}

fn insert(
    store: &Store,
    author: NodeId,
    clock: u64,
    message: Message,
    body: &str,
    news: &mut Vec<News>,
) -> Result<()> {
    let id = message.id.bits();
    let (mut arrival, twin) = (None, Mail(store).get(message.id)?);
    let (stage, settled) = match &twin {
        Some(twin)
            if (twin.clock, twin.author, twin.message.sent_at)
                <= (clock, author, message.sent_at) =>
        {
            return Ok(());
        }
        Some(twin) => {
            // The twin's words stay in the search index, so its number must not be used again.
            arrival = Some(Mail(store).last_arrival()? + 1);
            store.execute("DELETE FROM messages WHERE id = ?", [id])?;
            if twin.stage < Stage::Received {
                tally(store, &twin.message.to, twin.message.kind, -1)?;
            }
            (twin.stage, twin.settled)
        }
        None => {
            let sql = "SELECT stage, settled FROM early WHERE id = ?";
            let early = store.row(sql, [id], |row| row.try_into())?;
            if early.is_some() {
                store.execute("DELETE FROM early WHERE id = ?", [id])?;
            }
            early.unwrap_or((Stage::Queued, false))
        }
    };
    let Message { kind, ref from, ref to, re, depth, term, ref follows, sent_at, .. } = message;
    let (code, re) = (kind::code(kind), re.map(MessageId::bits));
    store.execute(
        "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            arrival, id, stage, settled, clock, author.0, code, from, to, re, depth, term.0,
            follows, sent_at, body
        ],
    )?;
    search::keep_up(store, store.connection().last_insert_rowid())?;
    if stage < Stage::Received {
        tally(store, to, kind, 1)?;
    }
    if twin.is_none() {
        news.push(News::Message { message, stage });
    }
    Ok(())
}

fn tally(store: &Store, to: &Party, kind: Kind, change: i64) -> Result<()> {
    if kind == Kind::Post {
        return Ok(());
    }
    let key = kind::code(kind);
    let sql = "INSERT INTO tallies VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET unread = unread + ?3";
    store.execute(sql, (to, key, change))?;
    if change < 0 {
        let sql = "DELETE FROM tallies WHERE recipient = ? AND kind = ? AND unread = 0";
        store.execute(sql, (to, key))?;
    }
    Ok(())
}

fn mark(
    store: &Store,
    id: MessageId,
    stage: Stage,
    settle: bool,
    news: &mut Vec<News>,
) -> Result<()> {
    let Some(Stored { stage: was, settled, message: Message { to, kind, .. }, .. }) =
        Mail(store).get(id)?
    else {
        let sql = "INSERT INTO early VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET stage = max(stage, ?2), settled = max(settled, ?3)";
        return store.execute(sql, (id.bits(), stage, settle)).map(drop);
    };
    if stage > was {
        store.execute("UPDATE messages SET stage = ? WHERE id = ?", (stage, id.bits()))?;
        if stage == Stage::Received {
            tally(store, &to, kind, -1)?;
        }
        news.push(News::Stage { id, to, was, stage });
    } else if settle && !settled {
        store.execute("UPDATE messages SET settled = 1 WHERE id = ?", [id.bits()])?;
        news.push(News::Settled { id, to });
    }
    Ok(())
}

//! Folding entries into the views. The result depends on the set of entries alone: stages
//! only rise, a settled question stays settled, and of two messages with one id the
//! earlier stands.

use rusqlite::params;
use tabmesh_protocol::{MessageId, limits, reply::Kind};

use super::{Entry, Message, Party, Stage, attachments, entry::kind, search};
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
            store.execute("INSERT OR IGNORE INTO retracted VALUES (?)", [id.bits()])?;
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
    let sql = "SELECT stage, settled, clock, author FROM messages WHERE id = ?";
    let twin: Option<(Stage, bool, u64, [u8; 32])> = store.row(sql, [id], |row| row.try_into())?;
    let (stage, settled) = match twin {
        Some((_, _, its_clock, its_author)) if (its_clock, its_author) <= (clock, author.0) => {
            return Ok(());
        }
        Some((stage, settled, ..)) => {
            search::forget(store, id)?;
            store.execute("DELETE FROM messages WHERE id = ?", [id])?;
            (stage, settled)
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
    let Message { kind, ref from, ref to, re, depth, term, follows, sent_at, .. } = message;
    let (kind, re) = (kind::code(kind), re.map(MessageId::bits));
    store.execute(
        "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            id, stage, settled, clock, author.0, kind, from, to, re, depth, term.0, follows,
            sent_at, body
        ],
    )?;
    search::keep_up(store)?;
    if twin.is_none() {
        news.push(News::Message { message, stage });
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
    let sql = "SELECT stage, settled, recipient FROM messages WHERE id = ?";
    let Some((was, settled, to)): Option<(Stage, bool, Party)> =
        store.row(sql, [id.bits()], |row| row.try_into())?
    else {
        let sql = "INSERT INTO early VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET stage = max(stage, ?2), settled = max(settled, ?3)";
        return store.execute(sql, (id.bits(), stage, settle)).map(drop);
    };
    if stage > was {
        store.execute("UPDATE messages SET stage = ? WHERE id = ?", (stage, id.bits()))?;
        news.push(News::Stage { id, to, was, stage });
    } else if settle && !settled {
        store.execute("UPDATE messages SET settled = 1 WHERE id = ?", [id.bits()])?;
        news.push(News::Settled { id, to });
    }
    Ok(())
}

//! The full-text index. It trails the messages by up to a batch, so that a commit on the way
//! to a terminal seldom pays for it, and catches up before each search.
//!
//! It is kept in shards, by `arrival`. A word that FTS5 has deleted can linger in a page, so a
//! message is erased by dropping its whole shard, which is built again when it is next needed.

use super::{Access, Mail, Party, Stored, query::select, words};
use crate::{Result, Store};

const BATCH: u64 = 128;
const SHARD: u64 = 128 * BATCH;

fn shard_of(arrival: u64) -> u64 {
    arrival.saturating_sub(1) / SHARD
}

/// The last arrival that a shard has looked at, if it exists.
fn indexed(store: &Store, shard: u64) -> Result<Option<u64>> {
    store.row("SELECT arrival FROM indexed WHERE shard = ?", [shard], |row| row.get(0))
}

pub(super) fn keep_up(store: &Store, arrival: u64) -> Result<()> {
    if arrival.is_multiple_of(BATCH) { fill(store, shard_of(arrival)).map(drop) } else { Ok(()) }
}

pub(crate) fn catch_up(store: &Store) -> Result<()> {
    (0..=shard_of(Mail(store).last_arrival()?)).try_for_each(|shard| fill(store, shard).map(drop))
}

/// Brings a shard up to date, and returns whether it exists.
fn fill(store: &Store, shard: u64) -> Result<bool> {
    let indexed = indexed(store, shard)?;
    let range = (indexed.unwrap_or(shard * SHARD), (shard + 1) * SHARD);
    if !store.exists("SELECT 1 FROM messages WHERE arrival > ? AND arrival <= ?", range)? {
        return Ok(indexed.is_some());
    }
    if indexed.is_none() {
        // Each shard that has been written keeps its buffers until the schema is read afresh.
        store.connection().flush_prepared_statement_cache();
        store.connection().execute_batch("PRAGMA writable_schema = RESET")?;
        let sql = format!(
            "CREATE VIRTUAL TABLE words_{shard}
             USING fts5 (body, content = '', columnsize = 0, tokenize = 'ascii')"
        );
        store.connection().execute_batch(&sql)?;
    }
    let mut last = range.0;
    store.scan(select!("WHERE arrival > ? AND arrival <= ? ORDER BY arrival"), range, |row| {
        let stored = Stored::read(row)?;
        last = stored.arrival;
        if stored.access == Access::Open {
            add(store, last, &Mail(store).content_of(&stored)?.text)?;
        }
        Ok(true)
    })?;
    store.execute("INSERT OR REPLACE INTO indexed VALUES (?, ?)", (shard, last)).map(|_| true)
}

fn add(store: &Store, arrival: u64, text: &str) -> Result<()> {
    let sql = format!("INSERT INTO words_{} (rowid, body) VALUES (?, ?)", shard_of(arrival));
    store.execute(&sql, (arrival, words::for_index(text))).map(drop)
}

/// For a message that could not be read when it came.
pub(super) fn add_late(store: &Store, arrival: u64, text: &str) -> Result<()> {
    let is_passed = indexed(store, shard_of(arrival))? >= Some(arrival);
    if is_passed { add(store, arrival, text) } else { Ok(()) }
}

/// Leaves no trace of one message's words.
pub(super) fn forget(store: &Store, arrival: u64) -> Result<()> {
    let shard = shard_of(arrival);
    if store.execute("DELETE FROM indexed WHERE shard = ? AND arrival >= ?", (shard, arrival))? > 0
    {
        store.connection().execute_batch(&format!("DROP TABLE words_{shard}"))?;
    }
    Ok(())
}

impl Mail<'_> {
    /// The latest messages that hold every word of `text` and are `shown`, in order of arrival. A word
    /// that ends in `*` is a prefix, and nothing else in it is syntax. Notes are found only `within`
    /// their persona. With `before`, only messages that arrived before that one are.
    pub fn search(
        self,
        text: &str,
        within: Option<&Party>,
        before: Option<&Stored>,
        limit: usize,
        shown: impl Fn(&Stored) -> bool,
    ) -> Result<Vec<Stored>> {
        let is_within = |Stored { message, .. }: &Stored| match within {
            Some(party) => message.to == *party,
            None => !message.is_repeat() && !matches!(message.to, Party::Persona(_)),
        };
        let is_older = |it: &Stored| before.is_none_or(|before| it.arrival < before.arrival);
        let (query, mut found) = (words::query(text), Vec::new());
        let latest = before.map_or_else(|| self.last_arrival(), |it| Ok(it.arrival))?;
        for shard in (0..=shard_of(latest)).rev() {
            if query.is_empty() || found.len() >= limit || !fill(self.0, shard)? {
                continue;
            }
            let sql = format!("SELECT rowid FROM words_{shard} (?) ORDER BY rowid DESC");
            self.0.scan(&sql, [&query], |hit| {
                let stored = self.0.row(
                    select!("WHERE arrival = ?"),
                    [hit.get::<_, i64>(0)?],
                    Stored::read,
                )?;
                found.extend(stored.filter(|it| is_older(it) && is_within(it) && shown(it)));
                Ok(found.len() < limit)
            })?;
        }
        found.reverse();
        Ok(found)
    }
}

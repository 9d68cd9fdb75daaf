//! The full-text index. It trails the messages by up to a batch, so that a commit on the way
//! to a terminal seldom pays for it, and catches up before each search.

use super::{Mail, Party, Stored, query::select};
use crate::{Result, Store};

const BATCH: i64 = 128;

/// Called after each insertion into `messages`.
pub(super) fn keep_up(store: &Store) -> Result<()> {
    if store.connection().last_insert_rowid() % BATCH == 0 { catch_up(store) } else { Ok(()) }
}

fn catch_up(store: &Store) -> Result<()> {
    let sql = "SELECT rowid FROM words ORDER BY rowid DESC LIMIT 1";
    let indexed: i64 = store.row(sql, [], |row| row.get(0))?.unwrap_or(0);
    store.scan("SELECT arrival, body FROM messages WHERE arrival > ?", [indexed], |row| {
        let entry = (row.get::<_, i64>(0)?, spaced(&row.get::<_, String>(1)?));
        store.execute("INSERT INTO words (rowid, body) VALUES (?, ?)", entry).map(|_| true)
    })
}

/// In scripts that put no space between words, each character is indexed as one, and a word is
/// found as a phrase.
fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            // Thai and Lao; kana and Han.
            '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{20000}'..='\u{323af}' => {
                spaced.extend([' ', c, ' '])
            }
            _ => spaced.push(c),
        }
    }
    spaced
}

pub(super) fn forget(store: &Store, id: u64) -> Result<()> {
    let sql = "DELETE FROM words WHERE rowid = (SELECT arrival FROM messages WHERE id = ?)";
    store.execute(sql, [id]).map(drop)
}

impl Mail<'_> {
    /// The latest messages that hold every word of `text`, in order. A word that ends in `*`
    /// is a prefix, and nothing else in it is syntax. Notes are found only `within` their persona.
    pub fn search(self, text: &str, within: Option<&Party>, limit: usize) -> Result<Vec<Stored>> {
        let quote = |word: &str| {
            let prefix = if word.ends_with('*') { "*" } else { "" };
            format!("\"{}\"{prefix} ", spaced(word).replace(['"', '\0'], " "))
        };
        let words = text.split_whitespace().filter(|word| word.contains(char::is_alphanumeric));
        let (query, mut found) = (String::from_iter(words.map(quote)), Vec::new());
        if query.is_empty() || limit == 0 {
            return Ok(found);
        }
        catch_up(self.0)?;
        let sql = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC";
        self.0.scan(sql, [query], |hit| {
            let sql = select!("WHERE arrival = ? AND id NOT IN retracted");
            let stored = self.0.row(sql, [hit.get::<_, i64>(0)?], Stored::read)?;
            found.extend(stored.filter(|Stored { message, .. }| match within {
                Some(party) => message.to == *party,
                None => !message.is_repeat() && !matches!(message.to, Party::Persona(_)),
            }));
            Ok(found.len() < limit)
        })?;
        found.sort_by_key(Stored::order);
        Ok(found)
    }
}

//! Keeping each Automerge document short, however often its fields are edited.
//!
//! Automerge needs all of a document's history in order to apply one change. So a document's changes
//! are divided into generations, and each of those is an Automerge document by itself. An edit goes
//! into the generation that holds the values which it overwrites. If that is full, or they lie in
//! several, the edit starts a new one and names the values that it replaces.
//!
//! The view `live_values` holds what each generation says and no other has replaced, so a generation
//! is loaded only when a change is added to it.

use std::collections::BTreeSet;

use minicbor::{Decode, Encode};

use super::{Change, Document, Value, merge};
use crate::{NodeId, Result, Store, id::Hash, roster::Roster};

/// A generation with this many changes is full. Edits that are made apart can still add to it.
const FULL: usize = 16;

/// The number of a document's first generation. The others' are random.
pub(crate) const FIRST: i64 = 0;

/// A value in another generation: its field, and the change that wrote it.
#[derive(Debug, Clone, PartialEq, Encode, Decode)]
pub(crate) struct Replaced(#[n(0)] pub String, #[n(1)] pub Hash);

/// Where an edit belongs.
pub(crate) enum Target {
    Existing(i64),
    New(Vec<Replaced>),
}

/// For an edit of these fields by this node.
pub(crate) fn target(
    store: &Store,
    roster: &Roster,
    document: &Document,
    fields: &[(&str, String)],
) -> Result<Target> {
    let mut values = live(store, document, document.home(roster, roster.me))?;
    values.retain(|it| !it.is_local && fields.iter().any(|(field, _)| *field == it.field));
    let generations = BTreeSet::from_iter(values.iter().map(|it| it.generation));
    let generation = generations.first().copied().unwrap_or(FIRST);
    let sql = "SELECT 1 FROM changes WHERE document = ? AND generation = ? LIMIT 1 OFFSET ?";
    let is_full = store.exists(sql, (document.to_string(), generation, FULL - 1))?;
    Ok(match is_full || generations.len() > 1 {
        true => Target::New(values.into_iter().map(|it| Replaced(it.field, it.change)).collect()),
        false => Target::Existing(generation),
    })
}

/// Takes out the values that a change replaces, whether or not they have arrived.
pub(super) fn replace(store: &Store, change: &Change, author: NodeId, home: NodeId) -> Result<()> {
    for Replaced(field, hash) in change.replaces.iter().flatten() {
        let sql = "INSERT OR IGNORE INTO replaced_values VALUES (?, ?, ?, ?)";
        store.execute(sql, (&change.document, hash.0, field, author))?;
        let sql =
            "DELETE FROM live_values WHERE document = ? AND home = ? AND field = ? AND hash = ?";
        store.execute(sql, (&change.document, home, field, hash.0))?;
    }
    Ok(())
}

/// Reads one generation of an instance afresh from its changes.
pub(super) fn refresh(
    store: &Store,
    roster: &Roster,
    document: &Document,
    home: NodeId,
    generation: i64,
) -> Result<()> {
    let name = document.to_string();
    let sql = "DELETE FROM live_values WHERE document = ? AND home = ? AND generation = ?";
    store.execute(sql, (&name, home, generation))?;
    for value in merge::values(store, roster, document, home, generation)? {
        let Value { field, json, author, clock, is_local, change, .. } = value;
        let sql =
            "SELECT author FROM replaced_values WHERE document = ? AND hash = ? AND field = ?";
        let replacers = store.rows(sql, (&name, change.0, &field), |row| row.get(0))?;
        if replacers.into_iter().all(|it| document.home(roster, it) != home) {
            let row = (&name, home, generation, change.0, field, author, clock, is_local, json);
            store.execute("INSERT INTO live_values VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        }
    }
    Ok(())
}

/// An instance's values in all its generations, in the same order on every node.
pub(super) fn live(store: &Store, document: &Document, home: NodeId) -> Result<Vec<Value>> {
    let sql = "SELECT field, json, author, clock, local, generation, hash FROM live_values
               WHERE document = ? AND home = ? ORDER BY field, hash";
    store.rows(sql, (document.to_string(), home), |row| {
        let (field, json, author, clock, is_local, generation, hash) = row.try_into()?;
        Ok(Value { field, json, author, clock, is_local, generation, change: Hash(hash) })
    })
}

//! Loading one generation of a document from its changes, reading it, and making new changes.

use std::collections::{BTreeMap, HashMap};

use automerge::{
    ActorId, Automerge, ChangeHash, ROOT, ReadDoc,
    transaction::{CommitOptions, Transactable},
};

use super::{Change, Document, change, generations::FIRST};
use crate::{NodeId, Result, Store, id::Hash, roster::Roster};

/// One of a field's values. It has several if they were written apart.
pub(crate) struct Value {
    pub field: String,
    pub json: String,
    pub author: NodeId,
    pub clock: u64,
    pub is_local: bool,
    pub generation: i64,
    /// The change that wrote it.
    pub change: Hash,
}

struct Signed {
    change: automerge::Change,
    author: NodeId,
    clock: u64,
    is_local: bool,
}

/// In the same order on every node.
fn load(
    store: &Store,
    roster: &Roster,
    document: &Document,
    home: NodeId,
    generation: i64,
) -> Result<Vec<Signed>> {
    let sql =
        "SELECT author, clock, local, bytes FROM changes WHERE document = ? AND generation = ?
               ORDER BY clock, author, hash";
    let mut changes = Vec::new();
    store.scan(sql, (document.to_string(), generation), |row| {
        let (author, clock, is_local, bytes): (_, _, _, Vec<u8>) = row.try_into()?;
        let change = (document.home(roster, author) == home).then(|| change::parse(&bytes));
        changes.extend(change.flatten().map(|change| Signed { change, author, clock, is_local }));
        Ok(true)
    })?;
    Ok(changes)
}

/// Automerge holds back any whose dependencies have yet to come.
fn apply<'a>(changes: impl Iterator<Item = &'a automerge::Change> + Clone) -> Automerge {
    let attempt = |mut document: Automerge, batch: Vec<automerge::Change>| {
        change::contained(|| document.apply_changes(batch).ok()).map(|()| document)
    };
    let empty = || Automerge::new().with_actor([0].as_slice().into());
    // All at once costs about as much as one. A failure may leave the document half changed.
    attempt(empty(), changes.clone().cloned().collect()).unwrap_or_else(|| {
        changes.fold(empty(), |document, change| {
            attempt(document.clone(), vec![change.clone()]).unwrap_or(document)
        })
    })
}

/// Each field's current values, and the changes that wrote them.
fn read(document: &Automerge) -> Vec<(String, String, ChangeHash)> {
    let of_field = |field: String| {
        let values = document.get_all(ROOT, &field).unwrap_or_default().into_iter();
        values.filter_map(move |(value, operation)| {
            Some((field.clone(), value.into_string().ok()?, document.hash_for_opid(&operation)?))
        })
    };
    change::contained(|| Some(document.keys(ROOT).flat_map(of_field).collect())).unwrap_or_default()
}

pub(super) fn values(
    store: &Store,
    roster: &Roster,
    document: &Document,
    home: NodeId,
    generation: i64,
) -> Result<Vec<Value>> {
    let mut changes = load(store, roster, document, home, generation)?;
    let merged = apply(changes.iter().map(|signed| &signed.change));
    // Several nodes may have inherited one change. It is credited to the one most trusted here.
    changes.sort_by_key(|it| (!it.is_local, roster.is_own(it.author), roster.is_elder(it.author)));
    let by_hash = HashMap::<_, _>::from_iter(changes.iter().map(|it| (it.change.hash(), it)));
    // Each node inherits what it had, which on some is out of date. That is no conflict.
    let mut inherited = BTreeMap::new();
    for Signed { change, clock, is_local, .. } in &changes {
        let latest = inherited.entry(change.message()).or_insert((false, 0));
        *latest = (!is_local, *clock).max(*latest);
    }
    let values = read(&merged).into_iter().filter_map(|(field, json, hash)| {
        let &&Signed { ref change, author, clock, is_local } = by_hash.get(&hash)?;
        let is_stale =
            change.message().is_some() && (!is_local, clock) < inherited[&change.message()];
        let change = Hash(hash.0);
        (!is_stale).then_some(Value { field, json, author, clock, is_local, generation, change })
    });
    Ok(values.collect())
}

/// The change that sets these fields, over all their values in one generation.
pub(crate) fn edit(
    store: &Store,
    roster: &Roster,
    document: &Document,
    generation: i64,
    actor: ActorId,
    fields: &[(&str, String)],
) -> Result<Option<Change>> {
    let changes = load(store, roster, document, document.home(roster, roster.me), generation)?;
    // No peer could apply a change that depended on one which stays here.
    let base = apply(changes.iter().filter(|it| !it.is_local).map(|it| &it.change));
    let change = commit(base.with_actor(actor), document, fields, CommitOptions::default())?;
    Ok(change.map(|it| Change { generation: (generation != FIRST).then_some(generation), ..it }))
}

/// The change that gives a field one more value, beside any that it has. `actor` is for this alone.
pub(crate) fn add(
    document: &Document,
    actor: ActorId,
    field: &str,
    json: String,
) -> Result<Change> {
    let base = Automerge::new().with_actor(actor);
    let change = commit(base, document, &[(field, json)], CommitOptions::default())?;
    Ok(change.expect("any value changes an empty document"))
}

/// The change for a value from format 1. Every node that had that value makes the very same change,
/// so an edit on one overwrites it on all. Its message is the field's name.
pub(crate) fn inherit(
    document: &Document,
    field: &str,
    json: String,
    clock: u64,
) -> Result<Change> {
    let actor = Hash::of(format!("{document} {field} {clock} {json}").as_bytes());
    let base = Automerge::new().with_actor(actor.0[..16].into());
    let change =
        commit(base, document, &[(field, json)], CommitOptions::default().with_message(field))?;
    Ok(change.expect("any value changes an empty document"))
}

fn commit(
    mut base: Automerge,
    document: &Document,
    fields: &[(&str, String)],
    options: CommitOptions,
) -> Result<Option<Change>> {
    let mut transaction = base.transaction();
    for (field, json) in fields {
        // Automerge makes no operation of a value that is there already, and this one may have to
        // replace others, or to be later than one that stays here.
        if transaction.get(ROOT, *field)?.is_some() {
            transaction.delete(ROOT, *field)?;
        }
        transaction.put(ROOT, *field, json)?;
    }
    let (hash, _) = transaction.commit_with(options.with_time(0));
    let change = hash.and_then(|_| base.get_last_local_change());
    Ok(change.map(|it| Change::new(document.to_string(), it.raw_bytes().into())))
}

pub(super) fn probe(change: &automerge::Change) {
    read(&apply([change].into_iter()));
}

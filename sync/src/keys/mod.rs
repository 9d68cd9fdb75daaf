//! The keys that seal mail.
//!
//! A node makes a random key for each set of people that it writes to, and wraps it for each of
//! their machines. It makes another whenever one of those machines comes or goes. So a removed
//! machine reads nothing more, and a new colleague nothing earlier. A person's machines wrap all
//! that they can read for each other, so a new one reads that person's old mail.

mod cipher;

use std::collections::BTreeSet;

pub(crate) use cipher::{Secret, Vault};
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::{NodeId, Result, Store, codec, mail, replica::Projection, roster::Roster, usage};

/// A hash of the key, so that a false one is known for what it is.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode,
)]
#[cbor(transparent)]
pub(crate) struct KeyId(#[n(0)] pub i64);

#[derive(Debug, Clone, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) enum Entry {
    /// The author has made a key for the people to whom these nodes belong.
    #[n(0)]
    Audience {
        #[n(0)]
        key: KeyId,
        #[n(1)]
        readers: Vec<NodeId>,
    },
    #[n(1)]
    Wrap {
        #[n(0)]
        key: KeyId,
        #[n(1)]
        to: NodeId,
        #[cbor(n(2), with = "minicbor::bytes")]
        wrapped: Vec<u8>,
    },
}

pub(crate) fn project(views: &mut Projection, author: NodeId, entry: Entry) -> Result<()> {
    let store = views.store;
    match entry {
        Entry::Audience { key, readers } => {
            views.due.keys.insert(key);
            let sql = "INSERT OR IGNORE INTO audiences VALUES (?, ?, ?)";
            store.execute(sql, (key.0, author, codec::encode(&readers))).map(drop)
        }
        Entry::Wrap { key, to, wrapped } => {
            store.execute("INSERT OR IGNORE INTO wraps VALUES (?, ?, ?)", (key.0, to, author))?;
            if to != views.roster.me || secret(store, key)?.is_some() {
                return Ok(());
            }
            let Some(secret) = views.vault.unwrap(&wrapped).filter(|it| it.id() == key) else {
                return Ok(());
            };
            store.execute("INSERT INTO secrets VALUES (?, ?, ?)", (key.0, secret.0, author))?;
            views.due.keys.insert(key);
            usage::unlock(views, key)?;
            mail::unlock(views, key)
        }
    }
}

pub(crate) fn secret(store: &Store, key: KeyId) -> Result<Option<Secret>> {
    store.row("SELECT secret FROM secrets WHERE key = ?", [key.0], |row| row.get(0).map(Secret))
}

/// All that this node can read.
pub(crate) fn all(store: &Store) -> Result<Vec<KeyId>> {
    store.rows("SELECT key FROM secrets", [], |row| row.get(0).map(KeyId))
}

/// Whether a key was made only for other people than this node's, or its maker was removed before it gave
/// the key to any of this person's machines. That cannot be told before this node's own admission has come.
pub(crate) fn is_out_of_reach(
    store: &Store,
    roster: &Roster,
    key: KeyId,
    maker: NodeId,
) -> Result<bool> {
    let is_admitted = roster.members.get(roster.me).is_some_and(|me| me.depth.is_some());
    let sql = "SELECT readers FROM audiences WHERE key = ? AND author = ?";
    let readers = store.row(sql, (key.0, maker), |row| row.get::<_, Vec<u8>>(0))?;
    let readers = readers.and_then(|readers| codec::decode::<Vec<NodeId>>(&readers));
    let is_for_others = readers.is_some_and(|all| !all.into_iter().any(|it| roster.is_own(it)));
    let is_held = || -> Result<bool> {
        let sql = "SELECT node FROM wraps WHERE key = ?";
        let holders = store.rows(sql, [key.0], |row| row.get::<_, NodeId>(0))?;
        Ok(holders.into_iter().any(|it| roster.is_own(it) && roster.members.contains(it)))
    };
    Ok(is_admitted && (is_for_others || roster.trust.is_removed(maker) && !is_held()?))
}

/// The machines for which this node should wrap a key that it can read: its person's own and, if
/// the key is that person's, those of its readers. A wrap cannot be checked by anyone else, so only
/// those count that came from this person or from whoever gave us the key.
pub(crate) fn lacking(store: &Store, roster: &Roster, key: KeyId) -> Result<Vec<NodeId>> {
    let sql = "SELECT giver FROM secrets WHERE key = ?";
    let Some(giver) = store.row(sql, [key.0], |row| row.get::<_, NodeId>(0))? else {
        return Ok(Vec::new());
    };
    let mut people = BTreeSet::from([roster.person(roster.me)]);
    let sql = "SELECT author, readers FROM audiences WHERE key = ?";
    for (author, readers) in store.rows(sql, [key.0], |row| <(_, Vec<u8>)>::try_from(row))? {
        let readers = codec::decode::<Vec<NodeId>>(&readers).filter(|_| roster.is_own(author));
        people.extend(readers.into_iter().flatten().map(|reader| roster.person(reader)));
    }
    let sql = "SELECT node, author FROM wraps WHERE key = ?";
    let mut wraps = store.rows(sql, [key.0], |row| <(NodeId, NodeId)>::try_from(row))?;
    wraps.retain(|&(_, author)| author == giver || roster.is_own(author));
    let machines = roster.members.current().filter(|it| people.contains(&it.person));
    Ok(machines.map(|it| it.id).filter(|id| wraps.iter().all(|(to, _)| to != id)).collect())
}

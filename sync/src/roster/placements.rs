//! What nodes say of hosting agents. Each start and stop adds to it, so only the entries that
//! nothing has replaced are kept in the views.

use minicbor::{Decode, Encode};

use super::{Placement, Term};
use crate::{AgentId, NodeId, Result, Store, codec};

#[derive(Debug, Clone, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Placed {
    /// Unique among its author's, in every branch of the journal.
    #[n(0)]
    pub id: i64,
    /// The author's earlier entries on this agent: one, unless its journal has forked.
    #[n(1)]
    pub replaces: Vec<i64>,
    #[n(2)]
    pub agent: AgentId,
    #[n(3)]
    pub after: Vec<Heard>,
    #[n(4)]
    pub place: Placement,
}

/// Another node's entry on the agent, which the author held when it gave its own. Journals arrive
/// in any order, so a reader may not hold it yet.
#[derive(Debug, Clone, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Heard {
    #[n(0)]
    pub author: NodeId,
    #[n(1)]
    pub id: i64,
    #[n(2)]
    pub term: Term,
}

pub(crate) struct Current {
    pub author: NodeId,
    pub clock: u64,
    pub placed: Placed,
}

/// The entry by which `me` places an agent.
pub(crate) fn placing(
    store: &Store,
    me: NodeId,
    id: i64,
    agent: AgentId,
    place: Placement,
) -> Result<Placed> {
    let (mut after, mut replaces) = (Vec::new(), Vec::new());
    for Current { author, placed, .. } in current(store)? {
        match placed {
            Placed { agent: other, .. } if other != agent => {}
            Placed { id, .. } if author == me => replaces.push(id),
            Placed { id, place, .. } => after.push(Heard { author, id, term: place.term }),
        }
    }
    Ok(Placed { id, replaces, agent, after, place })
}

pub(super) fn project(store: &Store, author: NodeId, clock: u64, placed: &Placed) -> Result<()> {
    for replaced in &placed.replaces {
        store.execute("INSERT OR IGNORE INTO replaced VALUES (?, ?)", (author, replaced))?;
        store.execute("DELETE FROM placements WHERE author = ? AND id = ?", (author, replaced))?;
    }
    if !is_replaced(store, author, placed.id)? {
        let sql = "INSERT INTO placements VALUES (?1, ?2, ?3, ?4) ON CONFLICT
                   DO UPDATE SET (clock, placed) = (?3, ?4) WHERE (clock, placed) < (?3, ?4)";
        store.execute(sql, (author, placed.id, clock, codec::encode(placed)))?;
    }
    Ok(())
}

/// In the same order on every node.
pub(crate) fn current(store: &Store) -> Result<Vec<Current>> {
    let sql = "SELECT author, clock, placed FROM placements ORDER BY author, id";
    let rows = store.rows(sql, [], |row| <(_, _, Vec<u8>)>::try_from(row))?.into_iter();
    let read = |(author, clock, it): (_, _, Vec<u8>)| {
        Some(Current { author, clock, placed: codec::decode(&it)? })
    };
    Ok(rows.filter_map(read).collect())
}

impl Heard {
    /// This node has neither that entry nor one that replaces it.
    pub fn is_missing(&self, store: &Store) -> Result<bool> {
        let sql = "SELECT 1 FROM placements WHERE author = ? AND id = ?";
        Ok(!store.exists(sql, (self.author, self.id))?
            && !is_replaced(store, self.author, self.id)?)
    }
}

fn is_replaced(store: &Store, author: NodeId, id: i64) -> Result<bool> {
    store.exists("SELECT 1 FROM replaced WHERE author = ? AND id = ?", (author, id))
}

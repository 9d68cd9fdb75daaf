//! What nodes say of agents. Each start and stop adds to it, so it is a log, and only the
//! statements that still stand are ever read.

use serde::{Deserialize, Serialize};
use tabmesh_protocol::Name;

use super::Place;
use crate::{AgentId, NodeId, Result, Store, journal::Position, store::stored_as_postcard};

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Unique among its author's, in every branch of the journal.
    pub id: i64,
    pub statement: Statement,
    /// The author's earlier words on the agent's place: one, unless its journal has forked.
    pub replaces: Vec<i64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Statement {
    Born { agent: AgentId, name: Name },
    Placed { agent: AgentId, place: Place },
}

stored_as_postcard!(Statement);

/// A statement that no other has replaced.
pub(crate) struct Standing {
    pub author: NodeId,
    pub id: i64,
    pub clock: u64,
    pub position: Position,
    pub statement: Statement,
}

/// A birth is never replaced, so a member that has been removed cannot take one back.
pub(crate) fn project(
    store: &Store,
    author: NodeId,
    at: Position,
    clock: u64,
    Entry { id, statement, replaces }: Entry,
) -> Result<()> {
    for replaced in replaces {
        let sql = "INSERT OR REPLACE INTO statements (author, id, birth) VALUES (?, ?, 0)";
        store.execute(sql, (author.0, replaced))?;
    }
    let birth = matches!(statement, Statement::Born { .. });
    let row = (author.0, id, birth, clock.cast_signed(), at.branch, at.seq, statement);
    store.execute("INSERT OR IGNORE INTO statements VALUES (?, ?, ?, ?, ?, ?, ?)", row).map(drop)
}

pub(crate) fn standing(store: &Store) -> Result<Vec<Standing>> {
    let sql = "SELECT author, id, clock, branch, seq, statement
               FROM statements INDEXED BY standing WHERE statement IS NOT NULL ORDER BY author, id";
    store.rows(sql, [], |row| {
        Ok(Standing {
            author: NodeId(row.get(0)?),
            id: row.get(1)?,
            clock: row.get::<_, i64>(2)?.cast_unsigned(),
            position: Position { branch: row.get(3)?, seq: row.get(4)? },
            statement: row.get(5)?,
        })
    })
}

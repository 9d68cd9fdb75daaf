//! The view of claims. It records what has been said of each, in any order; the node's hub
//! decides what to say. Every query meets live claims alone.

use std::time::Duration;

use rusqlite::Row;

use super::{ArbiterTerm, ClaimId, Ending, Resource};
use crate::{Frontier, NodeId, Result, Store, mail::Party};

/// The best that has been said of a claim. It only rises.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClaimState {
    Bid = 0,
    /// By a fallback arbiter.
    Refused = 1,
    Provisional = 2,
    Confirmed = 3,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub id: ClaimId,
    pub holder: Party,
    /// The node that bid, and that renews it.
    pub node: NodeId,
    pub lease: Duration,
    /// It ends when its holder stops.
    pub bound: bool,
    pub state: ClaimState,
    /// Why a fallback arbiter refused it.
    pub refusal: Option<Ending>,
    pub fence: Option<u64>,
    pub ending: Option<Ending>,
    pub(super) clock: u64,
    opener: Option<[u8; 32]>,
}

impl Claim {
    pub fn is_held(&self) -> bool {
        self.ending.is_none() && self.state >= ClaimState::Provisional
    }

    /// Confirmed beats provisional, and then earlier beats later. Two confirmed claims overlap
    /// only after a forced takeover, and then the later epoch wins.
    pub fn beats(&self, other: &Self) -> bool {
        let rank = |claim: &Self| {
            let epoch = claim.fence.map(|fence| fence >> 32);
            let age = std::cmp::Reverse((claim.clock, claim.node, claim.id));
            (claim.state, epoch, claim.opener, claim.fence, age)
        };
        rank(self) > rank(other)
    }

    pub fn better(self, other: Self) -> Self {
        if other.beats(&self) { other } else { self }
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        use ClaimState::{Bid, Confirmed, Provisional, Refused};
        Ok(Self {
            id: ClaimId(row.get("id")?),
            holder: row.get("holder")?,
            node: NodeId(row.get("node")?),
            lease: Duration::from_millis(row.get("lease")?),
            state: [Bid, Refused, Provisional, Confirmed][row.get::<_, usize>("standing")? & 3],
            bound: row.get("bound")?,
            refusal: row.get("refusal")?,
            fence: row.get("fence")?,
            ending: row.get("ending")?,
            clock: row.get("clock")?,
            opener: row.get("opener")?,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Claims<'a> {
    pub(crate) store: &'a Store,
    pub(crate) founder: NodeId,
}

impl Claims<'_> {
    pub fn term(self) -> Result<ArbiterTerm> {
        let (opener, arbiter) = (self.founder, self.founder);
        let first =
            ArbiterTerm { epoch: 0, opener, handovers: 0, arbiter, after: Frontier::default() };
        Ok(self.store.row("SELECT term FROM term", [], |row| row.get(0))?.unwrap_or(first))
    }

    pub fn last_fence(self) -> Result<u64> {
        let sql = "SELECT max(coalesce((SELECT max(fence) FROM spent), 0), coalesce(
                       (SELECT max(fence) FROM claims INDEXED BY fences WHERE fence IS NOT NULL), 0))";
        Ok(self.store.row(sql, [], |row| row.get(0))?.unwrap_or(0))
    }

    pub fn get(self, id: ClaimId) -> Result<Option<Claim>> {
        let sql = "SELECT * FROM claims WHERE id = ? AND holder IS NOT NULL";
        self.store.row(sql, [id.0], Claim::read)
    }

    /// What a claim holds or, once it has ended, all that it was for.
    pub fn resources(self, claim: &Claim) -> Result<Vec<Resource>> {
        let sql = "SELECT resource FROM holds WHERE claim = ? AND (live OR ?)";
        self.store.rows(sql, (claim.id.0, claim.ending.is_some()), |row| row.get(0).map(Resource))
    }

    /// Live claims whose state is no higher than `most`, which is short of confirmed. Best first.
    pub fn undecided(self, most: ClaimState) -> Result<Vec<Claim>> {
        let sql = "SELECT * FROM claims INDEXED BY undecided
                   WHERE ending IS NULL AND holder IS NOT NULL AND standing < 3 AND standing <= ?
                   ORDER BY standing DESC, clock, node";
        self.store.rows(sql, [most as u8], Claim::read)
    }

    pub fn of(self, holder: &Party) -> Result<Vec<Claim>> {
        let sql = "SELECT * FROM claims INDEXED BY held_by WHERE holder = ? AND ending IS NULL";
        self.store.rows(sql, [holder], Claim::read)
    }

    /// Of a node's live claims, the one with the shortest lease.
    pub fn shortest_lease(self, node: NodeId) -> Result<Option<Claim>> {
        let sql = "SELECT * FROM claims INDEXED BY leases
                   WHERE node = ? AND ending IS NULL ORDER BY lease";
        self.store.row(sql, [node.0], Claim::read)
    }

    /// The nodes that have live claims.
    pub fn nodes(self) -> Result<Vec<NodeId>> {
        let sql = "SELECT node FROM claims INDEXED BY leases
                   WHERE node > ? AND ending IS NULL ORDER BY 1";
        let mut nodes = Vec::<NodeId>::new();
        while let Some(node) =
            self.store.row(sql, [nodes.last().map_or(&[][..], |last| &last.0)], |row| row.get(0))?
        {
            nodes.push(NodeId(node));
        }
        Ok(nodes)
    }

    /// Each live claim or bid on a resource, on what lies under it, or on a folder above it.
    pub fn overlapping(self, resource: &Resource) -> Result<Vec<(Resource, Claim)>> {
        let mut found = Vec::new();
        for folder in resource.ancestors() {
            found.extend(self.between(folder, &format!("{folder}\u{1}"))?);
        }
        // '0' follows '/'.
        found.extend(self.between(&resource.0, &format!("{}0", resource.0.trim_end_matches('/')))?);
        Ok(found)
    }

    pub fn all(self) -> Result<Vec<(Resource, Claim)>> {
        self.between("", "~")
    }

    fn between(self, first: &str, end: &str) -> Result<Vec<(Resource, Claim)>> {
        let sql = "SELECT * FROM holds INDEXED BY live_holds JOIN claims ON id = claim
                   WHERE live AND resource >= ? AND resource < ?";
        self.store
            .rows(sql, (first, end), |row| Ok((Resource(row.get("resource")?), Claim::read(row)?)))
    }
}

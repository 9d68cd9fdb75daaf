//! The roster's entries. What can be edited is in documents instead.

use minicbor::{Decode, Encode};

use super::{
    Birth, Contact,
    acts::{self, Act},
    placements::{self, Placed},
};
use crate::{
    Journal, Lane, Result, codec,
    replica::{Projection, Source},
    store::fits,
};

#[derive(Debug, Clone, PartialEq, Encode, Decode)]
pub(crate) enum Entry {
    #[n(0)]
    Act(#[n(0)] Act),
    /// The author's own. It changes with every network, and never merges: the latest wins.
    #[n(1)]
    Contact(#[n(0)] Contact),
    /// The author had accepted this many records of a node's journal when it heard of its removal.
    #[n(2)]
    Accepted(#[n(0)] Journal, #[n(1)] u64),
    #[n(3)]
    Born(#[n(0)] Birth),
    #[n(4)]
    Placed(#[n(0)] Placed),
}

impl Entry {
    pub fn lane(&self) -> Lane {
        if matches!(self, Self::Born(_) | Self::Placed(_)) { Lane::AGENTS } else { Lane::MEMBERS }
    }
}

/// All are kept, and judged when the roster is read.
pub(crate) fn project(views: &mut Projection, source: &Source, entry: Entry) -> Result<()> {
    let (store, &Source { author, clock, lane, .. }) = (views.store, source);
    views.due.roster = true;
    match entry {
        Entry::Act(act) => {
            views.due.trust = true;
            acts::project(store, author, &act)
        }
        Entry::Contact(contact) => {
            let sql = "INSERT INTO contacts VALUES (?1, ?2, ?3) ON CONFLICT
                       DO UPDATE SET (clock, contact) = (?2, ?3) WHERE (clock, contact) < (?2, ?3)";
            store.execute(sql, (author, clock, codec::encode(&contact))).map(drop)
        }
        Entry::Accepted(journal, seq) if journal.author != author && fits([seq]) => {
            let sql = "INSERT INTO accepted VALUES (?1, ?2, ?3)
                       ON CONFLICT DO UPDATE SET seq = max(seq, ?3)";
            store.execute(sql, (journal.author, journal.lane.0, seq)).map(drop)
        }
        Entry::Accepted(..) => Ok(()),
        Entry::Born(birth) => {
            let (agent, bytes) = (birth.agent.0.cast_signed(), codec::encode(&birth));
            let sql = "INSERT OR IGNORE INTO births VALUES (?, ?, ?, ?, ?)";
            store.execute(sql, (agent, author, lane.is_local(), clock, bytes)).map(drop)
        }
        Entry::Placed(placed) => placements::project(store, author, clock, &placed),
    }
}

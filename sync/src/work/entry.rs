//! What the journals hold of tasks' ends, the store and the arbiter, and what a claim's document
//! holds. These types are a stored format.

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tabmesh_protocol::TaskId;

use super::Resource;
use crate::{
    Frontier, NodeId, Seed,
    codec::plain,
    mail::{Attached, Party},
    store::stored_as_postcard,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClaimId(pub i64);

impl ClaimId {
    pub fn new(seed: Seed, bidder: NodeId) -> Self {
        Self(seed.bound_to(&bidder))
    }
}

/// Chosen at random.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode,
)]
#[cbor(transparent)]
pub struct WriteId(#[n(0)] pub i64);

/// `mesh` is the founder of the mesh that an entry is about. A lone node is its own arbiter, but only
/// until it joins one.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub enum Entry {
    #[n(0)]
    Term {
        #[n(0)]
        mesh: NodeId,
        #[n(1)]
        term: ArbiterTerm,
    },
    /// This fence has been given, to a claim of format 1.
    #[n(1)]
    Spent {
        #[n(0)]
        mesh: NodeId,
        #[n(1)]
        fence: u64,
    },
    /// `round` counts the times that the task has been reopened.
    #[n(2)]
    Finish {
        #[cbor(n(0), with = "plain")]
        task: TaskId,
        #[n(1)]
        round: u32,
        #[n(2)]
        finish: Finish,
    },
    #[n(3)]
    Reopen {
        #[cbor(n(0), with = "plain")]
        task: TaskId,
        #[n(1)]
        round: u32,
    },
    #[n(4)]
    Write(#[n(0)] Write),
}

/// A field of a claim's document, with one of its values. Values are only ever added.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimField {
    Bid(Bid),
    /// A fallback arbiter's verdict, with its reason if it refuses. A refusal ends nothing, since the
    /// arbiter may have confirmed the bid meanwhile.
    Provisional(Option<Ending>),
    Confirm {
        mesh: NodeId,
        fence: u64,
        opener: NodeId,
    },
    /// The holder gives up a part of its claim.
    Release(Vec<Resource>),
    End(Ending),
}

/// The author asks for resources.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bid {
    /// It proves that the claim's id is the author's. One from format 1 has none.
    pub seed: Option<Seed>,
    pub holder: Party,
    pub resources: Vec<Resource>,
    /// In milliseconds.
    pub lease: u32,
    /// The holder is running, and the claim ends when it stops.
    pub bound: bool,
}

/// Of two endings of one claim, the lesser wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Ending {
    Released,
    Lost {
        to: Party,
        node: NodeId,
        resource: Resource,
    },
    /// It was on a task that somebody has finished.
    Moot,
    Lapsed,
    /// Its node is no longer in the mesh. Nobody writes this: every node works it out.
    Removed,
}

/// Who orders claims. The greatest term that a node has heard of wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode)]
#[cbor(map)]
pub struct ArbiterTerm {
    /// Rises with each forced takeover.
    #[n(0)]
    pub epoch: u32,
    /// The node that began the epoch.
    #[n(1)]
    pub opener: NodeId,
    #[n(2)]
    pub handovers: u32,
    #[n(3)]
    pub arbiter: NodeId,
    /// What the arbiter must hold before it acts.
    #[n(4)]
    pub after: Frontier,
}

impl ArbiterTerm {
    /// Keeps every fence below 2⁵³, which JSON's readers hold exactly.
    pub const LAST_EPOCH: u32 = (1 << 21) - 1;

    pub fn first_fence(&self) -> u64 {
        (u64::from(self.epoch) << 32) + 1
    }

    pub(super) fn could_give(fence: u64) -> bool {
        fence >> 32 <= Self::LAST_EPOCH.into()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub struct Finish {
    #[n(0)]
    pub by: Party,
    #[n(1)]
    pub failed: bool,
    #[n(2)]
    pub note: String,
    #[n(3)]
    pub commit: Option<String>,
    #[n(4)]
    pub fence: Option<u64>,
    /// Milliseconds since the Unix epoch. Only ever displayed.
    #[n(5)]
    pub at: u64,
    #[n(6)]
    pub attachments: Vec<Attached>,
    /// The bits of the message, sealed for the finisher's person, that holds the code.
    #[n(7)]
    pub work: Option<u64>,
}

/// A write to the store.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cbor(map)]
pub struct Write {
    #[n(0)]
    pub id: WriteId,
    #[n(1)]
    pub key: String,
    /// `None` deletes.
    #[n(2)]
    pub json: Option<String>,
    /// The key's values as its writer knew them. Any other stands beside this one.
    #[n(3)]
    pub replaces: Vec<WriteId>,
}

stored_as_postcard!(Ending, ArbiterTerm);

//! One node's copy of the mesh's state.

mod adopt;
mod audit;
mod edit;
mod enrol;
mod meshes;
mod project;
mod read;
mod seal;
mod views;
mod write;

use std::collections::BTreeMap;

pub use audit::{Audit, audit};
use ed25519_dalek::SigningKey;
use minicbor::{Decode, Encode};
pub(crate) use project::{Due, Projection, Source};
use serde::{Deserialize, Serialize};
use tabmesh_protocol::{MessageId, reply::Subject};

use crate::{
    AgentId, Journal, Journals, Lane, Local, NodeId, Record, Result, Store, Tip,
    keys::Vault,
    mail::{Mail, Message, Party, Stage},
    roster::{Agents, Members, Projects, Roster},
    texts::{self, Texts},
    work::{ClaimId, Claims, Tasks, Values},
};

/// A node's key, and the mesh that it belongs to.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub secret: [u8; 32],
    /// The root of the chain of admissions.
    pub founder: NodeId,
    /// If the mesh is older than format 2: a node whose list of its members from then is believed.
    #[serde(default)]
    pub elder: Option<NodeId>,
}

impl Identity {
    pub const STORED: Local<Self> = Local::new("identity");

    /// The founder of a mesh of one.
    pub fn lone(secret: [u8; 32]) -> Self {
        let founder = NodeId(SigningKey::from_bytes(&secret).verifying_key().to_bytes());
        Self { secret, founder, elder: None }
    }
}

impl std::fmt::Debug for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Identity").field("founder", &self.founder).finish_non_exhaustive()
    }
}

/// A change in the views, whichever node caused it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ViewChange {
    /// A message has come that this node can read, or one has become readable.
    Message {
        message: Message,
        stage: Stage,
    },
    /// One has come that it cannot read, or not yet.
    Envelope {
        id: MessageId,
        to: Party,
    },
    Stage {
        id: MessageId,
        to: Party,
        was: Stage,
        stage: Stage,
    },
    Settled {
        id: MessageId,
        to: Party,
    },
    /// With the hashes of the blobs that nothing else has attached.
    Retracted {
        message: Message,
        blobs: Vec<String>,
    },
    /// Another person's mail for this agent has been gated, or let through.
    Gate(AgentId),
    /// The message or task with these bits has blobs, or a node has fetched them.
    Blobs(u64),
    /// See [`crate::mail::Entry::Inquiry`].
    Inquiry {
        id: MessageId,
        stage: Stage,
        settled: bool,
    },
    Claim(ClaimId),
    /// A report that this node can read has told of this agent's tokens.
    Usage {
        agent: AgentId,
        author: NodeId,
        /// Input, cached and output.
        tokens: [u64; 3],
    },
    Changed {
        subject: Subject,
        name: String,
        cause: crate::Cause,
    },
    /// This person's own document changed.
    Person,
    /// The members, the agents or a consent changed, or the views were rebuilt.
    Roster,
}

/// The tips that some node held at some moment of every journal that claims depend on.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode,
)]
#[cbor(transparent)]
pub struct Frontier(#[n(0)] Vec<(Journal, Tip)>);

pub struct Replica {
    store: Store,
    state: State,
}

/// All that is in memory. It can be read again from the store.
struct State {
    identity: Identity,
    key: SigningKey,
    vault: Vault,
    /// Differs for each time that the state is loaded.
    start: u64,
    clock: u64,
    journals: Journals,
    /// The last record that this run wrote in each lane.
    heads: BTreeMap<Lane, Tip>,
    batches: BTreeMap<Lane, write::Batch>,
    roster: Roster,
    due: Due,
    merges: texts::Cache,
    must_see_to_removed: bool,
    written: Vec<Record>,
    changes: Vec<ViewChange>,
}

impl State {
    fn load(store: &Store, identity: Identity, start: u64) -> Result<Self> {
        let key = SigningKey::from_bytes(&identity.secret);
        let me = NodeId(key.verifying_key().to_bytes());
        let journals = Journals::load(store)?;
        let clocks = journals.all().flat_map(|journal| {
            journals
                .branches(journal)
                .iter()
                .map(move |branch| read::heed(journal.author == me, branch.clock))
        });
        Ok(Self {
            clock: clocks.chain(Replica::CLOCK_FLOOR.get(store)?).max().unwrap_or(0),
            vault: Vault::new(&identity.secret, start),
            roster: Roster::empty(me, identity.founder),
            identity,
            key,
            start,
            journals,
            heads: BTreeMap::new(),
            batches: BTreeMap::new(),
            due: Due::default(),
            merges: texts::Cache::default(),
            must_see_to_removed: false,
            written: Vec::new(),
            changes: Vec::new(),
        })
    }
}

impl Replica {
    /// The least Lamport counter to start from.
    pub const CLOCK_FLOOR: Local<u64> = Local::new("clock-floor");

    /// `if_new` is the identity for an empty store. `start` must differ at every call.
    pub fn open(store: Store, if_new: Identity, start: u64) -> Result<Self> {
        let identity = match Identity::STORED.get(&store)? {
            Some(identity) => identity,
            None => {
                Identity::STORED.set(&store, &if_new)?;
                store.commit()?;
                if_new
            }
        };
        let mut replica = Self { state: State::load(&store, identity, start)?, store };
        if !views::are_current(&replica.store)? {
            replica.rebuild_views()?;
            replica.store.commit()?;
        }
        replica.load_roster()?;
        Ok(replica)
    }

    /// Drops all that is not committed.
    pub fn reopen(&mut self, start: u64) -> Result<()> {
        self.store.roll_back()?;
        let identity =
            Identity::STORED.get(&self.store)?.unwrap_or_else(|| self.state.identity.clone());
        self.state = State::load(&self.store, identity, start)?;
        self.load_roster()
    }

    /// Drops all that is not committed, as a crash would.
    pub fn into_store(self) -> Result<Store> {
        self.store.roll_back()?;
        Ok(self.store)
    }

    /// Makes everything durable with one flush. Returns the records that this node wrote,
    /// which only now may be shown to peers.
    pub fn commit(&mut self) -> Result<Vec<Record>> {
        let written = self.write()?;
        self.store.flush().map(|()| written)
    }

    /// The first half of [`Replica::commit`]. [`Store::flush`] is the second.
    pub fn write(&mut self) -> Result<Vec<Record>> {
        self.seal_all()?;
        if self.store.has_erased() {
            self.drop_erased_from_written()?;
        }
        self.store.write()?;
        Ok(std::mem::take(&mut self.state.written))
    }

    pub fn take_changes(&mut self) -> Vec<ViewChange> {
        std::mem::take(&mut self.state.changes)
    }

    pub fn me(&self) -> NodeId {
        self.state.roster.me
    }

    /// The Lamport counter.
    pub fn clock(&self) -> u64 {
        self.state.clock
    }

    pub fn identity(&self) -> &Identity {
        &self.state.identity
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn journals(&self) -> &Journals {
        &self.state.journals
    }

    pub fn roster(&self) -> &Roster {
        &self.state.roster
    }

    pub fn members(&self) -> &Members {
        &self.state.roster.members
    }

    pub fn projects(&self) -> &Projects {
        &self.state.roster.projects
    }

    pub fn agents(&self) -> &Agents {
        &self.state.roster.agents
    }

    pub fn mail(&self) -> Mail<'_> {
        Mail(&self.store)
    }

    pub fn claims(&self) -> Claims<'_> {
        Claims { store: &self.store, founder: self.state.identity.founder }
    }

    pub fn tasks(&self) -> Tasks<'_> {
        Tasks(&self.store)
    }

    pub fn values(&self) -> Values<'_> {
        Values(&self.store)
    }

    pub fn texts(&self) -> Texts<'_> {
        Texts { store: &self.store, merges: &self.state.merges, person: None }
    }

    /// The instructions of the personas of the person to whom `node` belongs.
    pub fn persona_texts(&self, node: NodeId) -> Texts<'_> {
        Texts { person: Some((self.roster(), self.roster().person(node))), ..self.texts() }
    }

    /// All that this node knows of claims, tasks and the store, with what it has appended.
    pub fn frontier(&mut self) -> Result<Frontier> {
        // The members say who may give a verdict.
        let lanes = [Lane::MEMBERS, Lane::WORK];
        lanes.into_iter().try_for_each(|lane| self.seal(lane))?;
        let journals = &self.state.journals;
        let logs = journals.all().filter(|&log| lanes.contains(&log.lane) && self.shares(log));
        Ok(Frontier(
            logs.flat_map(|log| journals.tips(log).into_iter().map(move |tip| (log, tip)))
                .collect(),
        ))
    }

    pub fn has_reached(&self, frontier: &Frontier) -> Result<bool> {
        for &(journal, tip) in &frontier.0 {
            if !self.holds(journal, tip)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The last row of a record that came without some content, or 0.
    pub(crate) fn last_lacking(&self) -> i64 {
        self.state.due.last_lacking
    }

    /// Whether this journal belongs to the mesh, and so is stored and served.
    pub fn shares(&self, journal: Journal) -> bool {
        journal.lane < Lane::LIMIT && self.state.roster.trust.is_known(journal.author)
    }

    pub fn holds(&self, journal: Journal, tip: Tip) -> Result<bool> {
        Ok(self.state.journals.find(&self.store, journal, tip)?.is_some())
    }
}

//! The tokens that a person's agents have used, sealed for that person's machines.
//!
//! Each node reports only what it has counted itself, and only once, so the reports add up.

use std::collections::BTreeMap;

use minicbor::{Decode, Encode};
use rusqlite::Row;
use serde::{Deserialize, Serialize};
use tabmesh_protocol::TaskId;

use crate::{
    AgentId, NodeId, Replica, Result, Store, ViewChange,
    codec::{self, plain},
    contents::Slot,
    entry::Entry,
    journal,
    keys::{self, KeyId, Secret, Vault},
    replica::Projection,
    store::fits,
    timesheet::{self, Mark},
};

/// What one node has counted since its last report.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cbor(map)]
pub struct Report {
    #[n(0)]
    pub spends: Vec<Spend>,
    #[n(1)]
    pub gauges: Vec<Gauge>,
    #[n(2)]
    #[serde(skip)]
    pub marks: Option<Vec<Mark>>,
}

/// Some requests of one agent to one model, all within one minute.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cbor(map)]
pub struct Spend {
    /// The wall time of the last.
    #[n(0)]
    pub at: u64,
    #[n(1)]
    pub agent: AgentId,
    #[n(2)]
    pub model: Option<String>,
    /// The one that the agent held.
    #[cbor(n(3), with = "plain", has_nil)]
    pub task: Option<TaskId>,
    /// Without those that `cached` counts.
    #[n(4)]
    pub input: u64,
    #[n(5)]
    pub cached: u64,
    #[n(6)]
    pub output: u64,
    /// The harness's own figure, in billionths.
    #[n(7)]
    pub cost: Option<u64>,
}

/// What an agent's harness last said of its context and its quotas.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cbor(map)]
pub struct Gauge {
    #[n(0)]
    pub agent: AgentId,
    #[n(1)]
    pub harness: String,
    /// Tokens in the context, and how many it has room for.
    #[n(2)]
    pub context: Option<u64>,
    #[n(3)]
    pub window: Option<u64>,
    #[n(4)]
    pub quotas: Vec<Quota>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cbor(map)]
pub struct Quota {
    #[n(0)]
    pub name: String,
    #[n(1)]
    pub used_percent: u32,
    #[n(2)]
    pub resets_at: Option<u64>,
}

/// A [`Report`] as a journal holds it.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Sealed {
    #[n(0)]
    pub key: KeyId,
    #[cbor(n(1), with = "minicbor::bytes")]
    pub bytes: Vec<u8>,
}

impl Sealed {
    pub fn new(vault: &mut Vault, secret: &Secret, author: NodeId, report: &Report) -> Self {
        let bytes = vault.seal(secret, &codec::encode(report), &context(author));
        Self { key: secret.id(), bytes }
    }
}

/// So that no node can repeat another's report as its own.
fn context(author: NodeId) -> Vec<u8> {
    codec::encode(&("usage", author))
}

pub(crate) fn project(
    views: &mut Projection,
    (author, clock, slot): (NodeId, u64, Slot),
    sealed: &Sealed,
) -> Result<()> {
    let store = views.store;
    let Some(secret) = keys::secret(store, sealed.key)? else {
        let sql = "INSERT OR IGNORE INTO locked_usage VALUES (?, ?)";
        return store.execute(sql, (sealed.key.0, slot)).map(drop);
    };
    let opened = secret.open(&sealed.bytes, &context(author));
    let Report { spends, gauges, marks } =
        opened.and_then(|it| codec::decode(&it)).unwrap_or_default();
    timesheet::project(store, author, marks.unwrap_or_default())?;
    let mut agents = BTreeMap::<_, [u64; 3]>::new();
    for Spend { at, agent, model, task, input, cached, output, cost } in spends {
        let task = task.map(|task| task.bits().cast_signed());
        if fits([at, input, cached, output, cost.unwrap_or(0)]) {
            let row = (at, author, agent.0.cast_signed(), model, task, input, cached, output, cost);
            store.execute("INSERT INTO spends VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)?;
            let sums = agents.entry(agent).or_default();
            for (sum, more) in sums.iter_mut().zip([input, cached, output]) {
                *sum = sum.saturating_add(more);
            }
        }
    }
    for gauge in gauges {
        let sql = "INSERT INTO gauges VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT DO UPDATE SET clock = ?3, gauge = ?4 WHERE clock <= ?3";
        store.execute(sql, (gauge.agent.0.cast_signed(), author, clock, codec::encode(&gauge)))?;
        agents.entry(gauge.agent).or_default();
    }
    let change = |(agent, tokens)| ViewChange::Usage { agent, author, tokens };
    views.changes.extend(agents.into_iter().map(change));
    Ok(())
}

/// This node has just learnt a key.
pub(crate) fn unlock(views: &mut Projection, key: KeyId) -> Result<()> {
    let sql = "DELETE FROM locked_usage WHERE key = ? RETURNING slot";
    for slot in views.store.rows(sql, [key.0], |row| row.get::<_, Slot>(0))? {
        let record = journal::in_row(views.store, slot.record())?;
        if let Some(item) = record.body().items.get(slot.index())
            && let Some(Entry::Usage(sealed)) = codec::decode(&item.entry)
        {
            project(views, (record.journal().author, item.clock, slot), &sealed)?;
        }
    }
    Ok(())
}

/// What this person's machines have reported. Another person could seal a report for them too, and
/// it is passed over.
#[derive(Clone, Copy)]
pub struct Usage<'a>(&'a Replica);

impl Replica {
    pub fn usage(&self) -> Usage<'_> {
        Usage(self)
    }
}

impl<'a> Usage<'a> {
    /// Visits the spends from `since` until just before `until`, oldest first.
    pub fn scan(self, since: u64, until: u64, mut visit: impl FnMut(Spend)) -> Result<()> {
        let sql = "SELECT * FROM spends WHERE at >= ? AND at < ? ORDER BY at";
        let [since, until] = [since, until].map(|time| time.min(i64::MAX.cast_unsigned()));
        self.store().scan(sql, (since, until), |row| {
            if self.0.roster().is_own(row.get("author")?) {
                visit(Spend::read(row)?);
            }
            Ok(true)
        })
    }

    pub fn gauge(self, agent: AgentId) -> Result<Option<Gauge>> {
        let sql = "SELECT author, gauge FROM gauges WHERE agent = ? ORDER BY clock DESC, author";
        let all = self
            .store()
            .rows(sql, [agent.0.cast_signed()], |row| <(NodeId, Vec<u8>)>::try_from(row))?;
        let own = all.into_iter().find(|&(author, _)| self.0.roster().is_own(author));
        Ok(own.and_then(|(_, gauge)| codec::decode(&gauge)))
    }

    fn store(self) -> &'a Store {
        self.0.store()
    }
}

impl Spend {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        let task = row.get::<_, Option<i64>>("task")?;
        Ok(Self {
            at: row.get("at")?,
            agent: AgentId(row.get::<_, i64>("agent")?.cast_unsigned()),
            model: row.get("model")?,
            task: task.map(|bits| TaskId::from_bits(bits.cast_unsigned())),
            input: row.get("input")?,
            cached: row.get("cached")?,
            output: row.get("output")?,
            cost: row.get("cost")?,
        })
    }
}

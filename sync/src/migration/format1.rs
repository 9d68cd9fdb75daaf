//! What a store of format 1 holds. Its types are in postcard, so each field's place matters.

use std::{collections::BTreeMap, path::Path};

use rusqlite::{Connection, OpenFlags, Row};
use serde::{Deserialize, de::DeserializeOwned};
use tabmesh_protocol::{Name, RevisionId, reply::Attachment};

use crate::{
    AgentId, Error, Local, NodeId, Result, Store,
    documents::change::{Input, columns},
    mail::{self, ChannelId},
    roster::{Contact, Tenure, Term},
    work::{self, Resource},
};

pub const MEMBERS: u8 = 0;
pub const AGENTS: u8 = 1;
pub const WORK: u8 = 4;
pub const SHARED: u8 = 5;
const SIGNATURE: usize = 64;
/// For each branch of a removed node's, the last record that counts.
const LIMITS: Local<BTreeMap<i64, u64>> = Local::new("limits");

pub type Tip = (u64, [u8; 32]);

#[derive(Deserialize)]
struct Record<'a> {
    _journal: (u8, NodeId),
    _previous: Option<Tip>,
    clock: u64,
    document: &'a str,
    change: &'a [u8],
}

#[derive(Deserialize)]
pub enum Party {
    Agent(AgentId),
    Operator(NodeId),
    Channel(Name),
    Mesh,
    Persona(Name),
}

impl From<Party> for mail::Party {
    fn from(party: Party) -> Self {
        match party {
            Party::Agent(agent) => Self::Agent(agent),
            Party::Operator(node) => Self::Operator(node),
            Party::Channel(name) => Self::Channel(ChannelId::public(name)),
            Party::Mesh => Self::Mesh,
            Party::Persona(name) => Self::Persona(name),
        }
    }
}

/// A value of the members' document, in JSON.
#[derive(Deserialize)]
#[serde(tag = "fact", rename_all = "snake_case")]
pub enum Fact {
    Profile { name: Name, contact: Contact, clock: u64 },
    Admit { node: NodeId, name: Name, contact: Contact },
    Mine { node: NodeId },
    Remove { node: NodeId, tips: Vec<(u8, Seq)> },
}

#[derive(Deserialize)]
pub struct Seq {
    pub seq: u64,
}

#[derive(Deserialize)]
pub enum Statement {
    Born {
        agent: AgentId,
        name: Name,
    },
    Placed {
        agent: AgentId,
        _after: Vec<(NodeId, i64, Term)>,
        term: Term,
        roles: Vec<Name>,
        tenure: u8,
    },
}

pub const TENURES: [Tenure; 4] =
    [Tenure::Running, Tenure::Stopped, Tenure::Yielded, Tenure::Forgotten];

/// A value of a channel's, task's or persona's document, in JSON.
#[derive(Deserialize)]
pub struct Field {
    pub field: String,
    pub clock: u64,
}

/// The field `about` of a task, in JSON.
#[derive(Deserialize)]
pub struct About {
    pub title: String,
    pub details: String,
    pub role: Option<Name>,
    pub after: Vec<tabmesh_protocol::TaskId>,
}

#[derive(Deserialize)]
pub struct Revision {
    pub clock: u64,
    pub author: NodeId,
    pub id: RevisionId,
    pub name: String,
    pub parents: Vec<RevisionId>,
    pub by: Party,
    pub at: u64,
    pub pieces: Vec<[u8; 16]>,
    pub bom: bool,
    pub crlf: bool,
}

#[derive(Deserialize)]
pub struct Finish {
    pub by: Party,
    pub failed: bool,
    pub note: String,
    pub commit: Option<String>,
    pub fence: Option<u64>,
    pub at: u64,
}

#[derive(Deserialize)]
pub enum Ending {
    Released,
    Lost { to: Party, node: NodeId, resource: String },
    Moot,
    Lapsed,
}

impl From<Ending> for work::Ending {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Released => Self::Released,
            Ending::Lost { to, node, resource } => {
                Self::Lost { to: to.into(), node, resource: Resource(resource) }
            }
            Ending::Moot => Self::Moot,
            Ending::Lapsed => Self::Lapsed,
        }
    }
}

#[derive(Deserialize)]
pub struct Seat {
    pub epoch: u32,
    pub opener: NodeId,
    pub handovers: u32,
    pub arbiter: NodeId,
    pub after: Vec<(NodeId, Tip)>,
}

/// The work log's entry of this kind, after its clock and its kind.
#[derive(Deserialize)]
pub struct Write {
    pub id: i64,
    pub key: String,
    pub json: Option<String>,
    pub replaces: Vec<i64>,
}

impl Write {
    pub const KIND: u32 = 8;
}

/// A column that holds one of these types.
pub fn get<T: DeserializeOwned>(row: &Row, column: &str) -> Result<T> {
    postcard::from_bytes(&row.get::<_, Vec<u8>>(column)?).map_err(Error::damaged)
}

pub fn party(row: &Row, column: &str) -> Result<mail::Party> {
    get::<Party>(row, column).map(Into::into)
}

/// One value that a record holds.
pub struct Value<'a> {
    pub author: NodeId,
    pub seq: u64,
    pub document: &'a str,
    pub bytes: &'a [u8],
}

pub struct Old(pub Store);

impl Old {
    /// Not read-only, since its log may have to be recovered.
    pub fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        Ok(Self(Store::unchecked(connection)))
    }

    /// The highest Lamport counter.
    pub fn clock(&self) -> Result<u64> {
        let sql =
            "SELECT (SELECT bytes FROM records WHERE branch = id ORDER BY seq DESC) FROM branches";
        let lasts = self.0.rows(sql, [], |row| row.get::<_, Vec<u8>>(0))?;
        lasts.iter().try_fold(0, |most, bytes| Ok(record(bytes)?.clock.min(1 << 62).max(most)))
    }

    pub fn authors(&self) -> Result<Vec<NodeId>> {
        self.0.rows("SELECT DISTINCT author FROM branches", [], |row| row.get(0))
    }

    pub fn holds(&self, (seq, hash): Tip) -> Result<bool> {
        let sql = "SELECT 1 FROM branches JOIN records ON branch = id WHERE seq = ? AND hash = ?";
        self.0.exists(sql, (seq, hash))
    }

    /// `owner` is the bits of an id.
    pub fn attachments(&self, owner: u64) -> Result<Vec<Attachment>> {
        let sql = "SELECT json FROM attachments WHERE owner = ? ORDER BY place, json";
        let rows: Vec<String> = self.0.rows(sql, [owner], |row| row.get(0))?;
        rows.iter().map(|json| serde_json::from_str(json).map_err(Error::damaged)).collect()
    }

    /// Visits the values in one lane, but for those that a removal has made void.
    pub fn scan(&self, lane: u8, mut visit: impl FnMut(Value) -> Result<()>) -> Result<()> {
        let limits = LIMITS.get_or_default(&self.0)?;
        let sql = "SELECT id, author, seq, bytes FROM branches JOIN records ON branch = id
                   WHERE lane = ? ORDER BY id, seq";
        self.0.scan(sql, [lane], |row| {
            let (branch, author, seq, bytes): (i64, _, u64, Vec<u8>) = row.try_into()?;
            let Record { document, change, .. } = record(&bytes)?;
            let counts = limits.get(&branch).is_none_or(|&limit| seq <= limit);
            let values = values(change).filter(|_| counts).unwrap_or_default();
            values
                .into_iter()
                .try_for_each(|bytes| visit(Value { author, seq, document, bytes }))?;
            Ok(true)
        })
    }
}

fn record(bytes: &[u8]) -> Result<Record<'_>> {
    postcard::from_bytes(bytes.get(SIGNATURE..).unwrap_or_default()).map_err(Error::damaged)
}

/// The values that an Automerge change puts. Format 1 kept its logs as changes that were never meant
/// to be applied, and whose dependencies may be lost, so they are read from the columns.
fn values(change: &[u8]) -> Option<Vec<&[u8]>> {
    const LENGTHS: u64 = 86;
    const BYTES: u64 = 87;
    let mut columns = BTreeMap::from_iter(columns(change)?);
    let (mut lengths, mut bytes): (Input, Input) =
        (columns.remove(&LENGTHS)?, columns.remove(&BYTES)?);
    let mut values = Vec::new();
    while !lengths.0.is_empty() {
        // A run is one length many times, or many lengths once each. Each has a type in its low bits.
        let run = lengths.signed().filter(|&run| run != 0)?;
        let (listed, times) = if run > 0 { (1, run) } else { (run.checked_neg()?, 1) };
        for _ in 0..listed {
            let length = Some(lengths.unsigned()? >> 4).filter(|&length| length > 0)?;
            for _ in 0..times {
                values.push(bytes.take(length)?);
            }
        }
    }
    Some(values)
}

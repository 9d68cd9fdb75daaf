//! The Automerge documents: one for each member, person, project, agent, persona, channel, task and
//! claim.
//!
//! Each is a map from fields to JSON. None stays in memory: a change loads only its own short part of
//! the history (see [`generations`]), and a document is read through the `fields` view.
//!
//! A right is never judged from a change's operations. A document that belongs to a person exists
//! once for each person, and takes only the changes that their machines have signed. So nobody else
//! can edit it, whatever they sign.

pub(crate) mod change;
mod fields;
pub(crate) mod generations;
mod merge;

use std::{collections::BTreeSet, fmt};

use automerge::ActorId;
pub use fields::Fields;
pub(crate) use fields::{all_fields, list};
use generations::{FIRST, Replaced};
pub(crate) use merge::{Value, add, edit, inherit};
use minicbor::{Decode, Encode};
use tabmesh_protocol::{Name, TaskId, is_commit, reply::Subject};

use crate::{
    AgentId, Lane, NodeId, Result, Store,
    mail::ChannelId,
    replica::{Projection, Source},
    roster::Roster,
    work::{self, ClaimId},
};

/// The bytes of a node's id with which each of its actor ids starts.
const ACTOR_PREFIX: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Document {
    /// A node's name, lease and X25519 key. Only that node edits it.
    Member(NodeId),
    /// Whom a person has accepted.
    Person,
    /// What a person calls the repository with this root commit.
    Project(String),
    /// Its name, project, persona and harness, and the move that is under way.
    Agent(AgentId),
    Persona(Name),
    /// Anyone edits a public one, and only its maker a private one.
    Channel(ChannelId),
    /// Which of a person's agents are in a channel, and whether the person is.
    Joined(ChannelId),
    Task(TaskId),
    Claim(ClaimId),
}

/// One Automerge change, as an entry.
#[derive(Debug, Clone, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Change {
    #[n(0)]
    pub document: String,
    #[cbor(n(1), with = "minicbor::bytes")]
    pub bytes: Vec<u8>,
    /// Absent for the first.
    #[n(2)]
    pub generation: Option<i64>,
    /// Only in a change that starts a generation.
    #[n(3)]
    pub replaces: Option<Vec<Replaced>>,
}

impl Change {
    pub fn new(document: String, bytes: Vec<u8>) -> Self {
        Self { document, bytes, generation: None, replaces: None }
    }

    pub fn lane(&self) -> Lane {
        match Document::parse(&self.document) {
            Some(Document::Member(_) | Document::Person) => Lane::MEMBERS,
            Some(Document::Project(_) | Document::Agent(_)) => Lane::AGENTS,
            Some(Document::Claim(_)) => Lane::WORK,
            _ => Lane::SHARED,
        }
    }
}

impl Document {
    /// Stands for the person of a document that is nobody's.
    pub(crate) const EVERYONE: NodeId = NodeId([0; 32]);

    /// `None` for a kind from a later version.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let bits = |hex| u64::from_str_radix(hex, 16).ok();
        let document = match text.split_once('/')? {
            ("member", node) => Self::Member(node.parse().ok()?),
            ("person", "") => Self::Person,
            ("project", root) if is_commit(root) => Self::Project(root.into()),
            ("agent", id) => Self::Agent(AgentId(bits(id)?)),
            ("persona", name) => Self::Persona(name.parse().ok()?),
            ("channel", id) => Self::Channel(ChannelId::parse(id)?),
            ("joined", id) => Self::Joined(ChannelId::parse(id)?),
            ("task", id) => Self::Task(id.parse().ok()?),
            ("claim", id) => Self::Claim(ClaimId(bits(id)?.cast_signed())),
            _ => return None,
        };
        (document.to_string() == text).then_some(document)
    }

    pub(crate) fn is_personal(&self) -> bool {
        match self {
            Self::Person | Self::Project(_) | Self::Agent(_) => true,
            Self::Persona(_) | Self::Joined(_) => true,
            Self::Channel(id) => id.maker.is_some(),
            Self::Member(_) | Self::Task(_) | Self::Claim(_) => false,
        }
    }

    /// Which of this document's instances takes the changes of `node`.
    pub(crate) fn home(&self, roster: &Roster, node: NodeId) -> NodeId {
        match self {
            Self::Member(_) => node,
            _ if self.is_personal() => roster.person(node),
            _ => Self::EVERYONE,
        }
    }

    /// The node whose instance is the real one, where the name says so.
    pub(crate) fn owner(&self) -> Option<NodeId> {
        match self {
            Self::Member(node) => Some(*node),
            Self::Channel(id) => id.maker,
            _ => None,
        }
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Member(node) => write!(f, "member/{node}"),
            Self::Person => write!(f, "person/"),
            Self::Project(root) => write!(f, "project/{root}"),
            Self::Agent(id) => write!(f, "agent/{:x}", id.0),
            Self::Persona(name) => write!(f, "persona/{name}"),
            Self::Channel(id) => write!(f, "channel/{id}"),
            Self::Joined(id) => write!(f, "joined/{id}"),
            Self::Task(id) => write!(f, "task/{id}"),
            Self::Claim(id) => write!(f, "claim/{:x}", id.0),
        }
    }
}

/// A home put back from a copy cannot know that it is old, so `unique` must never be used again
/// after a start.
pub(crate) fn actor(node: NodeId, unique: u64) -> ActorId {
    [&node.0[..ACTOR_PREFIX], &unique.to_be_bytes()].concat().into()
}

/// Keeps a change, for [`merge`] to read. Returns whether it could be read.
pub(crate) fn project(views: &mut Projection, source: &Source, change: &Change) -> Result<bool> {
    let Some((document, parsed)) =
        Document::parse(&change.document).zip(change::parse(&change.bytes))
    else {
        return Ok(false);
    };
    let Source { author, clock, .. } = *source;
    let is_authors = parsed.actor_id().to_bytes().starts_with(&author.0[..ACTOR_PREFIX]);
    let is_allowed = match document {
        // Such a change knows of no other, and so cannot overwrite one.
        Document::Claim(_) => {
            is_authors
                && parsed.deps().is_empty()
                && parsed.actors().count() == 1
                && (change.generation, &change.replaces) == (None, &None)
        }
        _ => is_authors || parsed.message().is_some(),
    };
    if is_allowed {
        let (local, personal) = (source.lane.is_local(), document.is_personal());
        let (name, generation) = (&change.document, change.generation.unwrap_or(FIRST));
        let row =
            (name, generation, parsed.hash().0, author, local, personal, clock, &change.bytes);
        let sql = "INSERT OR IGNORE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        views.store.execute(sql, row)?;
        generations::replace(views.store, change, author, document.home(views.roster, author))?;
        views.due.merge(views.roster, document, generation, author);
    }
    Ok(true)
}

/// Brings the views up to date with one instance of a document, of which some generations have
/// `changed`.
pub(crate) fn merge(
    views: &mut Projection,
    document: &Document,
    home: NodeId,
    changed: BTreeSet<i64>,
) -> Result<()> {
    let (store, roster) = (views.store, views.roster);
    if let Document::Claim(id) = *document {
        let values = merge::values(store, roster, document, home, FIRST)?;
        return work::project_claim(views, id, &values);
    }
    changed
        .into_iter()
        .try_for_each(|it| generations::refresh(store, roster, document, home, it))?;
    let before = Fields::read(store, document, home)?;
    let fields = Fields::write(store, document, home, generations::live(store, document, home)?)?;
    match document {
        Document::Member(_) | Document::Person | Document::Project(_) | Document::Agent(_) => {
            views.due.roster = true;
            let is_own = *document == Document::Person && roster.is_own(home);
            views.changes.extend(is_own.then_some(crate::ViewChange::Person));
        }
        Document::Persona(name) => {
            views.changed(Subject::Persona, name, fields.cause(&before, before.is_empty()))
        }
        Document::Channel(id) | Document::Joined(id) => {
            // Posts may have come ahead of the list of those who may post.
            views.due.retry |= id.maker.is_some();
            let is_new = before.is_empty() && matches!(document, Document::Channel(_));
            let cause = match id.maker.is_none_or(|maker| roster.is_own(maker)) {
                true => fields.cause(&before, is_new),
                false => crate::Cause::Other,
            };
            views.changed(Subject::Channel, &id.name, cause);
        }
        Document::Task(id) => {
            let cause = fields.cause(&before, before.author(work::About::MADE).is_none());
            work::tasks::describe(views, *id, &fields, cause)?
        }
        Document::Claim(_) => {}
    }
    Ok(())
}

/// For when nodes have turned out to belong to other people than was known: empties every personal
/// document's views, and returns each generation of those with its authors.
pub(crate) fn forget_personal(store: &Store) -> Result<Vec<(Document, i64, NodeId)>> {
    let sql = "SELECT DISTINCT document, generation, author FROM changes INDEXED BY personal
               WHERE personal";
    let rows = store.rows(sql, [], |row| <(String, i64, NodeId)>::try_from(row))?;
    for document in BTreeSet::from_iter(rows.iter().map(|(document, ..)| document)) {
        store.execute("DELETE FROM fields WHERE document = ?", [document])?;
        store.execute("DELETE FROM live_values WHERE document = ?", [document])?;
    }
    let parse = |(name, generation, author): (String, _, _)| {
        Some((Document::parse(&name)?, generation, author))
    };
    Ok(rows.into_iter().filter_map(parse).collect())
}

/// Reads `bytes` in every way that a peer's change is read; returns whether they parse.
pub fn probe(bytes: &[u8]) -> bool {
    change::parse(bytes).map(|change| merge::probe(&change)).is_some()
}

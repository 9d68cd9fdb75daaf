//! One signed link of a journal.

use std::sync::Arc;

use ed25519_dalek::{SIGNATURE_LENGTH, Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{NodeId, id::Hash, store::encode};

/// Keeps a journal signature from meaning anything to TLS, which uses the same key.
const CONTEXT: &str = "tabmesh journal record 1";

/// The most bytes in a record: a batch that was almost full, and then the largest message.
const LIMIT: usize = 2 << 20;

/// Each node keeps one journal a lane, so that a newcomer has the roster before the
/// history, and direct mail never queues behind a channel's backlog.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lane(pub u8);

impl Lane {
    pub const MEMBERS: Self = Self(0);
    pub const AGENTS: Self = Self(1);
    pub const MAIL: Self = Self(2);
    pub const POSTS: Self = Self(3);
    /// Claims, the store, and what is done to tasks.
    pub const WORK: Self = Self(4);
    /// The shared documents of channels, tasks and personas.
    pub const SHARED: Self = Self(5);
    /// Revisions of texts, apart so that nothing urgent queues behind a large file.
    pub const TEXTS: Self = Self(6);
    /// Lanes below this that we do not know are stored and forwarded for later versions.
    pub(crate) const LIMIT: Self = Self(16);

    pub fn is_roster(self) -> bool {
        self <= Self::AGENTS
    }
}

/// Names a journal. Sorts by lane first, which is the order in which to catch up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Journal {
    pub lane: Lane,
    pub author: NodeId,
}

/// Names a record within its journal, and with it all that came before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tip {
    pub seq: u64,
    pub(crate) hash: Hash,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub journal: Journal,
    pub previous: Option<Tip>,
    /// The author's Lamport counter when it signed.
    pub clock: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Content<'a> {
    pub header: Header,
    pub document: &'a str,
    #[serde(with = "serde_bytes")]
    pub change: &'a [u8],
}

/// A signature, then the postcard [`Content`] that it covers. Later versions may add to
/// the content, so a record always travels as the bytes that were signed.
#[derive(Clone, PartialEq, Eq)]
pub struct Record {
    bytes: Arc<[u8]>,
    header: Header,
    tip: Tip,
}

impl Record {
    pub(crate) fn sign(key: &SigningKey, content: &Content) -> Self {
        let content = encode(content);
        let signature = key.sign(&blake3::derive_key(CONTEXT, &content));
        Self::parse(&[&signature.to_bytes()[..], &content].concat()).expect("batches are bounded")
    }

    /// Reads a record without judging its signature.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let content = bytes.get(SIGNATURE_LENGTH..).filter(|_| bytes.len() <= LIMIT)?;
        let header = postcard::from_bytes::<Content>(content).ok()?.header;
        let seq = header.previous.map_or(0, |previous| previous.seq).checked_add(1)?;
        let tip = Tip { seq, hash: Hash(*blake3::hash(bytes).as_bytes()) };
        Some(Self { bytes: bytes.into(), header, tip })
    }

    pub(crate) fn is_signed(&self) -> bool {
        let (signature, content) = self.bytes.split_at(SIGNATURE_LENGTH);
        let digest = blake3::derive_key(CONTEXT, content);
        VerifyingKey::from_bytes(&self.header.journal.author.0)
            .and_then(|key| key.verify_strict(&digest, &Signature::from_slice(signature)?))
            .is_ok()
    }

    pub fn journal(&self) -> Journal {
        self.header.journal
    }

    pub fn tip(&self) -> Tip {
        self.tip
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn header(&self) -> Header {
        self.header
    }

    pub(crate) fn content(&self) -> Content<'_> {
        postcard::from_bytes(&self.bytes[SIGNATURE_LENGTH..]).expect("checked by parse")
    }
}

impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Journal { lane, author } = self.header.journal;
        write!(f, "{author:?}/{}#{}", lane.0, self.tip.seq)
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.bytes)
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Deserialize::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("not a record"))
    }
}

//! One signed link of a journal.

use std::sync::Arc;

use ed25519_dalek::{SIGNATURE_LENGTH, Signature, Signer, SigningKey, VerifyingKey};
use minicbor::{Decode, Encode};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_bytes::{ByteBuf, Bytes};

use crate::{NodeId, codec, contents::Slot, entry::Item, id::Hash};

/// Keeps a journal signature from meaning anything to TLS, which uses the same key.
const CONTEXT: &str = "tabmesh journal record 2";

/// The most bytes in a record: a batch that was almost full, and then the largest entry.
const LIMIT: usize = 2 << 20;
pub(crate) const MAX_PARENTS: usize = 64;

/// Each node keeps one journal a lane, so that a newcomer has the roster before the
/// history, and direct mail never queues behind a channel's backlog.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode,
)]
#[cbor(transparent)]
pub struct Lane(#[n(0)] pub u8);

impl Lane {
    pub const MEMBERS: Self = Self(0);
    pub const AGENTS: Self = Self(1);
    pub const MAIL: Self = Self(2);
    pub const POSTS: Self = Self(3);
    /// Claims, the store, and what is done to tasks.
    pub const WORK: Self = Self(4);
    /// The documents of channels, tasks and personas.
    pub const SHARED: Self = Self(5);
    /// Revisions of texts, apart so that nothing urgent queues behind a large file.
    pub const TEXTS: Self = Self(6);
    /// Reports of tokens, for which nothing waits.
    pub const USAGE: Self = Self(7);
    /// Lanes below this that we do not know are stored and forwarded for later versions.
    pub(crate) const LIMIT: Self = Self(16);
    /// These two are never sent. They hold what this node had from format 1, or from a mesh that
    /// it has left.
    pub(crate) const LOCAL_ROSTER: Self = Self(254);
    pub(crate) const LOCAL: Self = Self(255);

    pub fn is_roster(self) -> bool {
        self <= Self::AGENTS || self == Self::LOCAL_ROSTER
    }

    pub(crate) fn is_local(self) -> bool {
        self >= Self::LOCAL_ROSTER
    }

    /// The lane for an entry of this one that is to stay here.
    pub(crate) fn local(self) -> Self {
        if self.is_roster() { Self::LOCAL_ROSTER } else { Self::LOCAL }
    }
}

/// Names a journal. Sorts by lane first, which is the order in which to catch up.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode,
)]
pub struct Journal {
    #[n(0)]
    pub lane: Lane,
    #[n(1)]
    pub author: NodeId,
}

/// Names a record within its journal, and with it all that came before. `seq` is one more than the
/// greatest of its parents'.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode,
)]
pub struct Tip {
    #[n(0)]
    pub seq: u64,
    #[n(1)]
    pub(crate) hash: Hash,
}

/// All that is signed.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Body {
    #[n(0)]
    pub journal: Journal,
    /// The record goes on from the first. Any others are the ends of forks, which it heals.
    #[n(1)]
    pub parents: Vec<Tip>,
    /// The author's Lamport counter when it signed.
    #[n(2)]
    pub clock: u64,
    #[n(3)]
    pub items: Vec<Item>,
}

/// A signature, then the [`Body`] that it covers. Later versions may add to the body, so a record
/// always travels as the bytes that were signed.
#[derive(Clone, PartialEq, Eq)]
pub struct Record {
    bytes: Arc<[u8]>,
    body: Arc<Body>,
    tip: Tip,
    /// Those of its items' contents that travel with it, by index. None has been checked.
    contents: Arc<[(usize, ByteBuf)]>,
}

impl Record {
    pub(crate) fn sign(key: &SigningKey, body: Body) -> Self {
        let signed = codec::encode(&body);
        let signature = key.sign(&blake3::derive_key(CONTEXT, &signed));
        Self::of(&[&signature.to_bytes()[..], &signed].concat(), body).expect("batches are bounded")
    }

    /// Reads a record without judging its signature.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let signed = bytes.get(SIGNATURE_LENGTH..).filter(|_| bytes.len() <= LIMIT)?;
        Self::of(bytes, codec::decode(signed)?)
    }

    fn of(bytes: &[u8], body: Body) -> Option<Self> {
        (body.parents.len() <= MAX_PARENTS && body.items.len() <= Slot::PER_RECORD).then_some(())?;
        let seq = body.parents.iter().map(|parent| parent.seq).max().unwrap_or(0).checked_add(1)?;
        let tip = Tip { seq, hash: Hash::of(bytes) };
        Some(Self { bytes: bytes.into(), body: body.into(), tip, contents: Arc::default() })
    }

    pub(crate) fn with(self, contents: Vec<(usize, ByteBuf)>) -> Self {
        Self { contents: contents.into(), ..self }
    }

    pub(crate) fn is_signed(&self) -> bool {
        let (signature, signed) = self.bytes.split_at(SIGNATURE_LENGTH);
        let digest = blake3::derive_key(CONTEXT, signed);
        VerifyingKey::from_bytes(&self.body.journal.author.0)
            .and_then(|key| key.verify_strict(&digest, &Signature::from_slice(signature)?))
            .is_ok()
    }

    pub fn journal(&self) -> Journal {
        self.body.journal
    }

    pub fn tip(&self) -> Tip {
        self.tip
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn body(&self) -> &Body {
        &self.body
    }

    pub(crate) fn previous(&self) -> Option<Tip> {
        self.body.parents.first().copied()
    }

    /// In bytes, with its contents.
    pub(crate) fn weight(&self) -> usize {
        self.bytes.len() + self.contents.iter().map(|(_, bytes)| bytes.len()).sum::<usize>()
    }

    /// The contents that came with it and are the ones that it names, each once.
    pub(crate) fn contents(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let mut next = 0;
        self.contents.iter().filter_map(move |&(index, ref bytes)| {
            let named = self.body.items.get(index).filter(|_| index >= next)?.content?;
            next = index + 1;
            (named == Hash::of(bytes)).then_some((index, &bytes[..]))
        })
    }
}

impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Journal { lane, author } = self.body.journal;
        write!(f, "{author:?}/{}#{}", lane.0, self.tip.seq)
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (Bytes::new(&self.bytes), &self.contents[..]).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (bytes, contents) = Deserialize::deserialize(deserializer)?;
        Ok(Self::parse(bytes).ok_or_else(|| de::Error::custom("not a record"))?.with(contents))
    }
}

//! What a record holds. These types, and all that they name, are a stored format.

use minicbor::{Decode, Encode};

use crate::{Lane, NodeId, codec, documents, id::Hash, keys, mail, roster, texts, usage, work};

/// One entry, wrapped so that a node which cannot read it still knows what travels beside it.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Item {
    /// Its Lamport counter.
    #[n(0)]
    pub clock: u64,
    /// An [`Entry`].
    #[cbor(n(1), with = "minicbor::bytes")]
    pub entry: Vec<u8>,
    /// Of the content that travels beside the record.
    #[n(2)]
    pub content: Option<Hash>,
    /// Who wrote it, if the signer only keeps it for a node of an earlier format or mesh.
    #[n(3)]
    pub author: Option<NodeId>,
}

impl Item {
    pub fn new(clock: u64, entry: &Entry) -> Self {
        Self { clock, entry: codec::encode(entry), content: None, author: None }
    }
}

#[derive(Debug, Clone, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum Entry {
    #[n(0)]
    Roster(#[n(0)] roster::Entry),
    #[n(1)]
    Key(#[n(0)] keys::Entry),
    #[n(2)]
    Message(#[n(0)] mail::Envelope),
    #[n(3)]
    Mail(#[n(0)] mail::Entry),
    #[n(4)]
    Work(#[n(0)] work::Entry),
    #[n(5)]
    Text(#[n(0)] texts::Entry),
    #[n(6)]
    Change(#[n(0)] documents::Change),
    #[n(7)]
    Usage(#[n(0)] usage::Sealed),
}

impl Entry {
    pub fn lane(&self) -> Lane {
        match self {
            Self::Roster(entry) => entry.lane(),
            Self::Message(envelope) if envelope.is_post() => Lane::POSTS,
            Self::Mail(mail::Entry::Seen { .. }) => Lane::POSTS,
            Self::Key(_) | Self::Message(_) | Self::Mail(_) => Lane::MAIL,
            Self::Work(_) => Lane::WORK,
            Self::Text(_) => Lane::TEXTS,
            Self::Change(change) => change.lane(),
            Self::Usage(_) => Lane::USAGE,
        }
    }

    /// Whether an owner may publish it for a member that left before it could do so itself.
    pub fn may_be_adopted(&self) -> bool {
        match self {
            Self::Message(envelope) => envelope.is_post(),
            Self::Work(_) => true,
            Self::Text(entry) => entry.is_shared(),
            _ => false,
        }
    }
}

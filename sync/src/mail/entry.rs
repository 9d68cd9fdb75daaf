//! What the journals hold of mail. None of it merges, so it is no document.

use minicbor::{Decode, Encode};
use tabmesh_protocol::{MessageId, reply::Kind};

use super::{Blob, Follows, Message, Party, Stage};
use crate::{NodeId, Seed, Tip, codec::plain, keys::KeyId, roster::Term};

/// What is said of messages.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub enum Entry {
    #[n(0)]
    Receipt {
        #[cbor(n(0), with = "plain")]
        id: MessageId,
        #[n(1)]
        stage: Stage,
    },
    /// A question is settled without an answer.
    #[n(1)]
    Resolve {
        #[cbor(n(0), with = "plain")]
        id: MessageId,
    },
    /// Erases a message's content, and settles it if it is a question.
    #[n(2)]
    Retract {
        #[cbor(n(0), with = "plain")]
        id: MessageId,
    },
    /// The reader has seen what one node posted in a channel, up to a Lamport counter.
    #[n(3)]
    Seen {
        #[n(0)]
        reader: Party,
        #[n(1)]
        channel: Party,
        #[n(2)]
        author: NodeId,
        #[n(3)]
        clock: u64,
    },
    /// The author holds all the blobs of a sealed message, so nobody need carry them for it.
    #[n(4)]
    Fetched {
        #[cbor(n(0), with = "plain")]
        id: MessageId,
    },
    /// This is as far as the author knew a message to have come in format 1, whose receipts are not
    /// published. A node that knows better says so.
    #[n(5)]
    Inquiry {
        #[cbor(n(0), with = "plain")]
        id: MessageId,
        #[n(1)]
        stage: Stage,
        #[n(2)]
        settled: bool,
    },
}

/// All of a message that every member sees. What is usual is left out, as there may be millions.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Envelope {
    /// It has this, or else an `id` from format 1, which it cannot prove to be its own.
    #[n(0)]
    pub seed: Option<Seed>,
    #[cbor(n(1), with = "plain", has_nil)]
    id: Option<MessageId>,
    #[cbor(n(2), with = "plain")]
    kind: Kind,
    /// The author's person, if absent.
    #[n(3)]
    from: Option<Party>,
    #[n(4)]
    to: Party,
    #[cbor(n(5), with = "plain", has_nil)]
    re: Option<MessageId>,
    #[n(6)]
    depth: Option<u32>,
    #[n(7)]
    term: Option<Term>,
    #[n(8)]
    follows: Option<Vec<(NodeId, Tip)>>,
    #[n(9)]
    sent_at: u64,
    /// Its content is sealed under this.
    #[n(10)]
    pub key: Option<KeyId>,
    /// The sealed files that others may carry for its readers.
    #[n(11)]
    pub blobs: Option<Vec<Blob>>,
}

impl Envelope {
    pub fn new(author: NodeId, seed: Option<Seed>, message: Message) -> Self {
        let Message { id, kind, from, to, re, depth, term, follows, sent_at } = message;
        let seed = seed.filter(|seed| seed.id_for(&from, &to) == id);
        Self {
            seed,
            id: seed.is_none().then_some(id),
            kind,
            from: (from != Party::Operator(author)).then_some(from),
            to,
            re,
            depth: (depth > 0).then_some(depth),
            term: (term > Term(0)).then_some(term),
            follows: (!follows.0.is_empty()).then_some(follows.0),
            sent_at,
            key: None,
            blobs: None,
        }
    }

    pub fn is_post(&self) -> bool {
        self.kind == Kind::Post
    }

    pub fn message(&self, author: NodeId) -> Option<Message> {
        let from = self.from.clone().unwrap_or(Party::Operator(author));
        Some(Message {
            id: self.seed.map(|seed| seed.id_for(&from, &self.to)).or(self.id)?,
            kind: self.kind,
            from,
            to: self.to.clone(),
            re: self.re,
            depth: self.depth.unwrap_or(0),
            term: self.term.unwrap_or_default(),
            follows: Follows(self.follows.clone().unwrap_or_default()),
            sent_at: self.sent_at,
        })
    }
}

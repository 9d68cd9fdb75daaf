//! What the nodes of a test say and do, as a node's hub would have them.

use tabmesh_protocol::RevisionId;

use super::*;
use crate::{
    mail::{Follows, Message, Stored},
    roster::Placement,
    texts::Revision,
    work::{self, Bid, ClaimField, ClaimId, Resource, Write, WriteId},
};

/// A message that has yet to be sent.
#[derive(Clone)]
pub struct Draft {
    pub seed: Seed,
    pub message: Message,
}

pub fn channel(text: &str) -> Party {
    Party::Channel(ChannelId::public(name(text)))
}

pub fn place(term: u64, tenure: Tenure) -> Placement {
    Placement { term: Term(term), roles: Vec::new(), tenure, receipts: Vec::new() }
}

impl Mesh {
    pub fn operator(&self, n: usize) -> Party {
        Party::Operator(self.id(n))
    }

    pub fn draft(&mut self, kind: Kind, from: Party, to: Party, re: Option<MessageId>) -> Draft {
        let seed = Seed(self.next());
        let (id, term, follows) = (seed.message_id(&from), Term(0), Follows::default());
        Draft {
            seed,
            message: Message { id, kind, from, to, re, depth: 0, term, follows, sent_at: 0 },
        }
    }

    /// From a node's operator to the founder's.
    pub fn message(&mut self, n: usize, kind: Kind, re: Option<MessageId>) -> Draft {
        self.draft(kind, self.operator(n), self.operator(0), re)
    }

    /// Commits nothing.
    pub fn send(&mut self, n: usize, Draft { seed, message }: Draft, body: &str) -> MessageId {
        let id = message.id;
        self.at(n).send(seed, message, &Content::text(body)).unwrap();
        id
    }

    pub fn write(&mut self, n: usize, kind: Kind, to: Party, body: &str) -> MessageId {
        let draft = self.draft(kind, self.operator(n), to, None);
        let id = self.send(n, draft, body);
        self.settle();
        id
    }

    pub fn tell(&mut self, n: usize, to: usize, body: &str) -> MessageId {
        self.write(n, Kind::Message, self.operator(to), body)
    }

    pub fn say(&mut self, n: usize, body: &str) -> MessageId {
        self.tell(n, 0, body)
    }

    pub fn post(&mut self, n: usize, body: &str) -> MessageId {
        self.write(n, Kind::Post, channel("commons"), body)
    }

    pub fn has(&mut self, n: usize, id: MessageId) -> bool {
        self.at(n).mail().get(id).unwrap().is_some()
    }

    pub fn stored(&mut self, n: usize, id: MessageId) -> Stored {
        self.at(n).mail().get(id).unwrap().unwrap()
    }

    /// The text of a message whose envelope is there, if the node can read it.
    pub fn read(&mut self, n: usize, id: MessageId) -> Option<String> {
        (self.stored(n, id).access == Access::Open).then(|| self.at(n).mail().body(id).unwrap())
    }

    pub fn search(&mut self, n: usize, words: &str) -> Vec<MessageId> {
        let found = self.at(n).mail().search(words, None, None, 1_000, |_| true).unwrap();
        found.into_iter().map(|it| it.message.id).collect()
    }

    /// One that runs on this node.
    pub fn agent(&mut self, n: usize, called: &str) -> AgentId {
        let seed = Seed(self.next());
        let id = AgentId::new(seed, self.id(n));
        self.at(n).create_agent(id, Some(seed), name(called)).unwrap();
        self.at(n).place_agent(id, place(1, Tenure::Running)).unwrap();
        id
    }

    pub fn bid(&mut self, n: usize, on: &str) -> ClaimId {
        let (seed, holder) = (Seed(self.next()), self.operator(n));
        let (id, resources) = (ClaimId::new(seed, self.id(n)), vec![Resource::name(&name(on))]);
        let bid = Bid { seed: Some(seed), holder, resources, lease: 1_000, bound: false };
        self.at(n).add_to_claim(id, ClaimField::Bid(bid)).unwrap();
        id
    }

    pub fn confirm(&mut self, n: usize, claim: ClaimId, fence: u64) {
        let (mesh, opener) = (self.at(n).identity().founder, self.id(n));
        self.at(n).add_to_claim(claim, ClaimField::Confirm { mesh, fence, opener }).unwrap();
    }

    pub fn set_value(&mut self, n: usize, key: &str, json: &str) {
        let (id, replaces) = (self.next(), self.at(n).values().get(key).unwrap().ids());
        let write =
            Write { id: WriteId(id as i64), key: key.into(), json: Some(json.into()), replaces };
        self.at(n).append_work(work::Entry::Write(write)).unwrap();
    }

    /// Over every revision of that name that the node holds, whoever's it is.
    pub fn revise(&mut self, n: usize, name: &str, text: &str) {
        let (id, by) = (RevisionId::from_bits(self.next()), self.operator(n));
        let parents = self.at(n).texts().heads(name).unwrap();
        self.at(n).revise(Revision { id, name: name.into(), parents, by, at: 0 }, text).unwrap();
    }
}

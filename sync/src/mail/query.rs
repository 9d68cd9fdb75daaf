//! Reading the views. Each query names its index, so SQLite refuses it outright if a
//! change ever leaves it to scan the history.

use std::ops::RangeInclusive;

use rusqlite::{Row, types::FromSqlError};
use tabmesh_protocol::{MessageId, reply::Kind};

use super::{Access, Message, Party, Stage};
use crate::{
    NodeId, Result, Store,
    codec::{self, plain::Plain},
    contents::Slot,
    entry::{Entry, Item},
    keys::KeyId,
    roster::{Roster, Term},
    store::pack,
};

macro_rules! select {
    ($($rest:literal),+) => {
        concat!(
            "SELECT id, kind, sender, recipient, re, depth, term, follows, sent_at,
                    stage, settled, clock, author, arrival,
                    access, gated, answers, proven, local, slot, key FROM messages ",
            $($rest),+
        )
    };
}

pub(super) use select;

/// A message as the views hold it, without its content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stored {
    pub message: Message,
    pub stage: Stage,
    /// Answered, declined or resolved.
    pub settled: bool,
    pub clock: u64,
    pub author: NodeId,
    /// Rises with each message that this node stores. It differs between nodes.
    pub arrival: u64,
    pub access: Access,
    /// It is another person's, and waits for the consent of its agent's person.
    pub is_gated: bool,
    /// It comes from whoever was sent the message that `re` names, and goes to its sender.
    pub(super) is_answer: bool,
    /// Its seed shows that its id is its own.
    pub(super) is_proven: bool,
    /// This node has it from format 1, or from a mesh that it has left.
    pub is_local: bool,
    pub(crate) slot: Slot,
    pub(crate) key: Option<KeyId>,
}

impl Stored {
    /// The same on every node, and a reply never sorts before its question.
    pub fn order(&self) -> (u64, NodeId, MessageId) {
        (self.clock, self.author, self.message.id)
    }

    pub fn is_owed(&self) -> bool {
        self.message.kind == Kind::Ask && !self.settled
    }

    pub fn is_sealed(&self) -> bool {
        self.key.is_some()
    }

    pub(super) fn read(row: &Row) -> rusqlite::Result<Self> {
        let author = NodeId(row.get(12)?);
        let message = Message {
            id: MessageId::from_bits(row.get(0)?),
            kind: Kind::of(row.get(1)?).ok_or(FromSqlError::InvalidType)?,
            from: row.get::<_, Option<_>>(2)?.unwrap_or(Party::Operator(author)),
            to: row.get(3)?,
            re: row.get::<_, Option<u64>>(4)?.map(MessageId::from_bits),
            depth: row.get(5)?,
            term: Term(row.get(6)?),
            follows: row.get(7)?,
            sent_at: row.get(8)?,
        };
        let (stage, settled, clock) = (row.get(9)?, row.get(10)?, row.get(11)?);
        Ok(Self {
            message,
            stage,
            settled,
            clock,
            author,
            arrival: row.get(13)?,
            access: row.get(14)?,
            is_gated: row.get(15)?,
            is_answer: row.get(16)?,
            is_proven: row.get(17)?,
            is_local: row.get(18)?,
            slot: row.get(19)?,
            key: row.get::<_, Option<i64>>(20)?.map(KeyId),
        })
    }
}

/// One party's open mail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum List {
    /// Not yet typed, and worth a wake-up. This list and the next are kept sender by sender.
    Waking,
    /// Not yet typed, and not worth one.
    Fyis,
    /// Not yet received, of one kind.
    Unread(Kind),
    /// Questions that it owes.
    Owed,
    /// Questions that it is owed.
    Awaited,
}

impl List {
    fn in_order(self) -> String {
        let sender = if matches!(self, Self::Waking | Self::Fyis) { "sender," } else { "" };
        format!("{}{} ORDER BY {sender} clock, author, id", select!(""), self.clause())
    }

    fn after_sender(self) -> String {
        let rest = "AND sender > coalesce(?, x'') ORDER BY sender, clock, author, id";
        format!("{}{} {rest}", select!(""), self.clause())
    }

    fn clause(self) -> String {
        let (index, filter) = match self {
            Self::Waking => {
                ("waking", "recipient = ? AND kind < 5 AND stage < 4 AND settled = 0".into())
            }
            Self::Fyis => ("fyis", "recipient = ? AND kind = 5 AND stage < 4".into()),
            Self::Owed => ("owed_by", "recipient = ? AND kind = 0 AND settled = 0".into()),
            Self::Awaited => ("owed_to", "sender = ? AND kind = 0 AND settled = 0".into()),
            Self::Unread(kind) => {
                // `+ 0` keeps SQLite from folding the constant into the index's own condition.
                let code = kind.form();
                (
                    "unread",
                    format!("recipient = ? AND kind = {code} + 0 AND kind <> 6 AND stage < 5"),
                )
            }
        };
        let gate = if self == Self::Awaited { "" } else { " AND gated = 0" };
        format!("INDEXED BY {index} WHERE {filter}{gate}")
    }
}

#[derive(Clone, Copy)]
pub struct Mail<'a>(pub(crate) &'a Store);

impl Mail<'_> {
    pub fn get(self, id: MessageId) -> Result<Option<Stored>> {
        self.0.row(select!("WHERE id = ?"), [id.bits()], Stored::read)
    }

    /// How far a message has come or, if it is not here, how far `node` has said that it has.
    pub fn stage(self, id: MessageId, node: NodeId) -> Result<Stage> {
        match self.get(id)? {
            Some(stored) => return Ok(stored.stage),
            None if self.is_pruned(id)? => return Ok(Stage::Received),
            None => {}
        }
        let sql = "SELECT item FROM parked INDEXED BY awaiting WHERE awaits = ? AND signer = ?";
        let items = self.0.rows(sql, (id.bits(), node), |row| row.get::<_, Vec<u8>>(0))?;
        let stage = |item: &Vec<u8>| match codec::decode(&codec::decode::<Item>(item)?.entry)? {
            Entry::Mail(super::Entry::Receipt { stage, .. }) => Some(stage),
            _ => None,
        };
        Ok(items.iter().filter_map(stage).max().unwrap_or(Stage::Queued))
    }

    /// Up to `limit` messages whose ids lie in a range.
    pub fn within(self, ids: RangeInclusive<MessageId>, limit: usize) -> Result<Vec<Stored>> {
        let sql = select!("WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?");
        self.0.rows(sql, (ids.start().bits(), ids.end().bits(), limit), Stored::read)
    }

    /// A person retracts their own words and their agents'. An owner also retracts any post, and the
    /// mentions that repeat it.
    pub fn may_retract(
        self,
        roster: &Roster,
        node: NodeId,
        author: NodeId,
        message: &Message,
    ) -> Result<bool> {
        let repeated = message.re.filter(|_| message.is_repeat()).map(|re| self.envelope(re));
        let kind = repeated.transpose()?.flatten().map_or(message.kind, |(_, it)| it.kind);
        Ok(roster.person(node) == roster.person(author)
            || roster.speaks_for(node, &message.from)
            || kind == Kind::Post && roster.is_owner(node))
    }

    /// The first reply to a message.
    pub fn answer(self, id: MessageId) -> Result<Option<Stored>> {
        let sql = select!(
            "INDEXED BY replies WHERE re = ? AND kind IN (1, 2) AND answers ORDER BY clock, author, id"
        );
        self.0.row(sql, [id.bits()], Stored::read)
    }

    /// How many questions a party has answered from this wall time on.
    pub fn answered_since(self, party: &Party, since: u64) -> Result<u64> {
        let sql = "SELECT count(DISTINCT reply.re) FROM messages reply INDEXED BY answered
                   CROSS JOIN messages question ON question.id = reply.re AND question.kind = 0
                   WHERE reply.sender = ? AND reply.kind = 1 AND reply.sent_at >= ? AND reply.answers";
        Ok(self.0.row(sql, (party, since), |row| row.get(0))?.unwrap_or(0))
    }

    /// Every message that refers to this one: its replies, its repeats and its thread.
    pub fn referring_to(self, id: MessageId) -> Result<Vec<Stored>> {
        let sql = select!("INDEXED BY replies WHERE re = ? ORDER BY clock, author, id");
        self.0.rows(sql, [id.bits()], Stored::read)
    }

    /// The questions and plain messages among those, without a walk through its thread.
    pub fn repeating(self, id: MessageId) -> Result<Vec<Stored>> {
        let sql = select!(
            "INDEXED BY replies WHERE re = ? AND kind IN (0, 3) ORDER BY clock, author, id"
        );
        self.0.rows(sql, [id.bits()], Stored::read)
    }

    /// The latest direct message from one party to another.
    pub fn last_between(self, from: &Party, to: &Party) -> Result<Option<Stored>> {
        Ok(self.last_direct(from, to, None, 1)?.pop())
    }

    /// Visits a list in order, until `visit` returns false.
    pub fn scan(
        self,
        list: List,
        party: &Party,
        mut visit: impl FnMut(Stored) -> Result<bool>,
    ) -> Result<()> {
        self.0.scan(&list.in_order(), [party], |row| visit(Stored::read(row)?))
    }

    /// Visits a list that is kept by sender. When `visit` returns false, the rest of that
    /// sender's mail is passed over without being read.
    pub fn scan_senders(
        self,
        list: List,
        party: &Party,
        mut visit: impl FnMut(Stored) -> Result<bool>,
    ) -> Result<()> {
        let (sql, mut passed) = (list.after_sender(), None);
        loop {
            self.0.scan(&sql, (party, passed.take()), |row| {
                let stored = Stored::read(row)?;
                let sender = stored.message.from.clone();
                passed = (!visit(stored)?).then_some(sender);
                Ok(passed.is_none())
            })?;
            if passed.is_none() {
                return Ok(());
            }
        }
    }

    /// The start of a list.
    pub fn first(self, list: List, party: &Party, limit: usize) -> Result<Vec<Stored>> {
        let mut found = Vec::new();
        self.scan(list, party, |stored| {
            found.push(stored);
            Ok(found.len() < limit)
        })?;
        Ok(found)
    }

    pub fn count(self, list: List, party: &Party) -> Result<u64> {
        let count = if let List::Unread(kind) = list {
            let sql = "SELECT unread FROM tallies WHERE recipient = ? AND kind = ?";
            self.0.row(sql, (party, kind.form()), |row| row.get(0))?
        } else {
            let sql = format!("SELECT count(*) FROM messages {}", list.clause());
            self.0.row(&sql, [party], |row| row.get(0))?
        };
        Ok(count.unwrap_or(0))
    }

    /// Messages in the order in which they reached this node.
    pub fn arrived_after(self, arrival: u64, limit: usize) -> Result<Vec<Stored>> {
        let sql = select!("WHERE arrival > ? ORDER BY arrival LIMIT ?");
        self.0.rows(sql, (arrival, limit), Stored::read)
    }

    pub fn last_arrival(self) -> Result<u64> {
        let sql = "SELECT max(coalesce((SELECT max(arrival) FROM messages), 0),
                              coalesce((SELECT value + 0 FROM local WHERE key = 'arrivals'), 0))";
        Ok(self.0.row(sql, [], |row| row.get(0))?.unwrap_or(0))
    }

    /// A hash of the envelopes and what has been said of them, equal on all nodes that hold the same
    /// entries.
    pub(crate) fn fingerprint(self) -> Result<[u8; 32]> {
        let mut hasher = blake3::Hasher::new();
        self.0.scan(select!("ORDER BY id"), [], |row| {
            let Stored { message, stage, settled, clock, author, access, .. } = Stored::read(row)?;
            let said = (stage, settled, clock, author, access == Access::Retracted);
            hasher.update(format!("{message:?}").as_bytes()).update(&pack(&said));
            Ok(true)
        })?;
        Ok(hasher.finalize().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_of_a_list_is_found_without_sorting_all_of_it() {
        use List::{Awaited, Fyis, Owed, Unread, Waking};
        let store = crate::tests::with_views();
        for list in [Waking, Fyis, Owed, Awaited, Unread(Kind::Ask), Unread(Kind::Fyi)] {
            let sql = format!("EXPLAIN QUERY PLAN {}", list.in_order());
            let plan: Vec<String> = store.rows(&sql, [Party::Mesh], |row| row.get(3)).unwrap();
            assert!(plan[0].starts_with("SEARCH"), "{list:?}: {plan:?}");
            assert!(!plan.contains(&"USE TEMP B-TREE FOR ORDER BY".into()), "{list:?}: {plan:?}");
        }
    }

    #[test]
    fn the_next_sender_is_found_without_walking_the_mail_of_the_last() {
        let store = crate::tests::with_views();
        for list in [List::Waking, List::Fyis] {
            let sql = format!("EXPLAIN QUERY PLAN {}", list.after_sender());
            let plan: Vec<String> =
                store.rows(&sql, [Party::Mesh, Party::Mesh], |row| row.get(3)).unwrap();
            assert!(plan[0].ends_with("(recipient=? AND sender>?)"), "{list:?}: {plan:?}");
            assert!(!plan.contains(&"USE TEMP B-TREE FOR ORDER BY".into()), "{list:?}: {plan:?}");
        }
    }
}

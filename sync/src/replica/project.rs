//! From entries to views, whichever node wrote them.
//!
//! An entry counts only if its author had the right to it, and that is decided from the set of
//! records, never from their order. One that lacks the right is parked, and tried again whenever any
//! node gains one. A right is lost only by a forgery or a dispute, and then the views are rebuilt.

use std::collections::{BTreeMap, BTreeSet};

use tabmesh_protocol::{MessageId, reply::Subject};

use super::ViewChange;
use crate::{
    Lane, NodeId, Record, Result, Store, codec,
    contents::Slot,
    documents::{self, Document, generations::FIRST},
    entry::{Entry, Item},
    keys::{self, KeyId, Vault},
    mail,
    roster::{self, Roster},
    store::fits,
    texts, usage, work,
};

/// Where an entry comes from.
pub(crate) struct Source<'a> {
    pub author: NodeId,
    pub clock: u64,
    pub lane: Lane,
    pub slot: Slot,
    /// This node or an owner vouches for it, so its author need have no right to it today.
    pub is_trusted: bool,
    pub item: &'a Item,
    signer: NodeId,
}

/// What has yet to be done before the views are whole.
#[derive(Default)]
pub(crate) struct Due {
    /// The acts have changed; anything else of the roster has.
    pub trust: bool,
    pub roster: bool,
    /// Each with the person whose instance it is, and the generations that have changed. Those are read
    /// once however many changes have come.
    pub documents: BTreeMap<(Document, NodeId), BTreeSet<i64>>,
    /// Some node has gained a right.
    pub retry: bool,
    /// Parked entries to try again.
    pub woken: BTreeSet<Slot>,
    /// Keys that some machine may lack.
    pub keys: BTreeSet<KeyId>,
    /// It is there while the views are rebuilt.
    pub arrivals: Option<mail::Arrivals>,
    /// The last row of a record that came without some content.
    pub last_lacking: i64,
}

impl Due {
    pub fn merge(&mut self, roster: &Roster, document: Document, generation: i64, author: NodeId) {
        let home = document.home(roster, author);
        self.documents.entry((document, home)).or_default().insert(generation);
    }
}

pub(crate) struct Projection<'a> {
    pub store: &'a Store,
    pub roster: &'a Roster,
    pub vault: &'a Vault,
    pub changes: &'a mut Vec<ViewChange>,
    pub due: &'a mut Due,
}

impl Projection<'_> {
    pub fn changed(&mut self, subject: Subject, name: impl ToString, cause: crate::Cause) {
        self.changes.push(ViewChange::Changed { subject, name: name.to_string(), cause });
    }

    pub fn record(&mut self, row: i64, record: &Record) -> Result<()> {
        let (journal, mut items) = (record.journal(), record.body().items.iter().enumerate());
        items.try_for_each(|(index, item)| {
            self.item(journal.author, journal.lane, Slot::new(row, index), item)
        })
    }

    pub fn item(&mut self, signer: NodeId, lane: Lane, slot: Slot, item: &Item) -> Result<()> {
        let entry = codec::decode::<Entry>(&item.entry).filter(|_| fits([item.clock]));
        // The roster is read from its own lanes alone, before all else.
        let Some(entry) = entry.filter(|entry| lane.is_roster() || !entry.lane().is_roster())
        else {
            return self.count_unreadable(signer);
        };
        let (author, clock) = (item.author.unwrap_or(signer), item.clock);
        let is_trusted = lane.is_local() || author != signer;
        let source = &Source { author, clock, lane, slot, is_trusted, item, signer };
        if author != signer && !lane.is_local() {
            let trust = &self.roster.trust;
            let has_departed = trust.is_elder(author) && trust.is_removed(author);
            if !(trust.is_elder(signer) && has_departed && entry.may_be_adopted()) {
                return self.park(source, None, true);
            }
        }
        match entry {
            Entry::Roster(entry) => roster::project(self, source, entry),
            Entry::Key(entry) => keys::project(self, author, entry),
            Entry::Message(envelope) => mail::project(self, source, &envelope),
            Entry::Mail(entry) => mail::project_mark(self, source, entry),
            Entry::Work(entry) => work::project(self, source, entry),
            Entry::Text(entry) => texts::project(self, source, entry),
            Entry::Usage(sealed) => usage::project(self, (author, clock, slot), &sealed),
            Entry::Change(change) if documents::project(self, source, &change)? => Ok(()),
            Entry::Change(_) => self.count_unreadable(signer),
        }
    }

    /// Keeps an entry until the message that it `awaits` comes or, if it is `blocked`, until some
    /// node gains a right.
    pub fn park(&self, source: &Source, awaits: Option<MessageId>, blocked: bool) -> Result<()> {
        let (awaits, item) = (awaits.map(MessageId::bits), codec::encode(source.item));
        let row = (source.slot, awaits, blocked, source.signer, source.lane.0, item);
        self.store.execute("INSERT OR REPLACE INTO parked VALUES (?, ?, ?, ?, ?, ?)", row).map(drop)
    }

    /// A message has come.
    pub fn wake(&mut self, id: MessageId) -> Result<()> {
        let sql = "SELECT slot FROM parked INDEXED BY awaiting WHERE awaits = ?";
        // Not at once: a long chain of replies that came in reverse would exhaust the stack.
        self.due.woken.extend(self.store.rows(sql, [id.bits()], |row| row.get::<_, Slot>(0))?);
        Ok(())
    }

    /// Some node has gained a right.
    pub fn wake_blocked(&mut self) -> Result<()> {
        let sql = "SELECT slot FROM parked INDEXED BY blocked WHERE blocked";
        self.due.woken.extend(self.store.rows(sql, [], |row| row.get::<_, Slot>(0))?);
        for id in work::doubted_claims(self.store)? {
            self.due.merge(self.roster, Document::Claim(id), FIRST, self.roster.me);
        }
        Ok(())
    }

    /// Tries each entry that has been woken, in the order in which they came.
    pub fn unpark(&mut self) -> Result<()> {
        while let Some(slot) = self.due.woken.pop_first() {
            let sql = "DELETE FROM parked WHERE slot = ? RETURNING signer, lane, item";
            let parked = self.store.row(sql, [slot], |row| <(_, _, Vec<u8>)>::try_from(row))?;
            if let Some((signer, lane, item)) = parked
                && let Some(item) = codec::decode(&item)
            {
                self.item(signer, Lane(lane), slot, &item)?;
            }
        }
        Ok(())
    }

    fn count_unreadable(&self, author: NodeId) -> Result<()> {
        let sql =
            "INSERT INTO unreadable VALUES (?, 1) ON CONFLICT DO UPDATE SET entries = entries + 1";
        self.store.execute(sql, [author]).map(drop)
    }
}

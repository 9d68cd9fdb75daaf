//! What this node writes. Entries show in the views at once, and wait for the next commit to be
//! signed together, a record for each lane.

use serde_bytes::ByteBuf;

use super::Replica;
use crate::{
    Error, Journal, Lane, NodeId, Record, Result, Tip, codec,
    contents::{self, Slot},
    entry::{Entry, Item},
    id::Hash,
    journal::{self, Body, MAX_PARENTS},
    mail, texts, work,
};

const BATCH_ITEMS: usize = 256;
/// With the largest entry on top, a batch still fits in a record.
const BATCH_BYTES: usize = 512 << 10;

/// The next record of one lane.
#[derive(Default)]
pub(super) struct Batch {
    row: i64,
    items: Vec<Item>,
    contents: Vec<(usize, ByteBuf)>,
    bytes: usize,
}

impl Replica {
    pub fn append(&mut self, entry: mail::Entry) -> Result<()> {
        self.append_entry(&Entry::Mail(entry), None)
    }

    pub fn append_work(&mut self, entry: work::Entry) -> Result<()> {
        self.append_entry(&Entry::Work(entry), None)
    }

    pub fn revise(&mut self, revision: texts::Revision, text: &str) -> Result<()> {
        let entries = self.texts().entries(self.me(), revision, text)?;
        entries.into_iter().try_for_each(|entry| self.append_entry(&Entry::Text(entry), None))
    }

    /// Journals any bytes as an entry, as a later version would for a new kind.
    pub fn append_bytes(&mut self, lane: Lane, entry: Vec<u8>) -> Result<()> {
        let item = Item { clock: self.tick(), entry, content: None, author: None };
        self.append_item(lane, item, None)?;
        self.settle()
    }

    pub(crate) fn append_entry(&mut self, entry: &Entry, content: Option<Vec<u8>>) -> Result<()> {
        let (clock, me) = (self.tick(), self.me());
        self.append_as(me, clock, entry.lane(), entry, content)
    }

    /// For an entry that was first written earlier, perhaps by another node.
    pub(crate) fn append_as(
        &mut self,
        author: NodeId,
        clock: u64,
        lane: Lane,
        entry: &Entry,
        content: Option<Vec<u8>>,
    ) -> Result<()> {
        let (author, hash) =
            ((author != self.me()).then_some(author), content.as_deref().map(Hash::of));
        self.append_item(
            lane,
            Item { clock, entry: codec::encode(entry), content: hash, author },
            content,
        )?;
        self.settle()
    }

    /// Writes the entries of one of this node's records in a new one.
    pub(crate) fn sign_again(&mut self, record: &Record) -> Result<()> {
        let (lane, mut contents) = (record.journal().lane, record.contents().peekable());
        self.state.clock = self.state.clock.max(super::read::heed(true, record.body().clock));
        for (index, item) in record.body().items.iter().enumerate() {
            let content = contents.next_if(|(at, _)| *at == index).map(|(_, bytes)| bytes.into());
            self.append_item(lane, item.clone(), content)?;
        }
        self.seal(lane)?;
        self.settle()
    }

    /// [`Replica::settle`] must follow.
    pub(crate) fn append_item(
        &mut self,
        lane: Lane,
        item: Item,
        content: Option<Vec<u8>>,
    ) -> Result<()> {
        let (slot, me) = (self.enqueue(lane, item.clone(), content)?, self.me());
        self.projection().item(me, lane, slot, &item)
    }

    /// Journals an item, and leaves the views as they are.
    pub(super) fn enqueue(
        &mut self,
        lane: Lane,
        item: Item,
        content: Option<Vec<u8>>,
    ) -> Result<Slot> {
        let state = &mut self.state;
        let fresh = || Batch { row: state.journals.reserve_row(), ..Batch::default() };
        let batch = state.batches.entry(lane).or_insert_with(fresh);
        let slot = Slot::new(batch.row, batch.items.len());
        batch.bytes += item.entry.len();
        batch.items.push(item);
        if let Some(content) = content {
            contents::put(&self.store, slot, &content)?;
            batch.bytes += content.len();
            batch.contents.push((slot.index(), content.into()));
        }
        if batch.items.len() >= BATCH_ITEMS || batch.bytes >= BATCH_BYTES {
            self.seal(lane)?;
        }
        Ok(slot)
    }

    /// The tips of this node's mail journal, after all that it has appended.
    pub fn mail_tips(&mut self) -> Result<Vec<Tip>> {
        self.seal(Lane::MAIL)?;
        Ok(self.state.journals.tips(Journal { lane: Lane::MAIL, author: self.me() }))
    }

    /// The tips of another node's mail journal that may follow what it wrote at `clock`. This node's
    /// next record follows all of its own anyway.
    pub fn tips_beside(&self, author: NodeId, clock: u64) -> impl Iterator<Item = Tip> {
        let journal = Journal { lane: Lane::MAIL, author };
        let is_others = author != self.me() && self.shares(journal);
        let branches = self.state.journals.branches(journal).iter();
        branches.filter(move |it| is_others && it.is_open() && it.clock >= clock).map(|it| it.tip)
    }

    pub(super) fn tick(&mut self) -> u64 {
        self.state.clock += 1;
        self.state.clock
    }

    /// A number that this node gives only once, whatever becomes of its store.
    pub(super) fn unique(&mut self) -> i64 {
        Hash::of(&codec::encode(&(self.state.start, self.tick()))).short()
    }

    /// A text that is retracted before its record has gone out must not go with it.
    pub(super) fn drop_erased_from_written(&mut self) -> Result<()> {
        let (store, state) = (&self.store, &mut self.state);
        for record in &mut state.written {
            if let Some((row, bare)) = state.journals.get(store, record.journal(), record.tip())? {
                *record = journal::with_contents(store, row, bare)?;
            }
        }
        Ok(())
    }

    pub(crate) fn seal_all(&mut self) -> Result<()> {
        let lanes: Vec<_> = self.state.batches.keys().copied().collect();
        lanes.into_iter().try_for_each(|lane| self.seal(lane))
    }

    /// Signs the entries that wait in a lane, if any do.
    pub(super) fn seal(&mut self, lane: Lane) -> Result<()> {
        let (journal, state) = (Journal { lane, author: self.me() }, &mut self.state);
        let Some(Batch { row, items, contents, .. }) = state.batches.remove(&lane) else {
            return Ok(());
        };
        // A run stays on its own branch, so two running copies of one home make only two.
        let head = state.heads.get(&lane).copied();
        let tips = state.journals.tips(journal).into_iter().rev().filter(|&tip| Some(tip) != head);
        let parents = head.into_iter().chain(tips).take(MAX_PARENTS).collect();
        let record = Record::sign(&state.key, Body { journal, parents, clock: state.clock, items });
        if !state.journals.add(&self.store, row, &record)? {
            return Err(Error::damaged("this node's own journal cannot be extended"));
        }
        state.heads.insert(lane, record.tip());
        state.written.extend((!lane.is_local()).then(|| record.with(contents)));
        Ok(())
    }
}

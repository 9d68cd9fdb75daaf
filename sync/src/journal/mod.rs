//! The journals that this node holds.
//!
//! A journal is a hash chain. It forks when a home has been put back from a copy and has written
//! again, and heals at the first record written after its author holds both sides. It is stored as
//! branches, runs of records with no fork in them; only their ends are kept in memory. Branch and
//! row numbers mean nothing to other nodes.

mod record;

use std::collections::BTreeMap;

pub(crate) use record::{Body, MAX_PARENTS};
pub use record::{Journal, Lane, Record, Tip};
use rusqlite::Row;

use crate::{Error, NodeId, Result, Store, contents};

/// Each honest fork takes a restore, so more are an attempt to exhaust us. The first counts those
/// that have not healed.
pub(crate) const MAX_TIPS: usize = MAX_PARENTS;
const MAX_BRANCHES: usize = 16 * MAX_TIPS;
/// Twice what an honest record's contents come to, and half a frame.
const MAX_CONTENTS: usize = 4 << 20;

/// Where a record is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position {
    pub branch: i64,
    pub seq: u64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Branch {
    pub id: i64,
    /// The record that its first goes on from.
    fork: Option<Position>,
    /// The last of its records that one of another branch has merged.
    merged: u64,
    pub tip: Tip,
    /// The Lamport counter of the tip.
    pub clock: u64,
}

impl Branch {
    pub fn is_open(&self) -> bool {
        self.merged < self.tip.seq
    }

    fn start(&self) -> u64 {
        self.fork.map_or(0, |fork| fork.seq)
    }
}

#[derive(Default)]
pub struct Journals {
    branches: BTreeMap<Journal, Vec<Branch>>,
    last_row: i64,
}

impl Journals {
    pub(crate) fn load(store: &Store) -> Result<Self> {
        let last_row =
            store.row("SELECT id FROM records ORDER BY id DESC", [], |row| row.get(0))?;
        let mut journals = Self { last_row: last_row.unwrap_or(0), ..Self::default() };
        let sql = "SELECT checksum, bytes, branches.id, parent, fork, merged FROM branches
                   JOIN records ON records.id = (
                       SELECT id FROM records WHERE branch = branches.id ORDER BY seq DESC)
                   ORDER BY branches.id";
        store.scan(sql, [], |row| {
            let (last, seq) = (stored(row)?, row.get(4)?);
            let branch = Branch {
                id: row.get(2)?,
                fork: row.get::<_, Option<i64>>(3)?.map(|branch| Position { branch, seq }),
                merged: row.get(5)?,
                tip: last.tip(),
                clock: last.body().clock,
            };
            journals.branches.entry(last.journal()).or_default().push(branch);
            Ok(true)
        })?;
        Ok(journals)
    }

    pub fn all(&self) -> impl Iterator<Item = Journal> {
        self.branches.keys().copied()
    }

    /// Without the local ones.
    pub fn of(&self, author: NodeId) -> impl Iterator<Item = Journal> {
        let journals = (0..Lane::LIMIT.0).map(move |lane| Journal { lane: Lane(lane), author });
        journals.filter(|journal| self.branches.contains_key(journal))
    }

    pub(crate) fn branches(&self, journal: Journal) -> &[Branch] {
        self.branches.get(&journal).map_or(&[], Vec::as_slice)
    }

    /// The records that nothing follows: one, unless the journal has forked.
    pub fn tips(&self, journal: Journal) -> Vec<Tip> {
        let open = self.branches(journal).iter().filter(|branch| branch.is_open());
        let mut tips: Vec<_> = open.map(|branch| branch.tip).collect();
        tips.sort();
        tips
    }

    /// The number of records on the longest way through it.
    pub fn length(&self, journal: Journal) -> u64 {
        self.branches(journal).iter().map(|branch| branch.tip.seq).max().unwrap_or(0)
    }

    /// The row for a record. One that is being written needs it before it is signed.
    pub(crate) fn reserve_row(&mut self) -> i64 {
        self.last_row += 1;
        self.last_row
    }

    pub(crate) fn find(
        &self,
        store: &Store,
        journal: Journal,
        tip: Tip,
    ) -> Result<Option<Position>> {
        for branch in self.branches(journal) {
            let within = (branch.start() + 1..branch.tip.seq).contains(&tip.seq);
            if branch.tip == tip || within && tip_from(store, branch.id, tip.seq)? == tip {
                return Ok(Some(Position { branch: branch.id, seq: tip.seq }));
            }
        }
        Ok(None)
    }

    /// Stores a record that is new and whose parents we hold, and returns whether it was one.
    pub(crate) fn add(&mut self, store: &Store, row: i64, record: &Record) -> Result<bool> {
        let (&Body { journal, ref parents, clock, .. }, tip) = (record.body(), record.tip());
        let found = parents.iter().map(|&parent| self.find(store, journal, parent));
        let Some(found) = found.collect::<Result<Option<Vec<_>>>>()? else { return Ok(false) };
        if self.find(store, journal, tip)?.is_some() {
            return Ok(false);
        }
        let branches = self.branches.entry(journal).or_default();
        let has_room = branches.len() < MAX_BRANCHES
            && branches.iter().filter(|branch| branch.is_open()).count() < MAX_TIPS;
        let id = match branches.iter_mut().find(|it| Some(it.tip) == record.previous()) {
            Some(branch) => {
                (branch.tip, branch.clock) = (tip, clock);
                branch.id
            }
            None if has_room => {
                let fork = found.first().copied();
                let (parent, seq) = (fork.map(|it| it.branch), fork.map_or(0, |it| it.seq));
                let sql = "INSERT INTO branches (author, lane, parent, fork) VALUES (?, ?, ?, ?)";
                store.execute(sql, (journal.author, journal.lane.0, parent, seq))?;
                let id = store.connection().last_insert_rowid();
                branches.push(Branch { id, fork, merged: 0, tip, clock });
                id
            }
            None => return Ok(false),
        };
        for &Position { branch, seq } in found.iter().skip(1) {
            let sql = "UPDATE branches SET merged = max(merged, ?) WHERE id = ?";
            store.execute(sql, (seq, branch))?;
            let merged = branches.iter_mut().filter(|it| it.id == branch);
            merged.for_each(|it| it.merged = it.merged.max(seq));
        }
        let sql = "INSERT INTO records VALUES (?, ?, ?, ?, ?)";
        store.execute(sql, (row, id, tip.seq, tip.hash.short(), record.bytes())).map(|_| true)
    }

    /// The way from the journal's start to `end` by first parents: each branch, and the last record
    /// taken from it.
    fn path(&self, journal: Journal, end: Position) -> Vec<Position> {
        let step =
            |at: &Position| self.branches(journal).iter().find(|it| it.id == at.branch)?.fork;
        let mut path: Vec<_> = std::iter::successors(Some(end), step).collect();
        path.reverse();
        path
    }

    /// Records of ours by which a peer can tell where we part from it: the end of each branch, then
    /// ever longer steps back.
    pub(crate) fn landmarks(&self, store: &Store, journal: Journal) -> Result<Vec<Tip>> {
        let mut landmarks = Vec::new();
        for branch in self.branches(journal).iter().rev() {
            landmarks.push(branch.tip);
            let steps = std::iter::successors(Some(1), |back| Some(back * 4));
            for back in steps.take_while(|&back| back < branch.tip.seq - branch.start()) {
                landmarks.push(tip_from(store, branch.id, branch.tip.seq - back)?);
            }
        }
        Ok(landmarks)
    }

    /// The records after the last of `have` on the way to `want`, with their contents, up to about
    /// `budget` bytes.
    pub(crate) fn between(
        &self,
        store: &Store,
        journal: Journal,
        have: &[Tip],
        want: Tip,
        budget: usize,
    ) -> Result<Vec<Record>> {
        let Some(end) = self.find(store, journal, want)? else { return Ok(Vec::new()) };
        let path = self.path(journal, end);
        let mut after = 0;
        for &tip in have {
            if tip.seq > after
                && let Some(at) = self.find(store, journal, tip)?
                && path.iter().any(|step| step.branch == at.branch && at.seq <= step.seq)
            {
                after = at.seq;
            }
        }
        let (mut records, mut bytes) = (Vec::new(), 0);
        for step in path {
            if bytes < budget {
                read(store, step.branch, after, step.seq, |row, record| {
                    let record = with_contents(store, row, record)?;
                    bytes += record.weight();
                    records.push(record);
                    Ok(bytes < budget)
                })?;
            }
        }
        Ok(records)
    }

    /// A record, and its row.
    pub(crate) fn get(
        &self,
        store: &Store,
        journal: Journal,
        tip: Tip,
    ) -> Result<Option<(i64, Record)>> {
        let mut found = None;
        if let Some(Position { branch, seq }) = self.find(store, journal, tip)? {
            read(store, branch, seq - 1, seq, |row, it| Ok(found.replace((row, it)).is_some()))?;
        }
        Ok(found)
    }
}

/// Visits a branch's records after `after` and up to `last`, each with its row, until `visit`
/// returns false.
pub(crate) fn read(
    store: &Store,
    branch: i64,
    after: u64,
    last: u64,
    mut visit: impl FnMut(i64, Record) -> Result<bool>,
) -> Result<()> {
    let sql = "SELECT checksum, bytes, id FROM records
               WHERE branch = ? AND seq > ? AND seq <= ? ORDER BY seq";
    store.scan(sql, (branch, after, last), |row| visit(row.get(2)?, stored(row)?))
}

/// The first record of a branch after `after`, and its row. Unlike a scan, it leaves no query open.
pub(crate) fn next(store: &Store, branch: &Branch, after: u64) -> Result<Option<(i64, Record)>> {
    let mut found = None;
    read(store, branch.id, after, branch.tip.seq, |row, it| {
        Ok(found.replace((row, it)).is_some())
    })?;
    Ok(found)
}

pub(crate) fn in_row(store: &Store, row: i64) -> Result<Record> {
    let sql = "SELECT checksum, bytes FROM records WHERE id = ?";
    store.row(sql, [row], |row| Ok(stored(row)))?.ok_or_else(missing)?
}

pub(crate) fn with_contents(store: &Store, row: i64, record: Record) -> Result<Record> {
    let (mut found, mut weight) = (Vec::new(), 0);
    contents::of_record(store, row, |index, bytes| {
        weight += bytes.len();
        found.push((index, bytes.into()));
        weight < MAX_CONTENTS
    })?;
    let count = found.len();
    Some(record.with(found))
        .filter(|record| record.contents().count() == count)
        .ok_or_else(|| Error::damaged("a message's text does not match its hash"))
}

/// From a row that starts with its checksum and its bytes.
fn stored(row: &Row) -> Result<Record> {
    let checksum: i64 = row.get(0)?;
    let record = Record::parse(&row.get::<_, Vec<u8>>(1)?);
    record
        .filter(|record| record.tip().hash.short() == checksum)
        .ok_or_else(|| Error::damaged("a journal record does not match its hash"))
}

/// Of the branch's first record that is no earlier than `seq`. A merge may skip numbers.
fn tip_from(store: &Store, branch: i64, seq: u64) -> Result<Tip> {
    let sql = "SELECT checksum, bytes FROM records WHERE branch = ? AND seq >= ? ORDER BY seq";
    Ok(store.row(sql, (branch, seq), |row| Ok(stored(row)))?.ok_or_else(missing)??.tip())
}

fn missing() -> Error {
    Error::damaged("a journal record is missing")
}

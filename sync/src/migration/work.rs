//! The claims, the ends of tasks and the store of format 1.

use rusqlite::Row;
use tabmesh_protocol::{MessageId, TaskId};

use super::{Migration, format1};
use crate::{
    Frontier, NodeId, Result,
    entry::Entry,
    id::Hash,
    mail::Party,
    store::pack,
    work::{self, ArbiterTerm, Bid, ClaimField, ClaimId, Ending, Finish, Resource, Write, WriteId},
};

impl Migration<'_> {
    /// Returns whether this node is an arbiter that lacks claims.
    pub(super) fn work(&mut self) -> Result<bool> {
        let (old, lacks_claims) = (self.old, self.term()?);
        let is_arbiter = self.new.claims().term()?.arbiter == self.new.me();
        let sql = "SELECT * FROM claims WHERE holder IS NOT NULL";
        old.0.scan(sql, [], |row| self.claim(row, is_arbiter).map(|()| true))?;
        old.0.scan("SELECT * FROM finishes", [], |row| self.finish(row).map(|()| true))?;
        old.scan(format1::WORK, |value| match postcard::take_from_bytes(value.bytes) {
            Ok(((clock, format1::Write::KIND), rest)) => {
                let Ok(format1::Write { id, key, json, replaces }) = postcard::from_bytes(rest)
                else {
                    return Ok(());
                };
                let replaces = replaces.into_iter().map(WriteId).collect();
                let write = work::Entry::Write(Write { id: WriteId(id), key, json, replaces });
                self.write(value.author, clock, &Entry::Work(write))
            }
            _ => Ok(()),
        })?;
        Ok(lacks_claims)
    }

    fn term(&mut self) -> Result<bool> {
        let (old, mesh) = (&self.old.0, self.new.identity().founder);
        if let Some(fence) =
            old.row("SELECT max(fence) FROM claims", [], |row| row.get(0))?.flatten()
        {
            self.new.append_work(work::Entry::Spent { mesh, fence })?;
        }
        let seat = old.row("SELECT seat FROM seat", [], |row| Ok(format1::get(row, "seat")))?;
        let Some(format1::Seat { epoch, opener, handovers, arbiter, after }) = seat.transpose()?
        else {
            return Ok(false);
        };
        let term = ArbiterTerm { epoch, opener, handovers, arbiter, after: Frontier::default() };
        self.new.append_work(work::Entry::Term { mesh, term })?;
        let held =
            after.into_iter().map(|(_, tip)| self.old.holds(tip)).collect::<Result<Vec<_>>>()?;
        Ok(arbiter == self.new.me() && held.contains(&false))
    }

    /// The holder publishes its bid, and the arbiter its verdict. Of a claim that has ended, only the
    /// ending is kept, for the nodes that have not heard of it.
    fn claim(&mut self, row: &Row, is_arbiter: bool) -> Result<()> {
        let (id, node, clock) = (ClaimId(row.get("id")?), row.get("node")?, row.get("clock")?);
        let (old, me, mesh) = (self.old, self.new.me(), self.new.identity().founder);
        let mut say = |author, is_shared, field| {
            let entry = Entry::Change(self.new.claim_change(author, id, &field)?);
            if is_shared {
                self.share(clock, &entry, None)
            } else {
                self.keep(author, clock, &entry, None)
            }
        };
        if row.get::<_, Option<Vec<u8>>>("ending")?.is_some() {
            let ending = Ending::from(format1::get::<format1::Ending>(row, "ending")?);
            let is_ours = node == me || is_arbiter && ending != Ending::Released;
            return if is_ours { say(me, true, ClaimField::End(ending)) } else { Ok(()) };
        }
        let (holder, lease, bound) =
            (format1::party(row, "holder")?, row.get("lease")?, row.get("bound")?);
        let sql = "SELECT resource FROM holds WHERE claim = ? AND live";
        let resources = old.0.rows(sql, [id.0], |row| row.get(0).map(Resource))?;
        say(
            node,
            node == me,
            ClaimField::Bid(Bid { seed: None, holder, resources, lease, bound }),
        )?;
        match (row.get("fence")?, row.get("opener")?) {
            (Some(fence), Some(opener)) => {
                say(me, is_arbiter, ClaimField::Confirm { mesh, fence, opener })
            }
            _ if row.get::<_, u8>("standing")? == 2 => {
                say(me, node == me, ClaimField::Provisional(None))
            }
            _ => Ok(()),
        }
    }

    fn finish(&mut self, row: &Row) -> Result<()> {
        let (task, round) = (TaskId::from_bits(row.get("task")?), row.get("round")?);
        let author: NodeId = row.get("author")?;
        let entry = if row.get::<_, Vec<u8>>("finish")?.is_empty() {
            work::Entry::Reopen { task, round }
        } else {
            let format1::Finish { by, failed, note, commit, fence, at } =
                format1::get(row, "finish")?;
            let by = Party::from(by);
            // What a finish had attached was kept under this id.
            let owner = Hash::of(&pack(&("finish", task, round, &by))).short().cast_unsigned();
            let attachments = self.attachments(MessageId::from_bits(owner))?;
            let (by, attachments) =
                (self.credit(author, by), attachments.into_iter().map(Into::into).collect());
            work::Entry::Finish {
                task,
                round,
                finish: Finish { by, failed, note, commit, fence, at, attachments, work: None },
            }
        };
        self.write(author, row.get("clock")?, &Entry::Work(entry))
    }
}

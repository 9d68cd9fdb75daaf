//! The messages of format 1, with how far each had come.

use rusqlite::Row;
use tabmesh_protocol::{
    MessageId,
    reply::{Attachment, Kind},
};

use super::{Migration, format1};
use crate::{
    Error, NodeId, Result,
    codec::plain::Plain,
    entry::Entry,
    mail::{self, Arrivals, Blob, BlobState, Content, Envelope, Follows, Message, Stage},
    roster::Term,
};

impl Migration<'_> {
    pub(super) fn mail(&mut self, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        let (old, mut done) = (&self.old.0, 0);
        let total = old.row("SELECT count(*) FROM messages", [], |row| row.get(0))?.unwrap_or(0);
        let sql = "SELECT *, id IN retracted AS retracted FROM messages ORDER BY arrival";
        old.scan(sql, [], |row| {
            progress(done, total);
            done += 1;
            self.message(row).map(|()| true)
        })?;
        // These may be about messages that have yet to come.
        old.scan("SELECT id, stage, settled FROM early", [], |row| {
            self.marks(MessageId::from_bits(row.get(0)?), row.get(1)?, row.get(2)?).map(|()| true)
        })?;
        old.scan("SELECT id FROM retracted", [], |row| {
            let retract =
                Entry::Mail(mail::Entry::Retract { id: MessageId::from_bits(row.get(0)?) });
            self.keep(self.new.me(), 0, &retract, None)?;
            self.share(0, &retract, None).map(|()| true)
        })?;
        old.scan("SELECT * FROM seen", [], |row| self.seen(row).map(|()| true))
    }

    fn message(&mut self, row: &Row) -> Result<()> {
        let message = Message {
            id: MessageId::from_bits(row.get("id")?),
            kind: Kind::of(row.get("kind")?)
                .ok_or_else(|| Error::damaged("a message has no kind"))?,
            from: format1::party(row, "sender")?,
            to: format1::party(row, "recipient")?,
            re: row.get::<_, Option<u64>>("re")?.map(MessageId::from_bits),
            depth: row.get("depth")?,
            term: Term(row.get("term")?),
            follows: Follows::default(),
            sent_at: row.get("sent_at")?,
        };
        let (id, author, clock): (_, NodeId, _) =
            (message.id, row.get("author")?, row.get("clock")?);
        let content = match row.get("retracted")? {
            true => None,
            false => Some(Content { text: row.get("body")?, attachments: self.attachments(id)? }),
        };
        // Stored marks refer to these numbers.
        let last = row.get::<_, u64>("arrival")? - 1;
        if last > self.new.mail().last_arrival()? {
            Arrivals::spend(self.new.store(), last)?;
        }

        let is_ours = author == self.new.me()
            && (message.kind == Kind::Notice
                || self.new.roster().speaks_for(author, &message.from));
        let entry = Entry::Message(Envelope::new(author, None, message.clone()));
        let packed = content.as_ref().map(|content| self.new.pack_in_clear(content));
        if message.kind == Kind::Post {
            return if is_ours {
                self.share(clock, &entry, packed)
            } else {
                self.keep(author, clock, &entry, packed)
            };
        }
        self.keep(author, clock, &entry, packed)?;
        let (stage, settled): (Stage, bool) = (row.get("stage")?, row.get("settled")?);
        self.marks(id, stage, settled)?;

        let is_owed = message.kind == Kind::Ask && !settled;
        let Some(content) = content.filter(|_| self.is_of_this_mesh(author)) else { return Ok(()) };
        if is_ours && (stage < Stage::Typed || is_owed) {
            let (envelope, sealed) = self.new.address(None, message, &content)?;
            self.share(clock, &Entry::Message(envelope), Some(sealed))?;
        }
        if stage < Stage::Received || is_owed {
            self.share(clock, &Entry::Mail(mail::Entry::Inquiry { id, stage, settled }), None)?;
        }
        Ok(())
    }

    fn marks(&mut self, id: MessageId, stage: Stage, settled: bool) -> Result<()> {
        let receipt = (stage > Stage::Queued).then_some(mail::Entry::Receipt { id, stage });
        let mut marks = receipt.into_iter().chain(settled.then_some(mail::Entry::Resolve { id }));
        marks.try_for_each(|mark| self.keep(self.new.me(), 0, &Entry::Mail(mark), None))
    }

    /// Other people's marks are of no use here.
    fn seen(&mut self, row: &Row) -> Result<()> {
        let (reader, channel) = (format1::party(row, "reader")?, format1::party(row, "channel")?);
        let (me, roster) = (self.new.me(), self.new.roster());
        let person = roster.person_of(&reader).filter(|&person| self.is_of_this_mesh(person));
        let is_own = person.map(|person| roster.is_own(person));
        let seen = mail::Entry::Seen {
            reader,
            channel,
            author: row.get("author")?,
            clock: row.get("clock")?,
        };
        match is_own {
            Some(true) => self.share(0, &Entry::Mail(seen), None),
            Some(false) => Ok(()),
            None => self.keep(me, 0, &Entry::Mail(seen), None),
        }
    }

    /// This node goes on keeping their files.
    pub(super) fn attachments(&self, owner: MessageId) -> Result<Vec<Attachment>> {
        let attachments = self.old.attachments(owner.bits())?;
        for blob in attachments.iter().map(Blob::of).filter(Blob::is_sound) {
            self.new.store().blobs().set(&blob, BlobState::Wanted, false)?;
        }
        Ok(attachments)
    }
}

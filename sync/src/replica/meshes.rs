//! Joining a mesh and leaving one. Two meshes never mix: a node that leaves keeps its person's mail,
//! in a lane that is never sent, and all else only as lines to export.

use serde_json::{Value, json};
use tabmesh_protocol::reply::Kind;

use super::{Identity, Replica, State};
use crate::{
    Lane, Local, NodeId, Record, Result, codec,
    contents::{self, Slot},
    documents::{self, Document},
    entry::{Entry, Item},
    id::Hash,
    mail::{self, Access, Envelope, Party, Stage, Stored},
    roster::Roster,
};

const PAGE: usize = 1_024;
/// What the local lane holds besides direct mail is of a mesh that this node has left.
const SET_ASIDE: Local<bool> = Local::new("set-aside");

impl Replica {
    /// This node left a mesh in format 1, which kept that mesh's state in the views.
    pub(crate) const HAS_A_PAST: Local<bool> = Local::new("has-a-past");

    /// Takes another founder. A lone node brings all that it has written.
    pub fn join(
        &mut self,
        founder: NodeId,
        elder: Option<NodeId>,
        start: u64,
        now: u64,
    ) -> Result<()> {
        let has_a_past = Self::HAS_A_PAST.get_or_default(&self.store)? && !self.has_set_aside()?;
        if has_a_past {
            self.set_aside(now)?;
            SET_ASIDE.set(&self.store, &true)?;
        }
        self.assume(Identity { founder, elder, ..self.identity().clone() }, start)?;
        // What an arbiter said counts only in its own mesh.
        if has_a_past || self.journals().all().any(|journal| journal.lane == Lane::WORK) {
            self.rebuild_views()?;
        }
        Ok(())
    }

    /// Takes a new key, as the founder of a mesh of one.
    pub fn leave(&mut self, identity: Identity, start: u64, now: u64) -> Result<()> {
        let has_left_before = self.has_set_aside()?;
        self.set_aside(now)?;
        SET_ASIDE.set(&self.store, &true)?;
        let old = self.assume(identity, start)?;
        // Only now: loading the journals gives out again the rows that were reserved and not used.
        let (last_row, last_arrival) =
            (self.state.journals.reserve_row(), self.mail().last_arrival()?);
        let mut after = 0;
        while let page = self.mail().arrived_after(after, PAGE)?
            && let Some(last) = page.last().filter(|_| after < last_arrival)
        {
            after = last.arrival;
            let mut own = page.iter().filter(|it| is_persons(&old, it, has_left_before));
            own.try_for_each(|it| self.keep(it))?;
        }
        self.seal_all()?;
        contents::delete_up_to(&self.store, last_row - 1)?;
        self.store.execute("DELETE FROM records WHERE id < ?", [last_row])?;
        self.store.execute("DELETE FROM branches WHERE author <> ?", [self.me()])?;
        crate::exchange::forget_asked(&self.store)?;
        Self::CLOCK_FLOOR.set(&self.store, &self.clock())?;
        self.store.plan_vacuum();
        self.state.journals = crate::Journals::load(&self.store)?;
        self.rebuild_views()
    }

    /// Returns the roster as it was.
    fn assume(&mut self, identity: Identity, start: u64) -> Result<Roster> {
        self.seal_all()?;
        Identity::STORED.set(&self.store, &identity)?;
        let old = std::mem::replace(&mut self.state, State::load(&self.store, identity, start)?);
        (self.state.written, self.state.changes) = (old.written, old.changes);
        self.load_roster().map(|()| old.roster)
    }

    /// Writes a message, and all that has been said of it, to the local lane.
    fn keep(&mut self, stored: &Stored) -> Result<()> {
        let content = self.pack_in_clear(&self.mail().content_of(stored)?);
        // These place it among the mail and the moves of the mesh that is being left.
        let (follows, term) = Default::default();
        let message = mail::Message { follows, term, ..stored.message.clone() };
        let (id, author, stage) = (message.id, Some(stored.author), stored.stage);
        let entry = Entry::Message(Envelope::new(stored.author, None, message));
        let item =
            Item { content: Some(Hash::of(&content)), author, ..Item::new(stored.clock, &entry) };
        self.enqueue(Lane::LOCAL, item, Some(content))?;
        let receipt = (stage > Stage::Queued).then_some(mail::Entry::Receipt { id, stage });
        for mark in receipt.into_iter().chain(stored.settled.then_some(mail::Entry::Resolve { id }))
        {
            self.enqueue(Lane::LOCAL, Item::new(stored.clock, &Entry::Mail(mark)), None)?;
        }
        Ok(())
    }

    pub(super) fn has_set_aside(&self) -> Result<bool> {
        SET_ASIDE.get_or_default(&self.store)
    }

    pub(super) fn project_direct_mail(&mut self, row: i64, record: &Record) -> Result<()> {
        for (index, item) in record.body().items.iter().enumerate() {
            let entry = codec::decode(&item.entry);
            if matches!(&entry, Some(Entry::Message(it)) if !it.is_post())
                || matches!(entry, Some(Entry::Mail(_)))
            {
                let journal = record.journal();
                self.projection().item(
                    journal.author,
                    journal.lane,
                    Slot::new(row, index),
                    item,
                )?;
            }
        }
        Ok(())
    }

    /// Writes the mesh's shared state as lines of JSON.
    fn set_aside(&self, now: u64) -> Result<()> {
        let put = |line: Value| {
            let sql = "INSERT INTO set_aside (at, json) VALUES (?, ?)";
            self.store.execute(sql, (now, line.to_string())).map(drop)
        };
        for key in self.values().keys("", "", usize::MAX >> 1)? {
            let writes = self.values().get(&key)?.writes.into_iter().filter_map(|(_, json)| json);
            let values =
                Vec::from_iter(writes.filter_map(|it| serde_json::from_str::<Value>(&it).ok()));
            put(json!({ "kind": "value", "key": key, "values": values }))?;
        }
        for name in self.texts().names("file/")? {
            let text = self.texts().read(&self.texts().heads(&format!("file/{name}"))?)?.text;
            put(json!({ "kind": "file", "name": name, "text": text }))?;
        }
        for kind in ["channel", "persona", "task"] {
            for ((document, home), fields) in documents::all_fields(&self.store, kind)? {
                let name = document.to_string();
                let named = fields
                    .under("")
                    .map(|(field, _)| (field.into(), fields.get(field).unwrap_or_default()));
                let mut line = Value::Object(named.collect());
                (line["kind"], line["name"]) = (kind.into(), name[kind.len() + 1..].into());
                if let Document::Persona(_) = document {
                    let texts = self.persona_texts(home);
                    line["instructions"] = texts.read(&texts.heads(&name)?)?.text.into();
                }
                put(line)?;
            }
        }
        let mut after = 0;
        while let page = self.mail().arrived_after(after, PAGE)?
            && let Some(last) = page.last()
        {
            after = last.arrival;
            for post in
                page.iter().filter(|it| it.message.kind == Kind::Post && it.access == Access::Open)
            {
                let mail::Message { id, from, to, re, sent_at, .. } = &post.message;
                let (from, to, body) =
                    (self.name_of(from), self.name_of(to), self.mail().content_of(post)?.text);
                put(
                    json!({ "kind": "post", "id": id, "from": from, "to": to, "re": re, "sent_at": sent_at, "body": body }),
                )?;
            }
        }
        Ok(())
    }

    fn name_of(&self, party: &Party) -> Option<String> {
        match party {
            Party::Agent(id) => self.agents().get(*id).map(|agent| agent.label.clone()),
            Party::Operator(node) => Some(format!("operator@{}", self.members().name(*node))),
            Party::Channel(id) => Some(format!("#{}", id.name)),
            Party::Persona(name) => Some(name.to_string()),
            Party::Mesh => None,
        }
    }

    /// What has been set aside, after a line's number.
    pub fn set_aside_after(&self, after: u64, limit: usize) -> Result<Vec<(u64, String)>> {
        let sql = "SELECT id, json FROM set_aside WHERE id > ? ORDER BY id LIMIT ?";
        self.store.rows(sql, (after, limit), |row| row.try_into())
    }
}

fn is_persons(roster: &Roster, stored: &Stored, has_left_before: bool) -> bool {
    let is_own = |party| roster.speaks_for(roster.me, party);
    // Mail from a mesh before the last has parties that this roster takes for strangers.
    let is_stranger = |party| roster.person_of(party).is_none_or(|it| !roster.trust.is_known(it));
    let is_older = stored.is_local && (has_left_before || is_stranger(&stored.message.to));
    stored.message.kind != Kind::Post
        && stored.access == Access::Open
        && (is_older
            || is_own(&stored.message.from)
            || is_own(&stored.message.to) && !stored.is_gated)
}

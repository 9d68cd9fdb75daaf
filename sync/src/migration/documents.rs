//! The channels, personas, tasks and texts of format 1.
//!
//! Every node publishes all its fields of them. Personas had no owner, so each person gets a copy.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tabmesh_protocol::TaskId;

use super::{Migration, format1};
use crate::{
    AgentId, Error, NodeId, Result, canonical_json,
    documents::{self, Document},
    entry::Entry,
    mail::{ChannelId, Party},
    roster::Agent,
    texts,
    work::About,
};

/// One field of one document, as it is to be written.
struct Inherited {
    document: Document,
    field: String,
    value: Value,
    clock: u64,
}

impl Migration<'_> {
    pub(super) fn documents(&mut self) -> Result<()> {
        let (old, mut of_this_mesh) = (self.old, BTreeSet::new());
        old.scan(format1::SHARED, |value| {
            let said = serde_json::from_slice::<format1::Field>(value.bytes).ok();
            let said = said.filter(|_| self.is_of_this_mesh(value.author));
            of_this_mesh.extend(said.map(|it| (value.document.to_owned(), it.field, it.clock)));
            Ok(())
        })?;
        let mut made = BTreeSet::new();
        old.0.scan("SELECT document, field, clock, json FROM fields", [], |row| {
            let (name, field, clock, json): (String, String, u64, String) = row.try_into()?;
            let Some(document) = Document::parse(&name) else { return Ok(true) };
            let is_shared = of_this_mesh.contains(&(name.clone(), field.clone(), clock));
            let value = serde_json::from_str(&json).map_err(Error::damaged)?;
            if matches!(document, Document::Channel(_)) && made.insert((name, is_shared)) {
                let (document, field, value) =
                    (document.clone(), ChannelId::MADE.into(), true.into());
                self.field(Inherited { document, field, value, clock: 0 }, is_shared)?;
            }
            self.field(Inherited { document, field, value, clock }, is_shared).map(|()| true)
        })
    }

    fn field(
        &mut self,
        Inherited { document, field, value, clock }: Inherited,
        is_shared: bool,
    ) -> Result<()> {
        let (me, roster) = (self.new.me(), self.new.roster());
        let mut fields = Vec::new();
        match (&document, field.split_once('/')) {
            (&Document::Task(id), None) if field == "about" => {
                fields.extend(
                    self.task_fields(id, value)?
                        .into_iter()
                        .map(|(field, it)| (document.clone(), field, it)),
                );
            }
            (Document::Channel(id), Some(("member", party))) => {
                let person =
                    serde_json::from_str(party).ok().and_then(|it: Party| roster.person_of(&it));
                match person.filter(|&person| !roster.is_own(person)) {
                    Some(other) => {
                        return self.inherit(
                            other,
                            &Document::Joined(id.clone()),
                            &field,
                            &value,
                            clock,
                        );
                    }
                    None => fields.push((Document::Joined(id.clone()), field, value)),
                }
            }
            (Document::Persona(name), Some(("persona", agent))) => {
                let agent = u64::from_str_radix(agent, 16).ok().map(AgentId);
                let agent =
                    agent.filter(|&it| value == true && roster.speaks_for(me, &Party::Agent(it)));
                let persona = json!((name, roster.person(me)));
                fields.extend(
                    agent.map(|agent| (Document::Agent(agent), Agent::PERSONA.into(), persona)),
                );
            }
            _ => fields.push((document, field, value)),
        }
        for (document, field, value) in fields {
            let entry = Entry::Change(documents::inherit(
                &document,
                &field,
                canonical_json(value.clone()),
                clock,
            )?);
            if is_shared {
                self.share(clock, &entry, None)?
            } else {
                self.keep(me, clock, &entry, None)?
            }
        }
        Ok(())
    }

    fn task_fields(&self, id: TaskId, about: Value) -> Result<Vec<(String, Value)>> {
        let Ok(format1::About { title, details, role, after }) = serde_json::from_value(about)
        else {
            return Ok(Vec::new());
        };
        let about = About { title, details, role, project: None };
        let mut fields = Vec::from_iter(about.fields().map(|(field, value)| (field.into(), value)));
        for edge in after.into_iter().map(About::edge) {
            let sql = "SELECT 1 FROM fields WHERE document = ? AND field = ?";
            if !self.old.0.exists(sql, (Document::Task(id).to_string(), &edge))? {
                fields.push((edge, true.into()));
            }
        }
        Ok(fields)
    }

    pub(super) fn inherit(
        &mut self,
        author: NodeId,
        document: &Document,
        field: &str,
        value: &Value,
        clock: u64,
    ) -> Result<()> {
        let change = documents::inherit(document, field, value.to_string(), clock)?;
        self.write(author, clock, &Entry::Change(change))
    }

    pub(super) fn texts(&mut self) -> Result<()> {
        let old = self.old;
        old.0.scan("SELECT revision FROM revisions", [], |row| {
            self.revision(format1::get(row, "revision")?).map(|()| true)
        })
    }

    fn revision(&mut self, saved: format1::Revision) -> Result<()> {
        let format1::Revision { clock, id, name, parents, by, at, pieces, bom, crlf, .. } = saved;
        let author = if name.starts_with("persona/") { self.new.me() } else { saved.author };
        let is_shared = author == self.new.me() && self.is_of_this_mesh(saved.author);
        let mut entries = Vec::new();
        for hash in BTreeSet::from_iter(&pieces) {
            if !self.new.texts().has_piece(author, hash, !is_shared)? {
                let sql = "SELECT text FROM pieces WHERE author = ? AND hash = ?";
                entries.extend(
                    self.old
                        .0
                        .row(sql, (saved.author, hash), |row| row.get(0))?
                        .map(texts::Entry::Piece),
                );
            }
        }
        let by = if is_shared { self.credit(author, by.into()) } else { by.into() };
        let content = texts::Content { pieces: pieces.concat(), bom, crlf };
        entries
            .push(texts::Entry::Revision(texts::Revision { id, name, parents, by, at }, content));
        entries.into_iter().map(Entry::Text).try_for_each(|entry| match is_shared {
            true => self.share(clock, &entry, None),
            false => self.keep(author, clock, &entry, None),
        })
    }
}

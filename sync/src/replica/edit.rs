//! Reading and editing documents.

use serde::Serialize;
use serde_json::Value;

use super::Replica;
use crate::{
    Error, NodeId, Result, canonical_json,
    documents::{
        self, Change, Document, Fields,
        generations::{self, Target},
    },
    entry::Entry,
    work::{ClaimField, ClaimId},
};

impl Replica {
    /// Of a document that each person has, this person's.
    pub fn fields(&self, document: &Document) -> Result<Fields> {
        self.fields_of(document, document.owner().unwrap_or(self.me()))
    }

    /// That of the person to whom `node` belongs.
    pub fn fields_of(&self, document: &Document, node: NodeId) -> Result<Fields> {
        Fields::read(&self.store, document, document.home(self.roster(), node))
    }

    /// The documents of one kind, such as `channel`, each with the person whose it is.
    pub fn documents(&self, kind: &str) -> Result<Vec<(Document, NodeId)>> {
        let mut all = documents::list(&self.store, kind)?;
        all.retain(|(it, home)| {
            it.owner().is_none_or(|owner| it.home(self.roster(), owner) == *home)
        });
        Ok(all)
    }

    pub fn set(&mut self, document: &Document, field: &str, value: &impl Serialize) -> Result<()> {
        self.set_all(document, [(field, serde_json::to_value(value).map_err(Error::damaged)?)])
    }

    /// Sets in one change each field that does not have just that value already.
    pub fn set_all<'a>(
        &mut self,
        document: &Document,
        fields: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Result<()> {
        let known = self.fields_of(document, self.me())?;
        let mut fields =
            Vec::from_iter(fields.into_iter().map(|(name, it)| (name, canonical_json(it))));
        fields.retain(|(field, json)| !known.is_only(field, json));
        if fields.is_empty() {
            return Ok(());
        }
        let (generation, replaces) =
            match generations::target(&self.store, self.roster(), document, &fields)? {
                Target::Existing(generation) => (generation, None),
                Target::New(replaces) => (self.unique(), Some(replaces)),
            };
        // With one actor for all generations, two of their first changes could have one hash.
        let actor = documents::actor(self.me(), self.state.start ^ generation.cast_unsigned());
        match documents::edit(&self.store, self.roster(), document, generation, actor, &fields)? {
            Some(change) => self.append_entry(&Entry::Change(Change { replaces, ..change }), None),
            None => Ok(()),
        }
    }

    pub fn add_to_claim(&mut self, id: ClaimId, field: ClaimField) -> Result<()> {
        let change = self.claim_change(self.me(), id, &field)?;
        self.append_entry(&Entry::Change(change), None)
    }

    pub(crate) fn claim_change(
        &mut self,
        author: NodeId,
        id: ClaimId,
        field: &ClaimField,
    ) -> Result<Change> {
        let tagged = serde_json::to_value(field).map_err(Error::damaged)?;
        let (name, value) =
            tagged.as_object().and_then(|it| it.iter().next()).expect("it has a tag");
        let actor = documents::actor(author, self.unique().cast_unsigned());
        documents::add(&Document::Claim(id), actor, name, canonical_json(value.clone()))
    }
}

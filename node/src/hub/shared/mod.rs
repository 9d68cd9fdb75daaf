//! Personas and shared files.

mod files;
mod front_matter;
pub(super) mod personas;

use rand::RngExt;
use tabmesh_protocol::{RevisionId, request};
use tabmesh_sync::{self as sync, mail::Party, texts::Revision};

use super::{Hub, Result, caller::Caller, requests::Outcome};

impl Hub {
    pub(super) fn serve_shared(
        &mut self,
        caller: &Caller,
        request: &request::Shared,
    ) -> Result<Outcome> {
        use request::Shared::*;
        match request {
            PersonaList(_) => self.list_personas(),
            PersonaGet(call) => Ok(self.persona(&self.find_persona(&call.name)?)?.into()),
            PersonaSet(call) => Ok(self.set_persona(caller, call, None)?.0.into()),
            PersonaImport(call) => self.import_persona(caller, call),
            PersonaExport(call) => self.export_persona(caller, &call.name),
            PersonaRemove(call) => self.remove_persona(caller, &call.name),
            Note(call) => self.note(caller, call),
            Notes(call) => self.list_notes(caller, call),
            FileGet(call) => self.get_file(caller, call),
            FilePut(call) => self.put_file(caller, call),
            FileList(_) => Ok(self.replica.texts().names(files::PREFIX)?.into()),
            FileHistory(call) => self.file_history(&call.name),
        }
    }

    /// Saves `text` as an edit of the merge of `parents`, and returns what now stands for it.
    fn revise(
        &mut self,
        by: &Party,
        name: String,
        parents: Vec<RevisionId>,
        text: &str,
    ) -> sync::Result<Vec<RevisionId>> {
        if parents.len() == 1 && self.replica.texts().read(&parents)?.text == text {
            return Ok(parents);
        }
        let id = RevisionId::from_bits(self.rng.random());
        self.replica
            .revise(Revision { id, name, parents, by: by.clone(), at: self.now.wall }, text)?;
        Ok(vec![id])
    }
}

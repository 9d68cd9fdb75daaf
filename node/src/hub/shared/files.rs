//! `file`: text that several edit.

use tabmesh_protocol::{Code, RevisionId, limits, reply, request};
use tabmesh_sync::{self as sync, mail::Party, texts::Text};

use crate::hub::{
    Hub, Result, address, caller::Caller, given, mail::derived_id, refuse, requests::Outcome,
};

pub(super) const PREFIX: &str = "file/";
const HISTORY: usize = 1_000;

/// Where the versions are kept from which a caller's own copy of a file descends.
pub(super) fn base_key(caller: &Party, file: &str) -> String {
    format!("base/{}", derived_id(&(caller, file)))
}

fn text_name(name: &str) -> Result<String> {
    Ok(format!("{PREFIX}{}", given::label("file name", name)?.to_lowercase()))
}

impl Hub {
    /// The file's name among texts, and its heads.
    fn find_file(&self, name: &str) -> Result<(String, Vec<RevisionId>)> {
        let (file, texts) = (text_name(name)?, self.replica.texts());
        let heads = texts.heads(&file)?;
        if heads.is_empty() {
            return Err(address::unknown_among(
                "file",
                &file[PREFIX.len()..],
                texts.names(PREFIX)?,
                "file list",
            )
            .into());
        }
        Ok((file, heads))
    }

    fn present_file(&self, file: &str, versions: Vec<RevisionId>) -> sync::Result<reply::File> {
        let Text { text, conflicts } = self.replica.texts().read(&versions)?;
        Ok(reply::File { name: file[PREFIX.len()..].into(), text, versions, conflicts })
    }

    pub(super) fn get_file(&self, caller: &Caller, call: &request::FileGet) -> Result<Outcome> {
        let (file, mut versions) = self.find_file(&call.name)?;
        if let Some(version) = &call.version {
            let found = RevisionId::prefix(version)
                .map(|ids| self.replica.texts().within(&file, ids))
                .transpose()?;
            versions = vec![given::only(
                "version",
                version,
                found.unwrap_or_default(),
                "`tabmesh file history` lists them",
            )?];
        } else if let Some(got) =
            self.store().local(&base_key(&caller.party, &file))?.filter(|_| call.again)
        {
            versions = got;
        } else if !call.peek {
            self.store().set_local(&base_key(&caller.party, &file), &versions)?;
        }
        Ok(self.present_file(&file, versions)?.into())
    }

    /// The versions that a caller says it has edited, each once.
    fn checked_base(&self, file: &str, base: &[RevisionId]) -> Result<Vec<RevisionId>> {
        let (name, texts) = (&file[PREFIX.len()..], self.replica.texts());
        if base.is_empty() && !texts.heads(file)?.is_empty() {
            let hint = "nothing was written; edit that file, or choose another name";
            return refuse(Code::Conflict, format!("the file {name} exists already"), hint);
        }
        let mut parents = Vec::new();
        for &id in base {
            if texts.within(file, id..=id)?.is_empty() {
                let hint = "nothing was written; get the file again, and start from that";
                return refuse(Code::NotFound, format!("{id} is no version of {name}"), hint);
            }
            if !parents.contains(&id) {
                parents.push(id);
            }
        }
        Ok(parents)
    }

    pub(super) fn put_file(&mut self, caller: &Caller, call: &request::FilePut) -> Result<Outcome> {
        self.must_be_a_member()?;
        let file = text_name(&call.name)?;
        if call.text.len() > limits::FILE {
            return refuse(
                Code::TooLarge,
                "a shared file holds at most 4 MiB",
                "send it with `--attach` instead",
            );
        }
        let (key, heads) = (base_key(&caller.party, &file), self.replica.texts().heads(&file)?);
        let base = match &call.base {
            Some(base) => Some(self.checked_base(&file, base)?),
            None => self.store().local(&key)?,
        };
        let parents = match base {
            Some(got) => got,
            None if heads.is_empty() || self.replica.texts().read(&heads)?.text == call.text => {
                heads
            }
            None => {
                let name = &file[PREFIX.len()..];
                let hint = "nothing was written; `tabmesh file get` it first, and put what you make of that";
                return refuse(
                    Code::Conflict,
                    format!("{name} exists, and you have not seen it"),
                    hint,
                );
            }
        };
        let own = self.revise(&caller.party, file.clone(), parents, &call.text)?;
        if call.base.is_none() {
            self.store().set_local(&key, &own)?;
        }
        Ok(self.present_file(&file, self.replica.texts().heads(&file)?)?.into())
    }

    pub(super) fn file_history(&self, name: &str) -> Result<Outcome> {
        let history = self.replica.texts().history(&self.find_file(name)?.0, HISTORY)?.into_iter();
        let present = history.map(|it| reply::Revision {
            version: it.id,
            parents: it.parents,
            by: self.label(&it.by),
            at: it.at,
        });
        Ok(Vec::from_iter(present).into())
    }
}

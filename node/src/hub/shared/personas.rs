//! `persona`: instructions and notes that any agent on any host can take on.

use tabmesh_protocol::{
    Code, Name, limits,
    reply::{self, Imported, Persona, Posted, Subject},
    request::{self, PersonaSet},
};
use tabmesh_sync::{self as sync, AgentId, mail::Party, shared::Document};

use super::{files::base_key, front_matter};
use crate::hub::{
    Hub, Result, address,
    caller::Caller,
    given, refuse,
    requests::{Outcome, done},
};

const EXISTS: &str = "exists";
const DEFAULT_NOTES: usize = 50;

/// A persona as someone's file of it last stood, and the revisions of those instructions.
type Base = (Persona, Vec<tabmesh_protocol::RevisionId>);

/// A model's name reaches a command line, where it must never pass for an option.
fn is_model(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@[]".contains(c))
}

/// Where a node keeps which persona one of its agents has.
pub(in crate::hub) fn persona_key(agent: AgentId) -> String {
    format!("persona/{:x}", agent.0)
}

impl Hub {
    fn persona_names(&self) -> sync::Result<Vec<Name>> {
        let mut names = Vec::new();
        for name in self.replica.documents(Subject::Persona)? {
            if self.persona_exists(&name)? {
                names.push(name);
            }
        }
        Ok(names)
    }

    fn persona_exists(&self, name: &Name) -> sync::Result<bool> {
        Ok(self.replica.fields(&Document::Persona(name.clone()))?.get(EXISTS) == Some(true))
    }

    pub(in crate::hub) fn find_persona(&self, name: &str) -> Result<Name> {
        let name: Name = name.parse()?;
        if !self.persona_exists(&name)? {
            return Err(address::unknown_among(
                "persona",
                name.as_str(),
                self.persona_names()?,
                "persona list",
            )
            .into());
        }
        Ok(name)
    }

    /// Peers wrote these fields, so each is checked as it is read.
    pub(in crate::hub) fn persona(&self, name: &Name) -> sync::Result<Persona> {
        let (document, texts) = (Document::Persona(name.clone()), self.replica.texts());
        let (fields, text) =
            (self.replica.fields(&document)?, texts.read(&texts.heads(&document.to_string())?)?);
        let roles: Vec<Name> = fields.get("roles").unwrap_or_default();
        Ok(Persona {
            name: name.to_string(),
            description: fields.get("description").unwrap_or_default(),
            instructions: text.text.trim_end().into(),
            roles: roles.iter().take(limits::ROLES).map(ToString::to_string).collect(),
            harness: fields.get::<Name>("harness").map(|harness| harness.to_string()),
            model: fields.get::<String>("model").filter(|model| is_model(model)),
            conflicts: text.conflicts,
        })
    }

    pub(super) fn list_personas(&self) -> Result<Outcome> {
        Ok(self
            .persona_names()?
            .iter()
            .map(|name| self.persona(name))
            .collect::<sync::Result<Vec<_>>>()?
            .into())
    }

    /// With a `base`, the request is an edit of that, and is merged with what has happened since.
    pub(super) fn set_persona(
        &mut self,
        caller: &Caller,
        call: &PersonaSet,
        base: Option<Base>,
    ) -> Result<(Persona, Base)> {
        self.must_be_a_member()?;
        let name: Name = call.name.parse()?;
        let prose = |what, text: &Option<String>| {
            text.as_ref().map(|text| given::prose(what, text)).transpose()
        };
        let (description, instructions) =
            (prose("description", &call.description)?, prose("instructions", &call.instructions)?);
        let roles = call.roles.iter().flatten().filter(|role| !role.trim().is_empty());
        let roles = roles.map(|role| given::role(role)).collect::<Result<Vec<_>>>()?;
        if roles.len() > limits::ROLES {
            return refuse(
                Code::TooLarge,
                format!("a persona has at most {} roles", limits::ROLES),
                "give it fewer",
            );
        }
        let (harness, model) =
            (call.harness.as_deref().map(str::trim), call.model.as_deref().map(str::trim));
        let harness = harness
            .map(|name| (!name.is_empty()).then(|| name.parse::<Name>()).transpose())
            .transpose()?;
        if let Some(model) = model.filter(|model| !model.is_empty() && !is_model(model)) {
            return refuse(
                Code::Invalid,
                format!("{model:?} is not the name of a model"),
                "a persona holds no command or flags",
            );
        }
        self.must_be_as_expected(&name, call)?;

        // Only what differs is said, so that an edit of another field elsewhere survives.
        let document = Document::Persona(name.clone());
        let (mut old, mut parents) = base.map_or_else(|| self.present_base(&name), Ok)?;
        if let Some(description) = description.filter(|new| *new != old.description) {
            self.replica.set(&document, "description", &description)?;
            old.description = description;
        }
        if call.roles.is_some() && !roles.iter().map(Name::as_str).eq(&old.roles) {
            self.replica.set(&document, "roles", &roles)?;
            old.roles = roles.iter().map(ToString::to_string).collect();
        }
        if let Some(harness) =
            harness.filter(|new| new.as_ref().map(Name::as_str) != old.harness.as_deref())
        {
            self.replica.set(&document, "harness", &harness)?;
            old.harness = harness.map(|name| name.to_string());
        }
        if let Some(model) = model.filter(|&new| new != old.model.as_deref().unwrap_or_default()) {
            self.replica.set(&document, "model", &model)?;
            old.model = Some(model.into());
        }
        if let Some(instructions) = instructions.filter(|new| *new != old.instructions) {
            parents = self.revise(
                &caller.party,
                document.to_string(),
                parents,
                &format!("{instructions}\n"),
            )?;
            old.instructions = instructions;
        }
        self.replica.set(&document, EXISTS, &true)?;
        Ok((self.persona(&name)?, (old, parents)))
    }

    fn must_be_as_expected(&self, name: &Name, call: &PersonaSet) -> Result<()> {
        if call.only_new && self.persona_exists(name)? {
            return refuse(Code::Conflict, format!("{name} exists already"), "edit it instead");
        }
        let Some(was) = &call.if_was else { return Ok(()) };
        let now = self.persona(name)?;
        let fields = [
            ("description", call.description.is_some() && was.description != now.description),
            ("instructions", call.instructions.is_some() && was.instructions != now.instructions),
            ("roles", call.roles.is_some() && was.roles != now.roles),
            ("harness", call.harness.is_some() && was.harness != now.harness),
            ("model", call.model.is_some() && was.model != now.model),
        ];
        match fields.into_iter().find(|&(_, has_changed)| has_changed) {
            Some((field, _)) => refuse(
                Code::Conflict,
                format!("another has changed the {field} of {name} meanwhile"),
                "nothing was written; keep a copy of your text, and edit the persona afresh",
            ),
            None => Ok(()),
        }
    }

    fn present_base(&self, name: &Name) -> sync::Result<Base> {
        Ok((
            self.persona(name)?,
            self.replica.texts().heads(&Document::Persona(name.clone()).to_string())?,
        ))
    }

    pub(super) fn export_persona(&self, caller: &Caller, name: &str) -> Result<Outcome> {
        let name = self.find_persona(name)?;
        let base = self.present_base(&name)?;
        self.store().set_local(&base_key(&caller.party, name.as_str()), &base)?;
        Ok(front_matter::write(&base.0).into())
    }

    pub(super) fn import_persona(
        &mut self,
        caller: &Caller,
        call: &request::PersonaImport,
    ) -> Result<Outcome> {
        let (mut set, ignored) = front_matter::read(&call.markdown)?;
        let written = Some(set.name).filter(|name| !name.trim().is_empty());
        let Some(name) = call.name.clone().or(written).or(call.default_name.clone()) else {
            return refuse(
                Code::Invalid,
                "the front matter has no `name`",
                "add one, or give `--name`",
            );
        };
        let key = base_key(&caller.party, name.parse::<Name>()?.as_str());
        set.name = name;
        let (persona, base) = self.set_persona(caller, &set, self.store().local(&key)?)?;
        self.store().set_local(&key, &base)?;
        Ok(Imported { persona, ignored }.into())
    }

    pub(super) fn remove_persona(&mut self, caller: &Caller, name: &str) -> Result<Outcome> {
        caller.must_be_a_person("remove a persona")?;
        self.must_be_a_member()?;
        self.replica.set(&Document::Persona(self.find_persona(name)?), EXISTS, &false)?;
        done()
    }

    fn chosen_persona(&self, caller: &Caller, named: &Option<String>) -> Result<Name> {
        let own = caller
            .agent()
            .map(|agent| self.store().local(&persona_key(agent)))
            .transpose()?
            .flatten();
        match named.clone().or(own) {
            Some(name) => self.find_persona(&name),
            None => refuse(
                Code::Usage,
                "you have no persona of your own",
                "name one; `tabmesh persona list` lists them",
            ),
        }
    }

    pub(super) fn note(&mut self, caller: &Caller, call: &request::Note) -> Result<Outcome> {
        self.must_be_a_member()?;
        let persona = Party::Persona(self.chosen_persona(caller, &call.persona)?);
        given::body(&call.text)?;
        let id = self.fresh_id();
        self.write_post(id, &caller.party, persona, None, &call.text)?;
        Ok(Posted { ids: vec![id] }.into())
    }

    /// A persona's latest notes, oldest first.
    pub(in crate::hub) fn notes(
        &self,
        persona: &Name,
        last: usize,
    ) -> sync::Result<Vec<reply::Message>> {
        let (mail, mut notes) = (self.replica.mail(), Vec::new());
        for id in mail.last_posts(&Party::Persona(persona.clone()), None, last)? {
            notes.extend(mail.get(id)?.filter(|note| !note.settled));
        }
        self.present_latest(&notes)
    }

    pub(super) fn list_notes(&self, caller: &Caller, call: &request::Notes) -> Result<Outcome> {
        let (name, last) =
            (self.chosen_persona(caller, &call.persona)?, call.last.unwrap_or(DEFAULT_NOTES));
        match &call.search {
            Some(words) => self.search_within(words, Some(&Party::Persona(name)), last),
            None => Ok(self.notes(&name, last.min(limits::HITS))?.into()),
        }
    }
}

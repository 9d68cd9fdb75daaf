//! Which persona a name means.

use tabmesh_protocol::{Code, Listing, Name, is_commit};
use tabmesh_sync::{self as sync, Document, NodeId};

use crate::hub::{
    context::Context,
    directory,
    error::{Result, refuse},
};

pub const EXISTS: &str = "exists";
pub const NAME: &str = "name";
pub const PROJECT: &str = "project";

#[derive(Debug, Clone, PartialEq)]
pub struct Key {
    /// It names the document, and the notes. That of a project's persona includes the project.
    pub stored: Name,
    pub name: Name,
    pub project: Option<String>,
    pub person: NodeId,
}

impl Key {
    /// `None` unless it exists.
    pub fn load(cx: &Context, stored: Name, person: NodeId) -> sync::Result<Option<Self>> {
        let fields = cx.replica.fields_of(&Document::Persona(stored.clone()), person)?;
        let project = fields.get::<String>(PROJECT).filter(|root| is_commit(root));
        let name = fields.get(NAME).unwrap_or_else(|| stored.clone());
        Ok((fields.get(EXISTS) == Some(true)).then_some(Self { stored, name, project, person }))
    }

    /// This person's persona that an edit by this address is of. It need not exist yet.
    pub fn to_edit(cx: &Context, address: &str, in_project: bool) -> Result<Self> {
        let (project, name) = split(cx, &directory::tidy(address)?)?;
        let (name, person) = (name.parse::<Name>()?, cx.replica.roster().person(cx.me()));
        let project = project.or(cx.scope.clone().filter(|_| in_project));
        let mut own = all(cx)?;
        own.retain(|it| it.person == person && it.name == name);
        match &project {
            Some(_) => own.retain(|it| it.project == project),
            None => own.retain(|it| cx.names().is_in_scope(it.project.as_deref())),
        }
        if let Some(found) = choose(cx, own)? {
            return Ok(found);
        }
        // A project's persona from before there were projects has the plain name.
        let is_taken = Self::load(cx, name.clone(), person)?.is_some();
        let stored = match &project {
            Some(root) => Name::lossy(&format!("{name:.51}.{root:.12}")),
            None if is_taken => Name::lossy(&format!("{name:.60}.all")),
            None => name.clone(),
        };
        Ok(Self { stored, name, project, person })
    }

    pub fn exists(&self, cx: &Context) -> sync::Result<bool> {
        Ok(Self::load(cx, self.stored.clone(), self.person)?.is_some())
    }

    pub fn document(&self) -> Document {
        Document::Persona(self.stored.clone())
    }

    /// Its name, with `PROJECT/` and `@PERSON` where that is not its alone.
    pub fn label(&self, cx: &Context, all: &[Self]) -> String {
        let namesakes = || all.iter().filter(|other| other.name == self.name && *other != self);
        let is_callers = cx.scope.is_some() && cx.scope == self.project;
        let is_shared = !is_callers && namesakes().any(|other| other.project != self.project);
        let project = self.project.as_ref().filter(|_| is_shared);
        let mut label = project.map(|root| cx.names().project(root) + "/").unwrap_or_default();
        label += self.name.as_str();
        if let Some(person) = cx.names().other_person(self.person)
            && namesakes().any(|other| project.is_none() || other.project == self.project)
        {
            label += &format!("@{person}");
        }
        label
    }
}

pub fn all(cx: &Context) -> sync::Result<Vec<Key>> {
    let mut all = Vec::new();
    for (document, person) in cx.replica.documents("persona")? {
        if let Document::Persona(stored) = document {
            all.extend(Key::load(cx, stored, person)?);
        }
    }
    Ok(all)
}

pub fn find(cx: &Context, address: &str) -> Result<Key> {
    let (all, address) = (all(cx)?, directory::tidy(address)?);
    let (project, rest) = split(cx, &address)?;
    let (name, person) = match rest.split_once('@') {
        Some((name, who)) => (name.parse::<Name>()?, Some(cx.names().find_person(who)?)),
        None => (rest.parse()?, None),
    };
    let found = all.iter().filter(|it| {
        it.name == name
            && person.is_none_or(|person| person == it.person)
            && (project.is_none() || project == it.project)
    });
    choose(cx, found.cloned().collect())?.ok_or_else(|| {
        let labels = all.iter().map(|key| key.label(cx, &all)).collect();
        directory::unknown_among("persona", &address, labels, Listing::Personas).into()
    })
}

fn split(cx: &Context, address: &str) -> Result<(Option<String>, String)> {
    Ok(match address.split_once('/') {
        Some((project, rest)) => (Some(cx.names().find_project(project)?), rest.into()),
        None => (None, address.into()),
    })
}

/// One that matches the caller's project, then this person's, then that very project's.
fn choose(cx: &Context, mut namesakes: Vec<Key>) -> Result<Option<Key>> {
    let rank = |key: &Key| {
        let is_here = cx.names().is_in_scope(key.project.as_deref());
        (is_here, cx.replica.roster().is_own(key.person), key.project == cx.scope)
    };
    let best = namesakes.iter().map(rank).max();
    namesakes.retain(|key| Some(rank(key)) == best);
    if let [first, _, ..] = &namesakes[..] {
        let labels = Vec::from_iter(namesakes.iter().map(|key| key.label(cx, &namesakes)));
        let message = format!("several personas are named {}", first.name);
        return refuse(Code::Ambiguous, message, format!("say {}", labels.join(" or ")));
    }
    Ok(namesakes.pop())
}

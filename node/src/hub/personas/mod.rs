//! Instructions and notes that any agent on any host can take on.
//!
//! Each person has their own. A name means this person's, or else another's of that name.

mod edit;
mod front_matter;

use std::collections::BTreeMap;

use tabmesh_protocol::{
    Code, Name, limits,
    reply::{Model, Persona},
};
use tabmesh_sync::{
    self as sync, AgentId, Document, Fields, NodeId,
    mail::{Party, Stored},
    roster::Agent,
};

pub use self::edit::{export, import, remove, set};
use super::{
    caller::Caller,
    consent,
    context::Context,
    directory,
    error::{Result, refuse},
};

const EXISTS: &str = "exists";

#[derive(Debug, Clone, PartialEq)]
pub struct Key {
    pub name: Name,
    pub person: NodeId,
}

impl Key {
    fn own(cx: &Context, name: Name) -> Self {
        Self { name, person: cx.replica.roster().person(cx.me()) }
    }

    fn document(&self) -> Document {
        Document::Persona(self.name.clone())
    }
}

pub fn list(cx: &Context, reader: &Party) -> sync::Result<Vec<Persona>> {
    let all = all(cx)?;
    let is_own = |key: &Key| cx.replica.roster().is_own(key.person);
    let is_hidden =
        |key: &Key| !is_own(key) && all.iter().any(|it| is_own(it) && it.name == key.name);
    all.iter().filter(|key| !is_hidden(key)).map(|key| read_for(cx, key, reader)).collect()
}

pub fn get(cx: &Context, reader: &Party, address: &str) -> Result<Persona> {
    Ok(read_for(cx, &find(cx, address)?, reader)?)
}

pub fn named(cx: &Context, address: &str) -> Result<Persona> {
    Ok(read(cx, &find(cx, address)?)?)
}

pub fn must_reach(cx: &Context, address: &str, agent: AgentId) -> Result<()> {
    let Key { name, person } = find(cx, address)?;
    match consent::reaches(cx, person, &Party::Agent(agent)) {
        true => Ok(()),
        false => consent::refuse_unaccepted(cx, &format!("the persona {name}"), person),
    }
}

/// Notes go by this name alone, so all the people who have a persona of one name share them.
pub fn named_or_own(cx: &Context, caller: &Caller, named: &Option<String>) -> Result<Name> {
    let own = caller.agent().map(|agent| key_of_agent(cx, agent)).transpose()?.flatten();
    match (named, own) {
        (Some(address), _) => Ok(find(cx, address)?.name),
        (None, Some(own)) => Ok(own.name),
        (None, None) => {
            let hint = "name one; `tabmesh persona list` lists them";
            refuse(Code::Usage, "you have no persona of your own", hint)
        }
    }
}

/// The persona that an agent was last given, on any node, if that exists and may reach it.
pub fn key_of_agent(cx: &Context, agent: AgentId) -> sync::Result<Option<Key>> {
    let given = cx.replica.agents().get(agent).and_then(|agent| agent.persona.clone());
    let Some((name, node)) = given else { return Ok(None) };
    let key = Key { name, person: cx.replica.roster().person(node) };
    Ok((exists(cx, &key)? && consent::reaches(cx, node, &Party::Agent(agent))).then_some(key))
}

pub fn of_agent(cx: &Context, agent: AgentId) -> sync::Result<Option<Persona>> {
    key_of_agent(cx, agent)?.map(|key| read(cx, &key)).transpose()
}

/// `address` is a [`Persona::name`].
pub fn assign(cx: &mut Context, agent: AgentId, address: Option<&str>) -> sync::Result<()> {
    let all = all(cx)?;
    let Some(key) = all.iter().find(|key| Some(&*label(cx, key, &all)) == address) else {
        return Ok(());
    };
    cx.replica.set(&Document::Agent(agent), Agent::PERSONA, &(&key.name, key.person))
}

pub fn model(persona: &Persona) -> Option<Model> {
    Some(Model { name: persona.model.clone()?, harness: persona.harness.clone() })
}

/// A persona's latest notes that may reach `reader`, oldest first.
pub fn notes(
    cx: &Context,
    persona: &Name,
    reader: &Party,
    last: usize,
) -> sync::Result<Vec<Stored>> {
    let persona = Party::Persona(persona.clone());
    cx.replica.mail().last_notes(&persona, last, |note| consent::may_read(cx, reader, note))
}

fn all(cx: &Context) -> sync::Result<Vec<Key>> {
    let mut all = Vec::new();
    for (document, person) in cx.replica.documents("persona")? {
        let Document::Persona(name) = document else { continue };
        let key = Key { name, person };
        all.extend(exists(cx, &key)?.then_some(key));
    }
    Ok(all)
}

fn exists(cx: &Context, key: &Key) -> sync::Result<bool> {
    Ok(cx.replica.fields_of(&key.document(), key.person)?.get(EXISTS) == Some(true))
}

/// Its name, or `NAME@PERSON` for another person's whose name is not its alone.
fn label(cx: &Context, key: &Key, all: &[Key]) -> String {
    let is_shared = all.iter().any(|other| other.name == key.name && other != key);
    match cx.names().other_person(key.person).filter(|_| is_shared) {
        Some(person) => format!("{}@{person}", key.name),
        None => key.name.to_string(),
    }
}

fn find(cx: &Context, address: &str) -> Result<Key> {
    let (all, address) = (all(cx)?, directory::tidy(address)?);
    let found = match address.split_once('@') {
        Some((name, who)) => {
            let key = Key { name: name.parse()?, person: cx.names().find_person(who)? };
            all.contains(&key).then_some(key)
        }
        None => {
            let name: Name = address.parse()?;
            all.iter().find(|key| label(cx, key, &all) == name.as_str()).cloned()
        }
    };
    found.ok_or_else(|| {
        let labels = all.iter().map(|key| label(cx, key, &all)).collect();
        directory::unknown_among("persona", &address, labels, "persona list").into()
    })
}

fn read_for(cx: &Context, key: &Key, reader: &Party) -> sync::Result<Persona> {
    let mut persona = read(cx, key)?;
    if !consent::reaches(cx, key.person, reader) {
        persona.description = consent::withheld(cx, key.person);
        (persona.instructions, persona.other_values) = Default::default();
    }
    Ok(persona)
}

/// Peers wrote these fields, so each is checked as it is read.
pub fn read(cx: &Context, key: &Key) -> sync::Result<Persona> {
    let (document, texts) = (key.document(), cx.replica.persona_texts(key.person));
    let fields = cx.replica.fields_of(&document, key.person)?;
    let text = texts.read(&texts.heads(&document.to_string())?)?;
    let (roles, person): (Vec<Name>, _) =
        (fields.get("roles").unwrap_or_default(), cx.names().other_person(key.person));
    let namesakes = if person.is_some() { all(cx)? } else { Vec::new() };
    Ok(Persona {
        name: label(cx, key, &namesakes),
        description: fields.get("description").unwrap_or_default(),
        instructions: text.text.trim_end().into(),
        roles: roles.iter().take(limits::ROLES).map(ToString::to_string).collect(),
        harness: fields.get::<Name>("harness").map(|harness| harness.to_string()),
        model: fields.get::<String>("model").filter(|model| is_model(model)),
        conflicts: text.conflicts,
        other_values: other_values(&fields),
        person,
    })
}

fn other_values(fields: &Fields) -> BTreeMap<String, Vec<String>> {
    let texts =
        |field| fields.all::<Option<String>>(field).into_iter().map(Option::unwrap_or_default);
    let roles = fields.all::<Vec<String>>("roles").into_iter().map(|roles| roles.join(", "));
    let all =
        ["description", "harness", "model"].map(|field| (field, Vec::from_iter(texts(field))));
    let disputed = all.into_iter().chain([("roles", roles.collect())]).filter(|it| it.1.len() > 1);
    disputed.map(|(field, values)| (field.into(), values[1..].into())).collect()
}

/// A model's name reaches a command line, where it must never pass for an option.
fn is_model(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@[]".contains(c))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::hub::testing::*;

    #[test]
    fn an_agent_has_only_the_persona_that_it_was_last_given() {
        let (mut cx, agent) = (context(), AgentId(1));
        add_agent(&mut cx, 1);
        let caller = operator(&cx);
        for name in ["tester", "author", "tester"] {
            set(&mut cx, &caller, &call(json!({ "name": name, "instructions": "Work." }))).unwrap();
            assign(&mut cx, agent, Some(name)).unwrap();
            assert_eq!(of_agent(&cx, agent).unwrap().unwrap().name, name);
        }
    }
}

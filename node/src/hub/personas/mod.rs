//! Instructions and notes that any agent on any host can take on.
//!
//! Each person has their own. A name means this person's, or else another's of that name. One that a
//! `tabmesh.toml` declares belongs to that project.

mod edit;
mod front_matter;
mod key;

use std::collections::BTreeMap;

use tabmesh_protocol::{
    Code, Listing, Name, Remedy, hint, limits,
    reply::{Action, Actions, Model, Persona},
};
use tabmesh_sync::{
    self as sync, AgentId, Document, Fields,
    mail::{Party, Stored},
    roster::Agent,
};

use self::key::{all, find};
pub use self::{
    edit::{adopt, export, import, remove, set},
    key::{EXISTS, Key},
};
use super::{
    caller::Caller,
    consent,
    context::Context,
    error::{Result, refuse},
    idempotency,
    offers::Offers,
};

pub fn list(cx: &Context, reader: &Party) -> sync::Result<Vec<Persona>> {
    let all = all(cx)?;
    let is_own = |key: &Key| cx.replica.roster().is_own(key.person);
    let hides = |own: &Key, key: &Key| own.name == key.name && own.project == key.project;
    let is_hidden = |key: &Key| !is_own(key) && all.iter().any(|it| is_own(it) && hides(it, key));
    all.iter().filter(|key| !is_hidden(key)).map(|key| read_for(cx, key, reader)).collect()
}

pub fn get(cx: &Context, reader: &Party, address: &str) -> Result<Persona> {
    Ok(read_for(cx, &find(cx, address)?, reader)?)
}

pub fn named(cx: &Context, address: &str) -> Result<(Key, Persona)> {
    let key = find(cx, address)?;
    Ok((key.clone(), read(cx, &key)?))
}

pub fn must_reach(cx: &Context, &Key { ref name, person, .. }: &Key, agent: AgentId) -> Result<()> {
    match consent::reaches(cx, person, &Party::Agent(agent)) {
        true => Ok(()),
        false => consent::refuse_unaccepted(cx, &format!("the persona {name}"), person),
    }
}

/// Notes go by this name alone, so all the people who have a persona of one name share them.
pub fn named_or_own(cx: &Context, caller: &Caller, named: &Option<String>) -> Result<Name> {
    let own = caller.agent().map(|agent| key_of_agent(cx, agent)).transpose()?.flatten();
    match (named, own) {
        (Some(address), _) => Ok(find(cx, address)?.stored),
        (None, Some(own)) => Ok(own.stored),
        (None, None) => {
            let hint = hint!("name one; {} lists them", Remedy::list(Listing::Personas));
            refuse(Code::Usage, "you have no persona of your own", hint)
        }
    }
}

/// The persona that an agent was last given, on any node, if that exists and may reach it.
pub fn key_of_agent(cx: &Context, agent: AgentId) -> sync::Result<Option<Key>> {
    let given = cx.replica.agents().get(agent).and_then(|agent| agent.persona.clone());
    let Some((name, node)) = given else { return Ok(None) };
    let key = Key::load(cx, name, cx.replica.roster().person(node))?;
    Ok(key.filter(|_| consent::reaches(cx, node, &Party::Agent(agent))))
}

pub fn of_agent(cx: &Context, agent: AgentId) -> sync::Result<Option<(Key, Persona)>> {
    key_of_agent(cx, agent)?.map(|key| Ok((key.clone(), read(cx, &key)?))).transpose()
}

pub fn assign(cx: &mut Context, agent: AgentId, key: &Key) -> sync::Result<()> {
    cx.replica.set(&Document::Agent(agent), Agent::PERSONA, &(&key.stored, key.person))
}

pub fn model(persona: &Persona) -> Option<Model> {
    Some(Model { name: persona.model.clone()?, harness: persona.harness.clone() })
}

/// A persona's latest notes that may reach `reader`, oldest first.
pub fn notes(
    cx: &Context,
    persona: &Name,
    reader: &Party,
    before: Option<&Stored>,
    last: usize,
) -> sync::Result<Vec<Stored>> {
    let persona = Party::Persona(persona.clone());
    cx.replica.mail().last_notes(&persona, before, last, |note| consent::may_read(cx, reader, note))
}

fn read_for(cx: &Context, key: &Key, reader: &Party) -> sync::Result<Persona> {
    let mut persona = read(cx, key)?;
    if !consent::reaches(cx, key.person, reader) {
        persona.description = consent::withheld(cx, key.person);
        (persona.instructions, persona.other_values) = Default::default();
    }
    if cx.offered_to.is_some() {
        let mut offers = Offers::default();
        offers.add(Action::Edit, edit::must_be_own(cx, key))?;
        offers.add_for(&version(&persona), Action::Delete, edit::must_be_own(cx, key))?;
        offers.add(Action::Start, cx.names().must_be_a_member())?;
        persona.actions = offers.0;
    }
    Ok(persona)
}

fn version(Persona { description, instructions, roles, harness, model, .. }: &Persona) -> String {
    idempotency::hash(&(description, instructions, roles, harness, model))
}

/// Peers wrote these fields, so each is checked as it is read.
pub fn read(cx: &Context, key: &Key) -> sync::Result<Persona> {
    let (document, texts) = (key.document(), cx.replica.persona_texts(key.person));
    let fields = cx.replica.fields_of(&document, key.person)?;
    let text = texts.read(&texts.heads(&document.to_string())?)?;
    let (roles, person): (Vec<Name>, _) =
        (fields.get("roles").unwrap_or_default(), cx.names().other_person(key.person));
    let namesakes = if person.is_some() || key.project.is_some() { all(cx)? } else { Vec::new() };
    Ok(Persona {
        name: key.label(cx, &namesakes),
        project: key.project.as_ref().map(|root| cx.names().project(root)),
        description: fields.get("description").unwrap_or_default(),
        instructions: text.text.trim_end().into(),
        roles: roles.iter().take(limits::ROLES).map(ToString::to_string).collect(),
        harness: fields.get::<Name>("harness").map(|harness| harness.to_string()),
        model: fields.get::<String>("model").filter(|model| is_model(model)),
        conflicts: text.conflicts,
        other_values: other_values(&fields),
        actions: Actions::new(),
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
            let key = find(&cx, name).unwrap();
            assign(&mut cx, agent, &key).unwrap();
            assert_eq!(of_agent(&cx, agent).unwrap().unwrap().1.name, name);
        }
    }
}

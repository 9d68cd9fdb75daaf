//! Making, changing and removing personas, by field or as Markdown.

use serde_json::json;
use tabmesh_protocol::{
    Code, Name, Remedy, RevisionId, hint, limits,
    reply::{Imported, Persona},
    request::{self, PersonaSet},
};
use tabmesh_sync::{self as sync, Replica, texts::Texts};

use super::{
    front_matter, is_model,
    key::{EXISTS, Key, NAME, PROJECT, all, find},
    read, read_for, version,
};
use crate::hub::{
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    outcome::{Outcome, done},
    revisions, validate,
};

/// A persona as someone's file of it last stood, and the revisions of those instructions.
type Base = (Persona, Vec<RevisionId>);

pub fn set(cx: &mut Context, caller: &Caller, call: &PersonaSet) -> Result<Outcome> {
    let key = Key::to_edit(cx, &call.name, call.in_project)?;
    if !call.own && !call.only_new && !key.exists(cx)? {
        all(cx)?.iter().filter(|it| it.name == key.name).try_for_each(|it| must_be_own(cx, it))?;
    }
    Ok(edit(cx, caller, call, None)?.0.into())
}

pub(super) fn must_be_own(cx: &Context, Key { name, person, .. }: &Key) -> Result<()> {
    let Some(person) = cx.names().other_person(*person) else { return Ok(()) };
    let hint = "only they can change it; export it and import that for a copy of your own";
    refuse(Code::Denied, format!("the persona {name} belongs to {person}"), hint)
}

fn own_texts(replica: &Replica) -> Texts<'_> {
    replica.persona_texts(replica.me())
}

/// With a `base`, the request is an edit of that, and is merged with what has happened since.
fn edit(
    cx: &mut Context,
    caller: &Caller,
    call: &PersonaSet,
    base: Option<Base>,
) -> Result<(Persona, Base)> {
    cx.names().must_be_a_member()?;
    let key = Key::to_edit(cx, &call.name, call.in_project)?;
    // A removed persona's fields are still in its document, so a new one sets them all.
    let is_new = !key.exists(cx)?;
    let (call, base) = if is_new { (&with_every_field(call), None) } else { (call, base) };
    let prose = |what, text: &Option<String>| {
        text.as_ref().map(|text| validate::prose(what, text)).transpose()
    };
    let (description, instructions) =
        (prose("description", &call.description)?, prose("instructions", &call.instructions)?);
    let roles = call.roles.iter().flatten().filter(|role| !role.trim().is_empty());
    let roles = roles.map(|role| validate::role(role)).collect::<Result<Vec<_>>>()?;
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
    must_be_as_expected(cx, &key, call)?;

    // Only what differs is said, so that an edit of another field elsewhere survives.
    // But to set a field by name is to choose among the values that it has.
    let (document, is_choice) = (key.document(), base.is_none());
    let (mut old, mut parents) = base.map_or_else(|| present_base(cx, &key), Ok)?;
    let disputed = std::mem::take(&mut old.other_values);
    let chooses = |field| is_choice && disputed.contains_key(field);
    if let Some(description) =
        description.filter(|new| *new != old.description || chooses("description"))
    {
        cx.replica.set(&document, "description", &description)?;
        old.description = description;
    }
    if call.roles.is_some() && (!roles.iter().map(Name::as_str).eq(&old.roles) || chooses("roles"))
    {
        cx.replica.set(&document, "roles", &roles)?;
        old.roles = roles.iter().map(ToString::to_string).collect();
    }
    if let Some(harness) = harness.filter(|new| {
        new.as_ref().map(Name::as_str) != old.harness.as_deref() || chooses("harness")
    }) {
        cx.replica.set(&document, "harness", &harness)?;
        old.harness = harness.map(|name| name.to_string());
    }
    if let Some(model) =
        model.filter(|&new| new != old.model.as_deref().unwrap_or_default() || chooses("model"))
    {
        cx.replica.set(&document, "model", &model)?;
        old.model = Some(model.into());
    }
    if let Some(instructions) = instructions.filter(|new| *new != old.instructions) {
        parents = revisions::revise(
            cx,
            &caller.party,
            (own_texts, document.to_string()),
            parents,
            &format!("{instructions}\n"),
        )?;
        old.instructions = instructions;
    }
    let mut identity = vec![(EXISTS, true.into())];
    if key.stored != key.name {
        identity.extend([(NAME, json!(key.name)), (PROJECT, json!(key.project))]);
    }
    cx.replica.set_all(&document, identity)?;
    Ok((read(cx, &key)?, (old, parents)))
}

fn with_every_field(call: &PersonaSet) -> PersonaSet {
    let mut call = call.clone();
    let PersonaSet { description, instructions, roles, harness, model, .. } = &mut call;
    [description, instructions, harness, model]
        .into_iter()
        .for_each(|it| _ = it.get_or_insert_default());
    roles.get_or_insert_default();
    call
}

fn must_be_as_expected(cx: &Context, key: &Key, call: &PersonaSet) -> Result<()> {
    let name = &key.name;
    if call.only_new && key.exists(cx)? {
        return refuse(Code::Conflict, format!("{name} exists already"), "edit it instead");
    }
    let Some(was) = &call.if_was else { return Ok(()) };
    if !key.exists(cx)? {
        let hint = "nothing was written; keep a copy of your text, and make it anew";
        return refuse(Code::Conflict, format!("{name} has been removed meanwhile"), hint);
    }
    let now = read(cx, key)?;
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

fn present_base(cx: &Context, key: &Key) -> sync::Result<Base> {
    Ok((read(cx, key)?, own_texts(&cx.replica).heads(&key.document().to_string())?))
}

pub fn export(cx: &Context, caller: &Caller, address: &str) -> Result<Outcome> {
    let key = find(cx, address)?;
    if cx.replica.roster().is_own(key.person) {
        revisions::base(caller, key.stored.as_str()).set(cx.store(), &present_base(cx, &key)?)?;
    }
    let persona = Persona { name: key.name.to_string(), ..read_for(cx, &key, &caller.party)? };
    Ok(front_matter::write(&persona).into())
}

pub fn import(cx: &mut Context, caller: &Caller, call: &request::PersonaImport) -> Result<Outcome> {
    let (mut set, ignored) = front_matter::read(&call.markdown)?;
    let written = Some(set.name).filter(|name| !name.trim().is_empty());
    let Some(name) = call.name.clone().or(written).or(call.default_name.clone()) else {
        return refuse(
            Code::Invalid,
            "the front matter has no `name`",
            hint!("add one, or give {}", Remedy::give("name", "name")),
        );
    };
    let key = Key::to_edit(cx, &name, call.in_project)?;
    let last_got = revisions::base(caller, key.stored.as_str());
    (set.name, set.in_project) = (name, call.in_project);
    let (persona, base) = edit(cx, caller, &set, last_got.get(cx.store())?)?;
    last_got.set(cx.store(), &base)?;
    Ok(Imported { persona, ignored }.into())
}

/// Gives the caller's project a persona that its file declared before there were projects, so that
/// it keeps its notes.
pub fn adopt(cx: &mut Context, name: &Name) -> Result<()> {
    let key = Key::to_edit(cx, name.as_str(), false)?;
    if key.project.is_none() && cx.scope.is_some() && key.exists(cx)? {
        cx.replica.set(&key.document(), PROJECT, &cx.scope.clone())?;
    }
    Ok(())
}

pub fn remove(cx: &mut Context, caller: &Caller, name: &str) -> Result<Outcome> {
    cx.names().must_be_a_member()?;
    let key = find(cx, name)?;
    must_be_own(cx, &key)?;
    caller.must_match(&version(&read(cx, &key)?), format_args!("the persona {}", key.name))?;
    cx.replica.set(&key.document(), EXISTS, &false)?;
    done()
}

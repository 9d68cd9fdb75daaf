//! `file`: text that several edit.

use tabmesh_protocol::{Code, Listing, RevisionId, limits, reply, request};
use tabmesh_sync::{self as sync, Replica, texts::Text};

use super::{
    caller::Caller,
    context::Context,
    directory,
    error::{Result, refuse},
    outcome::Outcome,
    revisions, validate,
};

const PREFIX: &str = "file/";

fn text_name(name: &str) -> Result<String> {
    Ok(format!("{PREFIX}{}", validate::label("file name", name)?.to_lowercase()))
}

/// The file's name among texts, and its heads.
fn find_file(cx: &Context, name: &str) -> Result<(String, Vec<RevisionId>)> {
    let (file, texts) = (text_name(name)?, cx.replica.texts());
    let heads = texts.heads(&file)?;
    if heads.is_empty() {
        return Err(directory::unknown_among(
            "file",
            &file[PREFIX.len()..],
            texts.names(PREFIX)?,
            Listing::Files,
        )
        .into());
    }
    Ok((file, heads))
}

fn find_version(cx: &Context, file: &str, version: &str) -> Result<RevisionId> {
    let found = RevisionId::prefix(version).map(|ids| cx.replica.texts().within(file, ids));
    let hint = "the file's history lists them";
    validate::only("version", version, found.transpose()?.unwrap_or_default(), hint)
}

fn present_file(cx: &Context, file: &str, versions: Vec<RevisionId>) -> sync::Result<reply::File> {
    let Text { text, conflicts } = cx.replica.texts().read(&versions)?;
    Ok(reply::File { name: file[PREFIX.len()..].into(), text, versions, conflicts })
}

pub fn get(cx: &Context, caller: &Caller, call: &request::FileGet) -> Result<Outcome> {
    let (file, mut versions) = find_file(cx, &call.name)?;
    if let Some(version) = &call.version {
        versions = vec![find_version(cx, &file, version)?];
    } else if let Some(got) =
        revisions::base(&caller.party, &file).get(cx.store())?.filter(|_| call.again)
    {
        versions = got;
    } else if !call.peek {
        revisions::base(&caller.party, &file).set(cx.store(), &versions)?;
    }
    Ok(present_file(cx, &file, versions)?.into())
}

/// The versions that a caller says it has edited, each once.
fn checked_base(cx: &Context, file: &str, base: &[RevisionId]) -> Result<Vec<RevisionId>> {
    let (name, texts) = (&file[PREFIX.len()..], cx.replica.texts());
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

pub fn put(cx: &mut Context, caller: &Caller, call: &request::FilePut) -> Result<Outcome> {
    cx.names().must_be_a_member()?;
    let file = text_name(&call.name)?;
    if call.text.len() > limits::FILE {
        return refuse(
            Code::TooLarge,
            "a shared file holds at most 4 MiB",
            "attach it to a message instead",
        );
    }
    let (last_got, heads) =
        (revisions::base(&caller.party, &file), cx.replica.texts().heads(&file)?);
    let base = match &call.base {
        Some(base) => Some(checked_base(cx, &file, base)?),
        None => last_got.get(cx.store())?,
    };
    let parents = match base {
        Some(got) => got,
        None if heads.is_empty() || cx.replica.texts().read(&heads)?.text == call.text => heads,
        None => {
            let name = &file[PREFIX.len()..];
            let hint =
                "nothing was written; `tabmesh file get` it first, and put what you make of that";
            return refuse(
                Code::Conflict,
                format!("{name} exists, and you have not seen it"),
                hint,
            );
        }
    };
    let own =
        revisions::revise(cx, &caller.party, (Replica::texts, file.clone()), parents, &call.text)?;
    if call.base.is_none() {
        last_got.set(cx.store(), &own)?;
    }
    Ok(present_file(cx, &file, cx.replica.texts().heads(&file)?)?.into())
}

pub fn history(cx: &Context, call: &request::FileHistory) -> Result<Outcome> {
    let (file, _) = find_file(cx, &call.name)?;
    let before = call.before.as_ref().map(|it| find_version(cx, &file, it)).transpose()?;
    let last = call.last.unwrap_or(limits::VERSIONS).min(limits::LOG);
    let history = cx.replica.texts().history(&file, before, last)?.into_iter();
    let present = history.map(|it| reply::Revision {
        version: it.id,
        parents: it.parents,
        by: cx.names().label(&it.by),
        at: it.at,
    });
    Ok(Vec::from_iter(present).into())
}

pub fn list(cx: &Context) -> Result<Outcome> {
    Ok(cx.replica.texts().names(PREFIX)?.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::hub::testing::*;

    #[test]
    fn a_put_is_merged_with_what_came_since_its_get_and_needs_one() {
        let mut cx = context();
        let ann = operator(&cx);
        let bob = Caller { party: add_agent(&mut cx, 1), ..operator(&cx) };
        let text = |text| call(json!({ "name": "Plan", "text": text }));
        put(&mut cx, &ann, &text("a\nb\nc\n")).unwrap();
        assert_eq!(refusal(put(&mut cx, &bob, &text("other\n"))), Code::Conflict);

        get(&cx, &bob, &call(json!({ "name": "plan" }))).unwrap();
        put(&mut cx, &ann, &text("A\nb\nc\n")).unwrap();
        let merged: reply::File = reply(put(&mut cx, &bob, &text("a\nb\nC\n")));
        assert_eq!((&*merged.text, merged.versions.len()), ("A\nb\nC\n", 2));
    }
}

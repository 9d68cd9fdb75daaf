//! `file`: text that several edit.

use tabmesh_protocol::{Code, Listing, RevisionId, limits, reply, request};
use tabmesh_sync::{Replica, texts::Merge};

use super::{
    caller::Caller,
    context::Context,
    directory,
    error::{Result, refuse},
    io::Response,
    merging::MergingFile,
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

fn present_file(cx: &Context, file: &str, versions: Vec<RevisionId>) -> Result<Outcome> {
    present(cx, file[PREFIX.len()..].into(), versions)
}

pub fn present(cx: &Context, name: String, versions: Vec<RevisionId>) -> Result<Outcome> {
    let merge = cx.replica.texts().merge(&versions)?;
    let file = MergingFile { name, versions, merge };
    // A merge that is not done is left to a driver, so that no other request waits for it.
    Ok(match file.merge.if_done() {
        Some(_) => file.finish().into(),
        None => Outcome::Done(Response::Merge(file)),
    })
}

pub fn get(cx: &Context, caller: &Caller, call: &request::FileGet) -> Result<Outcome> {
    let (file, mut versions) = find_file(cx, &call.name)?;
    if let Some(version) = &call.version {
        versions = vec![find_version(cx, &file, version)?];
    } else if let Some(got) = revisions::base(caller, &file).get(cx.store())?.filter(|_| call.again)
    {
        versions = got;
    } else if !call.peek {
        revisions::base(caller, &file).set(cx.store(), &versions)?;
    }
    present_file(cx, &file, versions)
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
    let (last_got, heads) = (revisions::base(caller, &file), cx.replica.texts().heads(&file)?);
    let base = match &call.base {
        Some(base) => Some(checked_base(cx, &file, base)?),
        None => last_got.get(cx.store())?,
    };
    let is_unchanged = |merge: Merge| merge.if_done().is_some_and(|it| it.text == call.text);
    let parents = match base {
        Some(got) => got,
        None if heads.is_empty() || is_unchanged(cx.replica.texts().merge(&heads)?) => heads,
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
    present_file(cx, &file, cx.replica.texts().heads(&file)?)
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
    use crate::hub::{Response, testing::*};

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

    #[test]
    fn a_large_merge_is_left_to_a_driver_and_is_not_made_again() {
        let mut cx = context();
        let (ann, middle) = (operator(&cx), "pass\nfail\nskip\n".repeat(1_000));
        let text = |first, last| format!("{first}\n{middle}{last}\n");
        let first = call(json!({ "name": "runs", "text": text("a", "z") }));
        let base = reply::<reply::File>(put(&mut cx, &ann, &first)).versions;
        let edit = |text| call(json!({ "name": "runs", "text": text, "base": base }));
        put(&mut cx, &ann, &edit(text("A", "z"))).unwrap();
        let outcome = put(&mut cx, &ann, &edit(text("a", "Z")));
        let Ok(Outcome::Done(Response::Merge(file))) = outcome else { panic!("{outcome:?}") };
        let merged = file.finish();
        assert_eq!(merged.text, text("A", "Z"));
        assert_eq!(reply::<reply::File>(get(&cx, &ann, &call(json!({ "name": "runs" })))), merged);
    }
}

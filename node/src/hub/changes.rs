//! `changed` events, each with what has happened.

use tabmesh_protocol::{
    Change, EventKind, TaskId,
    reply::{Person, Subject},
};
use tabmesh_sync::{
    self as sync, Cause, Document, NodeId,
    mail::Party,
    work::{About, ClaimId, ClaimState, Dispatch, Ending},
};

use super::{context::Context, personas::EXISTS};

const MOST_RESOURCES: usize = 8;
/// A peer may give a field any name, so only these are repeated.
const FIELDS: [&str; 13] = [
    "title",
    "details",
    "role",
    "project",
    "after",
    "description",
    "roles",
    "harness",
    "model",
    "topic",
    "archived",
    "member",
    "reader",
];

pub fn emit(cx: &Context, subject: Subject, name: String, change: Change) -> sync::Result<()> {
    cx.emit(&EventKind::Changed { subject, name, change: Some(change) })
}

pub fn handle_change(
    cx: &Context,
    subject: Subject,
    name: String,
    cause: Cause,
) -> sync::Result<()> {
    let names = cx.names();
    let change = match cause {
        Cause::Fields { is_new: true, author, .. } if subject != Subject::Persona => {
            Some(Change::Added { node: names.node(author) })
        }
        Cause::Fields { names: fields, author, .. }
            if let (Subject::Persona, Ok(persona)) = (subject, name.parse())
                && fields.iter().any(|field| field == EXISTS) =>
        {
            let fields = cx.replica.fields_of(&Document::Persona(persona), author)?;
            Some(match fields.get(EXISTS) {
                Some(true) => Change::Added { node: names.node(author) },
                _ => Change::Deleted { node: names.node(author) },
            })
        }
        Cause::Fields { names: fields, author, .. } => {
            let task = name.parse().ok().filter(|_| subject == Subject::Task);
            Some(of_fields(cx, task, &fields, author)?)
        }
        Cause::Finished { by, failed: false } => Some(Change::Done { by: names.label(&by) }),
        Cause::Finished { by, failed: true } => Some(Change::Failed { by: names.label(&by) }),
        Cause::Reopened(author) => Some(Change::Reopened { node: names.node(author) }),
        Cause::Claim(id) => of_claim(cx, id)?,
        Cause::Arbiter(node) => Some(Change::Arbiter { node: names.node(node) }),
        Cause::Written { version, is_deletion } => {
            Some(Change::Written { version, deleted: is_deletion })
        }
        Cause::Revised { id, by } => Some(Change::Revised { revision: id, by: names.label(&by) }),
        Cause::Other => None,
    };
    cx.emit(&EventKind::Changed { subject, name, change })
}

pub fn handle_claim(cx: &Context, id: ClaimId) -> sync::Result<()> {
    let (subject, name) = (Subject::Claims, String::new());
    cx.emit(&EventKind::Changed { subject, name, change: of_claim(cx, id)? })
}

pub fn of_people(before: &[Person], now: &[Person]) -> Change {
    let is_among = |all: &[Person], person: &Person| all.iter().any(|it| it.name == person.name);
    let name = |person: &Person| person.name.clone();
    Change::People {
        joined: now.iter().filter(|it| !is_among(before, it)).map(name).collect(),
        left: before.iter().filter(|it| !is_among(now, it)).map(name).collect(),
        changed: now
            .iter()
            .filter(|it| is_among(before, it) && !before.contains(it))
            .map(name)
            .collect(),
    }
}

fn of_fields(
    cx: &Context,
    task: Option<TaskId>,
    changed: &[String],
    author: NodeId,
) -> sync::Result<Change> {
    let has = |field: &str| changed.iter().any(|it| it.split('/').next() == Some(field));
    let fields = Vec::from_iter(FIELDS.into_iter().filter(|it| has(it)).map(String::from));
    let node = cx.names().node(author);
    Ok(match task {
        Some(_) if has(About::DELETED) => Change::Deleted { node },
        Some(_) if has(About::LANDED) => Change::Landed { node },
        Some(task) if fields.is_empty() && has(Dispatch::FIELD) => {
            let dispatch =
                cx.replica.fields(&Document::Task(task))?.get::<Dispatch>(Dispatch::FIELD);
            let to = dispatch.and_then(|it| it.offered_to);
            Change::Offered { to: to.map(|agent| cx.names().label(&Party::Agent(agent))) }
        }
        _ => Change::Edited { fields, node },
    })
}

/// `None` until its bid has come.
fn of_claim(cx: &Context, id: ClaimId) -> sync::Result<Option<Change>> {
    let Some(claim) = cx.replica.claims().get(id)? else { return Ok(None) };
    let resources = cx.replica.claims().resources(&claim)?;
    let resources = resources.iter().take(MOST_RESOURCES).map(ToString::to_string).collect();
    let holder = cx.names().label(&claim.holder);
    let refusal = claim.refusal.filter(|_| claim.state == ClaimState::Refused);
    Ok(Some(match (claim.ending.or(refusal), claim.state) {
        (Some(Ending::Released), _) => Change::Released { holder, resources },
        (Some(Ending::Lost { to, .. }), _) => {
            Change::Lost { holder, resources, to: Some(cx.names().label(&to)) }
        }
        (Some(_), _) => Change::Lost { holder, resources, to: None },
        (None, ClaimState::Bid | ClaimState::Refused) => Change::Requested { holder, resources },
        (None, state) => {
            Change::Claimed { holder, resources, provisional: state == ClaimState::Provisional }
        }
    }))
}

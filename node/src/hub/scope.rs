//! The project in which a request is made, and this machine's clones of each.

use std::path::PathBuf;

use tabmesh_protocol::{
    Envelope, Name, Request,
    request::{self, Repository, Sessions, Tabs, Work},
};
use tabmesh_sync::{
    self as sync, Document, Local,
    roster::{Agent, Project},
};

use super::{caller::Caller, context::Context, error::Result};

/// By root commit: the clone in which a tab was last started, and that in which a verb last ran.
const STARTED_IN: Local<PathBuf> = Local::new("checkout");
const VISITED: Local<PathBuf> = Local::new("visited");

/// Before the caller is known, since `as` names an agent too.
pub fn enter(cx: &mut Context, envelope: &Envelope) -> Result<()> {
    cx.scope = match (&envelope.project, &envelope.repository) {
        (Some(project), _) => Some(cx.names().find_project(project)?),
        (None, repository) => repository.as_ref().map(|it| it.root_commit.clone()),
    };
    Ok(())
}

/// An agent is in its own project wherever it goes, unless it starts another somewhere else.
pub fn follow_caller(cx: &mut Context, caller: &Caller, envelope: &Envelope) -> sync::Result<()> {
    let own = caller.agent().and_then(|agent| cx.replica.agents().get(agent)?.root());
    let is_placing = matches!(
        envelope.request,
        Request::Tabs(Tabs::Run(_)) | Request::Sessions(Sessions::Enrol(_)) | Request::Project(_)
    );
    let is_its_own = caller.is_agent || envelope.acting_as.is_some() || cx.scope.is_none();
    if own.is_some() && is_its_own && !is_placing && envelope.project.is_none() {
        cx.scope = own.map(Into::into);
    }
    let Some(repository) = envelope.repository.as_ref().filter(|_| cx.outage.is_none()) else {
        return Ok(());
    };
    let visited = VISITED.of(&repository.root_commit);
    if visited.get(cx.store())?.as_ref() != Some(&repository.clone) {
        visited.set(cx.store(), &repository.clone)?;
    }
    let is_shown = is_placing
        && !matches!(envelope.request, Request::Project(request::Project::TeamFiles(_)))
        || matches!(envelope.request, Request::Work(Work::TaskAdd(_) | Work::Claim(_)));
    if is_shown { name(cx, repository) } else { Ok(()) }
}

/// A project takes the name of the first folder that it is used in, or that which its file declares.
fn name(cx: &mut Context, repository: &Repository) -> sync::Result<()> {
    let document = Document::Project(repository.root_commit.clone());
    let name = match &repository.declared_name {
        _ if !cx.names().is_member() => return Ok(()),
        Some(declared) => Name::lossy(declared),
        None if !cx.replica.fields(&document)?.is_empty() => return Ok(()),
        None => Name::lossy(&repository.clone.file_name().unwrap_or_default().to_string_lossy()),
    };
    cx.replica.set(&document, Project::NAME, &name)
}

/// An agent's project never changes once it has one.
pub fn assign(cx: &mut Context, agent: sync::AgentId, root: Option<&str>) -> sync::Result<()> {
    match root.filter(|_| cx.replica.agents().get(agent).is_none_or(|it| it.project.is_none())) {
        Some(root) => cx.replica.set(&Document::Agent(agent), Agent::PROJECT, &root),
        None => Ok(()),
    }
}

/// Best first. Any may have been moved or deleted since.
pub fn clones(cx: &Context, root: &str) -> sync::Result<Vec<PathBuf>> {
    let mut clones = Vec::from_iter(STARTED_IN.of(root).get(cx.store())?);
    clones.extend(VISITED.of(root).get(cx.store())?);
    clones.dedup();
    Ok(clones)
}

/// A tab is being started in this repository.
pub fn handle_start(cx: &mut Context, repository: &Repository) -> sync::Result<()> {
    if cx.replica.fields(&Document::Project(repository.root_commit.clone()))?.is_empty() {
        name(cx, repository)?;
    }
    remember_clone(cx, &repository.root_commit, repository.clone.clone())
}

pub fn remember_clone(cx: &Context, root: &str, path: PathBuf) -> sync::Result<()> {
    STARTED_IN.of(root).set(cx.store(), &path)
}

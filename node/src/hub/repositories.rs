//! Requests about this machine's clones and its agents' work trees, from its person and from peers.

use tabmesh_protocol::{Code, is_commit, limits, request};

use super::{
    attachments,
    caller::Caller,
    code_job::{Exchange, Fetched, Job, Need, Trees, Workplace},
    context::Context,
    directory,
    error::{Result, refuse},
    fetched::Fetches,
    outcome::Outcome,
    parcels,
    peers::Peers,
    scope,
    tab_record::TabRecord,
    tabs::{self, Tabs},
    tasks, validate,
};

pub fn commit(cx: &Context, caller: &Caller, call: &request::Commit) -> Result<Outcome> {
    let Some(agent) = caller.agent() else {
        return refuse(Code::Usage, "only an agent commits in this way", "use `git commit`");
    };
    let message = validate::prose("commit message", &call.message)?;
    if message.is_empty() {
        return refuse(
            Code::Invalid,
            "the commit message is empty",
            "say what has changed, and why",
        );
    }
    let call = request::Commit { message, ..call.clone() };
    Ok(Job::Commit { place: tabs::must_have_a_workplace(cx, agent)?, call }.into())
}

/// Lists them, or with a name removes one.
pub fn trees(
    cx: &mut Context,
    (peers, tabs, fetches): (&Peers, &Tabs, &Fetches),
    caller: &Caller,
    on: Option<&str>,
    remove: Option<&str>,
) -> Result<Outcome> {
    let mut remove = remove.map(|name| name.trim().to_owned());
    if let Some(name) = remove.as_mut().filter(|name| !name.starts_with('/')) {
        *name = directory::tidy(name)?;
        if let Some((project, short)) = name.clone().split_once('/') {
            (cx.scope, *name) = (Some(cx.names().find_project(project)?), short.into());
        }
    }
    let named = on.map(|name| cx.names().find_node(name)).transpose()?.map(|node| node.id);
    let host =
        remove.as_ref().and_then(|name| cx.names().lookup_agent(name)).map(|agent| agent.host);
    let node = named.or(host.filter(|_| caller.via.is_none())).filter(|&node| node != cx.me());
    match (node, remove) {
        (Some(node), Some(name)) => {
            peers.forward(cx, caller, node, request::WorktreeRemove { name, on: None }, None)
        }
        (Some(node), None) => {
            peers.forward(cx, caller, node, request::WorktreeList { on: None }, None)
        }
        (None, remove) => {
            let mut used = Vec::new();
            for TabRecord { agent, name, .. } in tabs.all().map(|tab| &tab.record) {
                used.push((tabs::folder_of(cx, *agent)?, format!("{name} is running in it")));
            }
            let holds = |it: &Fetched| {
                (
                    it.path.clone(),
                    format!("it holds the code of {}, which may have been edited", it.id),
                )
            };
            used.extend(fetches.trees().map(holds));
            let projects =
                cx.replica.projects().all().map(|it| (it.root, it.name.to_string())).collect();
            Ok(Job::Trees(Trees { remove, used, projects, scope: cx.scope.clone() }).into())
        }
    }
}

pub fn held(cx: &Context, call: &request::CommitsHeld) -> Result<Outcome> {
    must_be_commits([&call.root_commit].into_iter().chain(&call.commits))?;
    let (root, commits) = (call.root_commit.clone(), call.commits.clone());
    Ok(Job::Held { clones: scope::clones(cx, &root)?, root, commits }.into())
}

/// Whoever was sent code may have the history behind it. Another of this person's machines may have
/// any, since this one may have been sent the same.
pub fn history(cx: &Context, caller: &Caller, call: &request::History) -> Result<Outcome> {
    must_be_commits(&call.commits)?;
    let (asker, roster) = (caller.via.unwrap_or(cx.me()), cx.replica.roster());
    let ((author, attachments), readers) = match cx.replica.mail().get(call.id.parse()?)? {
        Some(stored) => {
            let attachments = cx.replica.mail().content_of(&stored)?.attachments;
            ((stored.author, attachments), cx.replica.readers(&stored.message.to)?)
        }
        None => {
            (attachments::of_task(&tasks::find(cx, &call.id)?).unwrap_or((asker, Vec::new())), None)
        }
    };
    let is_reader = readers.is_none_or(|people| people.contains(&roster.person(asker)));
    let may_have_it = roster.is_own(asker) || roster.is_own(author) && is_reader;
    let Some(snapshot) = parcels::snapshot_of(&attachments).filter(|_| may_have_it) else {
        return refuse(Code::Denied, "this node has sent you no such code", "ask its sender");
    };
    must_be_commits([&snapshot.root_commit, &snapshot.head])?;
    let (root, limit) =
        (snapshot.root_commit.clone(), (!roster.is_own(asker)).then(|| snapshot.head.clone()));
    Ok(Job::Exchange(Exchange::History {
        clones: scope::clones(cx, &root)?,
        root,
        commits: call.commits.clone(),
        limit,
    })
    .into())
}

pub fn provide(cx: &Context, caller: &Caller, call: &request::Provide) -> Result<Outcome> {
    let origin = call.origin.clone();
    must_be_commits([&origin.root_commit, &origin.head])?;
    let known =
        tabs::existing(cx, &call.name)?.map(|agent| tabs::workplace(cx, agent.id)).transpose()?;
    let (from, clones) = (caller.via.unwrap_or(cx.me()), scope::clones(cx, &origin.root_commit)?);
    let need = match (call.worktree, known.flatten()) {
        (true, _) => Need::Head,
        (false, None) => Need::Clone,
        (false, Some(_)) => return Ok(false.into()),
    };
    Ok(Job::Exchange(Exchange::Provide { from, origin, need, clones }).into())
}

pub fn give_work(cx: &Context, call: &request::TakeWork) -> Result<Outcome> {
    Ok(Job::Exchange(Exchange::GiveWork(workplace(cx, &call.agent)?)).into())
}

pub fn work_landed(cx: &Context, call: &request::WorkLanded) -> Result<Outcome> {
    must_be_commits([&call.commit])?;
    Ok(Job::Landed { place: workplace(cx, &call.agent)?, commit: call.commit.clone() }.into())
}

fn workplace(cx: &Context, id: &str) -> Result<Workplace> {
    tabs::must_have_a_workplace(cx, tabs::hosted(cx, id)?.id)
}

fn must_be_commits<'a>(ids: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let mut numbered = ids.into_iter().enumerate();
    match numbered.all(|(index, id)| index < limits::COMMITS && is_commit(id)) {
        true => Ok(()),
        false => {
            refuse(Code::Usage, "those are not a few commits", "give whole hashes, in lower case")
        }
    }
}

//! Filling in what a request needs from this machine's files, which the hub does not touch.

use std::{collections::BTreeMap, fs, path::PathBuf};

use tabmesh_harness::Workspace;
use tabmesh_protocol::{
    Client, Code, Envelope, Error, Home, Request, Result,
    request::{
        CallerEnvironment, Checkout, Claim, Claims, Project, Release, Resources, Run, Sessions,
        Tabs, TaskFinish, TeamPlan, Trust, Work,
    },
};
use tabmesh_terminal::platform;

use crate::{
    driver::{pids::Pids, project_file},
    git::{self, Git, root_commit},
    hub::Origin,
};

/// Finds the project that a request is made in. A tab's mail and hooks are in its agent's, and so wait
/// for no git.
pub async fn locate_caller(envelope: &mut Envelope, is_in_tab: bool) {
    let own = envelope.folder.clone();
    let folder = match &envelope.request {
        Request::Mesh(_) => None,
        Request::Tabs(Tabs::Run(Run { cwd, caller_cwd, on, .. })) => {
            let start = caller_cwd.clone().or(own).unwrap_or_default();
            Some(match cwd.as_ref().filter(|_| on.is_none()) {
                Some(cwd) if cwd.starts_with("~") => PathBuf::new(),
                cwd => start.join(cwd.cloned().unwrap_or_default()),
            })
        }
        Request::Sessions(Sessions::Enrol(call)) => Some(call.cwd.clone()),
        Request::Project(
            Project::TeamPlan(TeamPlan { path, .. }) | Project::Trust(Trust { path, .. }),
        ) => path.parent().map(Into::into),
        Request::Work(Work::Claim(Claim { resources, .. })) => {
            resources.paths.first().cloned().or(own)
        }
        Request::Mail(_) | Request::Channels(_) | Request::Sessions(_) if is_in_tab => None,
        _ => own,
    };
    let Some((repository, folder)) = project_file::repository(&folder.unwrap_or_default()).await
    else {
        return;
    };
    if let Request::Tabs(Tabs::Run(run)) = &mut envelope.request {
        run.checkout = Some(Checkout { root_commit: repository.root_commit.clone(), folder });
    }
    envelope.repository = Some(repository);
}

pub async fn prepare(request: &mut Request) -> Result<()> {
    match request {
        Request::Work(
            Work::Claim(Claim { resources, .. })
            | Work::Release(Release { resources, .. })
            | Work::Claims(Claims { resources }),
        ) => place(resources).await,
        Request::Work(Work::TaskFinish(finish)) => resolve_commit(finish).await,
        _ => Ok(()),
    }
}

/// Whose a calling process is. Its variables are read only if its ancestry does not say.
pub fn identify(home: &Home, pids: &Pids, pid: Option<u32>) -> (Origin, CallerEnvironment) {
    let origin = pid.map_or(Origin::Local(None), |pid| pids.origin_of(pid));
    let orphan = pid.filter(|_| origin == Origin::Local(None));
    let environment = orphan.map(|pid| environment_of(home, pid)).unwrap_or_default();
    let mut names = environment.variables.iter().filter_map(|it| it.split('=').next());
    let is_a_plugins = names.any(|name| name == Client::PLUGIN_VARIABLE);
    (if is_a_plugins { Origin::Plugin } else { origin }, environment)
}

fn environment_of(home: &Home, pid: u32) -> CallerEnvironment {
    let block = platform::environment(pid);
    let variables =
        Vec::from_iter(String::from_utf8_lossy(&block).split_terminator('\0').map(String::from));
    // With the folder before, `cd /tmp && job` is still the workspace's.
    let folders = variables.iter().filter_map(|variable| {
        fs::canonicalize(variable.strip_prefix("PWD=").or(variable.strip_prefix("OLDPWD="))?).ok()
    });
    let all = Workspace::all(home).unwrap_or_default();
    let folders = if all.is_empty() { Vec::new() } else { folders.collect() };
    let workspaces = all.into_iter().map(|workspace| workspace.folder);
    let workspaces = workspaces.filter(|it| folders.iter().any(|folder| folder.starts_with(it)));
    CallerEnvironment { workspaces: workspaces.collect(), variables }
}

async fn place(resources: &mut Resources) -> Result<()> {
    let mut found = Vec::from_iter(resources.paths.drain(..).map(|path| git::split(&path)));
    for entry in resources.entries.drain(..) {
        let (folder, name) =
            (entry.parent().unwrap_or(&entry), entry.file_name().unwrap_or_default());
        found.push(git::split(folder).map(|(top, way)| (top, way.join(name))));
    }
    let mut roots = BTreeMap::new();
    for (top, folder) in found.into_iter().collect::<Result<Vec<_>>>()? {
        if git::is_fetched(&top) {
            let message = format!("{} is a fetched copy, to which no claim applies", top.display());
            return Err(Error::new(
                Code::Invalid,
                message,
                "edit it freely, and reply with the code",
            ));
        }
        if !roots.contains_key(&top) {
            roots.insert(top.clone(), root_commit(&top).await?);
        }
        resources.places.push(Checkout { root_commit: roots[&top].clone(), folder });
    }
    Ok(())
}

/// Without a commit, the caller's `HEAD` is recorded if it has one.
async fn resolve_commit(finish: &mut TaskFinish) -> Result<()> {
    let Some(cwd) = &finish.caller_cwd else { return Ok(()) };
    finish.is_head = finish.commit.is_none();
    let revision = format!("{}^{{commit}}", finish.commit.as_deref().map_or("HEAD", str::trim));
    let found =
        Git::at(cwd).run(&[&"rev-parse", &"--verify", &"--end-of-options", &revision]).await;
    finish.commit = match (found, finish.commit.take()) {
        (Ok(commit), _) => Some(commit),
        // It may be in another repository.
        (_, Some(named)) if named.len() >= 7 && named.chars().all(|c| c.is_ascii_hexdigit()) => {
            Some(named)
        }
        (_, Some(named)) => {
            return Err(Error::new(
                Code::NotFound,
                format!("{named:?} is no commit here"),
                "give its hash, or run this in its repository",
            ));
        }
        (_, None) => None,
    };
    Ok(())
}

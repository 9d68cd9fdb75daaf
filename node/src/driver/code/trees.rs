//! `worktree list` and `worktree remove`.

use std::path::Path;

use serde_json::{Value, json};
use tabmesh_protocol::{Code, Error, Result, reply::OwnTree};

use super::Repositories;
use crate::{
    git::{self, Tree, worktree},
    hub::code_job::Trees,
    path::real,
};

impl Repositories {
    /// All of them, or the one that has been removed.
    pub(super) async fn trees(&self, job: Trees) -> Result<Value> {
        let (mut tops, mut listed) = (worktree::all(&self.home), Vec::new());
        if let Some(name) = &job.remove {
            tops.retain(|top| {
                worktree::agent_of(top) == *name || real(name.as_ref()).as_ref() == Some(top)
            });
        }
        for top in tops {
            let root = git::identify(&top).await.ok().map(|identity| identity.root);
            let is_in_scope = job.scope.is_some() && job.scope == root;
            let project = root.and_then(|root| job.projects.get(&root).cloned());
            let (tree, kept) = self.look_at(&top, &job).await;
            let (agent, branch) =
                (worktree::agent_of(&top), tree.as_ref().and_then(|it| it.branch.clone()));
            listed.push((is_in_scope, tree, OwnTree { path: top, agent, project, branch, kept }));
        }
        let Some(name) = &job.remove else {
            return Ok(listed.into_iter().map(|(.., it)| json!(it)).collect());
        };
        if listed.iter().any(|(is_in_scope, ..)| *is_in_scope) {
            listed.retain(|(is_in_scope, ..)| *is_in_scope);
        }
        match &listed[..] {
            [(_, Some(tree), own @ OwnTree { kept: None, .. })] => {
                worktree::retire(tree).await.map(|()| json!(own))
            }
            [(.., OwnTree { path, kept, .. })] => {
                let message =
                    format!("{} is kept: {}", path.display(), kept.as_deref().unwrap_or_default());
                let hint = "stop its agent and land its work first; `git worktree remove --force` throws that away";
                Err(Error::new(Code::Conflict, message, hint))
            }
            [] => Err(Error::new(
                Code::NotFound,
                format!("{name:?} has no work tree on that node"),
                "`tabmesh worktree list` lists them; `--on` names another node",
            )),
            _ => Err(Error::new(
                Code::Ambiguous,
                format!("{name:?} has several work trees"),
                "give the path that `tabmesh worktree list` shows",
            )),
        }
    }

    /// With the reason to keep it, if any.
    async fn look_at(&self, top: &Path, job: &Trees) -> (Option<Tree>, Option<String>) {
        let Ok(tree) = Tree::around(top, None).await else {
            return (None, Some("its repository has been moved or deleted".into()));
        };
        let used =
            job.used.iter().find(|(folder, _)| real(folder).is_some_and(|it| it.starts_with(top)));
        let kept = match (used, self.transfers.scratch()) {
            (Some((_, why)), _) => Ok(Some(why.clone())),
            (None, Ok(scratch)) => worktree::unlanded(&tree, &scratch).await,
            (None, Err(error)) => Err(error),
        };
        (Some(tree), kept.unwrap_or_else(|error| Some(error.message)))
    }
}

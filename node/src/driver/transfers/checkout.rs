//! `checkout`: a work tree in which `HEAD` is the sender's, and its uncommitted work is uncommitted.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use tabmesh_protocol::{
    Code, Error, Result,
    reply::{Done, Snapshot, WorkTree},
    request::CheckOut,
};
use tabmesh_sync::mail::Party;

use super::{Transfers, unfinished::Unfinished, workspace};
use crate::{
    git::{self, Git, Mark, Tree, clone, pack::Receiver, worktree},
    hub::code_job::{Fetched, FetchedTree, Parcel, Step},
    path::real,
    storage::unusable,
};

/// Says what a work tree was made of, and keeps that. Refs under `refs/worktree/` are its own.
const MADE_OF: &str = "refs/worktree/tabmesh";

/// Whether this code has been checked out as the tree, or applied to it.
pub async fn has_taken_in(tree: &Tree, work: &str) -> bool {
    tree.marks(Mark::Source).iter().any(|source| source == work)
        || is_made_of(&tree.git, work).await
}

async fn is_made_of(git: &Git, work: &str) -> bool {
    git.run(&[&"rev-parse", &"--verify", &MADE_OF]).await.is_ok_and(|made_of| made_of == work)
}

impl Transfers {
    pub(super) async fn check_out(
        &self,
        call: CheckOut,
        holder: Party,
        parcel: Parcel,
    ) -> Result<WorkTree> {
        let path = match (&call.folder, &call.workspace) {
            (Some(folder), _) => folder.clone(),
            (None, Some(within)) => workspace::folder(within, &parcel.id.to_string())?,
            (None, None) => self.home.path().join("checkouts").join(parcel.id.to_string()),
        };
        let turn = self.checkouts.lock(path.clone()).await;
        let (Snapshot { head, work, .. }, git) = (&parcel.snapshot, Git::at(&path));
        let clone = self.clone_for(&call, &parcel).await?;
        let is_new = !fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_some());
        if is_new {
            let unfinished =
                Unfinished::begin(&path, clone.as_ref().map(|(top, _)| top.clone()), turn);
            let unfinished = Arc::new(unfinished.map_err(|error| unusable(&path, error))?);
            let git = git.clone().keeping(unfinished.clone());
            match &clone {
                Some((_, clone)) => {
                    self.unpack(&parcel, clone).await?;
                    let adding = clone.git.clone().keeping(unfinished.clone());
                    worktree::add(
                        &adding,
                        &clone.common,
                        &path,
                        &[&"--force", &"--detach", &path, work],
                    )
                    .await?;
                }
                None => {
                    git.run(&[&"init", &clone::object_format(head)]).await?;
                    self.unpack(&parcel, &Receiver::ours(&path)).await?;
                    git.run(&[&"checkout", &"--force", &"--detach", work]).await?;
                }
            }
            if head != work {
                git.run(&[&"reset", &"--quiet", &"--mixed", &"--intent-to-add", head]).await?;
            }
            git.run(&[&"update-ref", &MADE_OF, work]).await?;
            unfinished.finish();
        } else if !path.join(".git").exists() || !is_made_of(&git, work).await {
            return Err(not_empty(&path));
        }

        let git_dir = Tree::open(path.clone(), git).await?.git_dir;
        // In a workspace, an agent could have put a repository of its own there.
        let is_linked =
            clone.is_some_and(|(_, it)| real(&it.common).is_some_and(|it| git_dir.starts_with(it)));
        if call.workspace.is_some() && call.folder.is_none() && !is_linked {
            return Err(not_empty(&path));
        }
        let tree = Some(FetchedTree { git_dir, head: head.clone(), work: work.clone() });
        let (id, files, is_temporary) = (parcel.id, Vec::new(), call.folder.is_none());
        self.hub
            .step::<Done>(Step::Fetched(Fetched {
                path: path.clone(),
                id,
                holder,
                tree,
                files,
                is_temporary,
            }))
            .await?;
        Ok(WorkTree { path, snapshot: parcel.snapshot })
    }

    /// The caller's own clone if that is one. A tree in a folder that the caller has named otherwise
    /// stands alone.
    async fn clone_for(
        &self,
        call: &CheckOut,
        parcel: &Parcel,
    ) -> Result<Option<(PathBuf, Receiver)>> {
        let root = &parcel.snapshot.root_commit;
        let mut known = Vec::from_iter(
            call.caller_cwd.as_deref().and_then(|cwd| Some(git::split(cwd).ok()?.0)),
        );
        known.retain(|top| !git::is_fetched(top));
        let shallow = Vec::from_iter(
            parcel.bundles.iter().flat_map(|it| &it.code).flat_map(|it| it.shallow.clone()),
        );
        let own = known.first().cloned();
        known.extend(parcel.clones.iter().cloned());
        let found = clone::find(&self.home, root, &known).await;
        if let Some(top) = found.filter(|top| call.folder.is_none() || Some(top) == own.as_ref()) {
            let receiver = clone::receiver(&self.home, &top).await?;
            if receiver.refuses(&shallow).await?.is_none() {
                return Ok(Some((top, receiver)));
            }
        }
        if call.folder.is_some() {
            return Ok(None);
        }
        let top = clone::make(&self.home, root, &parcel.project).await?;
        Ok(Some((top.clone(), Receiver::ours(&top))))
    }
}

fn not_empty(path: &Path) -> Error {
    Error::new(Code::Conflict, format!("{} is not empty", path.display()), "name a new folder")
}

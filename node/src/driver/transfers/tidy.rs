//! Removing what was fetched, if that loses nothing.

use std::{fs, path::Path, sync::Arc};

use tabmesh_protocol::Result;
use tabmesh_terminal::platform;

use super::{Transfers, files, workspace};
use crate::{
    blocking::blocking,
    git::{Git, Tree, outside, snapshot, worktree},
    hub::{
        Input,
        code_job::{Fetched, FetchedTree, Tidying},
    },
};

impl Transfers {
    pub fn tidy(self: &Arc<Self>, Tidying { fetched, sent, is_retracted }: Tidying) {
        let transfers = self.clone();
        tokio::spawn(async move {
            let Fetched { path, tree, files, .. } = fetched;
            let _turn = transfers.checkouts.lock(path.clone()).await;
            let removed = match &tree {
                Some(tree) => transfers.remove_tree(&path, tree, &sent).await,
                None => {
                    let folder = path.clone();
                    blocking(move || {
                        // The fault of each is that it has gone already, or that more is in the folder.
                        let copies = files.iter().filter(|(file, hash)| {
                            is_retracted || files::has_hash(file, hash).unwrap_or(false)
                        });
                        copies.for_each(|(file, _)| _ = fs::remove_file(file));
                        let _ = fs::remove_dir(folder);
                        Ok(true)
                    })
                    .await
                }
            };
            match removed {
                Ok(true) => {
                    workspace::clear_around(&path);
                    transfers.hub.tell(Input::Tidied(path)).await
                }
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot tell whether a fetched work tree can go")
                }
            }
        });
    }

    async fn remove_tree(&self, top: &Path, made: &FetchedTree, sent: &[String]) -> Result<bool> {
        if !made.git_dir.exists() {
            return Ok(true);
        }
        if !top.exists() {
            // Git would go on listing it.
            let _ = Git::at(&made.git_dir).run(&[&"worktree", &"remove", &top]).await;
            return Ok(true);
        }
        let (scratch, folder) = (self.scratch()?, top.canonicalize().unwrap_or(top.into()));
        let tree = Tree::of_git_dir(top, &made.git_dir).await?.writing_to(&scratch)?;
        let now = snapshot::take(&tree, &scratch, None).await?;
        let fetched = tree.git.run(&[&"rev-parse", &format!("{}^{{tree}}", made.work)]).await?;
        let is_as_fetched = now.files == fetched && tree.head == made.head;
        let can_go = now.snapshot.withheld.is_empty()
            && outside::submodules(&tree).await?.iter().all(|(_, is_checked_out)| !is_checked_out)
            && (is_as_fetched || sent.contains(&now.snapshot.work))
            && !blocking(move || Ok(platform::is_anyone_in(&folder))).await?;
        if can_go {
            worktree::remove(top, &tree.git_dir, &tree.common).await?;
        }
        Ok(can_go)
    }
}

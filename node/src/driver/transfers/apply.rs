//! `apply`: merging attached code into the files of a work tree.

use std::path::{Path, PathBuf};

use tabmesh_harness::Harness;
use tabmesh_protocol::{
    Code, Error, Home, Result,
    reply::{Applied, Done, Snapshot},
    request::{Apply, Checkout},
};
use tabmesh_sync::{AgentId, mail::Party};

use super::Transfers;
use crate::{
    blocking::to_the_end,
    git::{
        Argument, Mark, Tree,
        diff::{self, Change},
        history, merge, outside,
        pack::Receiver,
        snapshot,
    },
    hub::code_job::{Parcel, Step},
    path::real,
};

impl Transfers {
    pub(super) async fn apply(
        &self,
        call: Apply,
        agent: Option<AgentId>,
        parcel: Parcel,
    ) -> Result<Applied> {
        let (id, theirs) = (parcel.id.to_string(), parcel.snapshot.clone());
        let tree = Tree::around(&call.folder, call.caller_env.as_ref()).await?;
        let _turn = self.checkouts.lock(tree.top.clone()).await;
        let (tree, what) = (tree.reopen().await?, format!("the code of {id}"));
        tree.must_be_at_rest(true).await?;
        merge::must_be_related(&tree, &what, &theirs.root_commit).await?;
        self.unpack(&parcel, &Receiver::of(&tree)).await?;
        must_be_free_to_merge(&tree, &theirs).await?;

        let scratch = self.scratch()?;
        let ours = snapshot::take(&tree, &scratch, None).await?;
        let before = ours.snapshot.work.clone();
        if let paths @ [_, ..] = &merge::unresolved(&tree, &tree.head, &before).await?[..] {
            let message =
                format!("an earlier `apply` has left conflicts in {}", diff::list(paths.iter()));
            return Err(Error::new(
                Code::Conflict,
                message,
                "nothing was changed; resolve those first",
            ));
        }
        let shared = history::bases(&tree.git, &before, std::slice::from_ref(&theirs.work)).await;
        let bases = match &theirs.base {
            _ if shared.is_empty() => return Err(merge::unrelated(&what, &tree)),
            Some(base) if !history::is_ancestor(&tree.git, base, &shared[0]).await => {
                vec![base.clone()]
            }
            _ => shared,
        };
        let merged = merge::merge(&tree, &scratch, &bases, &before, (&theirs.work, &id)).await?;
        let changes = diff::names(&tree.git, &before, &merged.files).await?;
        outside::must_be_at_hand(&tree, &before, &merged.files).await?;
        diff::must_not_replace_untracked(&tree.top, &changes)?;
        if let Some(within) = call.within.as_deref().filter(|_| !theirs.is_target) {
            must_be_a_harness_edit(&self.home, &tree.top, within, &changes, &id)?;
            if let Some(party) = agent.map(Party::Agent) {
                let place = |it: &Change| Checkout {
                    root_commit: theirs.root_commit.clone(),
                    folder: it.path.clone().into(),
                };
                let places = changes.iter().map(place).collect();
                self.hub.step::<Done>(Step::Guard { party, places }).await?;
            }
        }

        let is_merging =
            theirs.is_target && !history::is_ancestor(&tree.git, &theirs.work, &tree.head).await;
        let added = String::from_iter(
            changes.iter().filter(|it| it.status == "A").flat_map(|it| [&*it.path, "\0"]),
        );
        if is_merging {
            merge::note_undecided(&tree, &merged).await?;
        }
        let (folder, files) = (tree.top.clone(), merged.files);
        to_the_end(async move {
            ours.git.run(&[&"read-tree", &"-m", &"-u", &before, &files]).await?;
            tree.mark(Mark::Source, &theirs.work)?;
            if is_merging {
                begin_merge(&tree, &theirs.work, &added).await?;
            }
            Ok(())
        })
        .await?;
        if merged.conflicts.is_empty() {
            return Ok(Applied {
                folder,
                changes: changes.iter().map(ToString::to_string).collect(),
                is_merging,
            });
        }
        let message = format!(
            "{what} conflicts with this work tree in {}",
            diff::list(merged.conflicts.iter())
        );
        let hint = "the rest is applied; in those, choose between the <<<<<<< and >>>>>>> markers. A binary \
                    file is as you had it, and one that either side deleted is kept";
        Err(Error::new(Code::Conflict, message, hint))
    }
}

/// Git records one merge at a time, so a later state of a branch may take the place only of an earlier.
async fn must_be_free_to_merge(tree: &Tree, theirs: &Snapshot) -> Result<()> {
    match tree.merging().filter(|_| theirs.is_target) {
        Some(other) if !history::is_ancestor(&tree.git, &other, &theirs.work).await => {
            tree.must_be_at_rest(false).await
        }
        _ => Ok(()),
    }
}

/// So that the next commit, or landing, is known to hold the branch. Its new files count as tracked, or
/// that commit would delete them.
async fn begin_merge(tree: &Tree, target: &str, added: &str) -> Result<()> {
    if !added.is_empty() {
        let add: [Argument; _] = [
            &"add",
            &"--intent-to-add",
            &"--force",
            &"--pathspec-file-nul",
            &"--pathspec-from-file=-",
        ];
        tree.git.clone().with("GIT_LITERAL_PATHSPECS", "1").feed(&add, added).await?;
    }
    tree.mark(Mark::Base, target)?;
    tree.begin_merge(target)
}

/// A harness calls this without asking, so it may not do what the harness would ask about.
fn must_be_a_harness_edit(
    home: &Home,
    top: &Path,
    within: &Path,
    changes: &[Change],
    id: &str,
) -> Result<()> {
    let (within, settings) = (real(within).unwrap_or_default(), Harness::settings_names());
    let is_setting = |path: &str| {
        path.split('/').any(|part| settings.iter().any(|it| part.eq_ignore_ascii_case(it)))
    };
    // The home has Lua that runs unasked. A workspace may hold it, or be a work tree in it.
    let home = real(home.path()).filter(|home| home.starts_with(&within));
    let is_outside = |path: PathBuf| {
        !path.starts_with(&within) || home.as_ref().is_some_and(|home| path.starts_with(home))
    };
    let refused = changes
        .iter()
        .map(|it| &it.path)
        .filter(|path| is_setting(path) || is_outside(top.join(path)));
    let refused = Vec::from_iter(refused);
    if refused.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{id} changes a harness's settings, or files outside your workspace: {}",
        diff::list(refused.iter())
    );
    Err(Error::new(
        Code::Denied,
        message,
        format!("nothing was changed; run `tabmesh apply {id}` as a command, or ask your user to"),
    ))
}

//! An agent's work, on the node that has it: showing it, committing it, and giving it to be landed.

use std::{path::PathBuf, sync::Arc};

use tabmesh_protocol::{
    Code, Error, Remedy, Result, hint, limits,
    reply::{Attachment, Committed, Diff, Done, Snapshot, Task},
    request::{Checkout, Commit, TaskFinish},
};
use tabmesh_sync::mail::Party;
use tempfile::TempDir;
use tokio::io::BufReader;

use super::Repositories;
use crate::{
    blocking::blocking,
    driver::{exchange, jsonl::Socket},
    git::{
        self, Git, Mark, Tree, diff, history, merge,
        snapshot::{self, Taken},
        worktree,
    },
    hub::code_job::{Environment, Host, Packing, Source, Step, Workplace},
    panel::colour_patch,
};

/// Bytes in a patch, so that it fits in a reply however it is escaped.
const LONGEST_PATCH: usize = limits::FILE;

impl Repositories {
    pub(super) async fn open(&self, place: &Workplace, env: &Environment) -> Result<Tree> {
        let Workplace { name, folder, clones, .. } = place;
        let own = worktree::own_around(&self.home, folder);
        if !own.as_ref().unwrap_or(folder).is_dir() {
            let message = format!("the folder of {name}, {}, is gone", folder.display());
            return Err(Error::new(
                Code::NotFound,
                message,
                hint!("{} gives it one again", Remedy::start(name)),
            ));
        }
        let mut opened = Tree::around(folder, env.as_ref()).await;
        for clone in clones {
            if opened.is_err() && own.is_some() {
                worktree::repair(clone).await;
                opened = Tree::around(folder, env.as_ref()).await;
            }
        }
        let hint =
            format!("that is where {name} works, and only work in git can be seen or landed");
        opened.map_err(|error| error.with_hint(hint))
    }

    pub(super) fn is_own(&self, tree: &Tree) -> bool {
        worktree::own_around(&self.home, &tree.top).is_some_and(|top| top == tree.top)
    }

    pub(super) async fn diff(&self, source: Source, stat: bool, colour: bool) -> Result<Diff> {
        let scratch = self.transfers.scratch()?;
        let (git, base, work) = match source {
            Source::Host(Host::Here(place)) => {
                let tree = self.open(&place, &None).await?.writing_to(&scratch)?;
                let work = snapshot::take_whole(&tree, &scratch, None).await?.snapshot;
                let base = match history::landed_draft(&tree, &work.work).await? {
                    Some(landed) => landed,
                    None => {
                        history::branch_point(&tree, &work.work, place.started.as_deref()).await?
                    }
                };
                (tree.git, base, work)
            }
            Source::Parcel(parcel) => {
                let (_, clone) = self
                    .clone_of(&parcel.snapshot.root_commit, &parcel.project, &parcel.clones)
                    .await?;
                self.transfers.unpack(&parcel, &clone).await?;
                let base =
                    history::bases(&clone.git, &parcel.snapshot.work, &["HEAD".into()]).await.pop();
                (clone.git, base.unwrap_or(parcel.snapshot.head.clone()), parcel.snapshot)
            }
            Source::Host(Host::Peer(..)) | Source::Commit(_) => {
                return Err(Error::new(
                    Code::Invalid,
                    "that work has landed",
                    "`git log` shows it",
                ));
            }
        };
        let paths = diff::counts(&git, &base, &work.work).await?;
        let patch = if stat { String::new() } else { patch(&git, &base, &work.work).await? };
        let (lines, patch) =
            blocking(move || Ok((if colour { colour_patch(&patch) } else { Vec::new() }, patch)))
                .await?;
        Ok(Diff {
            branch: work.branch,
            changes: diff::total(&base, &paths),
            paths,
            patch,
            lines,
            withheld: work.withheld,
        })
    }

    pub(super) async fn commit(&self, place: &Workplace, call: Commit) -> Result<Committed> {
        let (tree, scratch) =
            (self.open(place, &call.caller_env).await?, self.transfers.scratch()?);
        if !self.is_own(&tree) {
            let message =
                format!("{} is your user's work tree, and not one of your own", tree.top.display());
            return Err(Error::new(Code::Denied, message, "use `git commit`"));
        }
        tree.must_be_at_rest(true).await?;
        let snapshot = snapshot::take(&tree, &scratch, Some(&call.message)).await?.snapshot;
        if snapshot.work != snapshot.head {
            self.guard(place, &tree, &snapshot).await?;
            if !snapshot::adopt(&tree, &snapshot.work).await? {
                return Err(Error::new(
                    Code::Conflict,
                    "the branch has moved meanwhile",
                    "commit again",
                ));
            }
            self.hub.step::<Done>(Step::Touched(place.agent)).await?;
        }
        Ok(Committed { commit: snapshot.work.clone(), snapshot })
    }

    /// As the pre-commit hook would. What a merge only brings in does not count.
    async fn guard(&self, place: &Workplace, tree: &Tree, snapshot: &Snapshot) -> Result<()> {
        let mut changes = diff::names(&tree.git, &tree.head, &snapshot.work).await?;
        if let Some(other) = tree.merging() {
            let own = diff::names(&tree.git, &other, &snapshot.work).await?;
            let own = std::collections::HashSet::<_>::from_iter(own.into_iter().map(|it| it.path));
            changes.retain(|change| own.contains(&change.path));
        }
        let place_of = |path: String| Checkout {
            root_commit: snapshot.root_commit.clone(),
            folder: path.into(),
        };
        let places = changes.into_iter().map(|change| place_of(change.path)).collect();
        self.hub
            .step::<Done>(Step::Guard { party: Party::Agent(place.agent), places })
            .await
            .map(drop)
    }

    /// A task is done even if its work cannot be packed. `land` then says that it has none.
    pub(super) async fn finish(
        &self,
        party: Party,
        mut call: TaskFinish,
        packing: &Packing,
        project: Option<String>,
        workplace: Option<PathBuf>,
    ) -> Result<Task> {
        let work =
            self.pack_finish(&call, packing, project, workplace).await.unwrap_or_else(|error| {
                tracing::warn!(%error, task = call.id, "cannot keep a task's work");
                Vec::new()
            });
        if let Some(snapshot) = work.last().and_then(|bundle| bundle.code.as_ref()) {
            call.commit = Some(snapshot.head.clone());
        }
        self.hub.step(Step::Finish { party, call: Box::new(call), work }).await
    }

    async fn pack_finish(
        &self,
        call: &TaskFinish,
        packing: &Packing,
        project: Option<String>,
        workplace: Option<PathBuf>,
    ) -> Result<Vec<Attachment>> {
        // An agent may have wandered out of the project.
        for folder in call.caller_cwd.iter().chain(&workplace) {
            let Ok(tree) = Tree::around(folder, call.caller_env.as_ref()).await else { continue };
            let identity = git::identify(&tree.top).await?;
            if project.as_ref().is_some_and(|root| *root != identity.root && !identity.is_shallow) {
                continue;
            }
            let Some(commit) = call.commit.as_ref().filter(|_| !call.is_head) else {
                return self.transfers.pack_work(folder, &call.caller_env, packing).await;
            };
            return self
                .transfers
                .pack(&tree, snapshot::of_commit(&tree, commit).await?, packing)
                .await;
        }
        Ok(Vec::new())
    }

    /// With its uncommitted changes as a commit that is on no branch, and its start as its base.
    pub(super) async fn take_work(
        &self,
        place: &Workplace,
        scratch: &Arc<TempDir>,
    ) -> Result<(Tree, Snapshot)> {
        let tree = self.open(place, &None).await?;
        tree.must_be_at_rest(true).await?;
        let message = format!("Work by {}", place.name);
        let Taken { mut snapshot, files, git } =
            snapshot::take_whole(&tree, scratch, Some(&message)).await?;
        merge::must_be_decided(&tree, &files).await?;
        // Otherwise it would conflict with its own earlier state, and take nothing of that back.
        if let Some(landed) = history::landed_draft(&tree, &files).await? {
            let merging = tree.merging();
            let parents =
                Vec::from_iter([&*tree.head, &landed].into_iter().chain(merging.as_deref()));
            snapshot.work =
                snapshot::commit(&git.by_somebody().await, &files, &parents, &message).await?;
        }
        snapshot.base = start_of(&tree, place);
        Ok((tree, snapshot))
    }

    pub(super) async fn give_work(
        &self,
        stream: &mut BufReader<impl Socket>,
        place: &Workplace,
    ) -> Result<()> {
        let scratch = self.transfers.scratch()?;
        let (tree, snapshot) = self.take_work(place, &scratch).await?;
        exchange::send(stream, &snapshot).await?;
        exchange::give(stream, &tree, &scratch, std::slice::from_ref(&snapshot.work)).await?;
        Self::note_given(&tree, &snapshot)
    }

    pub(super) fn note_given(tree: &Tree, snapshot: &Snapshot) -> Result<()> {
        let is_uncommitted = snapshot.work != snapshot.head;
        if is_uncommitted { tree.mark(Mark::Given, &snapshot.work) } else { Ok(()) }
    }

    /// In the agent's own work tree, what was uncommitted is committed now, as it is where it landed.
    /// `target` is the tree that it has landed in, if that is on this node.
    pub(super) async fn note_landed(
        &self,
        place: &Workplace,
        commit: &str,
        target: Option<&Tree>,
    ) -> Result<Done> {
        let tree = self.open(place, &None).await?;
        if history::has(&tree.git, commit).await? {
            if tree.marks(Mark::Given).iter().any(|given| given == commit) {
                if self.is_own(&tree) {
                    snapshot::adopt(&tree, commit).await?;
                } else {
                    tree.mark(Mark::Draft, commit)?;
                }
            }
            let branch =
                target.filter(|it| it.common == tree.common).and_then(|it| it.branch.as_ref());
            tree.mark(Mark::Base, &branch.map_or(commit.into(), |it| format!("refs/heads/{it}")))?;
        }
        self.hub.step(Step::Touched(place.agent)).await
    }
}

/// The commit after which the work in `tree` is its agent's own.
pub(super) fn start_of(tree: &Tree, place: &Workplace) -> Option<String> {
    place.started.clone().or_else(|| tree.marks(Mark::Start).into_iter().next())
}

async fn patch(git: &Git, base: &str, work: &str) -> Result<String> {
    let patch = git.bytes(&[&"diff-tree", &"-r", &"-p", &"-M", &base, &work]).await?;
    if patch.len() > LONGEST_PATCH {
        let message = format!("that diff is longer than {} MiB", LONGEST_PATCH >> 20);
        let hint = hint!("read it with git; {} lists only its files", Remedy::retry("stat"));
        return Err(Error::new(Code::TooLarge, message, hint));
    }
    Ok(String::from_utf8_lossy(&patch).into())
}

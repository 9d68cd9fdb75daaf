//! From a folder to attached code: which work tree is meant, and what its readers have already.

use std::{path::Path, time::Duration};

use tabmesh_protocol::{
    Result,
    reply::{Attachment, Snapshot},
    request::CommitsHeld,
};
use tabmesh_sync::NodeId;
use tokio::time::timeout;

use super::{Transfers, bundles::Bundler, checkout, memo::Memo};
use crate::{
    driver::exchange,
    git::{Tree, history, merge, pack, snapshot, worktree},
    hub::code_job::{Environment, Fetched, Packing},
};

/// A reader that takes longer to say what it has is treated as out of reach.
const PATIENCE: Duration = Duration::from_secs(2);

impl Transfers {
    /// It writes nothing in a work tree of the user's, or in its repository.
    pub async fn pack_work(
        &self,
        folder: &Path,
        env: &Environment,
        packing: &Packing,
    ) -> Result<Vec<Attachment>> {
        let scratch = self.scratch()?;
        let (mut tree, base) = tree_for(folder, env, packing).await?;
        let is_own = worktree::own_around(&self.home, &tree.top).is_some_and(|top| top == tree.top);
        let commits = is_own && packing.message.is_some();
        if packing.message.is_some() {
            tree.must_be_at_rest(true).await?;
        }
        if packing.question.is_some() {
            merge::note_decided(&tree);
        }
        if !commits {
            tree = tree.writing_to(&scratch)?;
        }
        let taken = snapshot::take(&tree, &scratch, packing.message.as_deref());
        let mut snapshot = Snapshot { base, ..taken.await?.snapshot };
        // Later work then builds on it, and does not conflict with it once it has landed.
        if commits
            && snapshot.work != snapshot.head
            && snapshot::adopt(&tree, &snapshot.work).await?
        {
            (snapshot.head, snapshot.changes, snapshot.changed) =
                (snapshot.work.clone(), Vec::new(), 0);
        }
        self.pack(&tree, snapshot, packing).await
    }

    /// `tree` sees the snapshot's objects.
    pub async fn pack(
        &self,
        tree: &Tree,
        snapshot: Snapshot,
        packing: &Packing,
    ) -> Result<Vec<Attachment>> {
        let _turn = self.packings.lock(snapshot.root_commit.clone()).await;
        let (scratch, mut memo) = (self.scratch()?, Memo::load(&self.blobs, &snapshot.root_commit));
        let held = match &snapshot.base {
            Some(base) => vec![base.clone()],
            None => self.held_by_readers(tree, &snapshot, packing, &mut memo).await?,
        };
        let bundler =
            Bundler { blobs: &self.blobs, scratch: &scratch, tree, snapshot, memo: &mut memo };
        let attachments = bundler.bundle(&held).await?;
        memo.save().map(|()| attachments)
    }

    /// So that code for that node is small even while it is out of reach.
    pub async fn note_held(&self, root_commit: &str, node: NodeId, commit: &str) -> Result<()> {
        let _turn = self.packings.lock(root_commit.into()).await;
        let mut memo = Memo::load(&self.blobs, root_commit);
        memo.held.insert(node, commit.into());
        memo.save()
    }

    async fn held_by_readers(
        &self,
        tree: &Tree,
        snapshot: &Snapshot,
        packing: &Packing,
        memo: &mut Memo,
    ) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for &node in &packing.readers {
            match timeout(PATIENCE, self.ask_held(node, tree, snapshot)).await {
                Ok(Ok(held)) => {
                    memo.held.remove(&node);
                    memo.held.extend(held.first().map(|latest| (node, latest.clone())));
                    all.push(held);
                }
                _ => all.push(
                    history::held(&tree.git, &Vec::from_iter(memo.held.get(&node).cloned()))
                        .await?,
                ),
            }
        }
        if packing.only_with_clones && all.iter().any(|held| !held.is_empty()) {
            all.retain(|held| !held.is_empty());
        }
        Ok(match &all[..] {
            [] if packing.only_with_clones => vec![snapshot.head.clone()],
            // The message may outlast the clone, so it does without only what can be fetched again.
            [] => history::published(&tree.git, &snapshot.head).await?,
            [held] => held.clone(),
            _ => match all.iter().map(|held| held.first().cloned()).collect::<Option<Vec<_>>>() {
                Some(latest) => history::common(&tree.git, &latest).await,
                None => Vec::new(),
            },
        })
    }

    async fn ask_held(
        &self,
        node: NodeId,
        tree: &Tree,
        snapshot: &Snapshot,
    ) -> Result<Vec<String>> {
        for is_first_round in [true, false] {
            let commits =
                pack::candidates(&tree.git, std::slice::from_ref(&snapshot.head), is_first_round)
                    .await?;
            if commits.is_empty() {
                break;
            }
            let call =
                CommitsHeld { root_commit: snapshot.root_commit.clone(), commits: commits.clone() };
            let held: Vec<String> =
                exchange::receive(&mut exchange::open(&self.peers, node, call).await?).await?;
            if !held.is_empty() {
                return Ok(commits.into_iter().filter(|commit| held.contains(commit)).collect());
            }
        }
        Ok(Vec::new())
    }
}

/// A reply is made from the work tree that has the question's code, and then builds on that.
async fn tree_for(
    folder: &Path,
    env: &Environment,
    packing: &Packing,
) -> Result<(Tree, Option<String>)> {
    let own = Tree::around(folder, env.as_ref()).await;
    let Some((work, fetched)) = &packing.question else { return Ok((own?, None)) };
    let tree = match (own, fetched) {
        (Ok(own), _) if checkout::has_taken_in(&own, work).await => own,
        (_, Some(Fetched { path, tree: Some(made), .. }))
            if path.is_dir() && made.git_dir.is_dir() =>
        {
            let tree = Tree::of_git_dir(path, &made.git_dir).await?;
            Tree { git: tree.git.clone().for_caller(env.as_ref()), ..tree }
        }
        (own, _) => return Ok((own?, None)),
    };
    let base = history::held(&tree.git, std::slice::from_ref(work)).await?.pop();
    Ok((tree, base))
}

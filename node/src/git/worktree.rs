//! The work trees that the node makes: each agent's own, and those that last for one job.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use tabmesh_protocol::{Home, Result};
use tempfile::TempDir;

use super::{
    command::{Argument, Git},
    furnish::furnish,
    history, snapshot,
    tree::{Mark, Tree},
};
use crate::{locks::Locks, path::real, storage::unusable};

/// In the git folder of a work tree that has yet to be furnished, and to be set up.
const UNFURNISHED: &str = "tabmesh-unfurnished";
const UNREADY: &str = "tabmesh-unready";
const REMOVED: &str = "refs/tabmesh/removed";

/// Git can fail to add or remove a work tree while it adds another.
static CHANGES: LazyLock<Locks<PathBuf>> = LazyLock::new(Locks::new);

fn folder(home: &Home) -> PathBuf {
    real(&home.path().join("worktrees")).unwrap_or_default()
}

pub fn branch_of(agent: &str) -> String {
    format!("tabmesh/{agent}")
}

/// Every agent's own.
pub fn all(home: &Home) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder(home)).into_iter().flatten().flatten();
    let mut tops =
        Vec::from_iter(entries.map(|entry| entry.path()).filter(|top| top.join(".git").exists()));
    tops.sort();
    tops
}

/// The top of the agent's own work tree that `path` is in, if any.
pub fn own_around(home: &Home, path: &Path) -> Option<PathBuf> {
    let folder = folder(home);
    Some(folder.join(real(path)?.strip_prefix(&folder).ok()?.iter().next()?))
}

/// The name of the agent for which the tree at `top` was made.
pub fn agent_of(top: &Path) -> String {
    let name = top.file_name().unwrap_or_default().to_string_lossy();
    name.rsplit_once('-').map_or(&*name, |(agent, _)| agent).into()
}

/// A work tree names its repository by a path, which is wrong once that has been renamed.
pub async fn repair(clone: &Path) {
    // It also fails for a tree of the user's that is broken in some other way.
    let _ = Git::at(clone).run(&[&"worktree", &"repair"]).await;
}

/// `agent`'s own work tree of `source`'s repository, if it has one.
pub async fn find(home: &Home, source: &Tree, agent: &str) -> Result<Option<Tree>> {
    for top in all(home).into_iter().filter(|top| agent_of(top) == agent) {
        if Tree::around(&top, None).await.is_err() {
            repair(&source.top).await;
        }
        if let Ok(tree) = Tree::open(top.clone(), source.git.moved_to(top)).await
            && tree.common == source.common
        {
            return Ok(Some(tree));
        }
    }
    Ok(None)
}

/// On the agent's branch, which begins at `start` unless it is there from before.
pub async fn make(home: &Home, source: &Tree, agent: &str, start: &str) -> Result<Tree> {
    let (top, branch) = (path_for(home, source, agent), branch_of(agent));
    if source.git.succeeds(&[&"show-ref", &"--verify", &format!("refs/heads/{branch}")]).await {
        return add_own(source, &top, &[&top, &branch]).await;
    }
    let tree = add_own(source, &top, &[&"-b", &branch, &top, &start]).await?;
    tree.mark(Mark::Start, start)?;
    tree.mark(Mark::Base, start).map(|()| tree)
}

/// On no branch yet.
pub async fn make_detached(home: &Home, source: &Tree, agent: &str, start: &str) -> Result<Tree> {
    let top = path_for(home, source, agent);
    add_own(source, &top, &[&"--detach", &top, &start]).await
}

fn path_for(home: &Home, source: &Tree, agent: &str) -> PathBuf {
    let hash = blake3::hash(source.common.as_os_str().as_encoded_bytes()).to_hex();
    folder(home).join(format!("{agent}-{hash:.8}"))
}

async fn add_own(source: &Tree, top: &Path, args: &[Argument<'_>]) -> Result<Tree> {
    add(&source.git, &source.common, top, args).await?;
    let tree = Tree::open(top.into(), source.git.moved_to(top)).await?;
    for step in [UNFURNISHED, UNREADY] {
        fs::write(tree.git_dir.join(step), "").map_err(|error| unusable(&tree.git_dir, error))?;
    }
    Ok(tree)
}

/// `args` are those of `git worktree add`.
pub async fn add(git: &Git, common: &Path, top: &Path, args: &[Argument<'_>]) -> Result<()> {
    let _turn = CHANGES.lock(common.into()).await;
    if !top.join(".git").exists() {
        // Git may still list a tree whose folder was deleted. This fails if it does not.
        let _ = git.run(&[&"worktree", &"remove", &top]).await;
    }
    git.run(&[&[&"worktree" as Argument, &"add", &"--quiet"], args].concat()).await.map(drop)
}

/// Copies in what a new tree needs from `source`. Says whether it has yet to be set up.
pub async fn prepare(source: &Tree, tree: &Tree) -> Result<bool> {
    let unfurnished = tree.git_dir.join(UNFURNISHED);
    if unfurnished.exists() {
        furnish(source, tree).await?;
        fs::remove_file(&unfurnished).map_err(|error| unusable(&unfurnished, error))?;
    }
    Ok(tree.git_dir.join(UNREADY).exists())
}

pub fn note_ready(tree: &Tree) -> Result<()> {
    fs::remove_file(tree.git_dir.join(UNREADY)).map_err(|error| unusable(&tree.git_dir, error))
}

/// What of the tree is nowhere else, if anything. Ignored files do not count.
pub async fn unlanded(tree: &Tree, scratch: &Arc<TempDir>) -> Result<Option<String>> {
    tree.must_be_at_rest(true).await?;
    let now = snapshot::take_whole(&tree.clone().writing_to(scratch)?, scratch, None).await?;
    let now = now.snapshot;
    if let Some(path) = now.withheld.first() {
        let kind = if path.ends_with('/') { "is a repository" } else { "looks like a credential" };
        return Ok(Some(format!("it holds {path}, which {kind} and never travels")));
    }
    if tree.marks(Mark::Copy).contains(&now.work) {
        return Ok(None);
    }
    if now.work != tree.head {
        return Ok(Some("it has uncommitted changes".into()));
    }
    let marks = history::held(&tree.git, &tree.marks(Mark::Base)).await?;
    let own = format!("--exclude={}", tree.branch.as_deref().unwrap_or("-"));
    let list: [Argument; _] = [
        &"rev-list",
        &"--count",
        &"--stdin",
        &"--not",
        &"--exclude=tabmesh/*",
        &own,
        &"--branches",
        &"--exclude=tabmesh/*",
        &"--remotes",
    ];
    Ok(
        match &*tree
            .git
            .feed(&list, history::lines(std::slice::from_ref(&tree.head), &marks))
            .await?
        {
            "0" => None,
            "1" => Some("it has a commit that has not landed".into()),
            count => Some(format!("it has {count} commits that have not landed")),
        },
    )
}

/// With its branch, if that is tabmesh's. A landing on another node may have been undone since, so
/// a ref that no list of branches shows keeps the commits.
pub async fn retire(tree: &Tree) -> Result<()> {
    let (git, agent) = (Git::at(&tree.common), agent_of(&tree.top));
    git.run(&[&"update-ref", &format!("{REMOVED}/{agent}-{:.8}", tree.head), &tree.head]).await?;
    remove(&tree.top, &tree.git_dir, &tree.common).await?;
    match tree.branch.as_ref().filter(|&it| *it == branch_of(&agent)) {
        Some(branch) => git.run(&[&"branch", &"-D", branch]).await.map(drop),
        None => Ok(()),
    }
}

/// With all that it holds.
pub async fn remove(top: &Path, git_dir: &Path, common: &Path) -> Result<()> {
    let _turn = CHANGES.lock(common.into()).await;
    // Git would refuse a tree whose `.git` has been rewritten, or one that has submodules.
    let linked = git_dir.starts_with(common.join("worktrees")).then(|| git_dir.to_owned());
    let folders = Vec::from_iter([top.to_owned()].into_iter().chain(linked));
    crate::blocking::blocking(move || {
        let mut present = folders.iter().filter(|folder| folder.exists());
        present.try_for_each(|it| fs::remove_dir_all(it).map_err(|error| unusable(it, error)))
    })
    .await
}

/// A furnished work tree for one job. It is removed when dropped, or else by the next of its kind.
pub struct Temporary {
    pub tree: Tree,
}

impl Temporary {
    /// There is one for each repository at a time.
    pub async fn make(home: &Home, source: &Tree, commit: &str) -> Result<Self> {
        let hash = blake3::hash(source.common.as_os_str().as_encoded_bytes()).to_hex();
        let all = real(&home.path().join("landing").join(&hash[..8])).unwrap_or_default();
        for left in fs::read_dir(&all).into_iter().flatten().flatten() {
            let _turn = CHANGES.lock(source.common.clone()).await;
            let _ = source.git.run(&[&"worktree", &"remove", &"-f", &"-f", &left.path()]).await;
        }
        let top = all.join(format!("{:08x}", rand::random::<u32>()));
        add(&source.git, &source.common, &top, &[&"--detach", &top, &commit]).await?;
        let made = Self { tree: Tree::open(top.clone(), source.git.moved_to(top)).await? };
        furnish(source, &made.tree).await.map(|()| made)
    }

    pub async fn remove(&self) {
        let Tree { top, git_dir, common, .. } = &self.tree;
        if let Err(error) = remove(top, git_dir, common).await {
            tracing::warn!(%error, "cannot remove a scratch work tree");
        }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let (true, Ok(runtime)) = (self.tree.top.exists(), tokio::runtime::Handle::try_current())
        {
            let Tree { top, git_dir, common, .. } = self.tree.clone();
            runtime.spawn(async move { remove(&top, &git_dir, &common).await });
        }
    }
}

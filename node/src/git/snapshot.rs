//! A work tree's files as a commit, made without touching its index or its branch.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::{self, File},
    os::unix::ffi::OsStrExt,
    sync::Arc,
};

use tabmesh_protocol::{Error, Result, reply::Snapshot};
use tempfile::TempDir;

use super::{command::Git, diff, furnish::COPIED, outside, repository, tree::Tree};
use crate::{blocking::blocking, secrets, storage::unusable};

/// Bytes of the list of changes that a message carries.
const LISTED: usize = 16 << 10;
/// Withheld files that a message names.
const NAMED: usize = 32;

pub struct Taken {
    pub snapshot: Snapshot,
    /// The id of its files.
    pub files: String,
    /// With an index of its own, which holds those files.
    pub git: Git,
}

impl Tree {
    /// The same, but git writes its new objects in `scratch` and nothing in the repository.
    pub fn writing_to(mut self, scratch: &Arc<TempDir>) -> Result<Self> {
        let objects = scratch.path().join("objects");
        let borrowed = self.common.join("objects");
        fs::create_dir_all(objects.join("info"))
            .and_then(|()| fs::create_dir(objects.join("pack")))
            .and_then(|()| {
                fs::write(objects.join("info/alternates"), borrowed.as_os_str().as_bytes())
            })
            .map_err(|error| unusable(&objects, error))?;
        self.git = self.git.with("GIT_OBJECT_DIRECTORY", objects).keeping(scratch.clone());
        Ok(self)
    }
}

/// It leaves out what git ignores, and untracked credentials and repositories. With a `message` it is a
/// commit of the user's, fit to land. Without, the same state always gives the same commit.
pub async fn take(tree: &Tree, scratch: &Arc<TempDir>, message: Option<&str>) -> Result<Taken> {
    let git = with_own_index(tree, scratch).await?;
    let about_head =
        async { git.run(&[&"rev-list", &"-1", &"--format=%T %ct", &tree.head, &"--"]).await };
    let (withheld, about_head, mut snapshot) =
        tokio::try_join!(add_all(&git, tree), about_head, of_commit(tree, &tree.head))?;
    let (unchanged, time) =
        about_head.lines().last().and_then(|it| it.split_once(' ')).unwrap_or_default();
    let (files, merging) = (git.run(&[&"write-tree"]).await?, tree.merging());
    snapshot.withheld = withheld.into_iter().take(NAMED).collect();
    if files == unchanged && merging.is_none() {
        return Ok(Taken { snapshot, files, git });
    }

    let author = match message {
        Some(_) => git.clone().by_somebody().await,
        None => ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"]
            .iter()
            .fold(git.clone().by_tabmesh(), |git, name| git.with(name, format!("@{time} +0000"))),
    };
    let parents = Vec::from_iter([&*tree.head].into_iter().chain(merging.as_deref()));
    let (work, changes) = tokio::try_join!(
        commit(&author, &files, &parents, message.unwrap_or("Uncommitted work")),
        diff::names(&git, &tree.head, &files),
    )?;
    let mut room = LISTED;
    let fits =
        |change: &String| room.checked_sub(change.len() + 4).map(|left| room = left).is_some();
    (snapshot.work, snapshot.changed) = (work, changes.len());
    snapshot.changes = changes.iter().map(ToString::to_string).take_while(fits).collect();
    Ok(Taken { snapshot, files, git })
}

/// The same for one who takes this as all of the work, and so must also hear of any in a submodule.
pub async fn take_whole(
    tree: &Tree,
    scratch: &Arc<TempDir>,
    message: Option<&str>,
) -> Result<Taken> {
    let (mut taken, submodules) =
        tokio::try_join!(take(tree, scratch, message), outside::submodules_with_work(tree))?;
    taken.snapshot.withheld.extend(submodules);
    Ok(taken)
}

/// A commit as it is, with no uncommitted work.
pub async fn of_commit(tree: &Tree, commit: &str) -> Result<Snapshot> {
    Ok(Snapshot {
        root_commit: repository::identify(&tree.top).await?.root,
        branch: tree.branch.clone(),
        head: commit.into(),
        work: commit.into(),
        ..Snapshot::default()
    })
}

/// What is staged, as a commit on top of `HEAD`.
pub async fn staged(tree: &Tree, scratch: &Arc<TempDir>) -> Result<String> {
    let git = with_own_index(tree, scratch).await?.by_tabmesh();
    commit(&git, &git.run(&[&"write-tree"]).await?, &[&tree.head], "Staged work").await
}

pub async fn commit(git: &Git, files: &str, parents: &[&str], message: &str) -> Result<String> {
    let mut args: Vec<super::command::Argument> = vec![&"commit-tree", &"--no-gpg-sign", &files];
    for parent in parents {
        args.extend([&"-p" as super::command::Argument, parent]);
    }
    git.feed(&args, format!("{}\n", message.trim())).await
}

/// Moves the tree's branch to a commit that [`take`] made of it, as if that had been committed then.
/// Later edits stay. Says whether the branch was still where it had been.
pub async fn adopt(tree: &Tree, commit: &str) -> Result<bool> {
    let parents = tree.git.run(&[&"rev-parse", &format!("{commit}^@")]).await?;
    let is_next = parents.lines().next() == Some(&tree.head)
        && tree.merging().is_none_or(|other| parents.contains(&other));
    if !is_next || tree.must_be_at_rest(true).await.is_err() {
        return Ok(false);
    }
    tree.git.run(&[&"update-ref", &"-m", &"tabmesh: commit", &"HEAD", &commit, &tree.head]).await?;
    tree.git.run(&[&"reset", &"--quiet"]).await.map(|_| true)
}

/// The index says what is tracked, and so what the ignore rules cover.
async fn with_own_index(tree: &Tree, scratch: &Arc<TempDir>) -> Result<Git> {
    let (from, to) = (tree.git_dir.join("index"), scratch.path().join("index"));
    let git = tree.git.clone().with("GIT_INDEX_FILE", &to).keeping(scratch.clone());
    // With its time, by which git knows which files may have changed since without a sign.
    let copy = |written| {
        fs::copy(&from, &to)
            .and_then(|_| File::options().write(true).open(&to)?.set_modified(written))
    };
    match from.metadata().and_then(|index| index.modified()) {
        Ok(written) => copy(written).map_err(|error| unusable(&from, error))?,
        Err(_) => drop(git.run(&[&"read-tree", &tree.head]).await?),
    }
    Ok(git)
}

/// Returns the untracked paths that it has left out.
async fn add_all(git: &Git, tree: &Tree) -> Result<Vec<String>> {
    let unreadable =
        |error| Error { hint: "correct that path, or have git ignore it".into(), ..error };
    // Updating adds no path, so the two can run together.
    let (listing, _) = tokio::try_join!(
        git.bytes(&[&"ls-files", &"-z", &"--others", &"--exclude-standard"]),
        git.run(&[&"add", &"--update"]),
    )
    .map_err(unreadable)?;
    let (top, copied) = (tree.top.clone(), tree.git_dir.join(COPIED));
    let (kept, withheld) = blocking(move || {
        let (mut kept, mut withheld) = (Vec::new(), Vec::new());
        let copied = fs::read(copied).unwrap_or_default();
        let copied = HashSet::<_>::from_iter(copied.split(|&byte| byte == 0));
        for name in listing.split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
            // Only a repository inside this one is listed as a folder. Git would add none of its files.
            let path = top.join(OsStr::from_bytes(name));
            match name.ends_with(b"/") || copied.contains(name) || secrets::is_a_credential(&path) {
                true => withheld.push(String::from_utf8_lossy(name).into()),
                false => kept.extend(name.iter().chain(&[0])),
            }
        }
        Ok((kept, withheld))
    })
    .await?;
    if !kept.is_empty() {
        let add = [
            &"update-index" as _,
            &"--add" as _,
            &"--remove" as _,
            &"--replace" as _,
            &"-z" as _,
            &"--stdin" as _,
        ];
        git.feed(&add, kept).await.map_err(unreadable)?;
    }
    Ok(withheld)
}

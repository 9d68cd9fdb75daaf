//! Questions about commits and their ancestors.

use std::collections::HashSet;

use tabmesh_protocol::Result;

use super::{
    command::{Argument, Git},
    diff,
    tree::{Mark, Tree},
};

/// Those of `commits` that the repository has, in their order. A partial clone fetches none.
pub async fn held(git: &Git, commits: &[String]) -> Result<Vec<String>> {
    if commits.is_empty() {
        return Ok(Vec::new());
    }
    let list: [Argument; _] = [
        &"rev-list",
        &"--no-walk=unsorted",
        &"--ignore-missing",
        &"--missing=allow-any",
        &"--stdin",
    ];
    Ok(git.feed(&list, lines(commits, &[])).await?.lines().map(Into::into).collect())
}

pub async fn has(git: &Git, commit: &str) -> Result<bool> {
    Ok(!held(git, &[commit.into()]).await?.is_empty())
}

pub async fn is_ancestor(git: &Git, ancestor: &str, commit: &str) -> bool {
    ancestor == commit || git.succeeds(&[&"merge-base", &"--is-ancestor", &ancestor, &commit]).await
}

/// The latest ancestors of `commit` that any of `others` has too. Unrelated histories have none.
pub async fn bases(git: &Git, commit: &str, others: &[String]) -> Vec<String> {
    let mut args: Vec<Argument> = vec![&"merge-base", &"--all", &commit];
    args.extend(others.iter().map(|other| other as Argument));
    git.run(&args).await.unwrap_or_default().lines().map(Into::into).collect()
}

/// The latest ancestors that all of `commits` have.
pub async fn common(git: &Git, commits: &[String]) -> Vec<String> {
    let mut args: Vec<Argument> = vec![&"merge-base", &"--all", &"--octopus"];
    args.extend(commits.iter().map(|commit| commit as Argument));
    git.run(&args).await.unwrap_or_default().lines().map(Into::into).collect()
}

/// The latest ancestors of `commit` that are on a remote's branches.
pub async fn published(git: &Git, commit: &str) -> Result<Vec<String>> {
    let remote = git
        .run(&[
            &"for-each-ref",
            &"--count=64",
            &"--sort=-committerdate",
            &"--format=%(objectname)",
            &"refs/remotes",
        ])
        .await?;
    let remote = Vec::from_iter(remote.lines().map(String::from));
    Ok(if remote.is_empty() { remote } else { bases(git, commit, &remote).await })
}

/// Where the work that ends in `tip` leaves all that is known to be elsewhere: the commit at which
/// its agent `started`, what has landed, the trunk, and the main work tree's branch.
pub async fn branch_point(tree: &Tree, tip: &str, started: Option<&str>) -> Result<String> {
    let mut others = tree.marks(Mark::Base);
    others.extend(started.into_iter().chain(["refs/remotes/origin/HEAD"]).map(String::from));
    let trunks = ["main", "master"].into_iter().filter(|&it| tree.branch.as_deref() != Some(it));
    others.extend(trunks.map(|trunk| format!("refs/heads/{trunk}")));
    others.extend((tree.git_dir != tree.common).then(|| "main-worktree/HEAD".into()));
    let git = tree.git.clone().offline();
    let others = held(&git, &others).await?;
    Ok(bases(&git, tip, &others).await.into_iter().next().unwrap_or_else(|| tree.head.clone()))
}

/// The last uncommitted state to land, if `HEAD` lacks that and the work in `files` carries it on.
pub async fn landed_draft(tree: &Tree, files: &str) -> Result<Option<String>> {
    let git = &tree.git;
    let Some(landed) = held(git, &tree.marks(Mark::Draft)).await?.into_iter().next() else {
        return Ok(None);
    };
    let parent = format!("{landed}^");
    if is_ancestor(git, &landed, &tree.head).await || !is_ancestor(git, &parent, &tree.head).await {
        return Ok(None);
    }
    // If it has none of those changes any more, the tree has been cleared for other work.
    let (then, now) =
        (diff::names(git, &parent, &landed).await?, diff::names(git, &parent, files).await?);
    let now = HashSet::<_>::from_iter(now.into_iter().map(|it| it.path));
    Ok(then.iter().any(|it| now.contains(&it.path)).then_some(landed))
}

/// As git reads a range on its standard input.
pub fn lines(tips: &[String], not: &[String]) -> String {
    let not = not.iter().map(|commit| format!("^{commit}\n"));
    tips.iter().map(|tip| format!("{tip}\n")).chain(not).collect()
}

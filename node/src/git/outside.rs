//! What a commit only points to, so that it does not travel: Git LFS files, and submodules.

use tabmesh_protocol::{Code, Error, Result};

use super::{
    command::{Argument, Git},
    diff::{added_lines, list},
    history,
    tree::Tree,
};

/// The mode of a submodule in a tree or an index.
const LINK: &str = "160000";

/// A branch that took a pointer without what it points to would have lost that.
pub async fn must_be_at_hand(tree: &Tree, from: &str, to: &str) -> Result<()> {
    tokio::try_join!(must_have_large_files(tree, from, to), must_have_submodules(tree, from, to))
        .map(drop)
}

async fn uses_lfs(git: &Git, commit: &str) -> bool {
    git.succeeds(&[&"grep", &"--quiet", &"filter=lfs", &commit, &"--", &"*.gitattributes"]).await
}

async fn must_have_large_files(tree: &Tree, from: &str, to: &str) -> Result<()> {
    if !uses_lfs(&tree.git, to).await {
        return Ok(());
    }
    let mut pointers = added_lines(&tree.git, from, to, "oid sha256:").await?;
    let objects = tree.common.join("lfs/objects");
    pointers.retain(|(_, id)| {
        let folders = id.get(..2).zip(id.get(2..4));
        folders.is_some_and(|(a, b)| !objects.join(a).join(b).join(id).exists())
    });
    if pointers.is_empty() {
        return Ok(());
    }
    let message = format!(
        "Git LFS holds the contents of {}, and the clone that is to take them lacks them",
        list(pointers.iter().map(|it| &it.0))
    );
    let hint = format!(
        "nothing was changed; commit and `git lfs push` them where they were made, and run \
         `git lfs fetch origin {to:.12}` in {}",
        tree.top.display()
    );
    Err(Error::new(Code::Invalid, message, hint))
}

/// One that is not checked out here can be judged only by whether anything says where to get it.
async fn must_have_submodules(tree: &Tree, from: &str, to: &str) -> Result<()> {
    let listing = tree.git.run(&[&"diff-tree", &"-r", &"-z", &from, &to]).await?;
    for &[change, path] in Vec::from_iter(listing.split_terminator('\0')).as_chunks().0 {
        let [_, LINK, _, commit, _] = Vec::from_iter(change.split(' '))[..] else { continue };
        let folder = tree.top.join(path);
        let (fault, fix) = if folder.join(".git").exists() {
            if history::has(&Git::at(&folder), commit).await? {
                continue;
            }
            let fix = format!("push it from there, and run `git fetch` in {}", folder.display());
            ("is at a commit that is only where the work was done", fix)
        } else if is_declared(&tree.git, to, path).await {
            continue;
        } else {
            let fix =
                "where it was made, remove its `.git` and add its files, or make it a submodule";
            ("is a repository of its own, so the work holds none of its files", fix.into())
        };
        let hint = format!("nothing was changed; {fix}");
        return Err(Error::new(Code::Invalid, format!("{path} {fault}"), hint));
    }
    Ok(())
}

async fn is_declared(git: &Git, commit: &str, path: &str) -> bool {
    let file = format!("{commit}:.gitmodules");
    let paths = git.run(&[&"config", &"-z", &"--blob", &file, &"--get-regexp", &r"\.path$"]).await;
    paths
        .unwrap_or_default()
        .split('\0')
        .any(|it| it.split_once('\n').is_some_and(|it| it.1 == path))
}

/// Each with a closing `/`, and whether it is checked out.
pub async fn submodules(tree: &Tree) -> Result<Vec<(String, bool)>> {
    let listing = tree.git.run(&[&"ls-files", &"-z", &"--stage"]).await?;
    let paths =
        listing.split('\0').filter_map(|entry| Some(entry.strip_prefix(LINK)?.split_once('\t')?.1));
    Ok(paths.map(|path| (format!("{path}/"), tree.top.join(path).join(".git").exists())).collect())
}

/// Those that hold changes, or commits that no remote of theirs has.
pub async fn submodules_with_work(tree: &Tree) -> Result<Vec<String>> {
    let unsent: [Argument; _] =
        [&"rev-list", &"-1", &"HEAD", &"--branches", &"--not", &"--remotes"];
    let mut found = Vec::new();
    for (path, _) in submodules(tree).await?.into_iter().filter(|(_, is_there)| *is_there) {
        let git = Git::at(tree.top.join(&path)).with("GIT_OPTIONAL_LOCKS", "0");
        let looks = tokio::try_join!(git.run(&[&"status", &"--porcelain"]), git.run(&unsent));
        if !looks.is_ok_and(|(changes, commits)| changes.is_empty() && commits.is_empty()) {
            found.push(path);
        }
    }
    Ok(found)
}

/// What a new work tree could not get on this machine, each with the command that fetches it.
pub async fn missing(tree: &Tree) -> Result<Vec<String>> {
    let pointers: [Argument; _] =
        [&"grep", &"--quiet", &"^version https://git-lfs", &"--", &":(attr:filter=lfs)"];
    let mut notes = Vec::new();
    if tree.top.join(".gitmodules").exists() && submodules(tree).await?.iter().any(|it| !it.1) {
        notes
            .push("it has empty submodules; `git submodule update --init` there fills them".into());
    }
    if uses_lfs(&tree.git, &tree.head).await && tree.git.succeeds(&pointers).await {
        notes.push("it has Git LFS files as pointers; `git lfs pull` there fetches them".into());
    }
    Ok(notes)
}

//! Merging two commits in a folder of its own, so that nobody's files or index change.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt, sync::Arc};

use tabmesh_protocol::{Code, Error, Result};
use tempfile::TempDir;

use super::{command::Argument, diff, history, repository, tree::Tree};
use crate::storage::unusable;

/// It follows the marker that opens a conflict. No other program writes it, so a file that has it is
/// known to be unresolved.
const OURS: &str = "this work tree";
/// In a work tree's git folder.
const UNDECIDED: &str = "tabmesh-undecided";

pub struct Merged {
    /// The id of the merged files. Those that conflict have markers, or else are ours.
    pub files: String,
    pub conflicts: Vec<String>,
}

/// `merge-recursive` writes only the files that it changes, so the cost is that of the change.
pub async fn merge(
    tree: &Tree,
    scratch: &Arc<TempDir>,
    bases: &[String],
    ours: &str,
    (theirs, label): (&str, &str),
) -> Result<Merged> {
    let place = TempDir::new_in(scratch.path()).map_err(|error| unusable(scratch.path(), error))?;
    let folder = place.path().join("files");
    fs::create_dir(&folder).map_err(|error| unusable(&folder, error))?;
    let git =
        (tree.git.moved_to(&folder).with("GIT_DIR", &tree.git_dir).with("GIT_WORK_TREE", &folder))
            .with("GIT_INDEX_FILE", place.path().join("index"))
            .with(&format!("GITHEAD_{theirs}"), label)
            .with(&format!("GITHEAD_{ours}"), OURS)
            .keeping(Arc::new((place, scratch.clone())));
    git.run(&[&"read-tree", &ours]).await?;
    let mut args: Vec<Argument> = vec![&"-c", &"core.sparseCheckout=false", &"merge-recursive"];
    args.extend(bases.iter().map(|base| base as Argument));
    args.extend([&"--" as Argument, &ours, &theirs]);
    let Err(failure) = git.run(&args).await else {
        return Ok(Merged { files: git.run(&[&"write-tree"]).await?, conflicts: Vec::new() });
    };

    let unmerged = git.bytes(&[&"ls-files", &"-z", &"--unmerged"]).await?;
    let (mut paths, mut unwritten) = (Vec::new(), Vec::new());
    for entry in unmerged.split(|&byte| byte == 0) {
        let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
        let (is_ours, path) = (entry[..tab].ends_with(b"2"), &entry[tab + 1..]);
        paths.push(path);
        // Where ours is to stay, git takes it to be there already.
        let is_absent = folder.join(OsStr::from_bytes(path)).symlink_metadata().is_err();
        unwritten.extend((is_ours && is_absent).then_some(path));
    }
    paths.dedup();
    if paths.is_empty() {
        return Err(failure);
    }
    let ended = |paths: &[&[u8]]| {
        paths.iter().flat_map(|path| [path, &b"\0"[..]]).flatten().copied().collect::<Vec<_>>()
    };
    git.feed(&[&"checkout-index", &"--stage=2", &"-z", &"--stdin"], ended(&unwritten)).await?;
    git.feed(&[&"update-index", &"--force-remove", &"-z", &"--stdin"], ended(&paths)).await?;
    git.run(&[&"-c", &"core.sparseCheckout=false", &"add", &"--force", &"--ignore-removal", &"."])
        .await?;
    let conflicts = paths.iter().map(|path| String::from_utf8_lossy(path).into()).collect();
    Ok(Merged { files: git.run(&[&"write-tree"]).await?, conflicts })
}

/// The files in which `to` has markers from [`merge`] that `from` has not.
pub async fn unresolved(tree: &Tree, from: &str, to: &str) -> Result<Vec<String>> {
    let marked = diff::added_lines(&tree.git, from, to, &format!("<<<<<<< {OURS}")).await?;
    let mut paths = Vec::from_iter(marked.into_iter().map(|(path, _)| path));
    paths.dedup();
    Ok(paths)
}

/// Remembers the conflicts of a merge into the tree that no marker shows, as in a binary file.
pub async fn note_undecided(tree: &Tree, merged: &Merged) -> Result<()> {
    let marked = unresolved(tree, &tree.head, &merged.files).await?;
    let paths = merged.conflicts.iter().filter(|path| !marked.contains(path));
    let (file, words) = (tree.git_dir.join(UNDECIDED), [&merged.files].into_iter().chain(paths));
    fs::write(&file, String::from_iter(words.flat_map(|it| [it, "\0"])))
        .map_err(|error| unusable(&file, error))
}

/// Whoever sends the tree on has chosen to keep those as they are.
pub fn note_decided(tree: &Tree) {
    // It seldom has any.
    let _ = fs::remove_file(tree.git_dir.join(UNDECIDED));
}

/// A change to such a file settles it, and so does the commit that ends the merge.
pub async fn must_be_decided(tree: &Tree, files: &str) -> Result<()> {
    let text = fs::read_to_string(tree.git_dir.join(UNDECIDED)).unwrap_or_default();
    let words = Vec::from_iter(text.split_terminator('\0'));
    let (Some(_), [merged, paths @ ..]) = (tree.merging(), &words[..]) else { return Ok(()) };
    let changes = diff::names(&tree.git, merged, files).await?;
    let paths =
        Vec::from_iter(paths.iter().filter(|&&path| changes.iter().all(|it| it.path != path)));
    if paths.is_empty() {
        return Ok(());
    }
    let message = format!("the conflict in {} has not been settled", diff::list(paths.iter()));
    let hint = format!(
        "nothing was changed; wait for the agent to reply with its code, or commit in {}",
        tree.top.display()
    );
    Err(Error::new(Code::Conflict, message, hint))
}

/// Refuses another repository's code before any of it is taken in.
pub async fn must_be_related(tree: &Tree, what: &str, root_commit: &str) -> Result<()> {
    let own = repository::identify(&tree.top).await?;
    // A shallow clone's first commit is some later one of the whole history.
    match own.root == root_commit || own.is_shallow || history::has(&tree.git, root_commit).await? {
        true => Ok(()),
        false => Err(unrelated(what, tree)),
    }
}

pub fn unrelated(what: &str, tree: &Tree) -> Error {
    let message = format!("{what} shares no history with {}", tree.top.display());
    Error::new(
        Code::Invalid,
        message,
        "nothing was changed; run this in an up-to-date clone of its repository",
    )
}

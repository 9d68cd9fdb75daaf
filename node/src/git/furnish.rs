//! Giving a new work tree what the project needs and git does not check out.

use std::{fs, io, os::unix::fs::symlink, path::Path};

use tabmesh_protocol::Result;

use super::{command::Git, tree::Tree};
use crate::{blocking::blocking, path::real, storage::unusable};

/// It names ignored files that each work tree needs, as `.gitignore` would.
pub const INCLUDE: &str = ".worktreeinclude";
/// In a work tree's git folder: the ignored files that were copied in, each ended by a zero. They stay
/// out of its work even if the rules that ignore them change.
pub const COPIED: &str = "tabmesh-copied";

pub async fn furnish(source: &Tree, tree: &Tree) -> Result<()> {
    copy_ignored(source, tree).await?;
    check_out_submodules(source, tree).await
}

async fn copy_ignored(source: &Tree, tree: &Tree) -> Result<()> {
    let (git, mut listing) = (&source.git, String::new());
    if source.top.join(INCLUDE).is_file() {
        listing += &git
            .run(&[&"ls-files", &"-z", &"--others", &"--ignored", &"--exclude-from", &INCLUDE])
            .await?;
    }
    // A relative path to the hooks, as husky sets, means a folder of each work tree's own.
    let settings = git.run(&[&"config", &"--get-all", &"core.hooksPath"]).await?;
    if let Some(hooks) = settings
        .lines()
        .rev()
        .nth(1)
        .filter(|it| !it.starts_with(['/', '~']) && !it.starts_with(".."))
    {
        let (hooks, kept) = (
            hooks.trim_end_matches('/'),
            format!("{}.before-tabmesh", hooks.trim_end_matches('/')),
        );
        listing += &git.run(&[&"ls-files", &"-z", &"--others", &"--", &hooks, &kept]).await?;
    }
    if listing.is_empty() {
        return Ok(());
    }
    let (from, to) = (source.top.clone(), tree.top.clone());
    let copied = blocking(move || {
        let mut copied = String::new();
        for name in listing.split_terminator('\0') {
            if copy(&from.join(name), &to, name)
                .map_err(|error| unusable(&from.join(name), error))?
            {
                copied.extend([name, "\0"]);
            }
        }
        Ok(copied)
    })
    .await?;
    // Any that is not ignored there would become part of the work, and travel. It fails if none is.
    let ignored =
        tree.git.feed(&[&"check-ignore", &"-z", &"--stdin"], &copied).await.unwrap_or_default();
    let record = tree.git_dir.join(COPIED);
    fs::write(&record, &ignored).map_err(|error| unusable(&record, error))?;
    let ignored = std::collections::HashSet::<_>::from_iter(ignored.split_terminator('\0'));
    let mut exposed = copied.split_terminator('\0').filter(|name| !ignored.contains(name));
    exposed
        .try_for_each(|name| fs::remove_file(tree.top.join(name)))
        .map_err(|error| unusable(&tree.top, error))
}

/// It replaces nothing, and follows no link out of the tree.
fn copy(from: &Path, top: &Path, name: &str) -> io::Result<bool> {
    let (to, kind) = (top.join(name), from.symlink_metadata()?.file_type());
    let folder = to.parent().and_then(real).filter(|folder| folder.starts_with(top));
    let Some(folder) = folder.filter(|_| to.symlink_metadata().is_err() && !kind.is_dir()) else {
        return Ok(false);
    };
    fs::create_dir_all(folder)?;
    if kind.is_symlink() { symlink(fs::read_link(from)?, to) } else { fs::copy(from, to).map(drop) }
        .map(|()| true)
}

/// Those that `source` has checked out, from there, so that no network is needed.
async fn check_out_submodules(source: &Tree, tree: &Tree) -> Result<()> {
    if !tree.top.join(".gitmodules").is_file() {
        return Ok(());
    }
    let paths = source
        .git
        .run(&[&"config", &"-z", &"--file", &".gitmodules", &"--get-regexp", &r"\.path$"])
        .await;
    for (key, path) in paths.unwrap_or_default().split('\0').filter_map(|it| it.split_once('\n')) {
        let (there, here) = (source.top.join(path), tree.top.join(path));
        if !there.join(".git").exists() || !here.is_dir() {
            continue;
        }
        let url = format!("{}.url={}", key.trim_end_matches(".path"), there.display());
        let git = tree.git.clone().with("GIT_ALLOW_PROTOCOL", "file");
        // One whose commit `source` lacks stays empty, as in any new work tree.
        if git.succeeds(&[&"-c", &url, &"submodule", &"update", &"--checkout", &"--", &path]).await
        {
            // That commit may be on none of the branches there, and is still no work of this tree's.
            Git::at(&here).run(&[&"update-ref", &"refs/remotes/tabmesh/start", &"HEAD"]).await?;
            let there = Tree::open(there.clone(), Git::at(there)).await?;
            Box::pin(check_out_submodules(&there, &Tree::open(here.clone(), Git::at(here)).await?))
                .await?;
        }
    }
    Ok(())
}

//! This machine's clone of a repository: the user's own, or else one that the node makes in its home.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tabmesh_protocol::{Code, Error, Home, Name, Result, is_commit, reply::Origin};
use url::Url;

use super::{
    command::Git,
    pack::Receiver,
    repository::{self, ROOT_FILE},
    tree::{Tree, commits_in},
};
use crate::storage::unusable;

/// It keeps what has come, which no branch may hold.
const LATEST: &str = "refs/remotes/tabmesh/latest";

fn all(home: &Home) -> PathBuf {
    let folder = home.path().join("clones");
    folder.canonicalize().unwrap_or(folder)
}

/// The top of the node's own clone that `path` is in, if any.
pub fn ours_around(home: &Home, path: &Path) -> Option<PathBuf> {
    let all = all(home);
    let top = all.join(PathBuf::from_iter(path.strip_prefix(&all).ok()?.iter().take(2)));
    top.join(".git").exists().then_some(top)
}

/// The first of the `known` clones that is still that repository's, and the node's own last.
pub async fn find(home: &Home, root: &str, known: &[PathBuf]) -> Option<PathBuf> {
    for top in
        known.iter().filter(|top| top.join(".git").exists() && ours_around(home, top).is_none())
    {
        if repository::identify(top).await.is_ok_and(|it| it.root == root) {
            return Some(top.clone());
        }
    }
    ours(home, root)
}

fn ours(home: &Home, root: &str) -> Option<PathBuf> {
    let entries = fs::read_dir(all(home).join(is_commit(root).then_some(root)?.get(..12)?)).ok()?;
    entries.flatten().map(|entry| entry.path()).find(|top| top.join(".git").exists())
}

/// The node's own clone, which has no commit until [`keep`] gives it one.
pub async fn make(home: &Home, root: &str, name: &str) -> Result<PathBuf> {
    if !is_commit(root) {
        return Err(Error::new(Code::Invalid, "that code names no repository", "ask for it again"));
    }
    if let Some(top) = ours(home, root) {
        return Ok(top);
    }
    let failed = |error| unusable(&all(home), error);
    let draft = fs::create_dir_all(all(home))
        .and_then(|()| tempfile::tempdir_in(all(home)))
        .map_err(failed)?;
    let top = draft.path().join(Name::lossy(name).as_str());
    Git::at(draft.path()).run(&[&"init", &"--quiet", &object_format(root), &top]).await?;
    // It fails if another request has just made one.
    let moved = fs::rename(draft.path(), all(home).join(&root[..12]));
    ours(home, root)
        .ok_or_else(|| failed(moved.err().unwrap_or_else(|| std::io::ErrorKind::NotFound.into())))
}

pub fn object_format(commit: &str) -> &'static str {
    if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" }
}

pub async fn receiver(home: &Home, top: &Path) -> Result<Receiver> {
    Ok(match ours_around(home, top) {
        Some(top) => Receiver::ours(&top),
        None => Receiver::of(&Tree::around(top, None).await?),
    })
}

/// For the node's own clone, once the objects of `head` are in it.
pub async fn keep(clone: &Receiver, root: &str, head: &str) -> Result<()> {
    if !clone.is_ours {
        return Ok(());
    }
    clone.git.run(&[&"update-ref", &LATEST, &head]).await?;
    if !clone.git.succeeds(&[&"rev-parse", &"--verify", &"HEAD"]).await {
        clone.git.run(&[&"update-ref", &"--no-deref", &"HEAD", &head]).await?;
    }
    let (shallow, file) = (commits_in(&clone.common.join("shallow")), clone.common.join(ROOT_FILE));
    match shallow.is_empty() || shallow.iter().any(|commit| commit == root) {
        true => Ok(()),
        false => fs::write(&file, root).map_err(|error| unusable(&file, error)),
    }
}

/// Gives the node's own clone its peer's remotes and, until somebody works in it, its branch.
pub async fn follow(top: &Path, origin: &Origin) -> Result<()> {
    let git = Git::at(top);
    let known = git.run(&[&"remote"]).await?;
    for (name, url) in origin.remotes.iter().filter(|(name, _)| !known.lines().any(|it| it == name))
    {
        git.run(&[&"remote", &"add", &"--", name, url]).await?;
    }
    if is_bare_of_files(top) {
        git.run(&[&"update-ref", &"--no-deref", &"HEAD", &origin.head]).await?;
        let branch = origin.branch.as_ref().filter(|branch| !branch.starts_with("tabmesh/"));
        // It fails if an agent's work tree has that branch, and `HEAD` then stays detached.
        if let Some(branch) = branch
            && git.succeeds(&[&"branch", &"--force", &"--", branch, &origin.head]).await
        {
            git.run(&[&"symbolic-ref", &"HEAD", &format!("refs/heads/{branch}")]).await?;
        }
    }
    Ok(())
}

/// Most agents have a work tree of their own, so the files of the node's clone are written only for
/// one that has not. Says whether that was now.
pub async fn write_files(top: &Path) -> Result<bool> {
    let is_due = is_bare_of_files(top);
    if is_due {
        Git::at(top).run(&[&"reset", &"--hard", &"--quiet"]).await?;
    }
    Ok(is_due)
}

pub fn is_bare_of_files(top: &Path) -> bool {
    fs::read_dir(top).is_ok_and(|entries| entries.count() == 1)
}

pub async fn origin(tree: &Tree) -> Result<Origin> {
    let identity = repository::identify(&tree.top).await?;
    let urls =
        tree.git.run(&[&"config", &"--local", &"-z", &"--get-regexp", &r"^remote\..*\.url$"]).await;
    let mut remotes = Vec::<(String, String)>::new();
    for (key, url) in urls.unwrap_or_default().split('\0').filter_map(|it| it.split_once('\n')) {
        let name = key.strip_prefix("remote.").and_then(|key| key.strip_suffix(".url"));
        let name = name.filter(|name| remotes.iter().all(|(known, _)| known != name));
        remotes.extend(name.map(String::from).zip(without_credentials(url)));
    }
    Ok(Origin {
        root_commit: identity.root,
        name: identity.clone.file_name().unwrap_or_default().to_string_lossy().into(),
        head: tree.head.clone(),
        branch: tree.branch.clone(),
        remotes,
    })
}

/// Forges take a token in place of a user's name, so that stays only for SSH. A URL that cannot be
/// taken apart, or that names a helper's command, is not passed on at all.
fn without_credentials(url: &str) -> Option<String> {
    if url.contains("::") && !url.contains('[') {
        return None;
    }
    if !url.contains("://") {
        let has_a_password = url.split_once('@').is_some_and(|(user, _)| user.contains(':'));
        return (!has_a_password).then(|| url.into());
    }
    let mut url = Url::parse(url).ok().filter(|url| !url.path().contains('@'))?;
    // These fail only for a URL that can have neither.
    let _ = url.set_password(None);
    if !url.scheme().contains("ssh") {
        let _ = url.set_username("");
    }
    url.set_query(None);
    url.set_fragment(None);
    Some(url.into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_remote_is_passed_on_without_its_credentials() {
        for (url, passed) in [
            ("https://me:secret@example.org/a.git", Some("https://example.org/a.git")),
            ("https://secret@example.org/a.git?token=secret", Some("https://example.org/a.git")),
            ("https://me:12/cret@example.org/a.git", None),
            ("https://me:se/cret@example.org/a.git", None),
            ("ssh://git:secret@example.org/a.git", Some("ssh://git@example.org/a.git")),
            ("git@example.org:me/a.git", Some("git@example.org:me/a.git")),
            ("me:secret@example.org:a.git", None),
            ("ext::ssh -i secret host %S", None),
            ("/srv/a.git", Some("/srv/a.git")),
        ] {
            assert_eq!(super::without_credentials(url).as_deref(), passed, "{url}");
        }
    }
}

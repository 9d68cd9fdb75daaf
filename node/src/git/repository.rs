//! Which repository a work tree belongs to. A hook asks before every edit, so the answer is kept
//! for as long as the files that hold `HEAD` stay as they are.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex},
};

use tabmesh_protocol::{Code, Error, Result};

use super::command::Git;
use crate::{mutex::lock, path::real};

#[derive(Clone, Default)]
struct Known {
    head: String,
    identity: Identity,
    /// Git replaces one of these whenever `HEAD` comes to mean another commit.
    files: Vec<PathBuf>,
    /// How they were before `head` was read.
    stamps: Option<Vec<Stamp>>,
}

/// What a work tree's repository is known by.
#[derive(Clone, Default)]
pub struct Identity {
    /// The first commit that it has.
    pub root: String,
    /// It lacks its true first commit, and so belongs to no project.
    pub is_shallow: bool,
    /// Its main work tree.
    pub clone: PathBuf,
}

/// In the git folder of a shallow clone that the node has made: its true first commit.
pub const ROOT_FILE: &str = "tabmesh-root";

/// In a harness's workspace: the folder for what it has fetched.
pub const FETCHED: &str = ".tabmesh/fetched";

pub fn is_fetched(top: &Path) -> bool {
    top.parent().is_some_and(|folder| folder.ends_with(FETCHED))
}

type Stamp = Option<(u64, i64, i64)>;

fn stamp(file: &Path) -> Stamp {
    file.metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

/// The top of the work tree around `path`, which need not exist, and the way from there.
pub fn split(path: &Path) -> Result<(PathBuf, PathBuf)> {
    let outside = || {
        let hint = "a path means the same on every machine only within one; use a name instead";
        Error::new(Code::Invalid, format!("{} is not in a git repository", path.display()), hint)
    };
    let real = real(path).ok_or_else(outside)?;
    let top = real.ancestors().find(|folder| folder.join(".git").exists()).ok_or_else(outside)?;
    let folder = real.strip_prefix(top).map_err(|_| outside())?.into();
    Ok((top.into(), folder))
}

/// The first commit of the repository that has its top at `top`.
pub async fn root_commit(top: &Path) -> Result<String> {
    match identify(top).await? {
        Identity { is_shallow: true, .. } => {
            Err(nameless(top, "is a shallow clone", "run `git fetch --unshallow` there"))
        }
        identity => Ok(identity.root),
    }
}

fn nameless(top: &Path, why: &str, hint: &str) -> Error {
    let message = format!("{} {why}, and a repository is known by its first commit", top.display());
    Error::new(Code::Invalid, message, hint)
}

pub async fn identify(top: &Path) -> Result<Identity> {
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Known>>> = LazyLock::new(Mutex::default);
    let last = lock(&KNOWN).get(top).cloned().unwrap_or_default();
    let stamps = Some(Vec::from_iter(last.files.iter().map(|file| stamp(file))));
    if stamps == last.stamps {
        return Ok(last.identity);
    }
    let Head { commit: head, common, is_shallow, files } = read_head(top).await?;
    let noted = fs::read_to_string(common.join(ROOT_FILE)).ok().filter(|_| is_shallow);
    let is_shallow = is_shallow && noted.is_none();
    let root = match noted {
        Some(root) => root,
        // A shallow clone's first commit changes as it is deepened.
        None if is_shallow || last.identity.is_shallow => {
            walk(top, &head, &Known::default()).await?
        }
        None if head == last.head => last.identity.root,
        None => walk(top, &head, &last).await?,
    };
    let main = common.parent().filter(|_| common.ends_with(".git"));
    let identity = Identity { root, is_shallow, clone: main.unwrap_or(top).into() };
    let stamps = stamps.filter(|_| files == last.files && files[0].exists());
    lock(&KNOWN).insert(top.into(), Known { head, identity: identity.clone(), files, stamps });
    Ok(identity)
}

struct Head {
    commit: String,
    /// The git folder that all the work trees share.
    common: PathBuf,
    is_shallow: bool,
    files: Vec<PathBuf>,
}

async fn read_head(top: &Path) -> Result<Head> {
    let state = Git::at(top)
        .offline()
        .run(&[
            &"rev-parse",
            &"--git-dir",
            &"--git-common-dir",
            &"--is-shallow-repository",
            &"--revs-only",
            &"HEAD",
            &"--symbolic-full-name",
            &"HEAD",
        ])
        .await?;
    match Vec::from_iter(state.lines())[..] {
        [.., own, common, shallow @ ("true" | "false"), head, branch] => {
            let link = Some(top.join(".git")).filter(|link| link.is_file());
            let own = ["HEAD", "reftable"].map(|file| top.join(own).join(file));
            let common = real(&top.join(common)).unwrap_or_default();
            let shared = [branch, "packed-refs", "reftable", "shallow"].map(|it| common.join(it));
            let files = own.into_iter().chain(shared).chain(link).collect();
            Ok(Head { commit: head.into(), common, is_shallow: shallow == "true", files })
        }
        _ => Err(nameless(top, "has no commit yet", "make one")),
    }
}

/// The commit at the end of `head`'s line of first parents. Finding it takes the whole history,
/// so this stops where that line joins the last head's, if it does.
async fn walk(top: &Path, head: &str, last: &Known) -> Result<String> {
    let git = Git::at(top).offline();
    let mut from = head.to_owned();
    if !last.head.is_empty() {
        from = descend(&git, head, &last.head).await?;
        // The last head may have reached it through a merge, and so have another first commit.
        if descend(&git, &last.head, &from).await.is_ok_and(|joint| joint == from) {
            return Ok(last.identity.root.clone());
        }
    }
    git.run(&[&"rev-list", &"--max-parents=0", &"--first-parent", &from, &"--"]).await
}

/// The first commit on `tip`'s line of first parents that `other` reaches, or else the line's end.
async fn descend(git: &Git, tip: &str, other: &str) -> Result<String> {
    if tip == other {
        return Ok(tip.into());
    }
    let not_other = format!("^{other}");
    let line = git
        .run(&[
            &"rev-list",
            &"--first-parent",
            &"--parents",
            &"--ignore-missing",
            &tip,
            &not_other,
            &"--",
        ])
        .await?;
    let oldest = line.lines().next_back().and_then(|commit| commit.split(' ').take(2).last());
    Ok(oldest.unwrap_or(tip).into())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[tokio::test]
    async fn a_kept_answer_ends_when_head_moves_to_another_history() {
        let folder = tempfile::tempdir().unwrap();
        let (main, linked) = (folder.path().join("main"), folder.path().join("linked"));
        let sh = |script: &str| {
            let git = "git() { command git -c user.name=a -c user.email=a \"$@\"; }";
            let mut sh = Command::new("sh");
            sh.arg("-ec").arg(format!("{git}; {script}")).current_dir(folder.path());
            let output =
                sh.env("HOME", folder.path()).env_remove("XDG_CONFIG_HOME").output().unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap().trim().to_owned()
        };
        sh("git init -q main");
        assert!(root_commit(&main).await.unwrap_err().message.contains("no commit yet"));
        sh("cd main; git commit -q --allow-empty -m one; git worktree add -q ../linked");
        for (name, top) in [("main", &main), ("linked", &linked)] {
            for change in [
                "git commit -q --allow-empty -m more",
                "git reset -q $(git commit-tree -m $PWD HEAD^{tree}); git pack-refs --all",
                "git checkout -q --orphan new-${PWD##*/}; git commit -q --allow-empty -m new$PWD",
                // Another history merges this one, and then `HEAD` goes back to what was merged.
                "git reset -q $(git commit-tree -m both -p $(git commit-tree -m other$PWD HEAD^{tree}) -p HEAD HEAD^{tree})",
                "git reset -q $(git commit-tree -m on -p HEAD^2 HEAD^{tree})",
                "git reset -q HEAD^",
            ] {
                let root = sh(&format!(
                    "cd {name}; {change}; git rev-list --first-parent HEAD | tail -n 1"
                ));
                for _ in 0..3 {
                    assert_eq!(root_commit(top).await.unwrap(), root, "{name}: {change}");
                }
            }
        }
    }
}

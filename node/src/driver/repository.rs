//! Which repository a work tree belongs to. A hook asks before every edit, so the answer is kept
//! for as long as the files that hold `HEAD` stay as they are.

use std::{
    collections::HashMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex},
};

use tabmesh_protocol::{Code, Error, Result};

use super::{git::Git, handle::lock};

#[derive(Clone, Default)]
struct Known {
    head: String,
    root: String,
    /// Git replaces one of these whenever `HEAD` comes to mean another commit.
    files: Vec<PathBuf>,
    /// How they were before `head` was read.
    stamps: Option<Vec<Stamp>>,
}

type Stamp = Option<(u64, i64, i64)>;

fn stamp(file: &Path) -> Stamp {
    file.metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

/// The first commit of the repository that has its top at `top`.
pub async fn root_commit(top: &Path) -> Result<String> {
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Known>>> = LazyLock::new(Mutex::default);
    let last = lock(&KNOWN).get(top).cloned().unwrap_or_default();
    let stamps = Some(Vec::from_iter(last.files.iter().map(|file| stamp(file))));
    if stamps == last.stamps {
        return Ok(last.root);
    }
    let (head, files) = read_head(top).await?;
    let root = if head == last.head { None } else { walk(top, &head, &last.head).await? };
    let root = root.unwrap_or(last.root);
    let stamps = stamps.filter(|_| files == last.files && files[0].exists());
    lock(&KNOWN).insert(top.into(), Known { head, root: root.clone(), files, stamps });
    Ok(root)
}

async fn read_head(top: &Path) -> Result<(String, Vec<PathBuf>)> {
    let nameless = |why, hint| {
        let top = top.display();
        let message = format!("{top} {why}, and a repository is known by its first commit");
        Err(Error::new(Code::Invalid, message, hint))
    };
    let state = Git::at(top)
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
        [.., "true", _, _] => nameless("is a shallow clone", "run `git fetch --unshallow` there"),
        [.., own, common, "false", head, branch] => {
            let link = Some(top.join(".git")).filter(|link| link.is_file());
            let own = ["HEAD", "reftable"].map(|file| top.join(own).join(file));
            let common = [branch, "packed-refs", "reftable", "shallow"]
                .map(|file| top.join(common).join(file));
            Ok((head.into(), own.into_iter().chain(common).chain(link).collect()))
        }
        _ => nameless("has no commit yet", "make one"),
    }
}

/// Finding the first commit takes the whole history, so this stops at an `earlier` head, if any.
async fn walk(top: &Path, head: &str, earlier: &str) -> Result<Option<String>> {
    let range = if earlier.is_empty() { head.into() } else { format!("^{earlier}") };
    let root = Git::at(top)
        .run(&[
            &"rev-list",
            &"--max-parents=0",
            &"--first-parent",
            &"--exclude-first-parent-only",
            &"--ignore-missing",
            &head,
            &range,
            &"--",
        ])
        .await?;
    Ok(Some(root).filter(|root| !root.is_empty()))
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
            let output = sh.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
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
            ] {
                let root = sh(&format!("cd {name}; {change}; git rev-list --max-parents=0 HEAD"));
                for _ in 0..3 {
                    assert_eq!(root_commit(top).await.unwrap(), root, "{name}: {change}");
                }
            }
        }
    }
}

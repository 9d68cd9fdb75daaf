//! Fetching a plugin with the user's git.

use std::{
    io::{self, IsTerminal},
    path::Path,
    process::{Command, Stdio},
};

use tabmesh_protocol::{Code, Error, Result};

/// Clones `source` into the empty `folder` at `rev`, or else at its default branch. Returns the commit.
pub fn check_out(source: &str, rev: Option<&str>, folder: &Path) -> Result<String> {
    let clone =
        ["clone", "--quiet", "--no-checkout", "--template=", "--origin=origin", "--", source, "."];
    git(folder, &clone).map_err(|cause| {
        let hint = "give a folder, or a URL that `git clone` takes: https, ssh, git or file";
        Error::cannot(format_args!("clone {source}"), cause, hint)
    })?;
    let rev = rev.unwrap_or("HEAD");
    let commit = [rev.into(), format!("origin/{rev}")].iter().find_map(|rev| commit(folder, rev));
    // A commit that no branch holds any more may still be had by its id.
    let fetched = || {
        git(folder, &["fetch", "--quiet", "--", "origin", rev]).ok()?;
        self::commit(folder, "FETCH_HEAD")
    };
    let commit =
        commit.or_else(|| tabmesh_protocol::is_commit(rev).then(fetched)?).ok_or_else(|| {
            let message = format!("{source} has no branch, tag or commit {rev:?}");
            Error::new(
                Code::NotFound,
                message,
                "give one that it has with `tabmesh plugin add --rev`",
            )
        })?;
    git(folder, &["checkout", "--quiet", "--detach", &commit]).map_err(|cause| {
        Error::cannot(format_args!("check out {source}"), cause, "check that the disk has room")
    })?;
    Ok(commit)
}

/// Whether `folder` is the top of a repository, bare or not, that has a commit.
pub fn is_repository(folder: &Path) -> bool {
    (folder.join(".git").exists()
        || folder.join("objects").is_dir() && folder.join("HEAD").is_file())
        && commit(folder, "HEAD").is_some()
}

pub fn has_uncommitted_work(folder: &Path) -> bool {
    git(folder, &["--no-optional-locks", "status", "--porcelain"])
        .is_ok_and(|status| !status.is_empty())
}

fn commit(folder: &Path, rev: &str) -> Option<String> {
    let rev = format!("{rev}^{{commit}}");
    (!rev.starts_with('-'))
        .then(|| git(folder, &["rev-parse", "--quiet", "--verify", &rev]).ok())?
}

/// No hook runs, and no transport that is itself a command.
fn git(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut git = Command::new("git");
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]).args(arguments);
    git.current_dir(folder).env("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh");
    for variable in
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"]
    {
        git.env_remove(variable);
    }
    if !io::stdin().is_terminal() {
        // Nobody would see a prompt, from git or from ssh.
        git.env("GIT_TERMINAL_PROMPT", "0")
            .env("SSH_ASKPASS", "false")
            .env("SSH_ASKPASS_REQUIRE", "force");
    }
    let output =
        git.stdin(Stdio::null()).output().map_err(|error| format!("cannot run git: {error}"))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

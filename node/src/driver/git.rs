//! Running git, and finding where a path lies in its repository.

use std::{
    collections::HashMap,
    ffi::OsStr,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
    process::Stdio,
    sync::{LazyLock, Mutex},
    time::SystemTime,
};

use tabmesh_protocol::{Code, Error, Result, request::Checkout};
use tokio::process::Command;

use super::handle::lock;

/// git in one folder. It runs no hook, since the work tree may have come from a peer, and
/// ignores the variables of whoever happened to start the node.
pub struct Git {
    folder: PathBuf,
    env: Vec<(&'static str, PathBuf)>,
}

impl Git {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), env: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<PathBuf>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    /// What it printed, without the last line end.
    pub async fn run(&self, args: &[&(dyn AsRef<OsStr> + Sync)]) -> Result<String> {
        let mut git = Command::new("git");
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_"))
        {
            git.env_remove(name);
        }
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-C"])
            .arg(&self.folder);
        git.args(args.iter().map(|arg| arg.as_ref()))
            .envs(self.env.clone())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = git.output().await.map_err(|error| {
            Error::cannot("run git", error, "install it, and run `tabmesh restart`")
        })?;
        if !output.status.success() {
            let verb = args.first().map(|verb| verb.as_ref().to_string_lossy()).unwrap_or_default();
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(Error::cannot(
                format_args!("run `git {verb}`"),
                said.trim(),
                format!("it ran in {}", self.folder.display()),
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into())
    }
}

/// An absolute path without links or `..`, as far as it exists.
pub fn real(path: &Path) -> Option<PathBuf> {
    let mut real = PathBuf::new();
    for part in path.is_absolute().then(|| path.components())? {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
        real = real.canonicalize().unwrap_or(real);
    }
    Some(real)
}

/// The top of the work tree around `path`, which need not exist, and its place in that
/// repository.
pub async fn locate(path: &Path) -> Result<(PathBuf, Checkout)> {
    let outside = || {
        let hint = "a path means the same on every machine only within one; use a name instead";
        Error::new(Code::Invalid, format!("{} is not in a git repository", path.display()), hint)
    };
    let real = real(path).ok_or_else(outside)?;
    let top = real.ancestors().find(|folder| folder.join(".git").exists()).ok_or_else(outside)?;
    let folder = real.strip_prefix(top).map_err(|_| outside())?.into();
    Ok((top.into(), Checkout { root_commit: root_commit(top).await?, folder }))
}

/// Finding it walks the whole history, so it is kept for as long as the same `.git` is there.
async fn root_commit(top: &Path) -> Result<String> {
    type Clone = (PathBuf, Option<(u64, Option<SystemTime>)>);
    static KNOWN: LazyLock<Mutex<HashMap<Clone, String>>> = LazyLock::new(Mutex::default);
    let key =
        (top.to_owned(), top.join(".git").metadata().ok().map(|it| (it.ino(), it.created().ok())));
    if let Some(root) = lock(&KNOWN).get(&key) {
        return Ok(root.clone());
    }
    let (git, shown) = (Git::at(top), top.display());
    let nameless = |why, hint| {
        Error::new(
            Code::Invalid,
            format!("{shown} {why}, and a repository is known by its first commit"),
            hint,
        )
    };
    if git.run(&[&"rev-parse", &"--is-shallow-repository"]).await? == "true" {
        return Err(nameless("is a shallow clone", "run `git fetch --unshallow` there"));
    }
    let root = git.run(&[&"rev-list", &"--max-parents=0", &"--first-parent", &"HEAD", &"--"]).await;
    let root = root.map_err(|_| nameless("has no commit yet", "make one"))?;
    lock(&KNOWN).insert(key, root.clone());
    Ok(root)
}

//! Running one git command.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::PathBuf,
    process::Stdio,
};

use tabmesh_protocol::{Error, Result};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

use crate::group::{self, Kept};

/// No command of git's that tabmesh runs may need a later version.
pub const OLDEST: &str = "2.30";
/// The status with which git refuses an option.
const USAGE: i32 = 129;
const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    // Before 2.36, `core.fsmonitor=false` names a program.
    "core.fsmonitor=",
    "core.splitIndex=false",
    "core.quotePath=false",
    "submodule.recurse=false",
    "checkout.workers=0",
];
const IDENTITY: [&str; 4] =
    ["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"];

pub type Argument<'a> = &'a (dyn AsRef<OsStr> + Sync);

/// git in one folder. It runs no hook, since the work tree may have come from a peer, and
/// ignores the variables of whoever happened to start the node.
#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
    env: BTreeMap<String, Option<OsString>>,
    kept: Option<Kept>,
}

impl Git {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        let git = Self { folder: folder.into(), env: BTreeMap::new(), kept: None };
        // Nobody is there to give a password. A file that Git LFS cannot get stays a pointer.
        git.with("GIT_TERMINAL_PROMPT", "0").with("GIT_LFS_SKIP_DOWNLOAD_ERRORS", "1")
    }

    /// The same settings in another folder.
    pub fn moved_to(&self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self.clone() }
    }

    /// Keeps what git writes in until git has gone, even if its caller goes first.
    pub fn keeping(self, kept: Kept) -> Self {
        Self { kept: Some(std::sync::Arc::new((self.kept.clone(), kept))), ..self }
    }

    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), Some(value.into()));
        self
    }

    /// A partial clone then starts no program to fetch what it lacks.
    pub fn offline(self) -> Self {
        self.with("GIT_ALLOW_PROTOCOL", "none")
    }

    /// Has git find its settings, and so what to ignore and who commits, where it would for the caller.
    pub fn for_caller(mut self, caller_env: Option<&BTreeMap<String, String>>) -> Self {
        let Some(env) = caller_env else { return self };
        let configs = env.keys().map(String::as_str).filter(|name| name.starts_with("GIT_CONFIG_"));
        for name in configs.chain(["HOME", "XDG_CONFIG_HOME", "SSH_AUTH_SOCK"]).chain(IDENTITY) {
            self.env.insert(name.into(), env.get(name).map(Into::into));
        }
        self
    }

    pub fn by_tabmesh(self) -> Self {
        IDENTITY.iter().fold(self, |git, name| git.with(name, "tabmesh"))
    }

    /// Commits as the user, if git knows who that is.
    pub async fn by_somebody(self) -> Self {
        let is_known = self.succeeds(&[&"var", &"GIT_AUTHOR_IDENT"]).await
            && self.succeeds(&[&"var", &"GIT_COMMITTER_IDENT"]).await;
        if is_known { self } else { self.by_tabmesh() }
    }

    /// What it printed, without the last line end.
    pub async fn run(&self, args: &[Argument<'_>]) -> Result<String> {
        self.finish(args, self.spawn(args, Stdio::null())?).await.map(text)
    }

    pub async fn succeeds(&self, args: &[Argument<'_>]) -> bool {
        self.run(args).await.is_ok()
    }

    /// As [`Self::run`], with this on its standard input.
    pub async fn feed(&self, args: &[Argument<'_>], input: impl AsRef<[u8]>) -> Result<String> {
        self.finish(args, self.spawn_fed(args, input.as_ref().to_vec())?).await.map(text)
    }

    /// What it printed, for names of files that are given back to git.
    pub async fn bytes(&self, args: &[Argument<'_>]) -> Result<Vec<u8>> {
        self.finish(args, self.spawn(args, Stdio::null())?).await
    }

    pub fn spawn_fed(&self, args: &[Argument<'_>], input: Vec<u8>) -> Result<Child> {
        let mut child = self.spawn(args, Stdio::piped())?;
        if let Some(mut stdin) = child.stdin.take() {
            // If git stops reading, its status says why.
            tokio::spawn(async move { stdin.write_all(&input).await });
        }
        Ok(child)
    }

    pub fn spawn(&self, args: &[Argument<'_>], input: Stdio) -> Result<Child> {
        let mut git = Command::new("git");
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_"))
        {
            git.env_remove(name);
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => git.env(name, value),
                None => git.env_remove(name),
            };
        }
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).arg("-C").arg(&self.folder);
        git.args(args.iter().map(|arg| arg.as_ref()));
        group::spawn(git.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()))
            .map_err(missing)
    }

    /// Waits for a command that was spawned with `args`.
    pub async fn finish(&self, args: &[Argument<'_>], child: Child) -> Result<Vec<u8>> {
        let output = group::output(child, self.kept.clone()).await.map_err(missing)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let verb = args.first().map(|verb| verb.as_ref().to_string_lossy()).unwrap_or_default();
        let said = String::from_utf8_lossy(&output.stderr);
        let hint = match output.status.code() {
            Some(USAGE) => format!("the node needs git {OLDEST} or later on its PATH"),
            _ => format!("it ran in {}", self.folder.display()),
        };
        Err(Error::cannot(format_args!("run `git {verb}`"), said.trim(), hint))
    }
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim_end_matches('\n').into()
}

fn missing(cause: std::io::Error) -> Error {
    Error::cannot("run git", cause, "install it, and run `tabmesh restart`")
}

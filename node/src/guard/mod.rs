//! The git pre-commit hook that checks a commit against claims.

mod git;
mod sandboxed;

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self, Permissions},
    io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use tabmesh_protocol::{Code, Error, Result};

use self::git::git;
use crate::{path::real, storage::unusable};

/// Ends the one line that is tabmesh's.
const MARK: &str = " # tabmesh guard";
/// Added to the name of the hooks' folder, to give the one beside it in which an earlier hook is
/// kept.
const KEPT: &str = ".before-tabmesh";
const NEW: &str = "#!/bin/sh\n";
const CHAIN: &str = r#"kept="$(cd "$(dirname "$0")" && pwd -P).before-tabmesh/pre-commit"
[ ! -x "$kept" ] || exec "$kept" "$@"
"#;

pub struct Guard {
    top: PathBuf,
    pub hook: PathBuf,
}

fn is_shell(script: &str) -> bool {
    let words = script
        .lines()
        .next()
        .and_then(|first| first.strip_prefix("#!"))
        .unwrap_or_default()
        .split([' ', '/']);
    script.contains('\n')
        && words.into_iter().any(|word| ["sh", "bash", "dash", "zsh"].contains(&word))
}

impl Guard {
    pub fn around(folder: &Path) -> Result<Self> {
        let path = |args| {
            Ok::<_, Error>(PathBuf::from(OsStr::from_bytes(git(folder, args)?.trim_ascii_end())))
        };
        let hooks = folder.join(path(&["rev-parse", "--git-path", "hooks"])?);
        let hook = real(&hooks).unwrap_or(hooks).join("pre-commit");
        Ok(Self { top: path(&["rev-parse", "--show-toplevel"])?, hook })
    }

    /// What a commit would change. Both ends of a rename count, and what a merge only brings in
    /// does not. The first commit has nothing, since nothing can be claimed before it, and nor
    /// has one in a fetched copy.
    pub fn staged(&self) -> Result<Vec<PathBuf>> {
        if crate::git::is_fetched(&self.top) {
            return Ok(Vec::new());
        }
        let mut changed: Option<BTreeSet<String>> = None;
        for parent in ["HEAD", "MERGE_HEAD"] {
            if git(&self.top, &["rev-parse", "--verify", parent]).is_ok() {
                let names = git(
                    &self.top,
                    &[
                        "diff",
                        "--cached",
                        "--name-only",
                        "--no-renames",
                        "--no-relative",
                        "-z",
                        parent,
                        "--",
                    ],
                )?;
                let names = BTreeSet::from_iter(
                    String::from_utf8_lossy(&names).split_terminator('\0').map(Into::into),
                );
                changed = Some(changed.map_or(names.clone(), |changed| &changed & &names));
            }
        }
        Ok(changed.iter().flatten().map(|name| self.top.join(name)).collect())
    }

    /// The same name at the same depth, so that it still finds its work.
    fn kept(&self) -> PathBuf {
        let hooks = self.hook.parent().unwrap_or(&self.hook);
        let mut folder = hooks.canonicalize().unwrap_or(hooks.into()).into_os_string();
        folder.push(KEPT);
        Path::new(&folder).join("pre-commit")
    }

    /// A shell script gains a line, since hook managers find their work by the script's own name.
    /// Anything else is moved aside and run afterwards.
    pub fn install(&self, exe: &Path) -> Result<()> {
        let exe = exe.to_string_lossy();
        let exe = shell_words::quote(&exe);
        let line = format!("[ ! -x {exe} ] || {exe} guard check || exit{MARK}\n");
        if git(&self.top, &["ls-files", "--error-unmatch", &self.hook.to_string_lossy()]).is_ok() {
            let message = format!(
                "{} is tracked, so a change to it is for you to commit",
                self.hook.display()
            );
            return Err(Error::new(
                Code::Conflict,
                message,
                "add this line to it: \
                 ! command -v tabmesh >/dev/null || tabmesh guard check || exit",
            ));
        }
        self.uninstall()?;
        let install = || -> io::Result<()> {
            let is_live = self
                .hook
                .symlink_metadata()
                .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o100 != 0);
            if let Some(script) =
                fs::read_to_string(&self.hook).ok().filter(|script| is_live && is_shell(script))
            {
                return fs::write(&self.hook, script.replacen('\n', &format!("\n{line}"), 1));
            }
            let kept = self.kept();
            if self.hook.symlink_metadata().is_ok() {
                if kept.symlink_metadata().is_ok() {
                    return Err(io::Error::other(format!("{} is in the way", kept.display())));
                }
                kept.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::rename(&self.hook, kept)?;
            }
            self.hook.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(&self.hook, format!("{NEW}{line}{CHAIN}"))?;
            fs::set_permissions(&self.hook, Permissions::from_mode(0o755))
        };
        install().map_err(|error| unusable(&self.hook, error))
    }

    pub fn uninstall(&self) -> Result<()> {
        let Ok(script) = fs::read_to_string(&self.hook) else { return Ok(()) };
        let rest: String =
            script.split_inclusive('\n').filter(|line| !line.trim_end().ends_with(MARK)).collect();
        let kept = self.kept();
        let undone = match rest.strip_prefix(NEW) {
            _ if rest == script => Ok(()),
            Some(CHAIN) if kept.symlink_metadata().is_ok() => fs::rename(&kept, &self.hook)
                .and_then(|()| kept.parent().map_or(Ok(()), fs::remove_dir)),
            Some(CHAIN) => fs::remove_file(&self.hook),
            _ => fs::write(&self.hook, rest),
        };
        undone.map_err(|error| unusable(&self.hook, error))
    }
}

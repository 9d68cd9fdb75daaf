//! The git pre-commit hook that checks a commit against claims.

use std::{
    ffi::OsStr,
    fs::{self, Permissions},
    io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
};

use tabmesh_protocol::{Code, Error, Result};

use crate::storage::unusable;

/// Ends the one line that is tabmesh's.
const MARK: &str = " # tabmesh guard";
/// Where a hook goes that the line cannot be put into.
const KEPT: &str = "pre-commit.before-tabmesh";
const NEW: &str = "#!/bin/sh\n";
const CHAIN: &str = "[ ! -x \"$0.before-tabmesh\" ] || exec \"$0.before-tabmesh\" \"$@\"\n";

pub struct Guard {
    top: PathBuf,
    pub hook: PathBuf,
}

/// It runs in the caller's environment, in which git names the index that is being committed.
fn git(folder: &Path, args: &[&str]) -> Result<Vec<u8>> {
    let output = Command::new("git").args(args).current_dir(folder).output();
    let output = output.map_err(|error| Error::cannot("run git", error, "install it"))?;
    if !output.status.success() {
        return Err(Error::new(
            Code::Invalid,
            String::from_utf8_lossy(&output.stderr).trim(),
            "run this in a git work tree",
        ));
    }
    Ok(output.stdout)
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
        let hook = path(&["rev-parse", "--path-format=absolute", "--git-path", "hooks"])?
            .join("pre-commit");
        Ok(Self { top: path(&["rev-parse", "--show-toplevel"])?, hook })
    }

    /// Both ends of a rename count. The first commit has none, since nothing can be claimed
    /// before it.
    pub fn staged(&self) -> Result<Vec<PathBuf>> {
        if git(&self.top, &["rev-parse", "--verify", "HEAD"]).is_err() {
            return Ok(Vec::new());
        }
        let names = git(
            &self.top,
            &["diff", "--cached", "--name-only", "--no-renames", "--no-relative", "-z"],
        )?;
        let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| self.top.join(OsStr::from_bytes(name))).collect())
    }

    /// A shell script gains a line, since hook managers find their work by the script's own name.
    /// Anything else is kept under another name and run afterwards.
    pub fn install(&self, exe: &Path) -> Result<()> {
        let exe = exe.to_string_lossy();
        let exe = shell_words::quote(&exe);
        let line = format!("[ ! -x {exe} ] || {exe} guard check || exit{MARK}\n");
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
            let kept = self.hook.with_file_name(KEPT);
            if self.hook.symlink_metadata().is_ok() {
                if kept.symlink_metadata().is_ok() {
                    return Err(io::Error::other(format!("{KEPT} is in the way")));
                }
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
        let kept = self.hook.with_file_name(KEPT);
        let undone = match rest.strip_prefix(NEW) {
            _ if rest == script => Ok(()),
            Some(CHAIN) if kept.symlink_metadata().is_ok() => fs::rename(kept, &self.hook),
            Some(CHAIN) => fs::remove_file(&self.hook),
            _ => fs::write(&self.hook, rest),
        };
        undone.map_err(|error| unusable(&self.hook, error))
    }
}

//! Running git and the real verbs for the demo.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use serde::de::DeserializeOwned;
use tabmesh_protocol::{Error, Result};

use crate::daemon;

const HINT: &str = "the demo needs git on the PATH, and a writable TMPDIR";

pub fn verb(folder: &Path, args: &[&str]) -> Result<Command> {
    let mut verb = Command::new(daemon::exe()?);
    verb.args(args).current_dir(folder);
    Ok(verb)
}

/// What it printed, if it succeeded.
pub fn output(command: &mut Command) -> Result<String> {
    let what = format!("run {}", command.get_program().display());
    // The user's own settings could sign commits or run hooks.
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    let ran = command.stdin(Stdio::null()).output().map_err(|e| Error::cannot(&what, e, HINT))?;
    match ran.status.success() {
        true => Ok(String::from_utf8_lossy(&ran.stdout).into()),
        false => Err(Error::cannot(&what, String::from_utf8_lossy(&ran.stderr).trim(), HINT)),
    }
}

pub fn json<T: DeserializeOwned>(verb: &mut Command) -> Result<T> {
    serde_json::from_str(&output(verb.arg("--json"))?)
        .map_err(|e| Error::cannot("read a verb's answer", e, "run the demo again"))
}

//! Running a project's `setup` or `check`.

use std::{
    fmt,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    process::{ExitStatus, Stdio},
};

use tabmesh_protocol::{Error, Result};
use tokio::process::Command;

use super::environment::Variables;
use crate::group;

/// Bytes at the end of its output that are kept.
const TAIL: u64 = 8 << 10;

pub struct Failure {
    line: String,
    status: ExitStatus,
    output: String,
}

/// To follow "the check" or the like.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, status, output } = self;
        write!(f, "`{line}` failed ({status})")?;
        if output.is_empty() { Ok(()) } else { write!(f, ":\n{output}") }
    }
}

/// All that it has started ends if this is dropped.
pub async fn run(line: &str, folder: &Path, env: &Variables) -> Result<Option<Failure>> {
    let run = async {
        // With a pipe, a server that it leaves running would keep this waiting.
        let mut log = tempfile::tempfile()?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", line]).current_dir(folder).env_clear().envs(env).env("PWD", folder);
        // A caller inside a git hook has these, and they would lead back to its own work tree.
        ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"]
            .iter()
            .for_each(|name| _ = shell.env_remove(name));
        shell.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let status = group::output(group::spawn(&mut shell)?, None).await?.status;
        if status.success() {
            return Ok(None);
        }
        let (skipped, mut bytes) = (log.metadata()?.len().saturating_sub(TAIL), Vec::new());
        log.seek(SeekFrom::Start(skipped))?;
        log.take(TAIL).read_to_end(&mut bytes)?;
        let text =
            strip_ansi_escapes::strip_str(String::from_utf8_lossy(&bytes).replace('\t', "    "));
        let output = format!("{}{}", if skipped > 0 { "…" } else { "" }, text.trim_end());
        io::Result::Ok(Some(Failure { line: line.into(), status, output }))
    };
    run.await.map_err(|cause| {
        Error::cannot(
            format_args!("run `{line}` in {}", folder.display()),
            cause,
            "check that folder, and TMPDIR",
        )
    })
}

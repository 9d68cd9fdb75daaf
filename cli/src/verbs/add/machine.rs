//! The other machine, as commands over `ssh`.

use std::{
    io::{self, Read, Seek},
    process::{Output, Stdio},
    thread,
};

use serde::de::DeserializeOwned;
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
    low_level::emulate_default_handler,
};
use tabmesh_node::ssh::{self, FAILED, MARK, Sharing, Ssh};
use tabmesh_protocol::{Code, Error, Result};

use super::plan::Survey;
use crate::{failure::Report, progress};

/// Prints what [`Survey::read`] reads.
const SURVEY: &str = r#"
    echo "system=$(uname -s)"; echo "processor=$(uname -m)";
    busctl get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager
        KillUserProcesses 2>/dev/null | grep -q true && echo "ends-logins=yes";
    found=$(command -v tabmesh) || exit 0;
    echo "version=$(tabmesh --version)"; echo "status=$(tabmesh --json status 2>/dev/null)";
    echo "sha256=$({ sha256sum || shasum -a 256; } <"$found" 2>/dev/null)""#;
/// Sets `file` to the user's own copy, or else to where one goes.
const PLACE: &str = r#"
    file=$(command -v tabmesh);
    case $file in "$HOME"/*) ;; *) file=$HOME/.local/bin/tabmesh;; esac;"#;
/// With which a script says that the binary arrived whole, and does not run there.
const DOES_NOT_RUN: i32 = 86;
const SHORT: &str = "the copy arrived short, as when a start-up file of the shell reads its input";

/// All its commands share one connection, so a password is asked for once.
pub struct Machine<'a>(pub Ssh<'a>);

impl Machine<'_> {
    /// As on drop, for a person who presses Ctrl-C or closes the terminal.
    pub fn log_out_on_signal(&self) {
        let (home, login) = (self.0.home.clone(), self.0.login.clone());
        let Ok(mut signals) = Signals::new([SIGHUP, SIGINT, SIGTERM]) else { return };
        thread::spawn(move || {
            let signal = signals.forever().next()?;
            drop(Machine(Ssh { home: &home, login: &login }));
            emulate_default_handler(signal).ok()
        });
    }

    pub fn survey(&self) -> Result<Survey> {
        let script = format!(r#"{PLACE} echo "place=$file"; {SURVEY}"#);
        Ok(Survey::read(&self.succeed(self.run(&script, io::empty())?)?))
    }

    /// The old file stays until the new one has been seen to run. If it does not, this returns why.
    pub fn install(&self, binary: &[u8]) -> Result<Result<(), String>> {
        let length = binary.len() as u64;
        let script = format!(
            r#"{PLACE} new="$file.new$$";
            mkdir -p "$(dirname "$file")" && cat >"$new" && chmod 755 "$new" || {{ rm -f "$new"; exit 1; }};
            [ $(wc -c <"$new") -eq {length} ] || {{ rm -f "$new"; echo "{SHORT}" >&2; exit 1; }};
            "$new" --version || {{ rm -f "$new"; exit {DOES_NOT_RUN}; }};
            mv -f "$new" "$file""#
        );
        let bar = progress::bar(length, "{bytes}/{total_bytes}").with_message("copying");
        let output = self.run(&script, bar.wrap_read(binary))?;
        if output.status.code() == Some(DOES_NOT_RUN) {
            return Ok(Err(complaint(&output)));
        }
        self.succeed(output).map(|_| Ok(()))
    }

    /// So that logging out ends neither the node nor its agents.
    pub fn install_service(&self) -> Result<()> {
        let script = "loginctl enable-linger && tabmesh --json service install";
        self.succeed(self.run(script, io::empty())?).map(drop)
    }

    /// What a verb prints there. `input` is its standard input, which no list of processes shows.
    pub fn verb<T: DeserializeOwned>(&self, words: &str, input: &str) -> Result<T> {
        let output = self.run(&format!("exec tabmesh --json {words}"), input.as_bytes())?;
        serde_json::from_str(&self.succeed(output)?).map_err(|error| {
            let action = format!("read the answer of {}", self.0.login.destination);
            Error::cannot(action, error, "upgrade tabmesh on both")
        })
    }

    fn run(&self, script: &str, mut input: impl Read + Send) -> Result<Output> {
        let failed = |error| Error::cannot("run `ssh`", error, "install OpenSSH's client");
        let mut ssh = self.0.run(Sharing::Open, script);
        // A file, since the connection that stays open may keep a pipe from ever ending.
        let mut complaints = tempfile::tempfile().map_err(failed)?;
        ssh.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child =
            ssh.stderr(complaints.try_clone().map_err(failed)?).spawn().map_err(failed)?;
        let pipe = child.stdin.take();
        let mut output = thread::scope(|scope| {
            // If this fails, so does the script.
            scope.spawn(move || pipe.map(|mut pipe| io::copy(&mut input, &mut pipe)));
            child.wait_with_output().map_err(failed)
        })?;
        complaints.rewind().map_err(failed)?;
        complaints.read_to_end(&mut output.stderr).map_err(failed)?;
        Ok(output)
    }

    /// What the script printed, without what the shell did before it.
    fn succeed(&self, output: Output) -> Result<String> {
        let (there, printed) = (&self.0.login.destination, String::from_utf8_lossy(&output.stdout));
        let printed = printed.split_once(&format!("{MARK}\n")).map(|(_, printed)| printed);
        let said = String::from_utf8_lossy(&output.stderr);
        let report = said.lines().find_map(|line| serde_json::from_str::<Report>(line).ok());
        Err(match (output.status.code(), printed, report) {
            (Some(0), Some(printed), _) => return Ok(printed.into()),
            (_, _, Some(Report { error })) => Error::new(
                error.code,
                format!("on {there}: {error}"),
                format!("there, {}", error.hint),
            ),
            (Some(FAILED), ..) | (_, None, _) => Error::new(
                Code::Unreachable,
                format!("cannot run commands on {there}: {}", complaint(&output)),
                format!("make `ssh {there} sh -c true` work first; ~/.ssh/config applies to both"),
            ),
            _ => Error::new(
                Code::Failed,
                format!("on {there}: {}", complaint(&output)),
                "check the space and the rights in your home folder there, and run `add` again",
            ),
        })
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        // Otherwise it ends by itself when it has been idle for a while.
        let _ = self.0.stop_sharing().map(|mut ssh| ssh.output());
    }
}

fn complaint(output: &Output) -> String {
    ssh::complaint(&output.stderr).unwrap_or_else(|| output.status.to_string())
}

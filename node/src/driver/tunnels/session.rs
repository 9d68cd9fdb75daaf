//! One `ssh` process, whose far end is `tabmesh remote tunnel` and so the other node's socket.

use std::{io, process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process_group};
use tabmesh_protocol::{
    Client, Code, Envelope, Error,
    reply::Tunnelled,
    request::{self, Login},
};
use tabmesh_sync::NodeId;
use tabmesh_terminal::{platform, text::safe};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
    time::timeout,
};

use crate::{
    driver::jsonl,
    ssh::{self, FAILED, MARK, Sharing, Ssh},
};

/// In what it prints when the server was reached and will not do.
const REFUSALS: [&str; 4] = [
    "Permission denied (",
    "Host key verification failed",
    "Too many authentication failures",
    "Unable to negotiate",
];
const NEEDS_A_KEY: &str = "in a terminal opens a tunnel, but it comes back by itself only with a key \
                           that asks nothing, as after `ssh-copy-id` and `ssh-add`";
const REINSTALLS: &str = "installs and starts tabmesh there again";
/// The most that is read of a line, and kept of what `ssh` prints.
const MAX_TEXT: u64 = 16 << 10;
/// The far end prints empty lines while it waits for its node.
const SILENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub error: Error,
    /// It needs a person, where an outage may pass by itself.
    pub is_refusal: bool,
}

pub struct Session {
    pub input: ChildStdin,
    pub output: BufReader<ChildStdout>,
    /// If it shares the login of `add`, why it could not make one of its own.
    pub refused: Option<Error>,
    process: Process,
}

/// It ends when dropped, with any jump host's `ssh` that it has started.
struct Process {
    child: Child,
    group: Option<Pid>,
    complaints: JoinHandle<Vec<u8>>,
}

impl Session {
    /// Returns once it has logged in.
    pub async fn start(ssh: Ssh<'_>, sharing: Sharing) -> Result<Self, Failure> {
        match Self::log_in(&ssh, sharing).await {
            Err(Failure { error, is_refusal: true }) if ssh.is_sharing() => {
                Ok(Self { refused: Some(error), ..Self::log_in(&ssh, Sharing::Borrowed).await? })
            }
            outcome => outcome,
        }
    }

    async fn log_in(ssh: &Ssh<'_>, sharing: Sharing) -> Result<Self, Failure> {
        let mut session = Self::spawn(ssh, sharing).map_err(|error| Failure {
            error: Error::cannot("run `ssh`", error, "install OpenSSH's client"),
            is_refusal: true,
        })?;
        while let Some(line) = session.line().await {
            if line.trim_ascii() == MARK.as_bytes() {
                return Ok(session);
            }
        }
        Err(session.process.failure(ssh.login).await)
    }

    fn spawn(ssh: &Ssh, sharing: Sharing) -> io::Result<Self> {
        let mut command = Command::from(ssh.run(sharing, "exec tabmesh remote tunnel"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // With no terminal, there is nowhere to ask for a password.
        platform::lead_session(command.as_std_mut());
        platform::restore_descriptor_limit(command.as_std_mut());
        let mut child = command.kill_on_drop(true).spawn()?;
        let (Some(input), Some(output), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let complaints = tokio::spawn(async move {
            let mut kept = Vec::new();
            let _ = (&mut stderr).take(MAX_TEXT).read_to_end(&mut kept).await;
            let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
            kept
        });
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let process = Process { group, child, complaints };
        Ok(Self { input, output: BufReader::new(output), refused: None, process })
    }

    /// Has the node at the far end, which must be `there`, take it as a tunnel to `here`.
    pub async fn open(
        mut self,
        login: &Login,
        here: NodeId,
        there: NodeId,
    ) -> Result<Self, Failure> {
        let request = Envelope::new(request::Tunnel { peer: here.to_string() });
        // If `ssh` has ended, reading finds out why.
        let _ = jsonl::write(&mut self.input, &request).await;
        let reply = loop {
            match timeout(SILENCE, self.line()).await {
                Ok(Some(line)) if line.trim_ascii().is_empty() => {}
                Ok(Some(line)) => break Client::decode_reply::<Tunnelled>(&line),
                Ok(None) => return Err(self.process.failure(login).await),
                Err(_) => return Err(outage(login, "it has gone silent")),
            }
        };
        match reply {
            Ok(Tunnelled { node }) if node == there.to_string() => Ok(self),
            Ok(_) => Err(refusal(
                login,
                "another node runs there now",
                "adds that one, once you `remove` the old",
            )),
            Err(error) if matches!(error.code, Code::Usage | Code::Version | Code::Denied) => {
                Err(refusal(login, &error.message, REINSTALLS))
            }
            Err(error) => Err(outage(login, &error.message)),
        }
    }

    async fn line(&mut self) -> Option<Vec<u8>> {
        let mut line = Vec::new();
        let length = (&mut self.output).take(MAX_TEXT).read_until(b'\n', &mut line).await.ok()?;
        (length > 0).then_some(line)
    }
}

impl Process {
    async fn failure(&mut self, login: &Login) -> Failure {
        let status = timeout(SILENCE, self.child.wait()).await.ok().and_then(Result::ok);
        self.end();
        let said = timeout(SILENCE, &mut self.complaints).await.ok().and_then(Result::ok);
        let said = ssh::complaint(&said.unwrap_or_default()).unwrap_or("`ssh` has ended".into());
        match status.and_then(|status| status.code()) {
            Some(FAILED) if REFUSALS.iter().any(|refusal| said.contains(refusal)) => {
                refusal(login, &said, NEEDS_A_KEY)
            }
            None | Some(0 | FAILED) => outage(login, &said),
            Some(_) => refusal(login, &said, REINSTALLS),
        }
    }

    fn end(&mut self) {
        if let Some(group) = self.group.take() {
            // All of it may have ended already.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
        self.complaints.abort();
    }
}

pub fn outage(login: &Login, cause: &str) -> Failure {
    let hint = format!("it is tried again; check that `ssh {}` works", login.destination);
    Failure { error: error(login, cause, hint), is_refusal: false }
}

/// `fix` says what `add` does about it.
fn refusal(login: &Login, cause: &str, fix: &str) -> Failure {
    let hint = format!("`tabmesh add {}` {fix}", login.destination);
    Failure { error: error(login, cause, hint), is_refusal: true }
}

fn error(login: &Login, cause: &str, hint: String) -> Error {
    let cause = String::from_iter(cause.trim().trim_end_matches('.').chars().take(300));
    let message =
        format!("this node cannot open a tunnel to {}: {}", login.destination, safe(&cause));
    Error::new(Code::Unreachable, message, hint)
}

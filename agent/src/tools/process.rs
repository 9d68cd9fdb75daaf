//! The one way in which the agent starts a process.

use std::{
    io,
    path::Path,
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::Signal;
use tabmesh_terminal::platform::{lead_session, signal_session};
use tokio::{
    net::unix::pipe,
    process::{Child, ChildStdin},
};

/// Leaves a watcher in the session, which ends it once standard input closes, and then becomes the
/// command. That pipe closes however the agent ends, even by SIGKILL.
const WATCHED: &str = r#"exec 3<&0 </dev/null
( (trap '' TERM; read _ <&3; pkill -KILL -s 0; kill -s KILL 0) >/dev/null 2>&1 & )
exec "$@" 3<&-"#;
/// Between the request to end, on which git removes its lock files, and the kill.
const GRACE: Duration = Duration::from_secs(1);

/// A process and all that it starts, with no terminal. They end with it, or when this is dropped.
///
/// It is a session, since `timeout` and shells with job control make process groups of their own.
pub struct Group {
    leader: Child,
    /// The session, whose id the watcher keeps from being reused, and the watcher's pipe.
    session: Option<(u32, ChildStdin)>,
}

impl Group {
    /// With the pipe that has its standard output and error.
    pub fn spawn(words: &[&str], folder: &Path) -> io::Result<(Self, pipe::Receiver)> {
        let (output, to_output) = io::pipe()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHED, "sh"]).args(words).current_dir(folder).env("PWD", folder);
        command.envs([("TERM", "dumb"), ("GIT_TERMINAL_PROMPT", "0"), ("GIT_EDITOR", "true")]);
        command.stdin(Stdio::piped()).stdout(to_output.try_clone()?).stderr(to_output);
        lead_session(&mut command);
        let mut leader = tokio::process::Command::from(command).spawn()?;
        let session = leader.id().zip(leader.stdin.take());
        Ok((Self { leader, session }, pipe::Receiver::from_owned_fd(output.into())?))
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.leader.wait().await;
        self.session.take().into_iter().for_each(|(id, _pipe)| signal_session(id, Signal::KILL));
        status
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let Some((id, pipe)) = self.session.take() else { return };
        signal_session(id, Signal::TERM);
        tokio::spawn(async move {
            tokio::time::sleep(GRACE).await;
            signal_session(id, Signal::KILL);
            drop(pipe);
        });
    }
}

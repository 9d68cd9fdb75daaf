//! Runs a program in a process group that cannot outlive the host.
//!
//! The group's leader is a shell that reads a pipe from the host, and kills its group when that closes.
//! So the group also ends when the host is killed, and its id is not reused while the host may signal it.

use std::{
    io,
    os::fd::AsFd,
    process::{ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

const LEADER: &str = "trap '' HUP INT TERM; read -r line; kill -s KILL 0";
const LONGEST_OUTPUT: usize = 4 << 20;
const CHUNK: usize = 16 << 10;
/// The most that a pipe holds.
const PIPE: usize = 1 << 20;

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Output,
    pub stderr: Output,
}

#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub is_cut: bool,
}

struct Group {
    id: Pid,
    _leader: Child,
    /// Whether the members are left running.
    is_released: bool,
}

/// Returns when the program exits, even if a child of its own keeps its pipes. Dropping it kills the group.
pub async fn run(mut command: Command, input: &[u8], lingers: bool) -> io::Result<Finished> {
    let mut group = Group::new()?;
    command.process_group(group.id.as_raw_pid()).kill_on_drop(true);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (Some(mut stdin), Some(mut out), Some(mut err)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let (mut stdout, mut stderr) = (Output::default(), Output::default());
    let feed = async move {
        // A program need not read all its input.
        let _ = stdin.write_all(input).await;
    };
    let status = tokio::select! {
        status = child.wait() => status?,
        _ = async { tokio::join!(feed, stdout.follow(&mut out), stderr.follow(&mut err)) } => child.wait().await?,
    };
    stdout.finish(&out);
    stderr.finish(&err);
    group.is_released = lingers;
    Ok(Finished { status, stdout, stderr })
}

impl Output {
    async fn follow(&mut self, pipe: &mut (impl AsyncRead + Unpin)) {
        let mut chunk = vec![0; CHUNK];
        while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
            self.keep(&chunk[..length]);
        }
    }

    /// Takes what is still in the pipe, which does not block.
    fn finish(&mut self, pipe: impl AsFd) {
        let (mut chunk, mut taken) = (vec![0; CHUNK], 0);
        while taken < PIPE
            && let Ok(length @ 1..) = rustix::io::read(&pipe, &mut chunk[..])
        {
            self.keep(&chunk[..length]);
            taken += length;
        }
    }

    fn keep(&mut self, chunk: &[u8]) {
        let room = LONGEST_OUTPUT - self.bytes.len();
        self.is_cut |= chunk.len() > room;
        self.bytes.extend(&chunk[..chunk.len().min(room)]);
    }
}

impl Group {
    fn new() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", LEADER]).env_clear().process_group(0);
        let leader =
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { id: id.ok_or(io::ErrorKind::NotFound)?, _leader: leader, is_released: false })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let kill = if self.is_released { kill_process } else { kill_process_group };
        // It fails only if they have all gone.
        let _ = kill(self.id, Signal::KILL);
    }
}

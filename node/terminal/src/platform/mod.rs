//! What differs between Linux and macOS, and the crate's only `unsafe`.

#![allow(unsafe_code)]

mod account;
mod descriptors;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;
mod terminal;

use std::{
    ffi::CString,
    io,
    os::{fd::BorrowedFd, unix::net::UnixStream},
    path::Path,
    time::Duration,
};

pub use account::{Account, account};
pub use descriptors::{raise_descriptor_limit, restore_descriptor_limit};
use signal_hook::iterator::{backend::SignalDelivery, exfiltrator::SignalOnly};
pub(crate) use system::{Probe, discard_overflow, keeps_input, peer, pids, process, wait};
pub use system::{arguments, environment, watch};
pub(crate) use terminal::members;
pub use terminal::{Terminal, lead_session, signal_session};

/// The parent of a living process.
pub fn parent(pid: u32) -> Option<u32> {
    process(pid).map(|process| process.parent)
}

/// Whether any process that this user can see has its current folder under this one.
pub fn is_anyone_in(folder: &Path) -> bool {
    pids().into_iter().filter_map(system::folder).any(|its| its.starts_with(folder))
}

/// Tells a living process from any other that has had or will have its pid.
pub fn image(pid: u32) -> Option<[u64; 3]> {
    process(pid).map(|process| process.image)
}

/// A living process, as the kernel describes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Process {
    pub pid: u32,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    pub stopped: bool,
    /// Differs after an exec, and for a later process with the same pid.
    pub image: [u64; 3],
}

/// The process at the other end of a socket.
pub(crate) struct Peer {
    pub pid: u32,
    pub uid: u32,
}

/// One descriptor to [`wait`] for.
pub(crate) struct Interest<'a> {
    pub fd: BorrowedFd<'a>,
    pub read: bool,
    pub write: bool,
}

impl<'a> Interest<'a> {
    pub fn read(fd: BorrowedFd<'a>) -> Self {
        Self { fd, read: true, write: false }
    }
}

pub(crate) fn is_readable(fd: BorrowedFd) -> bool {
    wait(&[Interest::read(fd)], Some(Duration::ZERO)).is_ok_and(|readable| readable[0])
}

/// Signals, as a descriptor that turns readable.
pub(crate) type Signals = SignalDelivery<UnixStream, SignalOnly>;

pub(crate) fn signals(numbers: &[i32]) -> io::Result<Signals> {
    let (read, write) = UnixStream::pair()?;
    SignalDelivery::with_pipe(read, write, SignalOnly, numbers)
}

/// A named pipe for its owner alone. rustix has none on macOS.
pub fn make_fifo(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: the path is a string that outlives the call.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        io::{BufRead, BufReader},
        process::{Command, Stdio},
    };

    #[test]
    fn a_process_stays_itself_when_an_upgrade_replaces_its_file() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("agent");
        // Not from this process, whose other tests' children could hold the file open for writing.
        assert!(Command::new("cp").arg("/bin/bash").arg(&file).status().unwrap().success());
        let mut agent = Command::new(&file);
        agent.args(["-c", "echo up; read -r line"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut agent = agent.spawn().unwrap();
        BufReader::new(agent.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let before = super::image(agent.id());
        fs::remove_file(&file).and_then(|()| fs::write(&file, "new")).unwrap();
        assert!(before.is_some() && super::image(agent.id()) == before);
        agent.wait().unwrap();
    }
}

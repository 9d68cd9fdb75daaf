//! What differs between Linux and macOS, and the crate's only `unsafe`.

#![allow(unsafe_code)]

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::{
    io,
    os::{
        fd::BorrowedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::Command,
    time::Duration,
};

use signal_hook::iterator::{backend::SignalDelivery, exfiltrator::SignalOnly};
pub use system::watch;
pub(crate) use system::{Probe, arguments, discard_overflow, peer, pids, process, wait};

/// The parent of a living process.
pub fn parent(pid: u32) -> Option<u32> {
    process(pid).map(|process| process.parent)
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

/// Starts the command in a new session, which its standard input controls.
///
/// portable-pty's own spawn closes the pipe that reports a failed exec, so it cannot say why
/// a program did not start.
pub(crate) fn lead_session(command: &mut Command) {
    let in_child = || {
        // Whoever started the node may have ignored these, and that is inherited.
        for signal in [libc::SIGQUIT, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU] {
            // SAFETY: the default disposition runs none of this program's code.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: the closure makes only async-signal-safe system calls and does not allocate.
    unsafe { command.pre_exec(in_child) };
}

/// A descriptor of our own for the master, which portable-pty gives only as a number.
pub(crate) fn master_file(master: &dyn portable_pty::MasterPty) -> io::Result<std::fs::File> {
    let raw = master.as_raw_fd().ok_or(io::ErrorKind::Unsupported)?;
    // SAFETY: `master` owns the descriptor and outlives this borrow.
    Ok(unsafe { BorrowedFd::borrow_raw(raw) }.try_clone_to_owned()?.into())
}

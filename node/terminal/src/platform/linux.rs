use std::{
    fs::{self, File},
    io,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::{fs::FileExt, net::UnixStream},
    },
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{Pid, PidfdFlags, pidfd_open},
    termios::{QueueSelector, tcflush},
};

use super::{Interest, Peer, Process};

/// A way to look at one process again and again. Opening its file costs more than reading it.
pub struct Probe {
    pid: u32,
    stat: File,
}

impl Probe {
    pub fn open(pid: u32) -> Option<Self> {
        Some(Self { pid, stat: File::open(format!("/proc/{pid}/stat")).ok()? })
    }

    pub fn look(&self) -> Option<Process> {
        // Room for the fields that are wanted, at their longest.
        let mut stat = [0; 1024];
        let length = self.stat.read_at(&mut stat, 0).ok()?;
        // The name before it may hold anything, so count from the last parenthesis.
        let after_name = stat[..length].rsplit(|&byte| byte == b')').next()?;
        let fields: Vec<_> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3).copied();
        let id = |number| field(number)?.parse().ok();
        let wide = |number| field(number)?.parse().ok();
        let state = field(3).filter(|state| !matches!(*state, "Z" | "X"))?;
        Some(Process {
            pid: self.pid,
            parent: id(4)?,
            group: id(5)?,
            session: id(6)?,
            stopped: state == "T",
            // When it started, and where its code and its stack begin.
            image: [wide(22)?, wide(26)?, wide(28)?],
        })
    }
}

pub fn process(pid: u32) -> Option<Process> {
    Probe::open(pid)?.look()
}

pub fn arguments(pid: u32) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect()
}

/// What the process's program was started with, as `env -0` would print it.
pub fn environment(pid: u32) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()
}

pub fn pids() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// A descriptor that turns readable when the process exits.
pub fn watch(pid: u32) -> Option<OwnedFd> {
    pidfd_open(Pid::from_raw(pid.try_into().ok()?)?, PidfdFlags::empty()).ok()
}

pub fn peer(stream: &UnixStream) -> io::Result<Peer> {
    let peer = rustix::net::sockopt::socket_peercred(stream)?;
    Ok(Peer { pid: peer.pid.as_raw_pid().unsigned_abs(), uid: peer.uid.as_raw() })
}

/// Whether the terminal of this session still holds its unread input. Here it does for as long
/// as it is open.
pub fn keeps_input(_session: u32) -> bool {
    true
}

/// Drops the input that did not fit in the slave's 4 KiB, which flushing the slave leaves.
pub fn discard_overflow(master: BorrowedFd) -> io::Result<()> {
    Ok(tcflush(master, QueueSelector::OFlush)?)
}

/// Sleeps until a descriptor is ready, a signal comes or the time is up, and says which
/// descriptors can be read or have closed.
pub fn wait(interests: &[Interest], timeout: Option<Duration>) -> io::Result<Vec<bool>> {
    let mut fds = Vec::from_iter(interests.iter().map(|interest| {
        let mut flags = PollFlags::empty();
        flags.set(PollFlags::IN, interest.read);
        flags.set(PollFlags::OUT, interest.write);
        PollFd::from_borrowed_fd(interest.fd, flags)
    }));
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    match poll(&mut fds, timeout.as_ref()) {
        Ok(_) | Err(Errno::INTR) => {
            Ok(fds.iter().map(|fd| fd.revents().intersects(!PollFlags::OUT)).collect())
        }
        Err(error) => Err(error.into()),
    }
}

pub fn folder(pid: u32) -> Option<std::path::PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

use std::{
    hash::{DefaultHasher, Hasher},
    io, mem,
    os::{
        fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    ptr,
    time::Duration,
};

use libc::c_int;

use super::{Interest, Peer, Process};

/// A way to look at one process again and again.
pub struct Probe(u32);

impl Probe {
    pub fn open(pid: u32) -> Option<Self> {
        Some(Self(pid))
    }

    pub fn look(&self) -> Option<Process> {
        process(self.0)
    }
}

pub fn process(pid: u32) -> Option<Process> {
    let raw = c_int::try_from(pid).ok()?;
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: the structure is plain integers, and is as long as the call is told.
    let (info, filled, session) = unsafe {
        let mut info: libc::proc_bsdinfo = mem::zeroed();
        let filled =
            libc::proc_pidinfo(raw, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size);
        (info, filled, libc::getsid(raw))
    };
    if filled != size || info.pbi_status == libc::SZOMB {
        return None;
    }
    // The kernel copies this name at each exec. The file's path would not do, since it is lost
    // when an upgrade replaces the file. An exec of the same name is left to `watch`.
    let mut executable = DefaultHasher::new();
    info.pbi_comm.iter().take_while(|&&c| c != 0).for_each(|&c| executable.write_u8(c as u8));
    Some(Process {
        pid,
        parent: info.pbi_ppid,
        group: info.pbi_pgid,
        session: session.try_into().ok()?,
        stopped: info.pbi_status == libc::SSTOP,
        image: [info.pbi_start_tvsec, info.pbi_start_tvusec, executable.finish()],
    })
}

pub fn arguments(pid: u32) -> Vec<String> {
    let (count, strings) = start_strings(pid).unwrap_or_default();
    strings.iter().take(count).map(|it| String::from_utf8_lossy(it).into_owned()).collect()
}

/// What the process's program was started with, as `env -0` would print it. The system hides
/// that of its own programs.
pub fn environment(pid: u32) -> Vec<u8> {
    let (count, strings) = start_strings(pid).unwrap_or_default();
    let variables = strings.into_iter().skip(count).take_while(|it| !it.is_empty());
    variables.flat_map(|variable| variable.into_iter().chain([0])).collect()
}

/// The number of arguments, and the arguments followed by the environment.
fn start_strings(pid: u32) -> Option<(usize, Vec<Vec<u8>>)> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    let mut query = |buffer: *mut u8, length: &mut usize| {
        // SAFETY: `buffer` is null, which asks for the length, or has `length` bytes.
        unsafe {
            libc::sysctl(name.as_mut_ptr(), 3, buffer.cast(), length, ptr::null_mut(), 0) == 0
        }
    };
    let mut length = 0;
    query(ptr::null_mut(), &mut length);
    let mut buffer = vec![0u8; length];
    if length == 0 || !query(buffer.as_mut_ptr(), &mut length) {
        return None;
    }
    buffer.truncate(length);
    // The count, the executable's path, padding, the arguments, the environment.
    let (count, strings) = buffer.split_first_chunk::<4>()?;
    let strings = strings.split(|&byte| byte == 0).skip(1).skip_while(|string| string.is_empty());
    Some((u32::from_ne_bytes(*count) as usize, strings.map(Vec::from).collect()))
}

pub fn pids() -> Vec<u32> {
    // Every pid is below 100,000.
    let mut pids = vec![0u32; 100_000];
    let bytes = size_of_val(pids.as_slice()) as c_int;
    // SAFETY: the buffer is as long as the call is told.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), bytes) };
    pids.truncate(count.try_into().unwrap_or(0));
    pids
}

/// A descriptor that turns readable when the process exits or execs.
pub fn watch(pid: u32) -> Option<OwnedFd> {
    let change = libc::kevent {
        ident: pid as usize,
        filter: libc::EVFILT_PROC,
        flags: libc::EV_ADD,
        fflags: libc::NOTE_EXIT | libc::NOTE_EXEC,
        data: 0,
        udata: ptr::null_mut(),
    };
    // SAFETY: a new descriptor has no other owner; one change goes in and no event comes out.
    unsafe {
        let raw = libc::kqueue();
        let queue = (raw >= 0).then(|| OwnedFd::from_raw_fd(raw))?;
        (libc::kevent(raw, &change, 1, ptr::null_mut(), 0, ptr::null()) == 0).then_some(queue)
    }
}

pub fn peer(stream: &UnixStream) -> io::Result<Peer> {
    let fd = stream.as_raw_fd();
    let (mut uid, mut gid, mut pid) = (0, 0, 0u32);
    let mut length = size_of::<u32>() as libc::socklen_t;
    // SAFETY: each pointer is to a live integer of the size that the call writes.
    let known = unsafe {
        let pid = (&raw mut pid).cast();
        libc::getpeereid(fd, &mut uid, &mut gid) == 0
            && libc::getsockopt(fd, libc::SOL_LOCAL, libc::LOCAL_PEERPID, pid, &mut length) == 0
    };
    if known { Ok(Peer { pid, uid }) } else { Err(io::Error::last_os_error()) }
}

/// Whether the terminal of this session still holds its unread input, which the system drops
/// as the leader exits.
pub fn keeps_input(session: u32) -> bool {
    process(session).is_some()
}

/// The master keeps no input of its own: what does not fit in the slave is refused.
pub fn discard_overflow(_master: BorrowedFd) -> io::Result<()> {
    Ok(())
}

/// Sleeps until a descriptor is ready, a signal comes or the time is up, and says which
/// descriptors can be read or have closed. It selects, as `poll` does not support devices.
pub fn wait(interests: &[Interest], timeout: Option<Duration>) -> io::Result<Vec<bool>> {
    let count = interests.iter().map(|interest| interest.fd.as_raw_fd() + 1).max().unwrap_or(0);
    if count as usize > libc::FD_SETSIZE {
        return Err(io::Error::from_raw_os_error(libc::EMFILE));
    }
    let mut timeout = timeout.map(|timeout| libc::timeval {
        tv_sec: timeout.as_secs() as libc::time_t,
        tv_usec: timeout.subsec_micros() as libc::suseconds_t,
    });
    let timeout = timeout.as_mut().map_or(ptr::null_mut(), ptr::from_mut);
    // SAFETY: a zeroed set is empty, and every descriptor is open and fits in one.
    unsafe {
        let (mut read, mut write): (libc::fd_set, libc::fd_set) = (mem::zeroed(), mem::zeroed());
        for interest in interests {
            if interest.read {
                libc::FD_SET(interest.fd.as_raw_fd(), &mut read);
            }
            if interest.write {
                libc::FD_SET(interest.fd.as_raw_fd(), &mut write);
            }
        }
        if libc::select(count, &mut read, &mut write, ptr::null_mut(), timeout) < 0 {
            let error = io::Error::last_os_error();
            let interrupted = error.kind() == io::ErrorKind::Interrupted;
            return if interrupted { Ok(vec![false; interests.len()]) } else { Err(error) };
        }
        Ok(interests.iter().map(|it| libc::FD_ISSET(it.fd.as_raw_fd(), &read)).collect())
    }
}

/// The folder that the process was started in, as its shell noted that.
pub fn folder(pid: u32) -> Option<std::path::PathBuf> {
    let variables = environment(pid);
    let noted = variables.split(|&byte| byte == 0).find_map(|it| it.strip_prefix(b"PWD="))?;
    Some(String::from_utf8_lossy(noted).into_owned().into())
}

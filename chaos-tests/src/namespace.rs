//! A machine made of Linux namespaces: its own network, processes, mounts and host name.
//!
//! The namespaces have no names, so runs never collide. Their first process reads a pipe from
//! this one. However this process ends, the pipe closes, and the kernel ends all that ran in
//! them and removes their devices and mounts.

use std::{
    io::{self, Read},
    panic,
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
};

/// The shell stays as the first process, to reap orphans. No name server is in reach.
const BOOT: &str = r#"set -e
    hostname "$0"
    mount -t sysfs sysfs /sys
    [ ! -e /etc/resolv.conf ] || mount --bind /dev/null /etc/resolv.conf
    ip link set lo up
    echo
    cat
    exit"#;

pub(crate) struct Namespace {
    holder: Child,
}

impl Namespace {
    pub fn new(host_name: &str) -> Arc<Self> {
        let mut holder = Command::new("unshare")
            .args(["--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"])
            .args(["sh", "-c", BOOT, host_name])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("`unshare`, from util-linux");
        let booted = holder.stdout.take().expect("a pipe").read_exact(&mut [0]);
        booted.expect("new namespaces, which need Linux, root and iproute2");
        Arc::new(Self { holder })
    }

    /// Runs `work` on a thread whose sockets, files and children are this machine's. That
    /// thread can start no other.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let inside = || {
            move_this_thread(self.holder.id()).expect("entry to the namespaces");
            work()
        };
        thread::scope(|scope| {
            scope.spawn(inside).join().unwrap_or_else(|e| panic::resume_unwind(e))
        })
    }

    #[track_caller]
    pub fn sh(&self, script: &str) {
        let output = self.enter(|| Command::new("sh").args(["-ec", script]).output()).expect("sh");
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }

    pub fn spawn(self: &Arc<Self>, command: &mut Command) -> Process {
        let child = self.enter(|| command.spawn()).unwrap_or_else(|e| panic!("{command:?}: {e}"));
        Process { child, _machine: Some(self.clone()) }
    }

    /// Joins a new device here to a new device there.
    pub fn cable(&self, device: &str, other: &Self, other_device: &str) {
        let (here, there) = (self.holder.id(), other.holder.id());
        let arguments = format!(
            "link add {device} netns {here} type veth peer name {other_device} netns {there}"
        );
        let status = Command::new("ip").args(arguments.split(' ')).status().expect("iproute2");
        assert!(status.success(), "ip {arguments}");
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // Waiting closes the pipe.
        let _ = self.holder.wait();
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn move_this_thread(holder: u32) -> io::Result<()> {
    use std::{fs::File, os::fd::AsRawFd};

    let checked = |result| if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    // SAFETY: this gives the thread a root and a working folder of its own, which entering a
    // mount namespace requires. Memory and descriptors stay shared.
    checked(unsafe { libc::unshare(libc::CLONE_FS) })?;
    // Mounts come last, since they replace /proc.
    for kind in ["net", "uts", "pid_for_children", "mnt"] {
        let namespace = File::open(format!("/proc/{holder}/ns/{kind}"))?;
        // SAFETY: the descriptor is open, and the call affects this thread alone.
        checked(unsafe { libc::setns(namespace.as_raw_fd(), 0) })?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn move_this_thread(_holder: u32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A program that runs until it is dropped.
pub struct Process {
    pub child: Child,
    /// A namespace cannot end before its children here have been reaped.
    _machine: Option<Arc<Namespace>>,
}

impl From<Child> for Process {
    fn from(child: Child) -> Self {
        Self { child, _machine: None }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

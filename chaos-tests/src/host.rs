//! One machine: a user with an empty home, and the programs that they run.

use std::{
    env,
    ffi::{OsStr, OsString},
    fmt, fs,
    net::{SocketAddr, TcpStream},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    thread,
};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tabmesh_protocol::{Error, Home};
use tempfile::TempDir;

use crate::{Link, Process, namespace::Namespace, tabmesh, until_true};

/// Lines of the node's log that a failing test shows.
const LOG_TAIL: usize = 40;

pub struct Host {
    pub name: String,
    /// Absent on loopback. Ends before the folder is removed.
    machine: Option<(Arc<Namespace>, Link)>,
    home: Home,
    folder: TempDir,
    binary: PathBuf,
}

impl Host {
    pub(crate) fn new(name: &str, machine: Option<(Arc<Namespace>, Link)>) -> Self {
        let folder = tempfile::Builder::new().prefix("tabmesh-").tempdir().expect("a folder");
        for inner in ["tmp", "user", "disk"] {
            fs::create_dir(folder.path().join(inner)).expect("a folder");
        }
        let home = Home::at(folder.path().join("disk/tabmesh"));
        Self { name: name.into(), machine, home, folder, binary: tabmesh() }
    }

    /// A running node on this machine's loopback, for what needs no network fault.
    pub fn loopback(name: &str) -> Self {
        Self::loopback_in(name, "tabmesh")
    }

    /// As [`Self::loopback`], with the node's home in a folder of this name.
    pub fn loopback_in(name: &str, home: &str) -> Self {
        let mut host = Self::new(name, None);
        host.home = Home::at(host.path("disk").join(home));
        host.ok(&["up", "--name", name, "--bind", "127.0.0.1:0"]);
        host
    }

    /// Has its verbs run another build of tabmesh.
    pub fn with_binary(mut self, binary: &Path) -> Self {
        self.binary = binary.into();
        self
    }

    #[track_caller]
    pub fn link(&self) -> &Link {
        &self.machine.as_ref().expect("a host on a LAN").1
    }

    /// Waits for the IPv6 address that a new link gives itself after a second or two. Chromium
    /// fails the requests that are under way when an address appears.
    pub fn await_addresses(&self) {
        let look = "[ ! -e /proc/net/if_inet6 ] || ip -6 address show eth0 -tentative | grep inet6";
        let is_settled = || self.output(self.program("sh").args(["-c", look])).status == Some(0);
        until_true("an IPv6 address", || self.machine.is_none() || is_settled());
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// A path for the test's own files. `user` is the user's home, where programs start.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs `work` with this host's network, files and processes. It may start no thread.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.machine {
            Some((machine, _)) => machine.enter(work),
            None => work(),
        }
    }

    pub(crate) fn machine(&self) -> Option<Arc<Namespace>> {
        self.machine.as_ref().map(|(machine, _)| machine.clone())
    }

    /// A program with this host's environment, and nothing of the caller's but its `PATH`.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let fixed = [("SHELL", "/bin/sh"), ("TERM", "xterm-256color"), ("LANG", "C.UTF-8")];
        let kept = |name| env::var_os(name).map(|value: OsString| (name, value));
        command.env_clear().envs(fixed).envs(["PATH", "TABMESH_LOG"].into_iter().filter_map(kept));
        command.env("HOME", self.path("user")).env("TMPDIR", self.path("tmp"));
        command.env(Home::VARIABLE, self.home.path());
        command.current_dir(self.path("user")).stdin(Stdio::null());
        command
    }

    pub fn verb(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(args);
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Process {
        match &self.machine {
            Some((machine, _)) => machine.spawn(command),
            None => command.spawn().unwrap_or_else(|e| panic!("{command:?}: {e}")).into(),
        }
    }

    /// Starts a server, and waits until it listens.
    pub fn serve(&self, command: &mut Command, address: SocketAddr) -> Process {
        let mut server = self.spawn(command.stdout(Stdio::null()));
        until_true(&format!("a server at {address}"), || {
            assert!(matches!(server.child.try_wait(), Ok(None)), "{command:?} has ended");
            self.enter(|| TcpStream::connect(address).is_ok())
        });
        server
    }

    pub fn output(&self, command: &mut Command) -> Output {
        let output = self.enter(|| command.output()).unwrap_or_else(|e| panic!("{command:?}: {e}"));
        let words: Vec<_> = command.get_args().map(OsStr::to_string_lossy).collect();
        Output {
            command: format!("{}$ {}", self.name, words.join(" ")),
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.output(self.program("sh").args(["-ec", script])).ok()
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.output(&mut self.verb(args))
    }

    /// What a verb prints. It must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).ok()
    }

    #[track_caller]
    pub fn try_json<T: DeserializeOwned>(&self, args: &[&str]) -> Result<T, Error> {
        let Output { stdout, stderr, .. } = self.run(&[&["--json"], args].concat());
        read_json(&(stdout + &stderr))
    }

    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self, args: &[&str]) -> T {
        match self.try_json(args) {
            Ok(answer) => answer,
            Err(error) => panic!("{}$ {}: {error:?}", self.name, args.join(" ")),
        }
    }

    /// The error with which a verb fails.
    #[track_caller]
    pub fn refusal(&self, args: &[&str]) -> Error {
        self.try_json::<Value>(args).expect_err("a refusal")
    }

    /// Gives the node a disk of its own. Call this before the node first runs.
    pub fn mount_small_disk(&self, mebibytes: u32) {
        assert!(self.machine.is_some(), "only a host on a LAN has mounts of its own");
        self.sh(&format!("mount -t tmpfs -o size={mebibytes}m small ../disk"));
    }

    pub fn fill_disk(&self) {
        self.sh("mountpoint -q ../disk; ! cat /dev/zero >> ../disk/filler");
    }

    pub fn free_disk(&self) {
        self.sh("rm -f ../disk/filler");
    }

    /// What the node has logged since its log last rotated, and then any panic.
    pub fn log(&self) -> String {
        let read = |name| fs::read_to_string(self.home.logs().join(name)).unwrap_or_default();
        self.enter(|| read("node.log") + &read("stderr.log"))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = self.log();
            let skipped = log.lines().count().saturating_sub(LOG_TAIL);
            log.lines().skip(skipped).for_each(|line| eprintln!("{}: {line}", self.name));
        }
        if self.machine.is_none() {
            self.run(&["down", "--all"]);
        }
    }
}

/// The value or the error in what a verb printed with `--json`, among any notes.
#[track_caller]
pub(crate) fn read_json<T: DeserializeOwned>(printed: &str) -> Result<T, Error> {
    let value = printed.lines().find_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut value = value.unwrap_or_default();
    let read = match value.get_mut("error").filter(|error| error.is_object()) {
        Some(error) => serde_json::from_value(error.take()).map(Err),
        None => serde_json::from_value(value).map(Ok),
    };
    match read {
        Ok(answer) => answer,
        Err(error) => panic!("{error} in {printed:?}"),
    }
}

pub struct Output {
    command: String,
    /// Absent if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{self}");
        self.stdout
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}{}", self.command, self.stdout, self.stderr)
    }
}

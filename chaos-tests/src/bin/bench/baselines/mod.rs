//! What tabmesh is compared with. Each runs on a host of the rig, so with an empty home and no
//! way out of the LAN, and is set up to be as fast as it can.

pub mod agorahub;
pub mod floor;
pub mod hcom;
pub mod ssh;
pub mod tmux;

use std::{
    env,
    path::{self, PathBuf},
    process::Command,
};

use tabmesh_chaos_tests::{Host, Process};

/// Names the virtual environment of the programs from PyPI.
const VARIABLE: &str = "TABMESH_BASELINES";

#[derive(Clone, Copy)]
pub enum Program {
    Debian(&'static str),
    PyPi(&'static str),
}

pub const TRUE: Program = Program::Debian("true");

impl Program {
    /// The whole path, so that no search for it is timed.
    pub fn find(self) -> Result<PathBuf, String> {
        let (name, folders, place) = match self {
            Self::Debian(name) => {
                let path = env::var_os("PATH").unwrap_or_default();
                let folders = Vec::from_iter(env::split_paths(&path).chain(["/usr/sbin".into()]));
                (name, folders, "PATH".into())
            }
            Self::PyPi(name) => {
                let beside =
                    || env::current_exe().ok()?.ancestors().nth(2).map(|it| it.join("baselines"));
                let folder = env::var_os(VARIABLE).map(PathBuf::from).or_else(beside);
                let folder = folder.unwrap_or_default();
                (
                    name,
                    vec![folder.join("bin")],
                    format!("{} (or set {VARIABLE})", folder.display()),
                )
            }
        };
        let found = folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
        found.and_then(|path| path::absolute(path).ok()).ok_or_else(|| {
            format!("there is no `{name}` in {place}\nhint: run `chaos-tests/install-baselines`")
        })
    }

    pub fn path(self) -> PathBuf {
        self.find().unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn on(self, host: &Host, args: &[&str]) -> Command {
        let mut command = host.program(self.path());
        command.args(args);
        command
    }
}

/// The id that a process has on its own host.
fn inner_pid(process: &Process) -> u32 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.child.id()));
    let status = status.expect("a running process");
    let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
    ids.and_then(|ids| ids.split_whitespace().last()?.parse().ok()).expect("a process id")
}

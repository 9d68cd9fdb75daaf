//! What both forms of the demo start from: two joined nodes, and a repository on the laptop.

use std::path::{Path, PathBuf};

use tabmesh_protocol::{
    Result,
    reply::Status,
    request::{Invite, Join},
};

use super::{agent::PART_VARIABLE, host::Host, program, project};
use crate::daemon;

/// The options of `run` that give an agent a work tree on the desk.
pub const ON_DESK: &[&str] = &["--on", "desk", "--worktree"];

pub struct Mesh {
    pub desk: Host,
    pub laptop: Host,
    pub repository: PathBuf,
    /// The laptop's, as it joined.
    pub joined: Status,
}

impl Mesh {
    pub fn start(folder: &Path) -> Result<Self> {
        let repository = folder.join("courier");
        project::create(&repository)?;
        let (desk, laptop) = (Host::start(folder, "desk")?, Host::start(folder, "laptop")?);
        let ticket = desk.call(Invite { mine: true, expires: None, accept: false })?.ticket;
        let joined = laptop.call(Join { ticket, mine: true, accept: false })?;
        let mesh = Self { desk, laptop, repository, joined };
        mesh.verb(&["trust"]).map(|_| mesh)
    }

    /// As the person would run it: on the laptop, in the repository.
    pub fn verb(&self, args: &[&str]) -> Result<String> {
        program::output(&mut self.laptop.verb(&self.repository, args)?)
    }

    /// An agent with no part only answers.
    pub fn run_agent(&self, name: &str, options: &[&str], part: Option<&str>) -> Result<String> {
        // On another node, an agent gets none of the caller's variables.
        let part = format!("{PART_VARIABLE}={}", part.unwrap_or_default());
        let exe = daemon::exe()?.to_string_lossy();
        let command = ["--", "env", &part, &exe, "demo-agent"];
        self.verb(&[&["run", name, "--detach"], options, &command].concat())
    }
}

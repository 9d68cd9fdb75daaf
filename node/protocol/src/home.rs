//! Where one node keeps everything.

use std::{
    env, fs, io,
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
};

use crate::{Code, Error, Result, TabId};

/// The folder that holds one node's state and config.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    pub const VARIABLE: &str = "TABMESH_HOME";

    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// `TABMESH_HOME`, or else `tabmesh` in the platform's folder for user data.
    pub fn from_env() -> Result<Self> {
        let hint = "set TABMESH_HOME to a folder";
        let folder = env::var_os(Self::VARIABLE)
            .filter(|folder| !folder.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(dirs::data_local_dir()?.join("tabmesh")))
            .ok_or_else(|| Error::new(Code::Failed, "this user has no home folder", hint))?;
        path::absolute(folder).map(Self).map_err(|e| Error::cannot("find the home", e, hint))
    }

    /// Creates the folders, each for its owner alone. The home itself may be older and
    /// more open, so whatever is private lives one level down.
    pub fn create(&self) -> Result<()> {
        let create = |folder| fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
        let created: io::Result<()> =
            [self.state(), self.run(), self.logs()].into_iter().try_for_each(create);
        created.map_err(|e| {
            let hint = "set TABMESH_HOME to a folder that you can write to";
            Error::cannot(format_args!("create {}", self.0.display()), e, hint)
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    /// The node's key and store.
    pub fn state(&self) -> PathBuf {
        self.0.join("state")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    /// Sockets, the lock, and what ended tabs leave for the node.
    pub fn run(&self) -> PathBuf {
        self.0.join("run")
    }

    /// Locked for as long as a node runs here.
    pub fn lock(&self) -> PathBuf {
        self.run().join("node.lock")
    }

    pub fn node_socket(&self) -> PathBuf {
        self.run().join("node.sock")
    }

    pub fn tab_socket(&self, tab: TabId) -> PathBuf {
        self.run().join(format!("{tab}.sock"))
    }
}

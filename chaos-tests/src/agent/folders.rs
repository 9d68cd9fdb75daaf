//! Verbs in a repository, and the work trees that agents get.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use tabmesh_protocol::{Error, reply::Launched};

use crate::{Host, Output, host::read_json};

/// Where `run --worktree` or `move` has said that the agent works.
#[track_caller]
pub fn folder_of(launched: &Launched) -> PathBuf {
    let folder = launched.notes.iter().find_map(|note| note.split_once(" works in "));
    folder.unwrap_or_else(|| panic!("no folder in {launched:?}")).1.into()
}

impl Host {
    /// Runs a verb in this folder, which may be relative to the user's home.
    #[track_caller]
    pub fn try_json_in<T: DeserializeOwned>(
        &self,
        folder: impl AsRef<Path>,
        args: &[&str],
    ) -> Result<T, Error> {
        let mut verb = self.verb(&[&["--json"], args].concat());
        let Output { stdout, stderr, .. } =
            self.output(verb.current_dir(self.path("user").join(folder)));
        read_json(&(stdout + &stderr))
    }

    #[track_caller]
    pub fn json_in<T: DeserializeOwned>(&self, folder: impl AsRef<Path>, args: &[&str]) -> T {
        match self.try_json_in(folder, args) {
            Ok(answer) => answer,
            Err(error) => panic!("{}$ {}: {error:?}", self.name, args.join(" ")),
        }
    }
}

//! The record of the workspaces that are wired.
//!
//! Their files name no agent, so several can share them. Which agents a workspace is for, and what
//! its files held before, is kept in the home, where hooks and `doctor` read it without the node.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tabmesh_protocol::{Code, Error, Home, Result};

use super::{Harness, edit::Edit};

/// One folder, wired for one harness.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Workspace {
    pub folder: PathBuf,
    pub harness: String,
    /// In the order in which they were set up.
    pub agents: Vec<String>,
    /// The binary, as the files name it.
    pub(super) program: String,
    pub(super) files: BTreeMap<PathBuf, Wired>,
    /// The folders that were made for those files.
    pub(super) made: Vec<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Wired {
    pub content: Value,
    /// `None` if there was no such file.
    pub before: Option<String>,
    pub after: String,
}

impl Workspace {
    pub fn all(home: &Home) -> Result<Vec<Self>> {
        Self::parse(home, read(&record(home))?.as_deref())
    }

    pub(super) fn parse(home: &Home, text: Option<&str>) -> Result<Vec<Self>> {
        serde_json::from_str(text.unwrap_or("[]")).map_err(|cause| unreadable(&record(home), cause))
    }

    /// The innermost that holds `folder`, of those wired for `harness`.
    pub fn around(home: &Home, harness: &str, folder: &Path) -> Result<Option<Self>> {
        let all = Self::all(home)?.into_iter();
        let around = all.filter(|it| it.harness == harness && folder.starts_with(&it.folder));
        Ok(around.max_by_key(|it| it.folder.as_os_str().len()))
    }

    /// The first file that no longer holds what `setup` put there.
    pub(super) fn damage(&self) -> Option<&Path> {
        let intact = |(path, wired): &(&PathBuf, &Wired)| {
            let edit = Edit { path, harness: &self.harness, content: &wired.content };
            matches!(read(path), Ok(Some(text)) if edit.add(&text).as_ref() == Ok(&text))
        };
        self.files.iter().find(|file| !intact(file)).map(|(path, _)| path.as_path())
    }
}

impl Wired {
    /// What the file, which now holds `text`, would hold without tabmesh.
    pub fn without(
        &self,
        path: &Path,
        harness: &str,
        text: Option<&str>,
    ) -> Result<Option<String>> {
        let Some(text) = text else { return Ok(None) };
        if text == self.after {
            return Ok(self.before.clone());
        }
        let rest = Edit { path, harness, content: &self.content }
            .remove(text, self.before.as_deref().unwrap_or_default())
            .map_err(|cause| unreadable(path, cause))?;
        Ok((self.before.is_some() || !matches!(rest.trim(), "" | "{}")).then_some(rest))
    }
}

impl Harness {
    /// Whether the harness, started in `folder`, finds hooks there that some `setup` wrote.
    pub fn is_set_up_in(&self, folder: &Path) -> bool {
        let hooked = |name: &String| {
            let text = fs::read_to_string(folder.join(name)).unwrap_or_default();
            let words = text.split(|c: char| !(c.is_alphanumeric() || "-_.".contains(c)));
            let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
            words.windows(3).any(|words| words == ["hook", "--setup", &self.name])
        };
        self.setup.keys().any(hooked)
    }
}

pub(super) fn record(home: &Home) -> PathBuf {
    home.state().join("workspaces.json")
}

pub(super) fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| unreadable(path, error)),
    }
}

pub(super) fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    let message = format!("cannot read {}: {}", path.display(), cause.to_string().trim_end());
    Error::new(Code::Invalid, message, "correct that file, in UTF-8; nothing has been changed")
}

//! Finding a project's `tabmesh.toml`. The hub says what of it may be run.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use tabmesh_protocol::{Result, limits, request::Repository};

use super::handle::HubHandle;
use crate::{
    git::{self, Tree},
    hub::code_job::{Commands, Step},
    path::real,
};

pub struct ProjectFile {
    pub path: PathBuf,
    contents: String,
}

impl ProjectFile {
    /// The nearest one, from `folder` up to the `top` of its work tree.
    fn find(top: &Path, folder: &Path) -> Option<Self> {
        let mut paths = folder.ancestors().map(|folder| top.join(folder).join("tabmesh.toml"));
        let is_readable = |file: fs::Metadata| file.is_file() && file.len() <= limits::FILE as u64;
        let path = paths.find(|path| path.metadata().is_ok_and(is_readable))?;
        let contents = String::from_utf8_lossy(&fs::read(&path).ok()?).into();
        Some(Self { path, contents })
    }

    /// The same around a caller's folder in `tree`, with its commands as they run from the top of any
    /// work tree.
    pub async fn commands(
        hub: &HubHandle,
        tree: &Tree,
        folder: &Path,
    ) -> Result<Option<(Self, Commands)>> {
        let folder = real(folder).and_then(|it| Some(it.strip_prefix(&tree.top).ok()?.to_owned()));
        let Some(file) = Self::find(&tree.top, &folder.unwrap_or_default()) else {
            return Ok(None);
        };
        let place = file.path.strip_prefix(&tree.top).unwrap_or(&file.path);
        let paths =
            [&tree.top, &git::identify(&tree.top).await?.clone].map(|top| real(&top.join(place)));
        let (paths, contents) = (paths.into_iter().flatten().collect(), file.contents.clone());
        let mut commands: Commands = hub.step(Step::Commands { paths, contents }).await?;
        if let Some(below) = place.parent().and_then(Path::to_str).filter(|it| !it.is_empty()) {
            for line in [&mut commands.setup, &mut commands.check].into_iter().flatten() {
                *line = format!("cd ./{} || exit; {line}", shell_words::quote(below));
            }
        }
        Ok(Some((file, commands)))
    }

    /// For another node to run, if it is trusted here.
    pub async fn trusted_setup(hub: &HubHandle, tree: &Tree, folder: &Path) -> Option<String> {
        let (_, commands) = Self::commands(hub, tree, folder).await.ok()??;
        commands.setup.filter(|_| commands.is_trusted)
    }

    /// A name runs nothing, so it needs no trust. Any slip in the file shows when it is used.
    fn name(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        let Named { name } = toml_edit::de::from_str(&self.contents).ok()?;
        Some(name.trim().to_owned()).filter(|name| !name.is_empty())
    }
}

/// The project around a folder, and the way to that from the top of its work tree.
pub async fn repository(folder: &Path) -> Option<(Repository, PathBuf)> {
    let (top, folder) = git::split(folder).ok()?;
    let identity = git::identify(&top).await.ok().filter(|it| !it.is_shallow)?;
    let declared_name = ProjectFile::find(&top, &folder).and_then(|file| file.name());
    Some((Repository { root_commit: identity.root, declared_name, clone: identity.clone }, folder))
}

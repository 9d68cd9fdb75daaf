//! Finding a project's `tabmesh.toml`. The hub says what of it may be run.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::IgnoredAny};
use tabmesh_protocol::{Code, Error, Result, limits, request::Repository};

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
    /// From `folder` up to the `top` of its work tree.
    fn all(top: &Path, folder: &Path) -> impl Iterator<Item = Self> {
        folder.ancestors().filter_map(|folder| {
            let path = top.join(folder).join("tabmesh.toml");
            path.metadata().ok().filter(|it| it.is_file() && it.len() <= limits::FILE as u64)?;
            let contents = String::from_utf8_lossy(&fs::read(&path).ok()?).into();
            Some(Self { path, contents })
        })
    }

    /// One that cannot be read may have.
    fn has_commands(&self) -> bool {
        let keys = toml_edit::de::from_str::<BTreeMap<String, IgnoredAny>>(&self.contents).ok();
        keys.is_none_or(|keys| {
            ["setup", "check", "landers"].iter().any(|&it| keys.contains_key(it))
        })
    }

    /// The one with commands around a caller's folder in `tree`, and those as they run from the top of
    /// any work tree.
    pub async fn commands(
        hub: &HubHandle,
        tree: &Tree,
        folder: &Path,
    ) -> Result<Option<(Self, Commands)>> {
        let folder = real(folder).and_then(|it| Some(it.strip_prefix(&tree.top).ok()?.to_owned()));
        let folder = folder.unwrap_or_default();
        let mut files = Vec::from_iter(Self::all(&tree.top, &folder).filter(Self::has_commands));
        if let [inner, outer, ..] = &files[..] {
            let [inner, outer] = [inner, outer].map(|it| it.path.display());
            let message = format!("both {inner} and {outer} have a `setup`, `check` or `landers`");
            return Err(Error::new(Code::Ambiguous, message, "keep those in one of them"));
        }
        let Some(file) = files.pop() else { return Ok(None) };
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
    let declared_name = ProjectFile::all(&top, &folder).filter_map(|file| file.name()).last();
    Some((Repository { root_commit: identity.root, declared_name, clone: identity.clone }, folder))
}

//! How a work tree differs from a commit, untracked files included.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use tabmesh_protocol::{Code, Error, Result, limits};
use tokio::time::timeout;

use super::files;
use crate::{blocking::blocking, git::Isolated, secrets};

const PATIENCE: Duration = Duration::from_secs(30);

/// The top of the work tree, and the diff.
pub async fn read(
    base: &str,
    path: &Path,
    whole: bool,
    within: Option<&Path>,
) -> Result<(PathBuf, String)> {
    let path = files::confined(path, within)?;
    let Some(top) = path.ancestors().find(|folder| folder.join(".git").exists()) else {
        let message = format!("{} is not in a git repository", path.display());
        return Err(Error::new(Code::Invalid, message, "give a path in one"));
    };
    let diff = timeout(PATIENCE, compare(top, base, if whole { top } else { &path })).await;
    let late = |cause| Error::cannot("run git", cause, "give a path, to compare less");
    Ok((top.into(), diff.map_err(late)??))
}

async fn compare(top: &Path, base: &str, path: &Path) -> Result<String> {
    let git = Isolated::at(top).await?;
    let revision = format!("{base}^{{tree}}");
    let tree =
        match git.plain.run(&[&"rev-parse", &"--verify", &"--end-of-options", &revision]).await {
            Ok(tree) => tree,
            // There is no commit yet.
            Err(_) if base == "HEAD" => {
                git.plain.run(&[&"hash-object", &"-t", &"tree", &"--stdin"]).await?
            }
            Err(_) => {
                let message = format!("{base:?} is no commit in {}", top.display());
                return Err(Error::new(Code::NotFound, message, "give a branch, a tag or a hash"));
            }
        };
    let mut text = git
        .files
        .run(&[&"diff-index", &"-p", &"-M", &"--ignore-submodules=dirty", &tree, &"--", &path])
        .await?;
    let untracked = git.untracked(path).await?;
    let top = top.to_owned();
    blocking(move || {
        for name in untracked.split_terminator('\0') {
            if text.len() <= limits::PANEL {
                text.extend((!text.is_empty()).then_some('\n'));
                text += &added(&top, name);
            }
        }
        Ok(text)
    })
    .await
}

/// An untracked file, as git would show it once added.
fn added(top: &Path, name: &str) -> String {
    let (path, name) = (top.join(name), name.replace('\n', " "));
    let is_plain = |it: fs::Metadata| it.is_file() && it.len() <= limits::BODY as u64;
    let text =
        path.symlink_metadata().is_ok_and(is_plain).then(|| files::read(&path, Some(top), false));
    let header = format!("diff --git a/{name} b/{name}\nuntracked");
    match text {
        _ if secrets::is_a_credential(&path) => format!("{header}, and looks like a credential"),
        Some(Ok(text)) => {
            let lines = String::from_iter(text.lines().map(|line| format!("\n+{line}")));
            let count = text.lines().count();
            format!("{header}\n--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{count} @@{lines}")
        }
        _ => format!("{header}, and not a text file of up to 1 MiB"),
    }
}

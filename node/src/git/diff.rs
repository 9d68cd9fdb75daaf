//! How two commits differ.

use std::{fmt, path::Path};

use tabmesh_protocol::{
    Code, Error, Result,
    reply::{ChangedFile, Changes},
};

use super::command::Git;

/// Paths that one error names.
const NAMED: usize = 20;

pub struct Change {
    /// As git gives it: `A`, `D`, `M` or `T`.
    pub status: String,
    pub path: String,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.status, self.path)
    }
}

pub async fn names(git: &Git, from: &str, to: &str) -> Result<Vec<Change>> {
    let listing = git.run(&[&"diff-tree", &"-r", &"-z", &"--name-status", &from, &to]).await?;
    let fields = Vec::from_iter(listing.split_terminator('\0'));
    let pairs = fields.as_chunks().0.iter();
    Ok(pairs.map(|&[status, path]| Change { status: status.into(), path: path.into() }).collect())
}

pub async fn counts(git: &Git, from: &str, to: &str) -> Result<Vec<ChangedFile>> {
    Ok(read_counts(&git.run(&[&"diff-tree", &"-r", &"-M", &"--numstat", &from, &to]).await?))
}

/// From what `--numstat` prints.
pub fn read_counts(listing: &str) -> Vec<ChangedFile> {
    let read = |line: &str| {
        let [added, removed, path] = Vec::from_iter(line.splitn(3, '\t'))[..] else { return None };
        let [added, removed] = [added, removed].map(|count| count.parse().unwrap_or(0));
        Some(ChangedFile { path: path.into(), added, removed })
    };
    listing.lines().filter_map(read).collect()
}

pub fn total(base: &str, files: &[ChangedFile]) -> Changes {
    Changes {
        base: base.into(),
        files: files.len() as u64,
        added: files.iter().map(|file| file.added).sum(),
        removed: files.iter().map(|file| file.removed).sum(),
    }
}

/// Each added line that starts with `start`, without that, and after its file's path.
pub async fn added_lines(
    git: &Git,
    from: &str,
    to: &str,
    start: &str,
) -> Result<Vec<(String, String)>> {
    let patch = git.run(&[&"diff-tree", &"-r", &"-U0", &format!("-G^{start}"), &from, &to]).await?;
    let (mut path, mut found) = ("", Vec::new());
    for line in patch.lines().filter_map(|line| line.strip_prefix('+')) {
        path = line.strip_prefix("++ b/").map_or(path, str::trim_end);
        found.extend(line.strip_prefix(start).map(|rest| (path.into(), rest.into())));
    }
    Ok(found)
}

/// Git LFS keeps a file's contents outside git, so they do not travel with its commits. A branch
/// that took the pointer alone would have lost the file.
pub async fn must_have_large_files(git: &Git, common: &Path, from: &str, to: &str) -> Result<()> {
    if !git.succeeds(&[&"grep", &"--quiet", &"filter=lfs", &to, &"--", &"*.gitattributes"]).await {
        return Ok(());
    }
    let mut pointers = added_lines(git, from, to, "oid sha256:").await?;
    pointers.retain(|(_, id)| {
        let folders = id.get(..2).zip(id.get(2..4));
        folders.is_some_and(|(a, b)| !common.join("lfs/objects").join(a).join(b).join(id).exists())
    });
    if pointers.is_empty() {
        return Ok(());
    }
    let message = format!(
        "Git LFS holds the contents of {}, and this clone lacks them",
        list(pointers.iter().map(|it| &it.0))
    );
    let hint = format!(
        "nothing was changed; commit and `git lfs push` them where they were made, and run \
         `git lfs fetch origin {to:.12}` here"
    );
    Err(Error::new(Code::Invalid, message, hint))
}

/// Git would overwrite a file that it ignores.
pub fn must_not_replace_untracked(top: &Path, changes: &[Change]) -> Result<()> {
    let is_there =
        |it: &&Change| top.join(&it.path).symlink_metadata().is_ok_and(|it| !it.is_dir());
    let paths = Vec::from_iter(
        changes.iter().filter(|it| it.status == "A").filter(is_there).map(|it| &it.path),
    );
    if paths.is_empty() {
        return Ok(());
    }
    let message = format!(
        "that would replace files of yours that git does not track: {}",
        list(paths.iter())
    );
    Err(Error::new(Code::Invalid, message, "nothing was changed; move those away first"))
}

/// The first few of these paths, for a message.
pub fn list(paths: impl ExactSizeIterator<Item = impl AsRef<str>>) -> String {
    let more = paths.len().checked_sub(NAMED).filter(|&more| more > 0);
    let named = paths.take(NAMED).map(|path| path.as_ref().to_owned());
    Vec::from_iter(named.chain(more.map(|more| format!("{more} more")))).join(", ")
}

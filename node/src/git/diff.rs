//! How two commits differ.

use std::{
    collections::HashSet,
    fmt, fs,
    path::{Path, PathBuf},
};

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

/// Git would overwrite a file that it ignores, and a folder of such files.
pub fn must_not_replace_untracked(top: &Path, changes: &[Change]) -> Result<()> {
    let with = |status| changes.iter().filter(move |it| it.status == status).map(|it| &it.path);
    let deleted = HashSet::from_iter(with("D").map(|path| top.join(path)));
    let is_blocked = |path: &&String| {
        let (path, mut folders) = (top.join(path), Path::new(path).ancestors().skip(1));
        let is_a_file = |it: PathBuf| {
            it.symlink_metadata().is_ok_and(|it| !it.is_dir()) && !deleted.contains(&it)
        };
        holds_more_than(&path, &deleted) || folders.any(|it| is_a_file(top.join(it)))
    };
    let paths = Vec::from_iter(with("A").filter(is_blocked));
    if paths.is_empty() {
        return Ok(());
    }
    let message = format!(
        "that would replace files of yours that git does not track: {}",
        list(paths.iter())
    );
    Err(Error::new(Code::Invalid, message, "nothing was changed; move those away first"))
}

fn holds_more_than(path: &Path, deleted: &HashSet<PathBuf>) -> bool {
    match path.symlink_metadata() {
        Ok(file) if file.is_dir() => fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .any(|it| holds_more_than(&it.path(), deleted)),
        file => file.is_ok() && !deleted.contains(path),
    }
}

/// The first few of these paths, for a message.
pub fn list(paths: impl ExactSizeIterator<Item = impl AsRef<str>>) -> String {
    let more = paths.len().checked_sub(NAMED).filter(|&more| more > 0);
    let named = paths.take(NAMED).map(|path| path.as_ref().to_owned());
    Vec::from_iter(named.chain(more.map(|more| format!("{more} more")))).join(", ")
}

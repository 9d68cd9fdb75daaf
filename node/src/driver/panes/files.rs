//! Reading the files that panels show, and writing those that hold what they are fed.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rustix::fs::OFlags;
use tabmesh_protocol::{Code, Error, Remedy, Result, hint, limits};

use crate::{path::real, storage};

/// Some file systems give all writes within this time the same date.
const COARSEST_CLOCK: Duration = Duration::from_secs(2);

/// Differs whenever a file's content does.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(u64, u64, SystemTime, i64);

impl Stamp {
    /// `None` for a file that is missing, or so new that it could change unnoticed.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        let modified = file.modified().ok()?;
        let is_new = modified.elapsed().is_ok_and(|age| age < COARSEST_CLOCK);
        (!is_new).then(|| Self(file.ino(), file.len(), modified, file.ctime()))
    }
}

/// The path without links, unless that leads out of `within`.
pub fn confined(path: &Path, within: Option<&Path>) -> Result<PathBuf> {
    let resolved = real(path).unwrap_or(path.into());
    if within.is_some_and(|within| real(within).is_none_or(|it| !resolved.starts_with(it))) {
        let message = format!("{} is outside the workspace", path.display());
        return Err(Error::new(Code::Denied, message, "copy it into the workspace"));
    }
    Ok(resolved)
}

/// A little more than a panel may hold, at most; with `tail`, only the last lines.
pub fn read(path: &Path, within: Option<&Path>, tail: bool) -> Result<String> {
    let name = path.display();
    let failed = |cause: io::Error| {
        let code =
            if cause.kind() == io::ErrorKind::NotFound { Code::NotFound } else { Code::Failed };
        Error { code, ..Error::cannot(format_args!("read {name}"), cause, "check the path") }
    };
    // Opening a pipe would otherwise wait for a writer.
    let flags = (OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::NOCTTY).bits().cast_signed();
    let file = File::options().read(true).custom_flags(flags).open(confined(path, within)?);
    let mut file = file.map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    if !metadata.is_file() {
        let hint = hint!(
            "{} shows a folder's changes; give a pipe as standard input",
            Remedy::give("diff", "diff")
        );
        return Err(Error::new(Code::Invalid, format!("{name} is not a file"), hint));
    }
    let skipped = if tail { metadata.len().saturating_sub(limits::TAIL as u64) } else { 0 };
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(skipped)).map_err(failed)?;
    file.take(limits::PANEL as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    if !tail && bytes.contains(&0) {
        let hint = "if it is UTF-16, convert it, as with `iconv -f UTF-16 -t UTF-8`";
        return Err(Error::new(Code::Invalid, format!("{name} is not UTF-8 text"), hint));
    }
    let text = String::from_utf8_lossy(&bytes);
    let whole_lines = text.split_once('\n').filter(|(_, rest)| skipped > 0 && !rest.is_empty());
    Ok(whole_lines.map_or(&*text, |(_, rest)| rest).trim_start_matches('\u{feff}').into())
}

pub fn read_fed(path: &Path, tail: bool) -> Result<String> {
    if path.exists() { read(path, None, tail) } else { Ok(String::new()) }
}

/// What is appended to a `tail` pushes its oldest lines out.
pub fn feed(path: &Path, text: &str, append: bool, tail: bool) -> Result<()> {
    let (text, failed) = (text.replace('\0', ""), |cause| storage::unusable(path, cause));
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
    if !append {
        return storage::write_whole(path, text.as_bytes());
    }
    let mut file = File::options().create(true).append(true).open(path).map_err(failed)?;
    let length = file.metadata().map_err(failed)?.len() as usize + text.len();
    if length > limits::PANEL {
        let message = format!("a panel holds at most {} MiB", limits::PANEL >> 20);
        return Err(Error::new(Code::TooLarge, message, "with `--tail` it keeps only the end"));
    }
    file.write_all(text.as_bytes()).and_then(|()| file.sync_data()).map_err(failed)?;
    if tail && length > 4 * limits::TAIL {
        storage::write_whole(path, read(path, None, true)?.as_bytes())?;
    }
    Ok(())
}

//! Paths and files, with errors that say what to do about them.

use std::{
    io::{self, Write},
    path::Path,
};

use tabmesh_protocol::{Code, Error, Result};

pub const CHECK_THE_DISK: &str = "check its permissions, and that its disk has room";

/// Replaces a file, for its owner alone, so that a crash leaves the old one or the new.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| unusable(path, error))
}

pub fn unusable(path: &Path, cause: io::Error) -> Error {
    Error::cannot(format_args!("use {}", path.display()), cause, CHECK_THE_DISK)
}

pub(super) fn utf8(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        let message = format!("a harness cannot be given the path {path:?}");
        Error::new(Code::Invalid, message, "move it to a path that is valid UTF-8")
    })
}

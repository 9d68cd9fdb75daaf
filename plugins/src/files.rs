//! Reading, replacing and hashing files.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

pub const LONGEST_FILE: usize = 16 << 20;

/// A regular file: a pipe or a device could keep the reader waiting.
pub fn read(path: &Path, longest: usize) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(longest as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > longest {
        return Err(io::Error::other(format!("it is longer than {} MiB", longest >> 20)));
    }
    Ok(bytes)
}

/// Replaces a file in one step, through any link, and keeps its permissions unless `mode` is given.
pub fn replace(path: &Path, contents: &[u8], mode: Option<u32>) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let usual = fs::Permissions::from_mode(0o666);
    let kept =
        mode.map(fs::Permissions::from_mode).or_else(|| Some(path.metadata().ok()?.permissions()));
    let mut file =
        tempfile::Builder::new().permissions(usual).tempfile_in(path.parent().unwrap_or(&path))?;
    if let Some(permissions) = kept {
        file.as_file().set_permissions(permissions)?;
    }
    file.write_all(contents)?;
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

pub fn sha256(bytes: &[u8]) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes))
}

//! Unix sockets at paths of any length, for their owner alone.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::{
        fs::{PermissionsExt, symlink},
        net::{UnixListener, UnixStream},
    },
    path::Path,
};

/// `sun_path` holds 104 bytes on macOS, the shorter of the two platforms, with its NUL.
const LONGEST_PATH: usize = 103;

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    by_short_path(path, |path| UnixStream::connect(path))
}

/// Listens at `path`, replacing what a dead process left there.
pub fn listen(path: &Path) -> io::Result<UnixListener> {
    // If this fails for a reason that matters, binding says so.
    let _ = fs::remove_file(path);
    let listener = by_short_path(path, |path| UnixListener::bind(path))?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

/// Reaches a long path through a private link that lasts for the one call, so the socket
/// stays in the home and no cleaner of `/tmp` can take it away.
fn by_short_path<T>(path: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(file)) if path.as_os_str().len() > LONGEST_PATH => {
            let private = Permissions::from_mode(0o700);
            let scratch = tempfile::Builder::new().permissions(private).tempdir_in("/tmp")?;
            let link = scratch.path().join("to");
            symlink(folder, &link)?;
            open(&link.join(file))
        }
        _ => open(path),
    }
}

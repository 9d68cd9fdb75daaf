//! The names of the files that panels show.

use std::path::Path;

/// In lower case; empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A path as it is seen from `folder`.
pub fn shown(path: &Path, folder: &Path) -> String {
    match path.strip_prefix(folder).unwrap_or(path).to_string_lossy() {
        inside if inside.is_empty() => ".".into(),
        path => path.into(),
    }
}

//! Where a harness finds what it has fetched: inside its workspace, since no harness asks before it
//! works there, and its sandbox needs no other folder opened.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use tabmesh_protocol::{Code, Error, Result};

use crate::{git::FETCHED, path::real, storage::unusable};

const IGNORE: &str = ".gitignore";

/// It is made if need be, and git ignores it.
pub fn folder(workspace: &Path, name: &str) -> Result<PathBuf> {
    let all = real(workspace).unwrap_or_default().join(FETCHED);
    let folder = all.join(name);
    if real(&folder).as_ref() != Some(&folder) {
        let message = format!("{} leads out of the workspace, through a link", folder.display());
        return Err(Error::new(Code::Denied, message, "remove the link"));
    }
    let make = || {
        fs::create_dir_all(&folder)?;
        match fs::File::create_new(all.join(IGNORE)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            file => file?.write_all(b"*\n"),
        }
    };
    make().map_err(|error| unusable(&folder, error))?;
    Ok(folder)
}

/// Once the last thing that was fetched has gone, so does all that was made for it.
pub fn clear_around(removed: &Path) {
    let Some(all) = removed.parent().filter(|all| all.ends_with(FETCHED)) else { return };
    if fs::read_dir(all)
        .is_ok_and(|entries| entries.flatten().all(|entry| entry.file_name() == IGNORE))
    {
        // A folder that holds anything else stays.
        let _ = fs::remove_file(all.join(IGNORE));
        all.ancestors()
            .take(Path::new(FETCHED).iter().count())
            .for_each(|folder| _ = fs::remove_dir(folder));
    }
}

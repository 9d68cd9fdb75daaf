//! Copies of a node's store, which holds its key and all its history.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use tabmesh_protocol::{Code, Error, Home, Result};
use tabmesh_sync::{self as sync, Identity, Replica, Store};
use tempfile::NamedTempFile;

use crate::{
    hub::Lifeline,
    storage::{self, store_error, unusable},
};

/// Writes a new file, for its owner alone. The node may be running, and is not held up.
pub fn backup(home: &Home, to: &Path) -> Result<()> {
    let from = storage::store_path(home);
    if !from.exists() {
        let message = format!("{} has no store to back up", home.path().display());
        return Err(Error::new(Code::NotFound, message, "check TABMESH_HOME"));
    }
    if to.exists() {
        return Err(Error::new(
            Code::Invalid,
            format!("{} exists already", to.display()),
            "name a new file",
        ));
    }
    let to = &std::path::absolute(to).map_err(|error| unusable(to, error))?;
    let copy =
        NamedTempFile::new_in(to.parent().unwrap_or(to)).map_err(|error| unusable(to, error))?;
    Store::copy(&from, copy.path()).map_err(|error| store_error(&from, &error))?;
    copy.as_file().sync_all().map_err(|error| unusable(to, error))?;
    copy.persist_noclobber(to).map(drop).map_err(|error| unusable(to, error.error))
}

/// Makes a backup the store of a home whose node is down. Nothing changes unless the backup
/// is sound. Returns the folder in which the store that it replaces is kept, if there was one.
pub fn restore(home: &Home, from: &Path) -> Result<Option<PathBuf>> {
    let _lock = storage::lock(home)?;
    let path = storage::store_path(home);
    let scratch = tempfile::tempdir_in(home.state()).map_err(|error| unusable(&path, error))?;
    let copy = scratch.path().join("store.db");
    // Not `fs::copy`, which would carry over the permissions of a backup made read-only.
    let copied =
        File::open(from).and_then(|mut from| io::copy(&mut from, &mut File::create(&copy)?));
    copied.map_err(|error| unusable(from, error))?;
    prepare(&copy, storage::read_lifeline(home)).map_err(|error| store_error(from, &error))?;
    let replaced = path.exists().then(|| storage::set_aside(home, "replaced")).transpose()?;
    fs::rename(&copy, &path).map_err(|error| unusable(&path, error))?;
    Ok(replaced)
}

fn prepare(copy: &Path, lifeline: Option<Lifeline>) -> sync::Result<()> {
    let store = Store::open(copy)?;
    store.check()?;
    let identity: Identity = store
        .local(Identity::KEY)?
        .ok_or_else(|| sync::Error::Damaged("it holds no node".into()))?;
    let store = Replica::open(store, identity, 0)?.into_store()?;
    Lifeline::graft(lifeline, &store, storage::wall_time())
}

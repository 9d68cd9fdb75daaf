//! The files of a home: its lock, its store, and the recovery file that outlasts the store.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use tabmesh_harness::file::CHECK_THE_DISK;
pub use tabmesh_harness::file::{unusable, write_whole};
use tabmesh_protocol::{Code, Error, Home, Result, now};
use tabmesh_sync::{self as sync, Store};

use crate::hub::{self, RecoveryFile};

const STORE: &str = "store.db";
/// Beside a damaged store: the number of records that were taken from it.
const SALVAGED: &str = "salvaged";

pub fn store_path(home: &Home) -> PathBuf {
    home.state().join(STORE)
}

fn recovery_path(home: &Home) -> PathBuf {
    home.state().join("lifeline.json")
}

/// Whoever holds the returned file is the only one to touch the home's store.
pub fn lock(home: &Home) -> Result<File> {
    home.create()?;
    let failed = |error| unusable(&home.lock(), error);
    let file = File::options().create(true).append(true).open(home.lock()).map_err(failed)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(failed(error)),
        Err(TryLockError::WouldBlock) => {
            let message = format!("a node is running in {} already", home.path().display());
            Err(Error::new(
                Code::Conflict,
                message,
                "`tabmesh down` ends it; another TABMESH_HOME makes another node",
            ))
        }
    }
}

/// A new store in a home that has had one takes up where that one left off.
pub fn open(home: &Home) -> sync::Result<Store> {
    let unsalvaged =
        Vec::from_iter(damaged(home).into_iter().filter(|folder| !folder.join(SALVAGED).exists()));
    let is_empty = store_path(home)
        .metadata()
        .map_or_else(|error| error.kind() == io::ErrorKind::NotFound, |file| file.len() == 0);
    if is_empty && unsalvaged.is_empty() && recovery_path(home).exists() {
        return Err(sync::Error::Damaged("it is empty or missing".into()));
    }
    let mut store = Store::open(&store_path(home))?;
    if sync::Identity::STORED.get(&store)?.is_none()
        && let Some(recovery_file) = read_recovery_file(home)
    {
        hub::restore_store(Some(recovery_file), &store, now())?;
    }
    for folder in unsalvaged {
        let count;
        (store, count) = sync::salvage(store, &folder.join(STORE), rand::random())?;
        tracing::warn!(count, folder = %folder.display(), "salvaged records");
        // Without this, the next start would find the same records again.
        let _ = fs::write(folder.join(SALVAGED), format!("{count}\n"));
    }
    Ok(store)
}

/// Moves the store into a new folder beside it, and returns that folder.
pub fn set_aside(home: &Home, why: &str) -> Result<PathBuf> {
    let folder = home.state().join(format!("{why}-{}", now()));
    fs::create_dir(&folder).map_err(|error| unusable(&folder, error))?;
    // The log goes first: left behind, it would be applied to the next store.
    for name in [format!("{STORE}-wal"), format!("{STORE}-shm"), STORE.into()] {
        match fs::rename(home.state().join(&name), folder.join(&name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(unusable(&folder, error));
            }
            _ => {}
        }
    }
    Ok(folder)
}

/// The folders in which damaged stores were set aside.
pub fn damaged(home: &Home) -> Vec<PathBuf> {
    let entries = fs::read_dir(home.state()).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"damaged-"))
        .map(|entry| entry.path())
        .collect()
}

/// How the name of a restore's scratch folder begins.
pub const RESTORING: &str = "restoring-";

/// A restore that was killed leaves its copy of the backup, which no retraction would reach.
pub fn clear_abandoned_restores(home: &Home) {
    let Some(_none_in_use) = File::open(home.state()).ok().filter(|it| it.try_lock().is_ok())
    else {
        return;
    };
    for entry in fs::read_dir(home.state()).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(RESTORING.as_bytes())
            && let Err(error) = fs::remove_dir_all(entry.path())
        {
            tracing::warn!(%error, "cannot remove the copy that a restore has left");
        }
    }
}

pub fn last_port(home: &Home) -> Option<u16> {
    fs::read_to_string(home.state().join("port")).ok()?.parse().ok()
}

pub fn write_port(home: &Home, port: u16) -> Result<()> {
    write_whole(&home.state().join("port"), port.to_string().as_bytes())
}

pub fn read_recovery_file(home: &Home) -> Option<RecoveryFile> {
    serde_json::from_slice(&fs::read(recovery_path(home)).ok()?).ok()
}

pub fn write_recovery_file(home: &Home, recovery_file: &RecoveryFile) -> Result<()> {
    write_whole(
        &recovery_path(home),
        &serde_json::to_vec(recovery_file).expect("plain data always serialises"),
    )
}

/// For the node's own store, when a check of it fails.
pub fn unsound(path: &Path, error: &sync::Error) -> Error {
    let hint = format!(
        "`tabmesh restore` a backup; or run `tabmesh down`, move {}* into a new folder \
         `damaged-1` beside it, and the node takes what is sound from there and the rest from \
         its peers",
        path.display()
    );
    match error {
        sync::Error::Damaged(_) => Error::new(Code::Storage, error.to_string(), hint),
        _ => store_error(path, error),
    }
}

pub fn store_error(path: &Path, error: &sync::Error) -> Error {
    let message = format!("cannot use {}: {error}", path.display());
    match error {
        sync::Error::Newer(_) => {
            Error::new(Code::Version, message, "upgrade tabmesh; the store has not been touched")
        }
        sync::Error::Older(_) => {
            Error::new(Code::Version, message, "`tabmesh restart` upgrades it, and ends no agent")
        }
        sync::Error::Damaged(_) => {
            Error::new(Code::Storage, message, "use a file that `tabmesh backup` wrote")
        }
        _ => Error::new(Code::Storage, message, CHECK_THE_DISK),
    }
}

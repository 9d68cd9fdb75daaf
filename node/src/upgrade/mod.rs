//! Upgrading a home of format 1, at its first start or when an old backup is restored.
//!
//! The new store is written beside the old one, and takes its place by one rename. Until then the
//! old one is as it was, so a crash or a full disk only means starting again.

mod blobs;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use tabmesh_protocol::{Code, Error, Home, MessageId, Result};
use tabmesh_sync::{self as sync, Store};

use crate::{
    hub,
    storage::{self, unusable},
};

const DRAFT: &str = ".new";

/// The caller holds the home's lock.
pub fn upgrade_home(home: &Home, progress: impl FnMut(u64, u64)) -> Result<()> {
    let path = storage::store_path(home);
    storage::clear_abandoned_restores(home);
    upgrade(&path, progress, |id| {
        ignore_missing(fs::remove_dir_all(home.path().join("saved").join(id.to_string())))
    })?;
    if is_filled(&path) { blobs::upgrade(home) } else { Ok(()) }
}

/// For the copy of a backup. Does nothing to a store of any other format.
pub fn upgrade_store(path: &Path, progress: impl FnMut(u64, u64)) -> Result<()> {
    upgrade(path, progress, |_| Ok(()))
}

/// Whether the node that holds the home's lock is busy with that.
pub fn is_upgrading(home: &Home) -> bool {
    beside(&storage::store_path(home), DRAFT).exists()
}

/// `erase` is given each retracted message.
fn upgrade(
    path: &Path,
    progress: impl FnMut(u64, u64),
    erase: impl FnMut(MessageId) -> io::Result<()>,
) -> Result<()> {
    // An attempt that was cut short has left one, even if the store has been replaced since.
    let draft = beside(path, DRAFT);
    if draft.exists() {
        remove_store(&draft).map_err(|error| unusable(&draft, error))?;
    }
    if !is_old(path) {
        return Ok(());
    }
    tracing::info!("upgrading the store");
    let upgraded = write_draft(path, &draft, progress)
        .and_then(|retracted| Ok(retracted.into_iter().try_for_each(erase)?))
        .map_err(|error| failed(path, &error))
        .and_then(|()| replace(path, &draft));
    if upgraded.is_err() {
        // It may be what has filled the disk.
        let _ = remove_store(&draft);
    }
    upgraded
}

/// Opening an empty file would make a store of it, and hide that one has been lost.
fn is_old(path: &Path) -> bool {
    is_filled(path) && matches!(Store::snapshot(path), Err(sync::Error::Older(_)))
}

fn is_filled(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() > 0)
}

/// Returns the messages that have been retracted.
fn write_draft(
    old: &Path,
    draft: &Path,
    progress: impl FnMut(u64, u64),
) -> sync::Result<Vec<MessageId>> {
    let (store, migrated) = sync::migrate(old, Store::open(draft)?, rand::random(), progress)?;
    hub::finish_upgrade(&store, &migrated).map(|()| migrated.retracted)
}

/// SQLite folds a log into its store when the last connection closes. One that is still there holds
/// a part of that store, and would be applied to the other.
fn replace(path: &Path, draft: &Path) -> Result<()> {
    if [path, draft].iter().any(|store| is_filled(&beside(store, "-wal"))) {
        let cause = io::Error::other("the disk is full, or another program has it open");
        let error = failed(path, &cause.into());
        return Err(Error {
            hint: format!("{}, with no other program reading it", error.hint),
            ..error
        });
    }
    // A program that still reads the old store must not share the log of the new one.
    let renamed = remove_logs(path)
        .and_then(|()| File::open(draft)?.sync_all())
        .and_then(|()| fs::rename(draft, path))
        .and_then(|()| File::open(path.parent().unwrap_or(path))?.sync_all());
    renamed.map_err(|error| unusable(path, error))
}

fn failed(path: &Path, error: &sync::Error) -> Error {
    let size = path.metadata().map_or(0, |file| file.len().div_ceil(1 << 20));
    let hint = match error {
        sync::Error::Damaged(_) => "it is unchanged; start the earlier tabmesh once, which mends \
            a damaged store, or `tabmesh restore` a backup"
            .into(),
        _ => {
            format!("it is unchanged; free about {} MiB on its disk, and start again", 2 * size + 8)
        }
    };
    Error::new(Code::Storage, format!("cannot upgrade {}: {error}", path.display()), hint)
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

fn remove_store(path: &Path) -> io::Result<()> {
    remove_logs(path).and_then(|()| ignore_missing(fs::remove_file(path)))
}

fn remove_logs(store: &Path) -> io::Result<()> {
    let mut logs = ["-wal", "-shm", "-journal"].into_iter().map(|ending| beside(store, ending));
    logs.try_for_each(|log| ignore_missing(fs::remove_file(log)))
}

fn ignore_missing(removed: io::Result<()>) -> io::Result<()> {
    match removed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

//! Copies of a node's store, which holds its key and all its history.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use tabmesh_protocol::{Code, Error, Home, MessageId, Result};
use tabmesh_sync::{
    self as sync, Identity, Replica, Store,
    mail::{Blob, BlobState},
};
use tempfile::{NamedTempFile, TempDir};

use crate::{
    blob_files, hub,
    storage::{self, store_error, unusable},
    upgrade,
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

/// Checks every signature in the store, and every attachment. The node may be running, and is not held up.
pub fn verify(home: &Home) -> Result<sync::Audit> {
    let path = storage::store_path(home);
    if !path.exists() {
        return Err(Error::new(
            Code::NotFound,
            format!("{} has no store", home.path().display()),
            "check TABMESH_HOME",
        ));
    }
    let unsound = |error| storage::unsound(&path, &error);
    let store = Store::snapshot(&path).map_err(unsound)?;
    let audit = sync::audit(&store).map_err(unsound)?;
    let is_intact = |blob: &Blob| blob_files::is_intact(blob_files::path(home, &blob.hash), blob);
    damaged_attachment(&store, is_intact).map_err(unsound)?.map_or(Ok(audit), Err)
}

/// The fault of the first attachment that this node should hold, and that `is_sound` refuses.
pub(crate) fn damaged_attachment(
    store: &Store,
    is_sound: impl Fn(&Blob) -> bool,
) -> sync::Result<Option<Error>> {
    for (blob, is_carried) in store.blobs().all(BlobState::Held)? {
        // One that is only carried is checked as it is passed on.
        let owner = store.blobs().owners(&blob.hash)?.pop().filter(|_| !is_carried);
        if let Some(id) = owner.map(MessageId::from_bits).filter(|_| !is_sound(&blob)) {
            let message = format!("the file of an attachment of {id} is damaged or missing");
            let hint = format!(
                "`tabmesh save {id}`, or `checkout` for code, fetches it again from a peer"
            );
            return Ok(Some(Error::new(Code::Storage, message, hint)));
        }
    }
    Ok(None)
}

/// A backup that has been copied into the home and found sound. Nothing has changed yet.
pub struct Restore {
    home: Home,
    scratch: TempDir,
    /// A shared lock on the folder above, which shows that `scratch` is not abandoned.
    _in_use: File,
}

impl Restore {
    const COPY: &str = "store.db";

    /// The node may be running. `upgrading` is as for [`crate::run`], for a backup of format 1.
    pub fn prepare(home: &Home, from: &Path, upgrading: impl FnMut(u64, u64)) -> Result<Self> {
        home.create()?;
        storage::clear_abandoned_restores(home);
        let failed = |error| unusable(&home.state(), error);
        let in_use = File::open(home.state()).map_err(failed)?;
        // Some network file systems lock no folder. Nothing is cleared on those.
        let _ = in_use.lock_shared();
        let scratch = TempDir::with_prefix_in(storage::RESTORING, home.state()).map_err(failed)?;
        let copy = scratch.path().join(Self::COPY);
        // Not `fs::copy`, which would carry over the permissions of a backup made read-only.
        let copied =
            File::open(from).and_then(|mut from| io::copy(&mut from, &mut File::create(&copy)?));
        copied.map_err(|error| unusable(from, error))?;
        upgrade::upgrade_store(&copy, upgrading).map_err(|error| Error {
            message: error.message.replace(&*copy.to_string_lossy(), &from.to_string_lossy()),
            ..error
        })?;
        check(&copy).map_err(|error| store_error(from, &error))?;
        Ok(Self { home: home.clone(), scratch, _in_use: in_use })
    }

    /// The node must be down. Returns the folder in which the store that this replaces is
    /// kept, if there was one.
    pub fn finish(self) -> Result<Option<PathBuf>> {
        let (home, copy) = (&self.home, self.scratch.path().join(Self::COPY));
        let _lock = storage::lock(home)?;
        // Else the store that is kept would hold what was retracted, and its attachments would be
        // dropped. It may well be damaged, and that must not stop a restore.
        let _ = upgrade::upgrade_home(home, |_, _| {});
        let restore = |store| {
            hub::restore_store(storage::read_recovery_file(home), &store, tabmesh_protocol::now())
        };
        Store::open(&copy).and_then(restore).map_err(|error| store_error(&copy, &error))?;
        let path = storage::store_path(home);
        let replaced = path.exists().then(|| storage::set_aside(home, "replaced")).transpose()?;
        fs::rename(&copy, &path).map_err(|error| unusable(&path, error))?;
        Ok(replaced)
    }
}

fn check(copy: &Path) -> sync::Result<()> {
    let store = Store::open(copy)?;
    store.check()?;
    let identity = Identity::STORED.get(&store)?;
    let identity = identity.ok_or_else(|| sync::Error::Damaged("it holds no node".into()))?;
    Replica::open(store, identity, 0).map(drop)
}

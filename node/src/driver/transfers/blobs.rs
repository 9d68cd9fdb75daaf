//! Putting files among this node's attachments, and taking them out.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use data_encoding::HEXLOWER;
use tabmesh_protocol::{
    Code, Error, Home, Result,
    reply::{Attachment, Sealed},
};
use tabmesh_sync::mail::Blob;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt},
    task::spawn_blocking,
};
use tokio_util::sync::CancellationToken;

use crate::{
    blob_files,
    driver::{handle::HubHandle, jsonl::Socket},
    hub::{Erasure, Input},
};

/// Bytes that are moved at a time.
pub const PIECE: usize = 256 << 10;
/// Free bytes that this node's own attachments leave, so that its mail still flows, and that those
/// which it carries for others leave. Neither is more than a quarter of the disk.
const RESERVES: [u64; 2] = [64 << 20, 1 << 30];

pub struct Blobs {
    home: Home,
    hub: HubHandle,
}

pub fn store_error(cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::Storage,
        format!("cannot use the store of attachments: {cause:#}"),
        "check that the home's disk has room",
    )
}

/// A peer wrote it, and its hash is about to name a file.
pub fn of(attachment: &Attachment) -> Result<Blob> {
    Some(Blob::of(attachment)).filter(Blob::is_sound).ok_or_else(unsound)
}

pub fn unsound() -> Error {
    Error::new(Code::Invalid, "an attachment has no valid hash or key", "ask for it again")
}

impl Blobs {
    pub fn new(home: Home, hub: HubHandle) -> Self {
        let blobs = Self { home, hub };
        // Whatever a crash has left there may be readable.
        let _ = fs::remove_dir_all(blobs.drafts());
        blobs
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn folder(&self) -> PathBuf {
        blob_files::folder(&self.home)
    }

    /// A folder for files on their way in or out, on the same disk and as private.
    pub fn scratch(&self) -> Result<TempDir> {
        fs::create_dir_all(self.drafts())
            .and_then(|()| TempDir::new_in(self.drafts()))
            .map_err(store_error)
    }

    /// Where a blob is while it is being fetched.
    pub fn part(&self, hash: &str) -> PathBuf {
        blob_files::path(&self.home, hash).with_extension("part")
    }

    pub fn has(&self, blob: &Blob) -> bool {
        blob_files::is_there(&self.home, blob)
    }

    /// Reads all of it. One that is damaged is dropped, to be fetched again.
    pub async fn has_intact(&self, blob: &Blob) -> bool {
        let (file, checked) = (blob_files::path(&self.home, &blob.hash), blob.clone());
        let is_intact = spawn_blocking(move || blob_files::is_intact(file, &checked)).await;
        if matches!(is_intact, Ok(false)) {
            self.drop_damaged(blob).await;
        }
        matches!(is_intact, Ok(true))
    }

    pub async fn drop_damaged(&self, blob: &Blob) {
        if fs::remove_file(blob_files::path(&self.home, &blob.hash)).is_ok() {
            tracing::warn!(hash = blob.hash, "an attachment was damaged, and is fetched again");
        }
        self.hub.tell(Input::Lost(blob.clone())).await;
    }

    pub fn bytes_held(&self, blob: &Blob) -> u64 {
        let part = || self.part(&blob.hash).metadata().map_or(0, |file| file.len());
        if self.has(blob) { blob.size } else { part() }
    }

    /// Fails if that many more bytes would reach into the disk's reserve.
    pub fn must_have_room(&self, bytes: u64, is_carried: bool) -> Result<()> {
        let disk = rustix::fs::statvfs(self.home.state()).map_err(store_error)?;
        let reserve = RESERVES[usize::from(is_carried)].min(disk.f_blocks * disk.f_frsize / 4);
        let lacking = (bytes + reserve).saturating_sub(disk.f_bavail * disk.f_frsize);
        if lacking == 0 {
            return Ok(());
        }
        let hint = format!("free {} MiB on the disk of its home", lacking.div_ceil(1 << 20));
        Err(Error::new(Code::Storage, "this node has no room for an attachment", hint))
    }

    /// Returns once the sealed copy is on disk.
    pub async fn import(&self, file: &Path, name: String) -> Result<Attachment> {
        let from = File::open(file).map_err(store_error)?;
        self.must_have_room(from.metadata().map_err(store_error)?.len(), false)?;
        let (scratch, home, key) = (self.scratch()?, self.home.clone(), rand::random());
        let [plain, blob] = copying(from, move |from| {
            let draft = scratch.path().join("sealed");
            let [plain, blob] = blob_files::seal(&key, from, File::create(&draft)?)?;
            blob_files::put_in_place(&home, draft, &blob).map(|()| [plain, blob])
        })
        .await
        .map_err(store_error)?;
        self.hub.tell(Input::Imported(vec![blob.clone()])).await;
        let sealed = Sealed { hash: blob.hash, size: blob.size, key: HEXLOWER.encode(&key) };
        Ok(Attachment {
            name,
            size: plain.size,
            hash: plain.hash,
            code: None,
            sealed: Some(sealed),
        })
    }

    pub async fn export(&self, attachment: &Attachment, to: &Path) -> Result<()> {
        let key = |sealed: &Sealed| HEXLOWER.decode(sealed.key.as_bytes()).ok()?.try_into().ok();
        let key = attachment.sealed.as_ref().map(|it| key(it).ok_or_else(unsound)).transpose()?;
        let from = File::open(blob_files::path(&self.home, &of(attachment)?.hash));
        let (from, mut to) = (from.map_err(store_error)?, File::create(to).map_err(store_error)?);
        let copied = copying(from, move |from| match key {
            Some(key) => blob_files::unseal(&key, from, to),
            None => io::copy(from, &mut to).map(drop),
        });
        copied.await.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => unsound(),
            _ => store_error(error),
        })
    }

    /// Sends a peer the rest of a blob, and checks it on the way if that is all of it.
    pub async fn serve(
        &self,
        socket: &mut impl Socket,
        blob: &Blob,
        offset: u64,
    ) -> io::Result<()> {
        if !self.has(blob) {
            self.drop_damaged(blob).await;
            return Ok(());
        }
        let mut file = tokio::fs::File::open(blob_files::path(&self.home, &blob.hash)).await?;
        file.seek(io::SeekFrom::Start(offset.min(blob.size))).await?;
        let (mut piece, mut hasher) = (Vec::with_capacity(PIECE), blake3::Hasher::new());
        while file.read_buf(&mut piece).await? > 0 {
            hasher.update(&piece);
            socket.write_all(&piece).await?;
            piece.clear();
        }
        if offset == 0 && *hasher.finalize().to_hex() != blob.hash {
            self.drop_damaged(blob).await;
        }
        Ok(())
    }

    pub fn erase(&self, Erasure { blobs, saved }: &Erasure) -> io::Result<()> {
        let files = blobs.iter().flat_map(|it| [blob_files::path(&self.home, it), self.part(it)]);
        let saved =
            saved.map(|id| fs::remove_dir_all(self.home.path().join("saved").join(id.to_string())));
        let mut failures = files.map(fs::remove_file).chain(saved).filter_map(|it| it.err());
        failures.find(|error| error.kind() != io::ErrorKind::NotFound).map_or(Ok(()), Err)
    }

    fn drafts(&self) -> PathBuf {
        self.folder().join("drafts")
    }
}

/// Runs `copy` on a thread of its own. Its reads fail once this is dropped.
async fn copying<T: Send + 'static>(
    from: File,
    copy: impl FnOnce(&mut Cancellable) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let token = CancellationToken::new();
    let _cancels = token.clone().drop_guard();
    spawn_blocking(move || copy(&mut Cancellable(from, token))).await?
}

struct Cancellable(File, CancellationToken);

impl Read for Cancellable {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() {
            Err(io::ErrorKind::BrokenPipe.into())
        } else {
            self.0.read(bytes)
        }
    }
}

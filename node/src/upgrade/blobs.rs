//! Format 1 kept attachments in an iroh-blobs store: the large ones as files, and the small ones in
//! a redb table. Each that is still attached becomes a plain file, and then that store goes.

use std::{
    cmp::Ordering,
    error::Error as StdError,
    fs::{self, File},
    io,
    panic::catch_unwind,
    path::{Path, PathBuf},
};

use data_encoding::HEXLOWER;
use redb::{Database, ReadableDatabase, TableDefinition, TypeName};
use tabmesh_protocol::{Error, Home, Result};
use tabmesh_sync::{
    Store,
    mail::{Blob, BlobState},
};

use crate::{blob_files, storage};

const INLINE: TableDefinition<Hash, &[u8]> = TableDefinition::new("inline-data-0");

/// It can be cut short at any point, and run again.
pub fn upgrade(home: &Home) -> Result<()> {
    let old = home.state().join("blobs");
    // A store that cannot be opened is for the node to report or mend.
    let store = old.exists().then(|| Store::snapshot(&storage::store_path(home)).ok()).flatten();
    let Some(store) = store else { return Ok(()) };
    take_over(home, &old, &store).map_err(|error| {
        let hint = "none is lost; check that the home's disk has room, and start again";
        Error::cannot(format_args!("upgrade the attachments in {}", old.display()), error, hint)
    })
}

fn take_over(home: &Home, old: &Path, store: &Store) -> Result<(), Box<dyn StdError>> {
    fs::create_dir_all(blob_files::folder(home))?;
    File::open(home.state())?.sync_all()?;
    let wanted = Vec::from_iter(store.blobs().all(BlobState::Wanted)?.into_iter().map(|it| it.0));
    fs::create_dir_all(old.join("data"))?;
    // redb panics on some kinds of damage.
    match catch_unwind(|| write_out_small(old, &wanted)) {
        Ok(Ok(())) => {}
        Ok(Err(error)) if !is_damage(&error) => return Err(error.into()),
        _ => tracing::warn!("the small attachments are damaged, and are fetched again"),
    }
    for blob in &wanted {
        if blob.size == 0 {
            File::create(data_file(old, blob))?;
        }
        if blob_files::is_intact(data_file(old, blob), blob) {
            blob_files::put_in_place(home, data_file(old, blob), blob)?;
        }
    }
    Ok(fs::remove_dir_all(old)?)
}

/// Puts each beside the large ones, so that a crash leaves no stray copy anywhere else.
fn write_out_small(old: &Path, wanted: &[Blob]) -> Result<(), redb::Error> {
    let database = Database::open(old.join("blobs.db"))?;
    let table = database.begin_read()?.open_table(INLINE)?;
    for blob in wanted {
        let hash = HEXLOWER.decode(blob.hash.as_bytes()).unwrap_or_default();
        if let Some(bytes) = table.get(Hash(hash.try_into().unwrap_or_default()))? {
            fs::write(data_file(old, blob), bytes.value())?;
        }
    }
    Ok(())
}

/// Whether another try would fail too, even with room on the disk.
fn is_damage(error: &redb::Error) -> bool {
    use io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    match error {
        redb::Error::Io(error) => matches!(error.kind(), InvalidData | NotFound | UnexpectedEof),
        redb::Error::Corrupted(_) | redb::Error::TableDoesNotExist(_) => true,
        _ => false,
    }
}

fn data_file(old: &Path, blob: &Blob) -> PathBuf {
    old.join("data").join(format!("{}.data", blob.hash))
}

/// The key of that table, under the name that redb checks.
#[derive(Debug)]
struct Hash([u8; 32]);

impl redb::Value for Hash {
    type SelfType<'a> = Self;
    type AsBytes<'a> = &'a [u8; 32];

    fn fixed_width() -> Option<usize> {
        Some(32)
    }

    fn from_bytes<'a>(data: &'a [u8]) -> Self
    where
        Self: 'a,
    {
        Self(data.try_into().unwrap_or_default())
    }

    fn as_bytes<'a, 'b: 'a>(value: &'a Self) -> &'a [u8; 32]
    where
        Self: 'b,
    {
        &value.0
    }

    fn type_name() -> TypeName {
        TypeName::new("iroh_blobs::Hash")
    }
}

impl redb::Key for Hash {
    fn compare(one: &[u8], other: &[u8]) -> Ordering {
        one.cmp(other)
    }
}

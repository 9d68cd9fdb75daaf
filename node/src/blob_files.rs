//! The files of attachments. Each is named by its BLAKE3 hash, and sealed under a key of its own
//! that only its message holds, so any member can keep it and check it without reading it.
//!
//! The seal is ChaCha20-Poly1305 in the STREAM construction, in chunks of 64 KiB.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::PathBuf,
};

use aead_stream::{DecryptorBE32, EncryptorBE32};
use chacha20poly1305::ChaCha20Poly1305;
use tabmesh_protocol::Home;
use tabmesh_sync::mail::Blob;

const CHUNK: usize = 64 << 10;
const TAG: usize = 16;

pub type Key = [u8; 32];

pub fn folder(home: &Home) -> PathBuf {
    home.state().join("attachments")
}

/// `hash` must be that of a blob which [`Blob::is_sound`].
pub fn path(home: &Home, hash: &str) -> PathBuf {
    folder(home).join(hash)
}

/// As far as its length shows.
pub fn is_there(home: &Home, blob: &Blob) -> bool {
    path(home, &blob.hash).metadata().is_ok_and(|file| file.len() == blob.size)
}

pub fn is_intact(file: PathBuf, blob: &Blob) -> bool {
    let hash = |file| Ok::<_, io::Error>(blake3::Hasher::new().update_reader(file)?.finalize());
    File::open(file).and_then(hash).is_ok_and(|hash| *hash.to_hex() == blob.hash)
}

/// Makes a file that is whole, and on the same disk, the blob's.
pub fn put_in_place(home: &Home, file: PathBuf, blob: &Blob) -> io::Result<()> {
    File::open(&file)?.sync_all()?;
    fs::rename(file, path(home, &blob.hash))?;
    File::open(folder(home))?.sync_all()
}

/// Returns the hash and size of what was read, and of what was written. A key seals one file, so
/// the nonce can be fixed.
pub fn seal(key: &Key, from: impl Read, mut to: impl Write) -> io::Result<[Blob; 2]> {
    let mut sealer = EncryptorBE32::<ChaCha20Poly1305>::new(key.into(), &Default::default());
    let (mut plain, mut sealed) = (blake3::Hasher::new(), blake3::Hasher::new());
    let mut last = for_all_but_last(from, CHUNK, |chunk| {
        plain.update(chunk);
        sealer.encrypt_next_in_place(&[], chunk).map_err(broken)?;
        sealed.update(chunk);
        to.write_all(chunk)
    })?;
    plain.update(&last);
    sealer.encrypt_last_in_place(&[], &mut last).map_err(broken)?;
    sealed.update(&last);
    to.write_all(&last)?;
    Ok([plain, sealed]
        .map(|it| Blob { hash: it.finalize().to_hex().to_string(), size: it.count() }))
}

/// Fails with [`io::ErrorKind::InvalidData`] if that is not its key, or it has been altered.
pub fn unseal(key: &Key, from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut opener = DecryptorBE32::<ChaCha20Poly1305>::new(key.into(), &Default::default());
    let mut last = for_all_but_last(from, CHUNK + TAG, |chunk| {
        opener.decrypt_next_in_place(&[], chunk).map_err(broken)?;
        to.write_all(chunk)
    })?;
    opener.decrypt_last_in_place(&[], &mut last).map_err(broken)?;
    to.write_all(&last)
}

/// Visits each full chunk, and returns the shorter rest, which may be empty.
fn for_all_but_last(
    mut from: impl Read,
    size: usize,
    mut visit: impl FnMut(&mut Vec<u8>) -> io::Result<()>,
) -> io::Result<Vec<u8>> {
    let mut chunk = Vec::with_capacity(CHUNK + TAG);
    while from.by_ref().take(size as u64).read_to_end(&mut chunk)? == size {
        visit(&mut chunk)?;
        chunk.clear();
    }
    Ok(chunk)
}

fn broken(_: chacha20poly1305::Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its key does not open it")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_any_length_reads_back_and_is_refused_when_cut_or_under_another_key() {
        for length in [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK] {
            let (plain, mut sealed, mut opened) = (vec![7; length], Vec::new(), Vec::new());
            let [read, written] = seal(&[1; 32], &plain[..], &mut sealed).unwrap();
            assert_eq!((read.size, written.size), (length as u64, sealed.len() as u64));
            assert_eq!(written.hash, blake3::hash(&sealed).to_string());
            unseal(&[1; 32], &sealed[..], &mut opened).unwrap();
            assert_eq!(opened, plain);

            assert!(unseal(&[2; 32], &sealed[..], io::sink()).is_err());
            for cut in
                [0, CHUNK + TAG, sealed.len() - 1].into_iter().filter(|&it| it < sealed.len())
            {
                assert!(unseal(&[1; 32], &sealed[..cut], io::sink()).is_err(), "{length} at {cut}");
            }
        }
    }
}

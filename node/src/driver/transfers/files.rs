//! From files to attachments, and back.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tabmesh_protocol::{Code, Error, Result, limits, reply::Attachment};

use super::blobs::{Blobs, store_error};
use crate::storage::unusable;

/// Bytes in a saved file's name, with room to number it.
const LONGEST_NAME: usize = 200;

pub fn check(file: &Path, within: Option<&Path>) -> Result<()> {
    let unreadable = |error: io::Error| {
        let code =
            if error.kind() == io::ErrorKind::NotFound { Code::NotFound } else { Code::Invalid };
        Error::new(
            code,
            format!("cannot attach {}: {error}", file.display()),
            "nothing was sent; check the path",
        )
    };
    let refuse = |code, why: &str, hint: &str| {
        Err(Error::new(code, format!("cannot attach {}: {why}", file.display()), hint))
    };
    let real = file.canonicalize().map_err(unreadable)?;
    if within
        .is_some_and(|folder| !folder.canonicalize().is_ok_and(|folder| real.starts_with(folder)))
    {
        return refuse(Code::Denied, "it is outside your workspace", "copy it in first");
    }
    let metadata = real.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return refuse(
            Code::Invalid,
            "it is not a plain file",
            "put it in one first, as with `tar`",
        );
    }
    if metadata.len() > limits::ATTACHMENT {
        return refuse(Code::TooLarge, "an attachment holds at most 1 GiB", "split or compress it");
    }
    fs::File::open(real).map(drop).map_err(unreadable)
}

pub async fn attach(blobs: &Blobs, file: &Path) -> Result<Attachment> {
    check(file, None)?;
    blobs.import(file, file.file_name().unwrap_or_default().to_string_lossy().into()).await
}

/// A name that stays in its folder, is not hidden, and cannot pass for an option.
fn safe_name(name: &str) -> String {
    let last = name.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or_default();
    let mut name = tabmesh_terminal::text::safe(last).replace(char::is_control, "_");
    name.truncate(name.floor_char_boundary(LONGEST_NAME));
    if name.is_empty() || name.starts_with(['.', '-']) { format!("_{name}") } else { name }
}

/// A name that is taken gets a number, unless it has these very bytes.
pub async fn save(
    blobs: &Blobs,
    attachments: &[Attachment],
    folder: &Path,
) -> Result<Vec<PathBuf>> {
    let failed = |error| unusable(folder, error);
    fs::create_dir_all(folder).map_err(failed)?;
    let (scratch, mut saved) = (
        tempfile::Builder::new().prefix(".tabmesh-").tempdir_in(folder).map_err(failed)?,
        Vec::new(),
    );
    for (index, attachment) in attachments.iter().enumerate() {
        let draft = scratch.path().join(index.to_string());
        blobs.export(attachment, &draft).await?;
        let (attachment, folder) = (attachment.clone(), folder.to_owned());
        let placed = tokio::task::spawn_blocking(move || place(draft, &attachment, &folder));
        saved.push(placed.await.map_err(store_error)?.map_err(failed)?);
    }
    Ok(saved)
}

fn place(draft: PathBuf, attachment: &Attachment, folder: &Path) -> io::Result<PathBuf> {
    let (name, mut draft, mut number) =
        (safe_name(&attachment.name), tempfile::TempPath::try_from_path(draft)?, 1);
    let (stem, extension) = name.split_at(name.find('.').unwrap_or(name.len()));
    let mut path = folder.join(&name);
    loop {
        match draft.persist_noclobber(&path) {
            Ok(()) => return Ok(path),
            Err(taken) if taken.error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(taken.error);
            }
            Err(_) if is_copy(&path, attachment)? => return Ok(path),
            Err(taken) => (draft, number) = (taken.path, number + 1),
        }
        path = folder.join(format!("{stem}-{number}{extension}"));
    }
}

fn is_copy(path: &Path, attachment: &Attachment) -> io::Result<bool> {
    Ok(path.symlink_metadata()?.len() == attachment.size && has_hash(path, &attachment.hash)?)
}

pub fn has_hash(path: &Path, hash: &str) -> io::Result<bool> {
    Ok(path.symlink_metadata()?.is_file()
        && *blake3::Hasher::new().update_reader(fs::File::open(path)?)?.finalize().to_hex()
            == *hash)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_received_name_stays_in_its_folder() {
        for (name, safe) in [
            ("report v2.pdf", "report v2.pdf"),
            ("../../.bashrc", "_.bashrc"),
            ("/etc/passwd", "passwd"),
            ("..\\..\\x", "x"),
            ("..", "_.."),
            ("/", "_"),
            ("-rf", "_-rf"),
            ("a\nb", "a_b"),
        ] {
            assert_eq!(super::safe_name(name), safe);
        }
    }
}

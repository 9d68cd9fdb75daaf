//! Unsent text between one run and the next. Each run writes a file of its own as it ends, so
//! two that end together lose nothing.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use tabmesh_protocol::{Error, Home, Result};
use tabmesh_terminal::text::safe;

use crate::app::Draft;

fn folder(home: &Home) -> PathBuf {
    home.path().join("tui-drafts")
}

/// A file that cannot be read stays where it is.
pub fn take(home: &Home) -> Vec<Draft> {
    let take = |path: PathBuf| {
        let drafts: Vec<Draft> = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        fs::remove_file(path).ok().map(|()| drafts)
    };
    let files = fs::read_dir(folder(home)).into_iter().flatten().flatten();
    files.filter_map(|file| take(file.path())).flatten().collect()
}

pub fn save(home: &Home, run: &str, drafts: &[Draft]) -> Result<()> {
    if drafts.is_empty() {
        return Ok(());
    }
    let folder = folder(home);
    write(&folder, run, drafts).map_err(|cause| {
        let texts = Vec::from_iter(drafts.iter().map(|draft| safe(&draft.text())));
        let hint = format!("copy it from here:\n{}", texts.join("\n\n"));
        Error::cannot(format_args!("keep your unsent text in {}", folder.display()), cause, hint)
    })
}

fn write(folder: &Path, run: &str, drafts: &[Draft]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let path = folder.join(format!("{run}.json"));
    let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(&serde_json::to_vec(drafts)?)
}

//! A project's Lua, and exactly what trusting it covers.
//!
//! That is each `.lua` file at the top of `.tabmesh`, and each under `.tabmesh/lua`. The rest of the
//! folder holds code that others have sent, which is never run.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use tabmesh_protocol::{Code, Error, Name, Result};

use crate::{
    ENTRY,
    files::{LONGEST_FILE, read, sha256},
};

pub const FOLDER: &str = ".tabmesh";
const MOST_FILES: usize = 1_000;

/// The files as they were at one moment. Only these bytes are hashed, shown and run.
pub struct Project {
    /// The `.tabmesh` folder.
    pub folder: PathBuf,
    /// By path in that folder.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Project {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut project = Self { folder: folder.into(), files: BTreeMap::new() };
        project.gather("")?;
        if !project.files.contains_key(ENTRY) {
            let message = format!("there is no {}", folder.join(ENTRY).display());
            return Err(Error::new(Code::NotFound, message, "a project's Lua starts in that file"));
        }
        Ok(project)
    }

    pub fn hashes(&self) -> BTreeMap<String, String> {
        self.files.iter().map(|(path, bytes)| (path.clone(), sha256(bytes))).collect()
    }

    fn gather(&mut self, prefix: &str) -> Result<()> {
        let folder = self.folder.join(prefix);
        for entry in fs::read_dir(&folder).map_err(unreadable(&folder))? {
            let entry = entry.map_err(unreadable(&folder))?;
            let Ok(name) = entry.file_name().into_string() else { continue };
            let (is_lua, holds_modules) =
                (name.ends_with(".lua"), !prefix.is_empty() || name == "lua");
            // Editors keep their locks and backups under such names, which `require` cannot spell.
            if name.starts_with('.') || !(is_lua || holds_modules) {
                continue;
            }
            let path = entry.path();
            let kind = entry.file_type().map_err(unreadable(&path))?;
            if kind.is_symlink() && (is_lua || path.is_dir()) {
                let message =
                    format!("{} is a link, which a project's Lua may not be", path.display());
                return Err(Error::new(Code::Invalid, message, "put a copy in its place"));
            } else if kind.is_dir() && holds_modules {
                self.gather(&format!("{prefix}{name}/"))?;
            } else if is_lua {
                self.keep(
                    format!("{prefix}{name}"),
                    read(&path, LONGEST_FILE).map_err(unreadable(&path))?,
                )?;
            }
        }
        Ok(())
    }

    fn keep(&mut self, path: String, bytes: Vec<u8>) -> Result<()> {
        self.files.insert(path, bytes);
        if self.files.len() > MOST_FILES
            || self.files.values().map(Vec::len).sum::<usize>() > LONGEST_FILE
        {
            let (folder, size) = (self.folder.display(), LONGEST_FILE >> 20);
            let message =
                format!("{folder} has more than {MOST_FILES} Lua files, or {size} MiB of them");
            return Err(Error::new(
                Code::TooLarge,
                message,
                "add it with `tabmesh plugin add` instead",
            ));
        }
        Ok(())
    }
}

/// The name under which the Lua in this `.tabmesh` folder is listed. Streams are kept by name, so two
/// clones of one project differ in it.
pub fn name(folder: &Path) -> String {
    let project = folder.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let hash = sha256(folder.as_os_str().as_encoded_bytes());
    format!("{:.48}-{hash:.6}", Name::lossy(&format!("project-{project}")).as_str())
}

/// Whether `cwd` is in the project at `root`, or in a git work tree of its repository.
pub(crate) fn covers(root: &Path, cwd: &Path) -> bool {
    let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.into());
    cwd.starts_with(root) || repository(&cwd).is_some_and(|it| Some(it) == repository(root))
}

/// The folder that all the work trees of one repository share.
fn repository(inside: &Path) -> Option<PathBuf> {
    let top = inside.ancestors().find(|folder| folder.join(".git").exists())?;
    let line = |path: PathBuf| String::from_utf8(read(&path, 4096).ok()?).ok();
    let own = match line(top.join(".git")) {
        Some(pointer) => top.join(pointer.strip_prefix("gitdir:")?.trim()),
        None => top.join(".git"),
    };
    own.join(line(own.join("commondir")).unwrap_or_default().trim()).canonicalize().ok()
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::cannot(format_args!("read {}", path.display()), error, "check the path")
}

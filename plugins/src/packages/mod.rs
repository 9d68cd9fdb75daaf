//! The plugins that a person has added.
//!
//! One from git is pinned, and its files are in the home at `plugins/NAME/COMMIT`. They are there
//! before the lock file names them, and go only after it has stopped, so a crash leaves a whole plugin.
//! Any other folder is loaded from where it is.

mod git;
mod lock;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use serde::Serialize;
use tabmesh_protocol::{Code, Error, Home, Name, Result};

pub(crate) use self::lock::Lock;
use crate::{ENTRY, OWN, STOCK};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Package {
    pub name: String,
    /// A git URL, or a folder.
    pub source: String,
    /// The branch, tag or commit that `update` follows, if not the default branch.
    pub rev: Option<String>,
    pub commit: Option<String>,
}

impl Package {
    pub(crate) fn stock() -> Self {
        Self { name: STOCK.into(), source: "built in".into(), rev: None, commit: None }
    }

    pub(crate) fn folder(&self, home: &Home) -> PathBuf {
        match &self.commit {
            Some(commit) => checkouts(home).join(&self.name).join(commit),
            None => home.path().join(&self.source),
        }
    }

    /// Whether it is pinned from a folder that has changes which its commit lacks.
    pub fn leaves_out_changes(&self) -> bool {
        let source = Path::new(&self.source);
        self.commit.is_some() && source.is_absolute() && git::has_uncommitted_work(source)
    }
}

/// What `plugin add` is given.
#[derive(Debug, Default)]
pub struct Addition {
    pub source: String,
    pub name: Option<String>,
    pub rev: Option<String>,
    /// Load a folder from where it is, even if it is a git repository.
    pub link: bool,
}

/// The home's packages, for one process at a time to change.
pub struct Packages {
    home: Home,
    _turn: File,
}

impl Packages {
    pub fn open(home: &Home) -> Result<Self> {
        home.create()?;
        let path = home.run().join("packages.lock");
        let turn = File::create(&path).and_then(|file| file.lock().map(|()| file));
        Ok(Self { home: home.clone(), _turn: turn.map_err(unwritable(&path))? })
    }

    pub fn list(&self) -> Result<Vec<Package>> {
        Ok(Lock::read(&self.home)?.packages)
    }

    pub fn get(&self, name: &str) -> Result<Package> {
        let (name, all) = (name.trim().to_ascii_lowercase(), self.list()?);
        all.iter().find(|package| package.name == name).cloned().ok_or_else(|| {
            let hint = match name.as_str() {
                OWN => "that is the home's init.lua: edit or delete it, and run `tabmesh plugin reload`",
                _ if name.starts_with("project-") => "in that project, run `tabmesh trust --revoke .tabmesh`",
                _ => "`tabmesh plugin list` names them",
            };
            Error::new(Code::NotFound, format!("no plugin named {name:?} has been added"), hint)
        })
    }

    /// Adding one again from the same source pins it anew.
    pub fn add(&self, addition: Addition) -> Result<Package> {
        let mut lock = Lock::read(&self.home)?;
        let (mut package, is_pinned) = identify(addition)?;
        if let Some(other) = lock.get(&package.name).filter(|it| it.source != package.source) {
            let message =
                format!("there is a plugin named {} already, from {}", other.name, other.source);
            return Err(Error::new(
                Code::Conflict,
                message,
                "remove that one, or give this one a `--name`",
            ));
        }
        if is_pinned {
            package.commit = Some(self.fetch(&package, package.rev.as_deref())?);
        } else if package.name != STOCK {
            must_have_entry(&package, Path::new(&package.source))?;
        }
        lock.set(&package)?;
        Ok(package)
    }

    /// Pins the latest commit of its `rev`.
    pub fn update(&self, mut package: Package) -> Result<Package> {
        if package.commit.is_some() {
            package.commit = Some(self.fetch(&package, package.rev.as_deref())?);
            Lock::read(&self.home)?.set(&package)?;
        }
        Ok(package)
    }

    /// Its streams and data folder stay.
    pub fn remove(&self, package: &Package) -> Result<()> {
        Lock::read(&self.home)?.remove(&package.name)
    }

    /// Fetches its pinned commit if this machine lacks it, as it does when the lock file is a copy.
    pub fn restore(&self, package: &Package) -> Result<()> {
        if package.commit.is_some() && !package.folder(&self.home).is_dir() {
            self.fetch(package, package.commit.as_deref())?;
        }
        Ok(())
    }

    /// Deletes the commits that are no longer pinned. Call it once no host runs them.
    pub fn sweep(&self) {
        let Ok(packages) = self.list() else { return };
        let pinned = Vec::from_iter(packages.iter().map(|package| package.folder(&self.home)));
        let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        // What cannot be deleted only takes room.
        for plugin in
            inside(checkouts(&self.home)).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()))
        {
            for checkout in inside(plugin.path()).filter(|it| !pinned.contains(&it.path())) {
                if checkout.file_name().to_str().is_some_and(tabmesh_protocol::is_commit) {
                    let _ = fs::remove_dir_all(checkout.path());
                }
            }
            let _ = fs::remove_dir(plugin.path());
        }
    }

    fn fetch(&self, package: &Package, rev: Option<&str>) -> Result<String> {
        let all = checkouts(&self.home);
        let scratch = fs::create_dir_all(&all).and_then(|()| tempfile::tempdir_in(&all));
        let scratch = scratch.map_err(unwritable(&all))?;
        let commit = git::check_out(&package.source, rev, scratch.path())?;
        must_have_entry(package, scratch.path())?;
        let place = all.join(&package.name).join(&commit);
        if !place.is_dir() {
            fs::remove_dir_all(scratch.path().join(".git"))
                .and_then(|()| fs::create_dir_all(all.join(&package.name)))
                .and_then(|()| fs::rename(scratch.path(), &place))
                .map_err(unwritable(&place))?;
        }
        Ok(commit)
    }
}

/// The package that is meant, and whether it comes from git.
fn identify(Addition { source, name, rev, link }: Addition) -> Result<(Package, bool)> {
    let invalid = |message: String, hint: &str| Error::new(Code::Invalid, message, hint);
    let source = source.trim();
    if source.eq_ignore_ascii_case(STOCK) && name.is_none() && rev.is_none() {
        return Ok((Package::stock(), false));
    }
    let path = Path::new(source);
    let path = if path.ends_with(ENTRY) { path.with_file_name(".") } else { path.into() };
    let (source, is_pinned) = match path.canonicalize() {
        Ok(folder) if folder.is_dir() => {
            (folder.to_string_lossy().into_owned(), !link && git::is_repository(&folder))
        }
        Err(_) if source.contains(':') && !source.starts_with('-') && !link => {
            (source.into(), true)
        }
        _ => {
            let hint = "give a git URL, or a folder that holds an init.lua";
            return Err(Error::new(Code::NotFound, format!("there is no folder {source:?}"), hint));
        }
    };
    if rev.is_some() && !is_pinned {
        return Err(invalid(format!("{source} is not a git repository"), "leave out `--rev`"));
    }
    let name = match name {
        Some(name) => name.parse()?,
        None => {
            let trimmed =
                source.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
            Name::lossy(trimmed.rsplit(['/', ':']).next().unwrap_or_default())
        }
    };
    let name = name.as_str().to_owned();
    if [STOCK, OWN].contains(&name.as_str()) {
        return Err(invalid(format!("the name {name} is reserved"), "give the plugin a `--name`"));
    }
    Ok((Package { name, source, rev: rev.map(|rev| rev.trim().into()), commit: None }, is_pinned))
}

fn must_have_entry(package: &Package, folder: &Path) -> Result<()> {
    if folder.join(ENTRY).is_file() {
        return Ok(());
    }
    let hint = match Path::new(&package.source).join(ENTRY).is_file() {
        true => "commit it, or load the folder as it is with `--link`",
        false => "a plugin starts in that file",
    };
    Err(Error::new(Code::Invalid, format!("{} has no {ENTRY} at its top", package.source), hint))
}

fn checkouts(home: &Home) -> PathBuf {
    home.path().join("plugins")
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    let hint = "check its permissions, and that the disk has room";
    move |error| Error::cannot(format_args!("write {}", path.display()), error, hint)
}

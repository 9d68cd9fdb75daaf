//! The folder in which the agent works, and which files it may touch unasked.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    env, fs,
    path::{Component, Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use tabmesh_harness::{Harness, resolve};

use super::LONGEST_RESULT;

/// Says whether a file is.
pub type OffLimits = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

pub struct Workspace {
    pub folder: PathBuf,
    home: Option<PathBuf>,
    /// Each file's time and size when the model last read or wrote it.
    seen: RefCell<HashMap<PathBuf, (SystemTime, u64)>>,
    off_limits: RefCell<OffLimits>,
    longest_result: Cell<usize>,
}

impl Workspace {
    pub fn new(folder: &Path) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        Self {
            folder: real(folder),
            home: env::home_dir().map(|it| real(&it)),
            seen: RefCell::default(),
            off_limits: RefCell::new(Arc::new(|_| false)),
            longest_result: LONGEST_RESULT.into(),
        }
    }

    /// One result takes no more than about a fifth of a context of this many tokens.
    pub fn fit_results_to(&self, window: u64) {
        self.longest_result.set(LONGEST_RESULT.min(window as usize * 3 / 5));
    }

    pub fn longest_result(&self) -> usize {
        self.longest_result.get()
    }

    pub fn put_off_limits(&self, files: OffLimits) {
        self.off_limits.replace(files);
    }

    pub(super) fn off_limits(&self) -> OffLimits {
        self.off_limits.borrow().clone()
    }

    /// With every link followed, since that is the file that rules and claims must be asked about.
    pub(super) fn resolve(&self, path: &str) -> Result<PathBuf, String> {
        let (start, rest) = match (path.strip_prefix("~/"), &self.home) {
            (Some(rest), Some(home)) => (home, rest),
            _ => (&self.folder, path),
        };
        let is_whole = |it: &PathBuf| !it.components().any(|part| part == Component::ParentDir);
        resolve(start, rest).filter(is_whole).ok_or_else(|| format!("{path} leads nowhere"))
    }

    /// In the user's home, the hidden files hold their keys.
    pub(super) fn may_read(&self, path: &Path) -> bool {
        let holds_home = self.home.as_ref().is_some_and(|home| home.starts_with(&self.folder));
        path.strip_prefix(&self.folder).is_ok_and(|inner| !(holds_home && is_hidden(inner)))
    }

    /// Git, editors, harnesses and tabmesh all take commands to run from hidden files or settings.
    pub(super) fn may_change(&self, path: &Path) -> bool {
        let names = [Harness::settings_names(), vec!["tabmesh.toml".into()]].concat();
        let is_setting =
            |part: &std::ffi::OsStr| names.iter().any(|it| part.eq_ignore_ascii_case(it));
        let is_plain = |inner: &Path| !is_hidden(inner) && !inner.iter().any(is_setting);
        self.folder.parent().is_some() && path.strip_prefix(&self.folder).is_ok_and(is_plain)
    }

    /// As the model and the screen are shown it.
    pub fn shown<'a>(&self, path: &'a Path) -> std::path::Display<'a> {
        path.strip_prefix(&self.folder).unwrap_or(path).display()
    }

    pub(super) fn note_seen(&self, path: &Path) {
        self.seen.borrow_mut().extend(stamp(path).map(|stamp| (path.into(), stamp)));
    }

    pub(super) fn has_changed(&self, path: &Path) -> bool {
        self.seen.borrow().get(path).zip(stamp(path)).is_some_and(|(then, now)| *then != now)
    }
}

fn is_hidden(inner: &Path) -> bool {
    inner.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
}

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let file = fs::metadata(path).ok()?;
    Some((file.modified().ok()?, file.len()))
}

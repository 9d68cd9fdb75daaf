//! Unsent text on disk. Each run has a folder of its own, locked while it lives, so the next run
//! takes over the drafts of those that have ended, however they did, and no others.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, JoinHandle},
};

use tabmesh_protocol::{Error, Home, Result};
use tabmesh_terminal::text::safe;

use crate::app::Draft;

const FILE: &str = "drafts.json";

/// Writes on a thread of its own, so that no key waits for the disk.
pub struct Drafts {
    folder: PathBuf,
    latest: Vec<Draft>,
    changes: Sender<Vec<Draft>>,
    failures: Receiver<io::Error>,
    writer: JoinHandle<io::Result<()>>,
}

impl Drafts {
    /// Also returns those that earlier runs left. What cannot be read stays where it is.
    pub fn open(home: &Home, run: &str) -> (Self, Vec<Draft>) {
        let all = home.path().join("tui-drafts");
        let folders = fs::read_dir(&all).into_iter().flatten().flatten();
        let (ended, left): (Vec<_>, Vec<_>) = folders.filter_map(|it| adopt(it.path())).unzip();
        let (folder, latest) = (all.join(run), left.concat());
        let ((changes, changed), (failed, failures)) = (mpsc::channel(), mpsc::channel());
        let store = Store { path: folder.clone(), own: None, ended };
        let writer = thread::spawn(move || store.serve(&changed, &failed));
        let _ = changes.send(latest.clone());
        (Self { folder, latest: latest.clone(), changes, failures, writer }, latest)
    }

    /// Fails once for each spell in which earlier drafts could not be written.
    pub fn keep(&mut self, drafts: Vec<Draft>) -> Result<()> {
        if drafts != self.latest {
            self.latest.clone_from(&drafts);
            let _ = self.changes.send(drafts);
        }
        let Ok(cause) = self.failures.try_recv() else { return Ok(()) };
        Err(cannot_keep(&self.folder, cause, "send it or copy it before you quit".into()))
    }

    /// Waits until these are on disk.
    pub fn close(self, drafts: Vec<Draft>) -> Result<()> {
        let texts = Vec::from_iter(drafts.iter().map(|draft| safe(&draft.text())));
        let _ = self.changes.send(drafts);
        drop(self.changes);
        let written = self.writer.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into()));
        written.map_err(|cause| {
            cannot_keep(&self.folder, cause, format!("copy it from here:\n{}", texts.join("\n\n")))
        })
    }
}

fn cannot_keep(folder: &Path, cause: io::Error, hint: String) -> Error {
    let all = folder.parent().unwrap_or(folder).display();
    Error::cannot(format_args!("keep your unsent text in {all}"), cause, hint)
}

/// A run's folder, and the lock on it.
struct Held {
    path: PathBuf,
    _lock: File,
}

fn adopt(path: PathBuf) -> Option<(Held, Vec<Draft>)> {
    let lock = File::open(&path).ok()?;
    lock.try_lock().ok()?;
    let drafts = serde_json::from_slice(&fs::read(path.join(FILE)).ok()?).ok()?;
    Some((Held { path, _lock: lock }, drafts))
}

struct Store {
    path: PathBuf,
    /// Absent until there is something to keep.
    own: Option<Held>,
    /// Removed only once their drafts are in this run's folder.
    ended: Vec<Held>,
}

impl Store {
    fn serve(
        mut self,
        changed: &Receiver<Vec<Draft>>,
        failed: &Sender<io::Error>,
    ) -> io::Result<()> {
        let (mut drafts, mut written) = (Vec::new(), Ok(()));
        while let Ok(next) = changed.recv() {
            drafts = changed.try_iter().last().unwrap_or(next);
            let was_well = written.is_ok();
            written = self.write(&drafts);
            if let (true, Err(cause)) = (was_well, &written) {
                let _ = failed.send(io::Error::new(cause.kind(), cause.to_string()));
            }
        }
        if !drafts.is_empty() {
            return written;
        }
        self.ended.extend(self.own.take());
        self.remove_ended();
        Ok(())
    }

    fn write(&mut self, drafts: &[Draft]) -> io::Result<()> {
        if self.own.is_none() && !drafts.is_empty() {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
            let lock = File::open(&self.path)?;
            lock.lock()?;
            self.own = Some(Held { path: self.path.clone(), _lock: lock });
        }
        if self.own.is_some() {
            let next = self.path.join("next");
            let mut file = File::create(&next)?;
            file.write_all(&serde_json::to_vec(drafts)?)?;
            file.sync_data()?;
            fs::rename(next, self.path.join(FILE))?;
        }
        self.remove_ended();
        Ok(())
    }

    fn remove_ended(&mut self) {
        self.ended.retain(|it| fs::remove_dir_all(&it.path).is_err());
    }
}

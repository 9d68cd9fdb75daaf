//! What hooks leave in the home for the node to count, whether or not it is running.

use std::{
    fs::{self, OpenOptions},
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tabmesh_protocol::{Home, TabId, request::UsageFile};

use crate::file::write_whole;

/// A log that has not grown for so long is deleted.
const KEPT: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// A file that a hook named while the node was down.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missed {
    pub file: UsageFile,
    pub at: u64,
    /// The agent is known by its tab, by its name if it is driven, or else by its harness's pid.
    pub tab: Option<TabId>,
    pub driven: Option<String>,
    pub pid: u32,
}

impl Missed {
    /// The first note of a file stays, since all that follows it is the agent's.
    pub fn leave(&self, home: &Home) {
        let hash = Sha256::digest(self.file.path.as_os_str().as_encoded_bytes());
        let path =
            Self::folder(home).join(format!("{}-{:.16}.json", self.pid, HEXLOWER.encode(&hash)));
        if !path.exists()
            && home.path().is_dir()
            && fs::create_dir_all(Self::folder(home)).is_ok()
            && let Ok(json) = serde_json::to_vec(self)
        {
            let _ = write_whole(&path, &json);
        }
    }

    /// Oldest first.
    pub fn take_all(home: &Home) -> Vec<Self> {
        let paths = fs::read_dir(Self::folder(home)).into_iter().flatten().flatten();
        let notes =
            paths.map(|it| it.path()).filter(|it| it.extension().is_some_and(|it| it == "json"));
        let mut all = Vec::from_iter(notes.filter_map(|path| {
            let json = fs::read(&path).ok()?;
            fs::remove_file(path).ok()?;
            serde_json::from_slice::<Self>(&json).ok()
        }));
        all.sort_by_key(|missed| missed.at);
        all
    }

    fn folder(home: &Home) -> PathBuf {
        home.path().join("usage/missed")
    }
}

/// Stands in for the transcript of the harness with this pid, if it has none to read.
pub fn log_path(home: &Home, pid: u32) -> PathBuf {
    logs(home).join(format!("{pid}.jsonl"))
}

pub fn append_to_log(home: &Home, pid: u32, line: &Value) -> io::Result<()> {
    home.path().metadata()?;
    fs::create_dir_all(logs(home))?;
    let mut log = OpenOptions::new().create(true).append(true).open(log_path(home, pid))?;
    log.write_all(format!("{line}\n").as_bytes())
}

/// Deletes the logs of harnesses that ended long ago.
pub fn sweep(home: &Home) {
    for log in fs::read_dir(logs(home)).into_iter().flatten().flatten() {
        let age = log.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age > KEPT) {
            let _ = fs::remove_file(log.path());
        }
    }
}

fn logs(home: &Home) -> PathBuf {
    home.path().join("usage/logs")
}

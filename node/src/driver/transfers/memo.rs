//! What this node remembers of the code that it has attached, so that it attaches the same bytes again.
//! Peers know a bundle by its hash, so it crosses to each once, and is stored once.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Result, reply::Attachment};
use tabmesh_sync::NodeId;

use super::blobs::{self, Blobs, store_error};
use crate::storage;

const MOST_BUNDLES: usize = 64;

/// For one repository. Losing it costs only bytes.
#[derive(Default, Serialize, Deserialize)]
pub struct Memo {
    /// The last to be used comes first.
    pub bundles: Vec<Bundle>,
    /// The uncommitted files that went last time.
    pub files: BTreeSet<String>,
    /// A commit that each node has had, for when it is out of reach.
    pub held: BTreeMap<NodeId, String>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    stored: Vec<u8>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    /// Its last commit or, if it holds files, the `HEAD` of that time.
    pub tip: String,
    pub contents: Contents,
    pub attachment: Attachment,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Contents {
    History {
        commits: usize,
        shallow: Vec<String>,
    },
    /// If `is_thin`, some are stored as changes to the files of `tip`.
    Files {
        ids: BTreeSet<String>,
        is_thin: bool,
    },
}

impl Memo {
    pub fn load(blobs: &Blobs, root_commit: &str) -> Self {
        let path = blobs.folder().join(format!("bundles-{root_commit}.json"));
        let stored = fs::read(&path).unwrap_or_default();
        let mut memo: Self = serde_json::from_slice(&stored).unwrap_or_default();
        memo.bundles.retain(|it| blobs::of(&it.attachment).is_ok_and(|blob| blobs.has(&blob)));
        Self { path, stored, ..memo }
    }

    pub fn note_used(&mut self, bundle: &Bundle) {
        self.bundles.retain(|other| other != bundle);
        self.bundles.insert(0, bundle.clone());
        self.bundles.truncate(MOST_BUNDLES);
    }

    pub fn save(&self) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(store_error)?;
        if json == self.stored {
            return Ok(());
        }
        self.path.parent().map_or(Ok(()), fs::create_dir_all).map_err(store_error)?;
        storage::write_whole(&self.path, &json)
    }
}

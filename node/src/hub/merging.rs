//! The reply about a shared file, which a driver may have to finish.

use tabmesh_protocol::{RevisionId, reply};
use tabmesh_sync::texts::{Merge, Text};

/// A shared file whose versions may have yet to be merged.
#[derive(Debug, Clone)]
pub struct MergingFile {
    pub(super) name: String,
    pub(super) versions: Vec<RevisionId>,
    pub(super) merge: Merge,
}

impl MergingFile {
    /// It may take seconds.
    pub fn finish(self) -> reply::File {
        let Text { text, conflicts } = self.merge.text().clone();
        reply::File { name: self.name, text, versions: self.versions, conflicts }
    }
}

//! Texts that several edit: shared files, and personas' instructions.

use rand::RngExt;
use serde::{Serialize, de::DeserializeOwned};
use tabmesh_protocol::{RevisionId, reply};
use tabmesh_sync::{
    self as sync, Local, Replica,
    mail::Party,
    texts::{Merge, Revision, Text, Texts},
};

use super::{context::Context, envelope::derived_id, io::Response};

const BASES: &str = "base";

/// A shared file whose versions may have yet to be merged.
#[derive(Debug, Clone)]
pub struct MergingFile {
    pub(super) name: String,
    pub(super) versions: Vec<RevisionId>,
    pub(super) merge: Merge,
}

impl MergingFile {
    /// A merge that is not done is left to a driver, so that no other request waits for it.
    pub(super) fn into_response(self) -> Response {
        match self.merge.if_done() {
            Some(_) => Response::ok(self.finish()),
            None => Response::Merge(self),
        }
    }

    /// It may take seconds.
    pub fn finish(self) -> reply::File {
        let Text { text, conflicts } = self.merge.text().clone();
        reply::File { name: self.name, text, versions: self.versions, conflicts }
    }
}

/// For a node that has left the mesh whose texts they were.
pub fn forget_bases(cx: &Context) -> sync::Result<()> {
    Local::<()>::new(BASES).remove_family(cx.store())
}

/// What an editor last got of a text, and so what its next save is an edit of.
pub fn base<T: Serialize + DeserializeOwned>(editor: &Party, text: &str) -> Local<T> {
    Local::new(BASES).of(derived_id(&(editor, text)))
}

/// Saves `text` as an edit of the merge of `parents`, under a name among some texts. Returns the
/// revisions that now hold it.
pub fn revise(
    cx: &mut Context,
    by: &Party,
    (texts, name): (fn(&Replica) -> Texts, String),
    parents: Vec<RevisionId>,
    text: &str,
) -> sync::Result<Vec<RevisionId>> {
    if parents.len() == 1 && texts(&cx.replica).read(&parents)?.text == text {
        return Ok(parents);
    }
    let id = RevisionId::from_bits(cx.rng.random());
    cx.replica.revise(Revision { id, name, parents, by: by.clone(), at: cx.now.wall }, text)?;
    Ok(vec![id])
}

//! Texts that several edit: shared files, and personas' instructions.

use rand::RngExt;
use serde::{Serialize, de::DeserializeOwned};
use tabmesh_protocol::RevisionId;
use tabmesh_sync::{
    self as sync, Local, Replica,
    mail::Party,
    texts::{Revision, Texts},
};

use super::{caller::Caller, context::Context, envelope::derived_id};

const BASES: &str = "base";

/// For a node that has left the mesh whose texts they were.
pub fn forget_bases(cx: &Context) -> sync::Result<()> {
    Local::<()>::new(BASES).remove_family(cx.store())
}

/// What an editor last got of a text, and so what its next save is an edit of.
pub fn base<T: Serialize + DeserializeOwned>(editor: &Caller, text: &str) -> Local<T> {
    // A plugin that reads a text must not move the base of its person's edit.
    let editor = if editor.is_plugin { &Party::Mesh } else { &editor.party };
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

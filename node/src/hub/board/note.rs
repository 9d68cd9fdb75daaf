//! A comment, as it is stored.

use serde::{Deserialize, Serialize};
use tabmesh_protocol::reply::Comment;
use tabmesh_sync::NodeId;

use crate::panel::Anchor;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub comment: Comment,
    pub author: NodeId,
    pub anchor: Anchor,
    /// Its path names a file, in which its lines can be looked for when no pane shows them.
    pub on_disk: bool,
    /// Random, so that no other comment is ever taken for it.
    pub nonce: u64,
    /// How often it has followed its agent to another node. Of two copies, the higher is the later.
    #[serde(default)]
    pub moves: u32,
}

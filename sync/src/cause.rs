//! Why something that the mesh shares is different now.

use tabmesh_protocol::RevisionId;

use crate::{NodeId, mail::Party, work::ClaimId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    /// These fields of its document are different. `author` wrote the latest of them.
    Fields {
        is_new: bool,
        names: Vec<String>,
        author: NodeId,
    },
    Finished {
        by: Party,
        failed: bool,
    },
    Reopened(NodeId),
    /// Something has been said of this claim on the task.
    Claim(ClaimId),
    Arbiter(NodeId),
    Written {
        version: u64,
        is_deletion: bool,
    },
    Revised {
        id: RevisionId,
        by: Party,
    },
    /// Nothing that is this node's to tell.
    Other,
}

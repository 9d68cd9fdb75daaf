//! Open requests on the links. Like presence, they go over the wire and never into a document.

use std::collections::{BTreeMap, BTreeSet};

use tabmesh_protocol::{ApprovalId, Happening, limits, reply::Approval};
use tabmesh_sync::{self as sync, NodeId};

use super::MAX_OPEN;
use crate::hub::Hub;

/// The requests that have crossed one link.
#[derive(Default)]
pub(in crate::hub) struct Shared {
    told: BTreeSet<ApprovalId>,
    pub(super) heard: BTreeMap<ApprovalId, Approval>,
}

impl Hub {
    /// Brings each linked peer up to date with what it may see.
    pub(in crate::hub) fn share_approvals(&mut self) {
        let open = self.open_approvals().map(|(_, open)| (open.approval.id, &open.approval));
        let (open, mut news) = (BTreeMap::from_iter(open), Vec::new());
        for (&peer, Shared { told, .. }) in &self.shared_approvals {
            let due = BTreeSet::from_iter(open.keys().copied().filter(|_| self.may_control(peer)));
            news.extend(due.difference(told).map(|id| (peer, *id, Some(open[id].clone()))));
            news.extend(told.difference(&due).map(|id| (peer, *id, None)));
        }
        for (peer, id, approval) in news {
            let told = &mut self.shared_approvals.entry(peer).or_default().told;
            if !told.remove(&id) {
                told.insert(id);
            }
            self.send_approval(peer, id, approval);
        }
    }

    pub(in crate::hub) fn hear_approval(
        &mut self,
        peer: NodeId,
        id: ApprovalId,
        approval: Option<Approval>,
    ) -> sync::Result<()> {
        let node = self.replica.members().name(peer);
        let heard = &mut self.shared_approvals.entry(peer).or_default().heard;
        let size =
            |it: &Approval| it.agent.len() + it.tool.len() + it.subject.len() + it.input.len();
        match approval {
            Some(approval)
                if heard.len() < MAX_OPEN && size(&approval) <= 3 * limits::APPROVAL_TEXT =>
            {
                let approval = Approval { id, node, ..approval };
                heard.insert(id, approval.clone());
                self.emit(&Happening::ApprovalOpened { approval })
            }
            None if heard.remove(&id).is_some() => self.emit(&Happening::ApprovalClosed { id }),
            _ => Ok(()),
        }
    }

    /// Each link starts with nothing told, and what was heard on one ends with it.
    pub(in crate::hub) fn relink_approvals(
        &mut self,
        peer: NodeId,
        online: bool,
    ) -> sync::Result<()> {
        let heard = self.shared_approvals.remove(&peer).unwrap_or_default().heard;
        self.shared_approvals.extend(online.then(|| (peer, Shared::default())));
        heard.into_keys().try_for_each(|id| self.emit(&Happening::ApprovalClosed { id }))
    }
}

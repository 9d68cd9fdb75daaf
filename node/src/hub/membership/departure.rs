//! Going out: `remove` and `leave`.

use std::time::Duration;

use tabmesh_protocol::{
    Code, Error,
    reply::{Left, Removed},
    request,
};
use tabmesh_sync::{self as sync, NodeId, ViewChange};

use super::{Membership, Wait, profile};
use crate::hub::{
    context::Context,
    directory,
    error::{Result, refuse},
    event::Event,
    outcome::Outcome,
    peers::Peers,
};

const PATIENCE: Duration = Duration::from_secs(5);

impl Membership {
    pub fn remove(
        &mut self,
        cx: &mut Context,
        peers: &mut Peers,
        name: &str,
    ) -> Result<Outcome<Wait>> {
        cx.names().must_be_a_member()?;
        let node = match find_unlisted(cx, peers, name)? {
            Some(unlisted) => unlisted,
            None => cx.names().find_node(name)?.id,
        };
        if node == cx.me() {
            return refuse(Code::Invalid, "a node cannot remove itself", "use `tabmesh leave`");
        }
        if cx.replica.members().get(node).is_some() && !cx.replica.roster().is_own(node) {
            cx.names().must_be_an_owner("remove another person's machine")?;
        }
        peers.remove(cx, node)?;
        // The roster may not change, if it never listed that node.
        cx.publish(Event::View(ViewChange::Roster));
        self.change_access(cx, |access| {
            // It may have seen a ticket that is still open, and could come back under a new key.
            access.tickets.clear();
            access.grants.remove(&node);
        })?;
        let (roster, members) = (cx.replica.roster(), cx.replica.members());
        let theirs =
            members.machines(roster.person(node)).into_iter().filter(|_| !roster.is_own(node));
        Ok(Removed { remaining: theirs.map(|member| member.name.clone()).collect() }.into())
    }

    pub fn leave(
        &self,
        cx: &mut Context,
        peers: &Peers,
        call: &request::Leave,
    ) -> Result<Outcome<Wait>> {
        // A node that has only asked to join may have been admitted and removed without hearing.
        let has_met_others =
            cx.replica.members().ever().count() > 1 || peers.introduced().next().is_some();
        if !has_met_others && !self.access.networked {
            return refuse(
                Code::Invalid,
                "this node is not in a mesh",
                "there is nothing to leave",
            );
        }
        // The key of a copy is its original's too, and must stay in the mesh.
        let is_copy = call.copy || peers.has_a_twin();
        if !is_copy && cx.names().is_member() && peers.ids(cx).next().is_some() {
            if is_safe_to_leave(cx, peers)? {
                pass_ownership_on(cx)?;
                cx.replica.remove(cx.me())?;
                return Ok(Outcome::Wait(Wait::Leave { is_copy }, PATIENCE));
            }
            if !call.force {
                let message = "no other member is in reach and up to date";
                let hint = "try again when one is; `--force` leaves without telling them, \
                            and what they have not received is lost to them";
                return Ok(Outcome::Retry(Error::new(Code::Unreachable, message, hint), PATIENCE));
            }
        }
        Ok(Outcome::Wait(Wait::Leave { is_copy }, Duration::ZERO))
    }

    /// A peer drops its link once it has read that we left. Then this node takes a new key.
    pub(super) fn poll_leave(
        &mut self,
        cx: &mut Context,
        peers: &mut Peers,
        is_copy: bool,
        is_late: bool,
    ) -> Result<Outcome<Wait>> {
        if !is_late && peers.linked().next().is_some() {
            return Ok(Outcome::Pending);
        }
        let me = cx.me();
        let hosted = cx.replica.agents().current().filter(|it| it.host == me).cloned().collect();
        let mut held = cx.replica.claims().all()?;
        held.retain(|(_, claim)| claim.node == me);
        peers.forget_all(cx)?;
        *self = Self { network: self.network.take(), has_changed: true, ..Self::default() };
        self.access.save(cx.store())?;
        cx.leave_mesh()?;
        profile::repair(cx)?;
        cx.publish(Event::LeftMesh { hosted: (!is_copy).then_some(hosted), held });
        Ok(Left { as_copy: is_copy }.into())
    }
}

/// A peer that is missing from the roster, since its admission was lost with a store. `status`
/// shows it by the start of its id.
fn find_unlisted(cx: &Context, peers: &Peers, name: &str) -> Result<Option<NodeId>> {
    let name = directory::tidy(name)?;
    let mut unlisted = peers.introduced().filter(|&id| cx.replica.members().get(id).is_none());
    Ok(unlisted.find(|id| name.len() >= 8 && id.to_string().starts_with(&name)))
}

/// If the last owner goes, the most senior of the others is the next.
fn pass_ownership_on(cx: &mut Context) -> sync::Result<()> {
    let others = cx.replica.members().current().filter(|member| member.id != cx.me());
    match others.min_by_key(|member| (!member.is_owner, member.seniority())) {
        Some(heir) if !heir.is_owner && cx.replica.roster().is_owner(cx.me()) => {
            cx.replica.promote(heir.id)
        }
        _ => Ok(()),
    }
}

/// Nothing that was accepted here may be left behind with the old key.
fn is_safe_to_leave(cx: &Context, peers: &Peers) -> sync::Result<bool> {
    let mut is_copied = false;
    for peer in peers.linked() {
        is_copied |= peers.is_up_to_date(cx, peer)?;
    }
    Ok(is_copied && peers.missing(cx, |journal| journal.author == cx.me()) == 0)
}

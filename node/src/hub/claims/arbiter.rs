//! Which node orders claims, and when it may.

use std::time::Duration;

use tabmesh_protocol::{Code, Error, Hint, reply, request};
use tabmesh_sync::{
    self as sync, Frontier, Local, NodeId, Store,
    work::{ArbiterTerm, Entry},
};

use super::{Claims, PATIENCE};
use crate::hub::{
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    outcome::Outcome,
    peers::Peers,
};

/// A node that has just started gives its links this long before it does without the arbiter.
const FIRST_LINKS: Duration = Duration::from_millis(1_500);

/// The term as it was when the store was replaced, until this node has caught up with it.
const LOST_TERM: Local<ArbiterTerm> = Local::new("claims/lost-seat");

pub fn restore_term(store: &Store, term: &ArbiterTerm) -> sync::Result<()> {
    LOST_TERM.set(store, term)
}

pub fn forget_lost_term(cx: &Context) -> sync::Result<()> {
    LOST_TERM.remove(cx.store())
}

/// The present term, or the later one that this node knew of before it lost its store.
pub fn latest_term(cx: &Context) -> sync::Result<ArbiterTerm> {
    let term = ArbiterTerm { after: Frontier::default(), ..cx.replica.claims().term()? };
    Ok(LOST_TERM.get(cx.store())?.into_iter().fold(term, Ord::max))
}

/// Makes this node the arbiter, with fences above all that it knows of.
pub fn open_epoch(cx: &mut Context) -> sync::Result<()> {
    let epoch = latest_term(cx)?.epoch.max((cx.replica.claims().last_fence()? >> 32) as u32) + 1;
    let (me, after) = (cx.me(), Frontier::default());
    write_term(cx, ArbiterTerm { epoch, opener: me, handovers: 0, arbiter: me, after })
}

fn write_term(cx: &mut Context, term: ArbiterTerm) -> sync::Result<()> {
    cx.replica.append_work(Entry::Term { mesh: cx.replica.identity().founder, term })
}

/// The most senior of the members chosen: the nearest to the founder, then the least id.
fn senior(cx: &Context, among: impl Fn(NodeId) -> bool) -> Option<NodeId> {
    let members = cx.replica.members().current().filter(|member| among(member.id));
    members.min_by_key(|member| member.seniority()).map(|member| member.id)
}

impl Claims {
    /// `arbiter`: shows it, hands over, or takes over by force.
    pub fn arbiter(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        call: &request::Arbiter,
    ) -> Result<Outcome> {
        let named = call.node.as_ref().map(|name| cx.names().find_node(name)).transpose()?;
        let (chosen, term) =
            (named.map(|it| it.id).or(call.force.then(|| cx.me())), cx.replica.claims().term()?);
        if let Some(node) = chosen.filter(|&node| node != term.arbiter) {
            caller.must_be_a_person("choose the arbiter")?;
            cx.names().must_be_a_member()?;
            // Any arbiter may give its place back.
            if term.arbiter != cx.me() || !cx.replica.roster().is_owner(node) {
                cx.names().must_be_an_owner("choose the arbiter")?;
            }
            if term.arbiter == cx.me() {
                if let Some(wait) = self.await_arbiter(cx, peers, "hand over after that")? {
                    return Ok(wait);
                }
                self.hand_over(cx, peers, term, node)?;
            } else if call.force && node == cx.me() {
                self.take_over(cx, term.arbiter)?;
            } else {
                let (old, new) = (cx.names().node(term.arbiter), cx.names().node(node));
                let hint = format!(
                    "run `tabmesh arbiter {new}` on {old}; if {old} is gone for good, \
                     run `tabmesh arbiter --force` on {new}"
                );
                let message = format!("{old} is the arbiter, and only it can hand over");
                return refuse(Code::Denied, message, hint);
            }
        }
        let ArbiterTerm { arbiter, epoch, .. } = cx.replica.claims().term()?;
        let (node, obstacle) = (cx.names().node(arbiter), self.obstacle(cx, peers)?);
        Ok(reply::Arbiter { node, epoch, obstacle }.into())
    }

    /// The present term, if it is this node's and the node may act on it.
    pub fn own_term(&self, cx: &Context, peers: &Peers) -> sync::Result<Option<ArbiterTerm>> {
        let term = cx.replica.claims().term()?;
        let may_act = term.arbiter == cx.me()
            && self.term.is_some()
            && self.recovery.is_none()
            && !peers.is_recovering()
            && !peers.has_a_twin()
            && cx.names().is_member()
            && cx.replica.has_reached(&term.after)?;
        Ok(may_act.then_some(term))
    }

    /// For a request that is no use without the arbiter: the wait for it, if it is not at hand.
    pub fn await_arbiter<W>(
        &self,
        cx: &Context,
        peers: &Peers,
        hint: impl Into<Hint>,
    ) -> sync::Result<Option<Outcome<W>>> {
        let Some(obstacle) = self.obstacle(cx, peers)? else { return Ok(None) };
        let patience = match cx.replica.claims().term()?.arbiter == cx.me() {
            true => PATIENCE,
            false => (cx.started + PATIENCE).saturating_sub(cx.now.steady),
        };
        Ok(Some(Outcome::Retry(Error::new(Code::Unreachable, obstacle, hint), patience)))
    }

    /// Takes the place of an arbiter that has been removed, if that falls to this node.
    pub(super) fn follow_term(&mut self, cx: &mut Context) -> sync::Result<()> {
        let arbiter = cx.replica.claims().term()?.arbiter;
        let is_vacant = cx.replica.members().get(arbiter).is_some_and(|it| it.removed);
        if is_vacant && senior(cx, |node| cx.replica.roster().is_owner(node)) == Some(cx.me()) {
            self.take_over(cx, arbiter)?;
        }
        let term = Some(cx.replica.claims().term()?);
        if term != self.term {
            self.leases.handle_new_term();
            self.term = term;
        }
        Ok(())
    }

    /// Whether it falls to this node to grant provisional claims, given that it cannot confirm.
    pub(super) fn is_fallback(&mut self, cx: &Context, peers: &Peers) -> sync::Result<bool> {
        let (me, arbiter) = (cx.me(), cx.replica.claims().term()?.arbiter);
        if arbiter == me || peers.is_linked(arbiter) {
            return Ok(arbiter == me && self.recovery.is_some());
        }
        if cx.now.steady < cx.started + FIRST_LINKS {
            self.wake_by(cx.started + FIRST_LINKS);
            return Ok(false);
        }
        Ok(senior(cx, |node| node == me || peers.is_linked(node)).is_none_or(|node| node == me))
    }

    /// Why nothing can be confirmed for this node, as far as it knows.
    pub(super) fn obstacle(&self, cx: &Context, peers: &Peers) -> sync::Result<Option<String>> {
        if peers.has_a_twin() {
            return Ok(Some("two copies of this node's home are running".into()));
        }
        let arbiter = cx.replica.claims().term()?.arbiter;
        if arbiter != cx.me() {
            let away = || format!("the arbiter, {}, is out of reach", cx.names().node(arbiter));
            return Ok((!peers.is_linked(arbiter)).then(away));
        }
        if self.own_term(cx, peers)?.is_some() {
            return Ok(None);
        }
        let recovering = self.recovery.as_ref().map(|it| it.explain(cx, peers)).transpose()?;
        Ok(recovering
            .flatten()
            .or(Some("this node is the arbiter, but lacks earlier claims".into())))
    }

    fn hand_over(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        term: ArbiterTerm,
        to: NodeId,
    ) -> Result<()> {
        if !peers.is_linked(to) {
            let message = format!("{} is out of reach", cx.names().node(to));
            return refuse(Code::Unreachable, message, "hand over to a node that is online");
        }
        self.leases.note_renewal(cx.now.steady);
        let (handovers, after) = (term.handovers.saturating_add(1), cx.replica.frontier()?);
        Ok(write_term(cx, ArbiterTerm { handovers, arbiter: to, after, ..term })?)
    }

    fn take_over(&mut self, cx: &mut Context, from: NodeId) -> sync::Result<()> {
        self.begin_recovery(cx, Some(from))?;
        open_epoch(cx)
    }
}

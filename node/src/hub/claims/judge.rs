//! Deciding between claims.

use std::{collections::BTreeMap, mem};

use tabmesh_sync::{
    self as sync, Lane,
    mail::Party,
    roster::Tenure,
    work::{Claim, ClaimField, ClaimId, ClaimState, Ending, Finish, Outcome, Resource},
};

use super::{Claims, losses};
use crate::hub::{context::Context, departures, peers::Peers};

impl Claims {
    pub(super) fn judge_bids(&mut self, cx: &mut Context, peers: &Peers) -> sync::Result<()> {
        let Some(term) = self.own_term(cx, peers)? else {
            if self.is_fallback(cx, peers)? {
                let bids = cx.replica.claims().undecided(ClaimState::Bid)?;
                bids.iter().try_for_each(|bid| decide_provisionally(cx, bid))?;
            }
            return Ok(());
        };
        // Of the provisional claims that a returning group brings, the earliest may come last.
        let is_behind = peers.missing(cx, |log| log.lane == Lane::WORK) > 0;
        for claim in cx.replica.claims().undecided(ClaimState::Provisional)? {
            if claim.state == ClaimState::Refused
                || claim.state == ClaimState::Provisional && is_behind
            {
                self.is_behind |= is_behind;
                continue;
            }
            let (id, mesh) = (claim.id, cx.replica.identity().founder);
            let fence = term.first_fence().max(cx.replica.claims().last_fence()? + 1);
            let verdict = match defeat(cx, &claim, Claim::is_held)? {
                Some(ending) => ClaimField::End(ending),
                None => ClaimField::Confirm { mesh, fence, opener: term.opener },
            };
            cx.replica.add_to_claim(id, verdict)?;
            self.leases.note_heard(claim.node, cx.now.steady);
        }
        Ok(())
    }

    /// Acts on each claim of which something new has been said.
    pub(super) fn follow_changes(&mut self, cx: &mut Context, peers: &Peers) -> sync::Result<()> {
        let mut changed = mem::take(&mut self.changed);
        if !peers.is_recovering() && mem::take(&mut self.must_check_holders) {
            changed.extend(depending_on_the_roster(cx)?);
        }
        for id in changed {
            let Some(claim) = cx.replica.claims().get(id)? else { continue };
            let is_awaited = self.bids.values().any(|&awaited| awaited == id);
            match &claim.ending {
                Some(ending) if claim.node == cx.me() && !is_awaited => {
                    losses::tell_loser(cx, &claim, ending)?
                }
                Some(_) => {}
                None => self.settle_around(cx, peers, &claim)?,
            }
        }
        Ok(())
    }

    /// Ends whichever of a claim and those that it overlaps must go, where that is for this node
    /// to say.
    fn settle_around(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        claim: &Claim,
    ) -> sync::Result<()> {
        let (claims, mut nearby) = (cx.replica.claims(), BTreeMap::new());
        for resource in claims.resources(claim)? {
            nearby.extend(claims.overlapping(&resource)?.into_iter().map(|(_, it)| (it.id, it)));
        }
        let is_arbiter = self.own_term(cx, peers)?.is_some();
        // An arbiter that is at hand sees more of the picture.
        let defers = self.obstacle(cx, peers)?.is_none();
        for (id, near) in nearby {
            let is_own = near.node == cx.me();
            let ending = match near.state {
                _ if !(is_own || is_arbiter && near.fence.is_some()) => None,
                _ if is_own && has_outlived_its_holder(cx, &near)? => {
                    self.must_check_holders |= peers.is_recovering();
                    (!peers.is_recovering()).then_some(Ending::Released)
                }
                _ if is_own && has_outlived_its_task(cx, &near)? => Some(Ending::Released),
                ClaimState::Bid => None,
                ClaimState::Refused => near.refusal,
                ClaimState::Provisional if defers => None,
                ClaimState::Provisional | ClaimState::Confirmed => {
                    defeat(cx, &near, Claim::is_held)?
                }
            };
            ending.map_or(Ok(()), |ending| cx.replica.add_to_claim(id, ClaimField::End(ending)))?;
        }
        Ok(())
    }
}

/// An earlier bid that nobody has answered counts too, so that nodes which give up on a silent
/// arbiter at the same moment agree.
pub fn decide_provisionally(cx: &mut Context, bid: &Claim) -> sync::Result<()> {
    let refusal = defeat(cx, bid, |rival| rival.state != ClaimState::Refused)?;
    cx.replica.add_to_claim(bid.id, ClaimField::Provisional(refusal))
}

pub fn runs_here(cx: &Context, holder: &Party) -> bool {
    let Party::Agent(agent) = *holder else { return false };
    cx.replica
        .agents()
        .get(agent)
        .is_some_and(|it| it.host == cx.me() && it.place.tenure == Tenure::Running)
}

/// Why `claim` loses, given the rivals that `count`.
fn defeat(
    cx: &Context,
    claim: &Claim,
    counts: impl Fn(&Claim) -> bool,
) -> sync::Result<Option<Ending>> {
    let claims = cx.replica.claims();
    let wins = |other: &Claim| other.holder != claim.holder && other.beats(claim) && counts(other);
    for resource in claims.resources(claim)? {
        if let Some(task) = resource.as_task().filter(|_| claim.state < ClaimState::Confirmed)
            && cx.replica.tasks().get(task)?.is_some_and(|task| task.outcome != Outcome::Open)
        {
            return Ok(Some(Ending::Moot));
        }
        let mut overlapping = claims.overlapping(&resource)?.into_iter();
        if let Some((resource, rival)) = overlapping.find(|(_, other)| wins(other)) {
            return Ok(Some(Ending::Lost { to: rival.holder, node: rival.node, resource }));
        }
    }
    Ok(None)
}

/// The claims that a change in the roster may end.
fn depending_on_the_roster(cx: &Context) -> sync::Result<Vec<ClaimId>> {
    let claims = cx.replica.claims();
    let mut found = claims.undecided(ClaimState::Provisional)?;
    let agents = cx.replica.agents().ever().map(|agent| Party::Agent(agent.id));
    for absent in agents.filter(|agent| !runs_here(cx, agent)) {
        found.extend(claims.of(&absent)?.into_iter().filter(|claim| claim.node == cx.me()));
    }
    Ok(found.iter().map(|claim| claim.id).collect())
}

/// Its task has been deleted, or its holder has finished that on another of their machines.
pub(super) fn has_outlived_its_task(cx: &Context, claim: &Claim) -> sync::Result<bool> {
    let id = cx.replica.claims().resources(claim)?.first().and_then(Resource::as_task);
    let Some(task) = id.map(|id| cx.replica.tasks().get(id)).transpose()?.flatten() else {
        return Ok(false);
    };
    let is_its = |(node, finish): &(_, Finish)| {
        *node != claim.node && cx.names().is_same(&finish.by, &claim.holder)
    };
    Ok(task.outcome == Outcome::Deleted
        || cx.replica.tasks().finishes_since(task.id, claim)?.iter().any(is_its))
}

fn has_outlived_its_holder(cx: &Context, claim: &Claim) -> sync::Result<bool> {
    let Party::Agent(agent) = claim.holder else { return Ok(false) };
    // The agents of a node that is leaving read as stopped, and are to be told of their loss.
    let has_stopped = claim.bound && cx.names().is_member() && !runs_here(cx, &claim.holder);
    Ok(has_stopped && departures::of(cx, agent)?.is_none()
        || cx.replica.agents().get(agent).is_some_and(|agent| agent.is_forgotten()))
}

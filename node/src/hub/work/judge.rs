//! Deciding between claims, and telling those who lose.

use tabmesh_protocol::{Happening, reply::Subject};
use tabmesh_sync::{
    self as sync, Lane,
    mail::Party,
    roster::Tenure,
    work::{Claim, Ending, Entry, Outcome, Standing},
};

use crate::hub::Hub;

impl Hub {
    /// Why `claim` cannot stand, given the rivals that `count`.
    fn defeat(
        &self,
        claim: &Claim,
        counts: impl Fn(&Claim) -> bool,
    ) -> sync::Result<Option<Ending>> {
        let claims = self.replica.claims();
        for resource in claims.resources(claim)? {
            if let Some(task) = resource.as_task().filter(|_| claim.standing < Standing::Confirmed)
                && self.replica.tasks().get(task)?.is_some_and(|task| task.outcome != Outcome::Open)
            {
                return Ok(Some(Ending::Moot));
            }
            let is_rival =
                |other: &Claim| other.holder != claim.holder && other.beats(claim) && counts(other);
            if let Some((resource, rival)) =
                claims.overlapping(&resource)?.into_iter().find(|(_, other)| is_rival(other))
            {
                return Ok(Some(Ending::Lost { to: rival.holder, node: rival.node, resource }));
            }
        }
        Ok(None)
    }

    pub(super) fn judge_bids(&mut self) -> sync::Result<()> {
        let Some(seat) = self.own_seat()? else {
            if self.stands_in()? {
                self.replica
                    .claims()
                    .undecided(Standing::Bid)?
                    .iter()
                    .try_for_each(|bid| self.advise(bid))?;
            }
            return Ok(());
        };
        // Of the provisional claims that a returning group brings, the earliest may come last.
        let is_behind = self.mesh.exchange.missing(&self.replica, |log| log.lane == Lane::WORK) > 0;
        for claim in self.replica.claims().undecided(Standing::Provisional)? {
            if claim.standing == Standing::Refused
                || claim.standing == Standing::Provisional && is_behind
            {
                self.work.is_behind |= is_behind;
                continue;
            }
            let (id, mesh) = (claim.id, self.replica.identity().founder);
            let fence = seat.first_fence().max(self.replica.claims().last_fence()? + 1);
            self.replica.append_work(match self.defeat(&claim, Claim::is_held)? {
                Some(ending) => Entry::End { id, ending },
                None => Entry::Confirm { id, mesh, fence, opener: seat.opener },
            })?;
            self.work.leases.heard.insert(claim.node, self.now.steady);
        }
        Ok(())
    }

    /// An earlier bid that nobody has answered counts too, so that nodes which give up on a
    /// silent arbiter at the same moment agree.
    pub(super) fn advise(&mut self, bid: &Claim) -> sync::Result<()> {
        let refusal = self.defeat(bid, |rival| rival.standing != Standing::Refused)?;
        self.replica.append_work(Entry::Advise { id: bid.id, refusal })
    }

    /// Acts on each claim of which something new has been said.
    pub(super) fn follow_claims(&mut self) -> sync::Result<()> {
        let (me, mut changed) = (self.replica.me(), std::mem::take(&mut self.work.changed));
        if !changed.is_empty() {
            self.emit(&Happening::Changed { subject: Subject::Claims, name: String::new() })?;
        }
        let claims = self.replica.claims();
        if !self.mesh.recovering && std::mem::take(&mut self.work.recheck_holders) {
            changed.extend(claims.undecided(Standing::Provisional)?.iter().map(|claim| claim.id));
            for agent in self.replica.agents().ever().map(|agent| Party::Agent(agent.id)) {
                if !self.is_running_here(&agent) {
                    changed.extend(
                        claims
                            .of(&agent)?
                            .iter()
                            .filter(|claim| claim.node == me)
                            .map(|claim| claim.id),
                    );
                }
            }
        }
        for id in changed {
            let Some(claim) = self.replica.claims().get(id)? else { continue };
            match &claim.ending {
                Some(ending) if claim.node == me => self.tell_loser(&claim, ending)?,
                Some(_) => {}
                None => self.settle_around(&claim)?,
            }
        }
        Ok(())
    }

    /// Ends whichever of a claim and those that it overlaps must go, where that is for this
    /// node to say.
    fn settle_around(&mut self, claim: &Claim) -> sync::Result<()> {
        let (me, claims) = (self.replica.me(), self.replica.claims());
        let mut nearby = std::collections::BTreeMap::new();
        for resource in claims.resources(claim)? {
            nearby.extend(
                claims.overlapping(&resource)?.into_iter().map(|(_, near)| (near.id, near)),
            );
        }
        let is_arbiter = self.own_seat()?.is_some();
        // An arbiter that is at hand sees more of the picture.
        let defers = self.obstacle_to_confirming()?.is_none();
        for (id, near) in nearby {
            let ending = match near.standing {
                _ if near.node != me && !(is_arbiter && near.fence.is_some()) => None,
                _ if near.node == me && self.has_outlived_its_holder(&near) => {
                    self.work.recheck_holders |= self.mesh.recovering;
                    (!self.mesh.recovering).then_some(Ending::Released)
                }
                Standing::Bid => None,
                Standing::Refused => near.refusal,
                Standing::Provisional if defers => None,
                Standing::Provisional | Standing::Confirmed => {
                    self.defeat(&near, Claim::is_held)?
                }
            };
            ending.map_or(Ok(()), |ending| self.replica.append_work(Entry::End { id, ending }))?;
        }
        Ok(())
    }

    fn has_outlived_its_holder(&self, claim: &Claim) -> bool {
        let Party::Agent(agent) = claim.holder else { return false };
        claim.bound && !self.is_running_here(&claim.holder)
            || self.replica.agents().get(agent).is_some_and(|agent| agent.is_forgotten())
    }

    pub(super) fn is_running_here(&self, holder: &Party) -> bool {
        let Party::Agent(agent) = holder else { return false };
        let agent = self.replica.agents().get(*agent);
        agent.is_some_and(|agent| {
            agent.host == self.replica.me() && agent.place.tenure == Tenure::Running
        })
    }

    fn tell_loser(&mut self, claim: &Claim, ending: &Ending) -> sync::Result<()> {
        // Its standing is no guide: the grant may have been voided with its author.
        if *ending == Ending::Released || self.is_untold(claim.id)? {
            return Ok(());
        }
        let resources = self.replica.claims().resources(claim)?;
        let mut names = Vec::from_iter(resources.iter().take(10).map(ToString::to_string));
        names.extend((resources.len() > 10).then(|| format!("{} more", resources.len() - 10)));
        self.tell_of_loss(claim, &names.join(", "), &self.explain_ending(ending))?;
        if let Party::Agent(_) = claim.holder {
            let (holder, why) = (self.label(&claim.holder), self.explain_ending(ending));
            let text = format!("{holder} has lost its claim on {}: {why}.", names.join(", "));
            self.notify(Party::Operator(self.replica.me()), &("agent lost", claim.id), text)?;
        }
        Ok(())
    }

    pub(super) fn tell_of_loss(
        &mut self,
        claim: &Claim,
        what: &str,
        why: &str,
    ) -> sync::Result<()> {
        let text = format!(
            "You have lost your claim on {what}: {why}. Stop working on it; \
             `tabmesh claims` shows who holds what."
        );
        self.notify(claim.holder.clone(), &("lost", claim.id, what), text)
    }

    pub(super) fn explain_ending(&self, ending: &Ending) -> String {
        match ending {
            Ending::Lost { to, node, resource } => {
                format!(
                    "{resource} is held by {} on {}",
                    self.label(to),
                    self.replica.members().name(*node)
                )
            }
            Ending::Moot => "the task has been finished".into(),
            Ending::Lapsed => "its node was out of the arbiter's reach for a whole lease".into(),
            Ending::Released => "the claim was released".into(),
        }
    }
}

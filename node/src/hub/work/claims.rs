//! `claim`, `release` and `claims`.

use std::collections::{BTreeMap, BTreeSet};

use tabmesh_protocol::{
    Code, limits,
    reply::{self, ClaimStatus},
    request::{self, Resources},
};
use tabmesh_sync::{
    self as sync, Lane,
    mail::Party,
    work::{Claim, Ending, Entry, Resource},
};

use super::{PATIENCE, bids::Goal};
use crate::hub::{Hub, Result, caller::Caller, refuse, requests::Outcome};

fn parse(given: &Resources) -> Result<Vec<Resource>> {
    let mut resources = Vec::new();
    for place in &given.places {
        let Some(resource) = Resource::path(place) else {
            let message = format!("{} is not a plain path in a repository", place.folder.display());
            return refuse(
                Code::Invalid,
                message,
                "give it from the top of the work tree, without `..`",
            );
        };
        resources.push(resource);
    }
    for name in &given.names {
        resources.push(Resource::name(&name.parse()?));
    }
    let mut seen = BTreeSet::new();
    resources.retain(|resource| seen.insert(resource.clone()));
    Ok(resources)
}

fn parse_some(given: &Resources) -> Result<Vec<Resource>> {
    let resources = parse(given)?;
    if resources.is_empty() {
        return refuse(Code::Usage, "no path or name was given", "give a path, or `--name NAME`");
    }
    if resources.iter().map(Resource::bytes).sum::<usize>() > limits::CLAIM {
        let message = format!("the paths of one claim hold at most {} KiB", limits::CLAIM >> 10);
        return refuse(Code::TooLarge, message, "name their folders instead");
    }
    Ok(resources)
}

impl Hub {
    pub(super) fn claim(&mut self, caller: &Caller, call: &request::Claim) -> Result<Outcome> {
        let (resources, mut lacking) = (parse_some(&call.resources)?, Vec::new());
        // A node that is level with its peers need not ask about a claim that it can see.
        let is_level = self.now.steady >= self.started + PATIENCE
            && self.mesh.exchange.missing(&self.replica, |log| log.lane == Lane::WORK) == 0;
        for resource in &resources {
            let mut held = self.replica.claims().overlapping(resource)?.into_iter();
            if let Some((resource, rival)) =
                held.find(|(_, it)| is_level && it.is_held() && it.holder != caller.party)
            {
                return self.conflict(&Ending::Lost {
                    to: rival.holder,
                    node: rival.node,
                    resource,
                });
            }
            let own = self
                .own_claim(&caller.party, resource)?
                .map(|own| self.status_of(&own))
                .transpose()?;
            if own.is_none_or(|status| call.confirmed && status != ClaimStatus::Confirmed) {
                lacking.push(resource.clone());
            }
        }
        if lacking.is_empty() {
            return Ok(self.own_claims(&caller.party, &resources)?.into());
        }
        self.bid(&caller.party, lacking, call.confirmed, Goal::Resources(resources))
    }

    /// The best claim that a holder has made on this node, on exactly this resource.
    pub(super) fn own_claim(
        &self,
        holder: &Party,
        resource: &Resource,
    ) -> sync::Result<Option<Claim>> {
        let is_own = |claim: &Claim| {
            claim.is_held() && claim.holder == *holder && claim.node == self.replica.me()
        };
        let held = self.replica.claims().overlapping(resource)?.into_iter();
        let own =
            held.filter(|(on, claim)| on == resource && is_own(claim)).map(|(_, claim)| claim);
        Ok(own.reduce(Claim::better))
    }

    pub(super) fn own_claims(
        &self,
        holder: &Party,
        resources: &[Resource],
    ) -> sync::Result<Vec<reply::Claim>> {
        let mut claims = Vec::new();
        for resource in resources {
            if let Some(claim) = self.own_claim(holder, resource)? {
                claims.push(self.present_claim(resource, &claim, holder)?);
            }
        }
        Ok(claims)
    }

    fn present_claim(
        &self,
        resource: &Resource,
        claim: &Claim,
        caller: &Party,
    ) -> sync::Result<reply::Claim> {
        let status = self.status_of(claim)?;
        Ok(reply::Claim {
            resource: resource.to_string(),
            repository: resource.repository().map(Into::into),
            holder: self.label(&claim.holder),
            node: self.replica.members().name(claim.node),
            status,
            fence: claim.fence.filter(|_| status == ClaimStatus::Confirmed),
            you: claim.holder == *caller,
        })
    }

    pub(in crate::hub) fn list_claims(
        &self,
        caller: &Party,
        given: &Resources,
    ) -> Result<Vec<reply::Claim>> {
        let (resources, claims) = (parse(given)?, self.replica.claims());
        let mut found = if resources.is_empty() { claims.all()? } else { Vec::new() };
        for resource in &resources {
            found.extend(claims.overlapping(resource)?);
        }
        found.sort_by_key(|(_, claim)| (claim.standing, claim.fence));
        let held = found.iter().filter(|(_, claim)| claim.is_held());
        let held =
            BTreeMap::from_iter(held.map(|(resource, claim)| ((resource, &claim.holder), claim)));
        let listed = held
            .into_iter()
            .map(|((resource, _), claim)| self.present_claim(resource, claim, caller));
        Ok(listed.collect::<sync::Result<_>>()?)
    }

    pub(super) fn release_claims(
        &mut self,
        caller: &Caller,
        call: &request::Release,
    ) -> Result<Outcome> {
        let (claims, mut own) = (self.replica.claims(), Vec::new());
        if call.all {
            for claim in claims.of(&caller.party)? {
                own.extend(claims.resources(&claim)?.into_iter().map(|held| (held, claim.clone())));
            }
        } else {
            for resource in parse_some(&call.resources)? {
                own.extend(self.releasable(caller, &resource)?);
            }
        }
        Ok(self.give_up(&caller.party, own)?.into())
    }

    /// The holder's claims on or under a resource. Having none is no error, since a release
    /// may be repeated, unless that leaves the resource held. A person who has none may release
    /// one on exactly that resource for any holder of this node.
    pub(super) fn releasable(
        &self,
        caller: &Caller,
        resource: &Resource,
    ) -> Result<Vec<(Resource, Claim)>> {
        let (holder, near) = (&caller.party, self.replica.claims().overlapping(resource)?);
        let overrules = !caller.is_agent
            && caller.agent().is_none()
            && near.iter().all(|(_, claim)| claim.holder != *holder);
        let (own, others): (Vec<_>, Vec<_>) = near.into_iter().partition(|(on, claim)| {
            claim.holder == *holder && resource.contains(on)
                || overrules && claim.node == self.replica.me() && on == resource
        });
        match others.into_iter().find(|(_, claim)| claim.is_held() && own.is_empty()) {
            Some((folder, claim)) if claim.holder == *holder => refuse(
                Code::Invalid,
                format!("you hold {resource} as a part of {folder}"),
                format!("release {folder}"),
            ),
            Some((resource, Claim { holder: to, node, .. })) => {
                let message = self.explain_ending(&Ending::Lost { to, node, resource });
                let hint = format!(
                    "only its holder can release it, or a person on {}",
                    self.replica.members().name(node)
                );
                refuse(Code::Conflict, message, hint)
            }
            None => Ok(own),
        }
    }

    pub(super) fn give_up(
        &mut self,
        holder: &Party,
        own: Vec<(Resource, Claim)>,
    ) -> sync::Result<Vec<reply::Claim>> {
        let (mut released, mut parts) = (Vec::new(), BTreeMap::<_, (Claim, BTreeSet<_>)>::new());
        for (resource, claim) in own {
            let (claim, resources) = parts.entry(claim.id).or_insert((claim, BTreeSet::new()));
            if resources.insert(resource.clone()) {
                released.push(self.present_claim(&resource, claim, holder)?);
            }
        }
        for (id, (claim, resources)) in parts {
            if claim.holder != *holder {
                let names = Vec::from_iter(resources.iter().map(ToString::to_string));
                self.tell_of_loss(&claim, &names.join(", "), "a person has released it")?;
            }
            self.replica.append_work(
                match self.replica.claims().resources(&claim)?.len() == resources.len() {
                    true => Entry::End { id, ending: Ending::Released },
                    false => Entry::Release { id, resources: resources.into_iter().collect() },
                },
            )?;
        }
        Ok(released)
    }
}

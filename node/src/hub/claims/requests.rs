//! `claim` and `claims`.

use std::collections::BTreeMap;

use tabmesh_protocol::{
    Code,
    reply::{self, ClaimStatus},
    request::{self, Checkout, Resources},
};
use tabmesh_sync::{
    self as sync, Lane,
    mail::Party,
    work::{Claim, Ending, Resource},
};

use super::{
    Claims, PATIENCE, PendingBid, Verdict, losses, offer_release,
    resources::{own_claim, parse, parse_some},
};
use crate::hub::{
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    offers::Offers,
    outcome::Outcome,
    peers::Peers,
};

#[derive(Debug)]
pub struct Wait {
    bid: PendingBid,
    /// All that was asked for, some of which may be held already.
    resources: Vec<Resource>,
}

impl Claims {
    pub fn claim(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        call: &request::Claim,
    ) -> Result<Outcome<Wait>> {
        let (resources, mut lacking) = (parse_some(&call.resources)?, Vec::new());
        // A node that is level with its peers need not ask about a claim that it can see.
        let is_level = cx.now.steady >= cx.started + PATIENCE
            && peers.missing(cx, |log| log.lane == Lane::WORK) == 0;
        let is_rival = |claim: &Claim| is_level && claim.is_held() && claim.holder != caller.party;
        for resource in &resources {
            let mut near = cx.replica.claims().overlapping(resource)?.into_iter();
            if let Some((resource, Claim { holder: to, node, .. })) =
                near.find(|(_, it)| is_rival(it))
            {
                return losses::conflict(cx, &Ending::Lost { to, node, resource });
            }
            let own = own_claim(cx, &caller.party, resource)?;
            let status = own.map(|own| self.status(cx, peers, &own)).transpose()?;
            if status.is_none_or(|status| call.confirmed && status != ClaimStatus::Confirmed) {
                lacking.push(resource.clone());
            }
        }
        if lacking.is_empty() {
            return Ok(self.own_claims(cx, peers, &caller.party, &resources)?.into());
        }
        let bid = self.bid(cx, caller.client, &caller.party, lacking, call.confirmed)?;
        Ok(Outcome::Wait(Wait { bid, resources }, PATIENCE))
    }

    pub fn poll_wait(
        &self,
        cx: &mut Context,
        peers: &Peers,
        Wait { bid, resources }: &Wait,
        is_late: bool,
    ) -> Result<Outcome<Wait>> {
        match self.poll_bid(cx, peers, bid, is_late)? {
            None => Ok(Outcome::Pending),
            Some(Verdict::Won) => Ok(self.own_claims(cx, peers, &bid.holder, resources)?.into()),
            Some(Verdict::Lost(ending)) => losses::conflict(cx, &ending),
            Some(Verdict::Unconfirmed(why)) => {
                let hint = "without `--confirmed`, the claim is granted provisionally";
                refuse(Code::Unreachable, why, hint)
            }
        }
    }

    /// With no resources given, all that are held.
    pub fn list(
        &self,
        cx: &Context,
        peers: &Peers,
        caller: &Party,
        given: &Resources,
    ) -> Result<Vec<reply::Claim>> {
        let (resources, claims) = (parse(given)?, cx.replica.claims());
        let mut found = if resources.is_empty() { claims.all()? } else { Vec::new() };
        for resource in &resources {
            found.extend(claims.overlapping(resource)?);
        }
        // Of one holder's claims on one resource, the best is kept.
        found.sort_by_key(|(_, claim)| (claim.state, claim.fence));
        let held = found.iter().filter(|(_, claim)| claim.is_held());
        let held = BTreeMap::from_iter(held.map(|(on, claim)| ((on, &claim.holder), claim)));
        let listed =
            held.into_iter().map(|((on, _), claim)| self.present(cx, peers, on, claim, caller));
        Ok(listed.collect::<sync::Result<_>>()?)
    }

    /// Refuses a change to places that another has claimed.
    pub fn guard(
        &self,
        cx: &Context,
        peers: &Peers,
        party: &Party,
        places: &[Checkout],
    ) -> Result<()> {
        let resources = Resources { places: places.into(), ..Resources::default() };
        let claims =
            if places.is_empty() { Vec::new() } else { self.list(cx, peers, party, &resources)? };
        match claims.into_iter().find(|claim| !claim.you) {
            Some(reply::Claim { resource, holder, node, .. }) => {
                let message = format!("{resource} is claimed by {holder} on {node}");
                refuse(
                    Code::Conflict,
                    message,
                    format!("nothing was changed; ask {holder} to release it"),
                )
            }
            None => Ok(()),
        }
    }

    fn own_claims(
        &self,
        cx: &Context,
        peers: &Peers,
        holder: &Party,
        resources: &[Resource],
    ) -> sync::Result<Vec<reply::Claim>> {
        let mut claims = Vec::new();
        for resource in resources {
            if let Some(claim) = own_claim(cx, holder, resource)? {
                claims.push(self.present(cx, peers, resource, &claim, holder)?);
            }
        }
        Ok(claims)
    }

    pub(super) fn present(
        &self,
        cx: &Context,
        peers: &Peers,
        resource: &Resource,
        claim: &Claim,
        caller: &Party,
    ) -> sync::Result<reply::Claim> {
        let (status, mut offers) = (self.status(cx, peers, claim)?, Offers::default());
        offer_release(cx, peers, resource, &mut offers)?;
        Ok(reply::Claim {
            resource: resource.to_string(),
            repository: resource.repository().map(Into::into),
            project: resource.repository().map(|root| cx.names().project(root)),
            holder: cx.names().label(&claim.holder),
            node: cx.names().node(claim.node),
            status,
            fence: claim.fence.filter(|_| status == ClaimStatus::Confirmed),
            you: claim.holder == *caller,
            task: resource.as_task(),
            actions: offers.0,
        })
    }
}

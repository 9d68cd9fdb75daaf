//! `release`. Only the node that holds a claim can end it.

use std::collections::{BTreeMap, BTreeSet};

use tabmesh_protocol::{
    Code,
    reply::{self, Action},
    request,
};
use tabmesh_sync::{
    self as sync, NodeId,
    mail::Party,
    work::{Claim, ClaimField, Ending, Resource},
};

use super::{
    Claims, losses,
    resources::{held_by, held_on, parse_some},
};
use crate::hub::{
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    idempotency,
    offers::Offers,
    outcome::Outcome,
    peers::Peers,
};

impl Claims {
    pub fn release(
        &self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        call: &request::Release,
    ) -> Result<Outcome> {
        if call.all {
            return Ok(self.give_up(cx, peers, &caller.party, held_by(cx, &caller.party)?)?.into());
        }
        let resources = parse_some(&call.resources)?;
        match releaser(cx, caller, &resources)? {
            Some(node) => peers.forward(cx, caller, node, call.clone(), None),
            None => Ok(self.release_resources(cx, peers, caller, &resources)?.into()),
        }
    }

    pub fn release_resources(
        &self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        resources: &[Resource],
    ) -> Result<Vec<reply::Claim>> {
        let mut own = Vec::new();
        for resource in resources {
            caller.must_match(&version(cx, resource)?, format_args!("the claim on {resource}"))?;
            own.extend(releasable(cx, caller, resource)?);
        }
        Ok(self.give_up(cx, peers, &caller.party, own)?)
    }

    pub fn give_up(
        &self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Party,
        own: Vec<(Resource, Claim)>,
    ) -> sync::Result<Vec<reply::Claim>> {
        let (mut released, mut by_claim) = (Vec::new(), BTreeMap::new());
        for (resource, claim) in own {
            let (claim, resources) = by_claim.entry(claim.id).or_insert((claim, BTreeSet::new()));
            if resources.insert(resource.clone()) {
                released.push(self.present(cx, peers, &resource, claim, caller)?);
            }
        }
        for (id, (claim, resources)) in by_claim {
            if !cx.names().is_same(&claim.holder, caller) {
                let names = Vec::from_iter(resources.iter().map(ToString::to_string));
                losses::tell_holder(cx, &claim, &names.join(", "), "a person has released it")?;
            }
            let is_whole = cx.replica.claims().resources(&claim)?.len() == resources.len();
            let release = match is_whole {
                true => ClaimField::End(Ending::Released),
                false => ClaimField::Release(resources.into_iter().collect()),
            };
            cx.replica.add_to_claim(id, release)?;
        }
        Ok(released)
    }
}

/// It differs for each time that the resource is claimed, even by one holder.
pub fn version(cx: &Context, resource: &Resource) -> sync::Result<String> {
    let ids = BTreeSet::from_iter(held_on(cx, resource)?.iter().map(|claim| claim.id));
    Ok(idempotency::hash(&ids))
}

/// The other machine of a person's own that holds all these, and so is the one to release them.
pub fn releaser(
    cx: &Context,
    caller: &Caller,
    resources: &[Resource],
) -> sync::Result<Option<NodeId>> {
    let mut nodes = BTreeSet::new();
    for resource in resources {
        nodes.extend(held_on(cx, resource)?.iter().map(|claim| claim.node));
    }
    let is_a_person = !caller.is_agent && caller.agent().is_none() && caller.via.is_none();
    let only = nodes.first().copied().filter(|_| is_a_person && nodes.len() == 1);
    Ok(only.filter(|&node| node != cx.me() && cx.replica.roster().is_own(node)))
}

/// For a resource that is held.
pub fn offer_release(
    cx: &Context,
    peers: &Peers,
    resource: &Resource,
    offers: &mut Offers,
) -> sync::Result<()> {
    let Some(caller) = &cx.offered_to else { return Ok(()) };
    let allowed = match releaser(cx, caller, std::slice::from_ref(resource))? {
        Some(node) => peers.must_control(cx, node),
        None => releasable(cx, caller, resource).map(drop),
    };
    offers.add_for(&version(cx, resource)?, Action::Release, allowed)
}

/// The holder's claims on or under a resource. Having none is no error, since a release
/// may be repeated, unless that leaves the resource held. A person who has none may release
/// one on exactly that resource for any holder of this node.
fn releasable(
    cx: &Context,
    caller: &Caller,
    resource: &Resource,
) -> Result<Vec<(Resource, Claim)>> {
    let (holder, near) = (&caller.party, cx.replica.claims().overlapping(resource)?);
    let overrules = !caller.is_agent
        && caller.agent().is_none()
        && near.iter().all(|(_, claim)| claim.holder != *holder);
    let (own, others): (Vec<_>, Vec<_>) = near.into_iter().partition(|(on, claim)| {
        claim.holder == *holder && resource.contains(on)
            || overrules && claim.node == cx.me() && on == resource
    });
    match others.into_iter().find(|(_, claim)| claim.is_held() && own.is_empty()) {
        Some((folder, claim)) if claim.holder == *holder => refuse(
            Code::Invalid,
            format!("you hold {resource} as a part of {folder}"),
            format!("release {folder}"),
        ),
        Some((resource, Claim { holder: to, node, .. })) => {
            let message = losses::explain(cx, &Ending::Lost { to, node, resource });
            let hint = format!(
                "only its holder can release it, or the person whose machine {} is",
                cx.names().node(node)
            );
            refuse(Code::Conflict, message, hint)
        }
        None => Ok(own),
    }
}

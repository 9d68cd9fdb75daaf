//! The resources that a request names, and those that a holder has.

use std::collections::BTreeSet;

use tabmesh_protocol::{Code, limits, request::Resources};
use tabmesh_sync::{
    self as sync,
    mail::Party,
    work::{Claim, Resource},
};

use crate::hub::{
    context::Context,
    error::{Result, refuse},
};

/// All that a holder has claimed, on any node.
pub fn held_by(cx: &Context, holder: &Party) -> sync::Result<Vec<(Resource, Claim)>> {
    let (claims, mut held) = (cx.replica.claims(), Vec::new());
    for claim in claims.of(holder)? {
        held.extend(
            claims.resources(&claim)?.into_iter().map(|resource| (resource, claim.clone())),
        );
    }
    Ok(held)
}

/// The claims that are held on exactly this resource.
pub(super) fn held_on(cx: &Context, resource: &Resource) -> sync::Result<Vec<Claim>> {
    let near = cx.replica.claims().overlapping(resource)?.into_iter();
    Ok(near.filter(|(on, claim)| on == resource && claim.is_held()).map(|it| it.1).collect())
}

/// The best claim that a holder has made on this node, on exactly this resource.
pub fn own_claim(cx: &Context, holder: &Party, resource: &Resource) -> sync::Result<Option<Claim>> {
    let is_own = |claim: &Claim| claim.holder == *holder && claim.node == cx.me();
    Ok(held_on(cx, resource)?.into_iter().filter(is_own).reduce(Claim::better))
}

pub(super) fn parse(given: &Resources) -> Result<Vec<Resource>> {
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

pub(super) fn parse_some(given: &Resources) -> Result<Vec<Resource>> {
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

//! Telling a holder that it has lost a claim, and why.

use tabmesh_protocol::Code;
use tabmesh_sync::{
    self as sync,
    mail::Party,
    work::{Claim, Ending, Resource},
};

use super::arbiter;
use crate::hub::{
    context::Context,
    error::{Result, refuse},
    notices,
};

/// Resources named in one notice.
const NAMED: usize = 10;

/// Its state is no guide to whether it was ever granted: the grant may have yet to arrive.
pub fn tell_loser(cx: &mut Context, claim: &Claim, ending: &Ending) -> sync::Result<()> {
    if *ending == Ending::Released {
        return Ok(());
    }
    let resources = cx.replica.claims().resources(claim)?;
    let mut names = Vec::from_iter(resources.iter().take(NAMED).map(ToString::to_string));
    names.extend((resources.len() > NAMED).then(|| format!("{} more", resources.len() - NAMED)));
    let (what, why) = (names.join(", "), explain(cx, ending));
    tell_holder(cx, claim, &what, &why)?;
    if let Party::Agent(_) = claim.holder {
        let text =
            format!("{} has lost its claim on {what}: {why}.", cx.names().label(&claim.holder));
        notices::tell_operator(cx, &("agent lost", claim.id), text)?;
    }
    Ok(())
}

pub fn tell_holder(cx: &mut Context, claim: &Claim, what: &str, why: &str) -> sync::Result<()> {
    let text = format!(
        "You have lost your claim on {what}: {why}. Stop working on it; \
         `tabmesh claims` shows who holds what."
    );
    notices::send(cx, claim.holder.clone(), &("lost", claim.id, what), text)
}

/// This node has left the mesh in which it `held` these.
pub fn handle_left_mesh(cx: &mut Context, held: Vec<(Resource, Claim)>) -> sync::Result<()> {
    arbiter::forget_lost_term(cx)?;
    for (resource, mut claim) in held {
        claim.holder = match claim.holder {
            Party::Agent(agent) if cx.replica.agents().get(agent).is_none() => continue,
            Party::Agent(agent) => Party::Agent(agent),
            _ => Party::Operator(cx.me()),
        };
        tell_holder(cx, &claim, &resource.to_string(), "this node has left the mesh")?;
    }
    Ok(())
}

/// The refusal of a request whose bid has lost.
pub fn conflict<T>(cx: &Context, ending: &Ending) -> Result<T> {
    let hint = match ending {
        Ending::Lost { to, .. } => format!(
            "nothing was claimed; ask {} to release it, or work on something else",
            cx.names().label(to)
        ),
        _ => "nothing was claimed".into(),
    };
    refuse(Code::Conflict, explain(cx, ending), hint)
}

pub fn explain(cx: &Context, ending: &Ending) -> String {
    match ending {
        Ending::Lost { to, node, resource } => {
            format!("{resource} is held by {} on {}", cx.names().label(to), cx.names().node(*node))
        }
        Ending::Moot => "the task has been finished or deleted".into(),
        Ending::Lapsed => "its node was out of the arbiter's reach for a whole lease".into(),
        Ending::Removed => "its node is no longer in the mesh".into(),
        Ending::Released => "the claim was released".into(),
    }
}

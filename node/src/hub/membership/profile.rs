//! What the roster says of this node: its name, its key, where it is reached, and its lease.

use tabmesh_protocol::Name;
use tabmesh_sync::{self as sync, Local, NodeId};

use crate::hub::{context::Context, lease};

const NAME: Local<Name> = Local::new("name");

/// Returns whether anything was wrong.
pub fn repair(cx: &mut Context) -> sync::Result<bool> {
    let Some(listed) = cx.replica.members().get(cx.me()).cloned() else { return Ok(false) };
    let name = name(cx)?;
    NAME.set(cx.store(), &name)?;
    let contact = cx.listening.clone().and_then(Result::ok).unwrap_or(listed.contact.clone());
    let is_misdescribed =
        (&listed.chosen, &listed.contact) != (&name, &contact) || !listed.has_key();
    if is_misdescribed {
        cx.replica.describe(name, contact)?;
    }
    Ok(lease::announce(cx)? || is_misdescribed)
}

/// The name that the user chose, unless another member has it; or else the name so far.
pub fn name(cx: &Context) -> sync::Result<Name> {
    let so_far = NAME.get(cx.store())?;
    let chosen =
        cx.config.name.clone().filter(|name| so_far.is_none() || !is_taken(cx, name, cx.me()));
    let listed = cx.replica.members().get(cx.me()).filter(|me| me.depth > Some(0));
    let name = chosen.or(so_far).or(listed.map(|me| me.chosen.clone()));
    Ok(name.unwrap_or_else(|| cx.config.host_name.clone()))
}

pub fn is_taken(cx: &Context, name: &Name, except: NodeId) -> bool {
    cx.replica.members().current().any(|member| member.name == name.as_str() && member.id != except)
}

//! Which linked nodes let this one control their tabs. Each decides that for itself on every
//! request, so this only spares a person an action that would be refused.

use std::collections::BTreeSet;

use tabmesh_protocol::{Code, Error, EventKind};
use tabmesh_sync::{self as sync, NodeId};

use super::Peers;
use crate::hub::{context::Context, error::Result, outcome::Outcome, wire::Frame};

/// On each link, control is taken to be allowed until a frame says that it is not.
#[derive(Default)]
pub struct Denials {
    told: BTreeSet<NodeId>,
    heard: BTreeSet<NodeId>,
}

impl Denials {
    pub fn forget(&mut self, peer: NodeId) {
        self.told.remove(&peer);
        self.heard.remove(&peer);
    }
}

pub fn not_allowed(host: &str, caller: &str) -> Error {
    let message = format!("{host} does not let {caller} control its tabs");
    Error::new(Code::Denied, message, format!("on {host}, run `tabmesh allow {caller}`"))
}

impl Peers {
    /// Whether a request that is for `node` to serve would get through to it now.
    pub fn must_control(&self, cx: &Context, node: NodeId) -> Result<()> {
        match self.await_link::<()>(cx, node) {
            _ if node == cx.me() => Ok(()),
            Some(Outcome::Retry(error, _)) => Err(error.into()),
            _ if self.denials.heard.contains(&node) => {
                Err(not_allowed(&cx.names().node(node), &cx.names().here()).into())
            }
            _ => Ok(()),
        }
    }

    pub fn share_control(&mut self, cx: &mut Context, allows: impl Fn(&Context, NodeId) -> bool) {
        for &peer in self.links.keys() {
            let (is_allowed, told) = (allows(cx, peer), &mut self.denials.told);
            let is_news = if is_allowed { told.remove(&peer) } else { told.insert(peer) };
            if is_news {
                cx.send(peer, &Frame::Control(is_allowed));
            }
        }
    }

    pub fn handle_control(&mut self, cx: &Context, peer: NodeId, allows: bool) -> sync::Result<()> {
        if !allows {
            self.denials.heard.insert(peer);
        } else if self.denials.heard.remove(&peer) {
            // So that clients ask afresh what they may do there.
            cx.emit(&EventKind::Peer { name: cx.names().node(peer), online: true })?;
        }
        Ok(())
    }
}

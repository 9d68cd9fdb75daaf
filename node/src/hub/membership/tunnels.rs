//! The machines that this node logs in to with SSH, and who may open a tunnel to it.

use std::time::Duration;

use tabmesh_protocol::{
    Code, Error,
    reply::Added,
    request::{self, Login},
};
use tabmesh_sync::{self as sync, NodeId};

use super::{Membership, Wait, access::Remote};
use crate::{
    hub::{
        caller::Caller,
        context::Context,
        error::{Result, refuse},
        io::{Response, Tunnel},
        notices,
        outcome::Outcome,
    },
    ssh::Ssh,
};

/// `add` uses its ticket at once.
const TICKET_LIFE: Duration = Duration::from_secs(120);
const DAY_MS: u64 = 24 * 60 * 60 * 1_000;

impl Membership {
    pub fn add(&mut self, cx: &mut Context, call: &request::Add) -> Result<Outcome<Wait>> {
        let (node, login) = (parse(&call.node)?, call.login.clone());
        Ssh::check(&login.destination)?;
        let (there, member) = (&login.destination, cx.replica.members().get(node));
        if node == cx.me() {
            let message = format!("{there} is this node, or a copy of it");
            let hint = "name another machine; if the two share a home folder, or one was copied, \
                        see docs/ssh.md";
            return refuse(Code::Invalid, message, hint);
        }
        let ticket = match member {
            Some(member) if member.removed => {
                return Ok(Added { ticket: None, was_removed: true }.into());
            }
            Some(_) if !cx.replica.roster().is_own(node) => {
                let message = format!("{there} is in this mesh as another person's machine");
                let hint = "log in as a user of your own there";
                return refuse(Code::Denied, message, hint);
            }
            // It may have been admitted without hearing so, and can then use a ticket again.
            Some(_) if call.has_joined => None,
            _ => {
                let expires = Some(TICKET_LIFE.as_secs());
                match self.issue(cx, &request::Invite { mine: true, expires, accept: false })? {
                    Ok(ticket) => Some(ticket),
                    Err(wait) => return Ok(wait),
                }
            }
        };
        self.change_access(cx, |access| {
            let is_member = |node| cx.replica.members().contains(node);
            access.remotes.retain(|&node, remote| {
                is_member(node) || remote.login.destination != login.destination
            });
            access
                .remotes
                .insert(node, Remote { login, ticket: ticket.as_ref().map(|it| it.secret) })
        })?;
        let reply = Added { ticket: ticket.map(|it| it.to_string()), was_removed: false };
        Ok(Outcome::Done(Response::Tunnel(Tunnel::Await { node, reply })))
    }

    /// A member may offer a tunnel only to or from a machine of its own.
    pub fn tunnel(
        &mut self,
        cx: &mut Context,
        caller: &Caller,
        call: &request::Tunnel,
    ) -> Result<Outcome<Wait>> {
        let (peer, via, roster) = (parse(&call.peer)?, caller.via, cx.replica.roster());
        let owns_an_end = |via| roster.is_own(via) || roster.person(via) == roster.person(peer);
        match via {
            None => caller.must_be_a_person("open a tunnel")?,
            Some(via) if cx.replica.members().contains(peer) && owns_an_end(via) => {}
            Some(_) => {
                let hint = "offer it again when the roster has spread";
                return refuse(Code::Denied, "neither end of that tunnel is your machine", hint);
            }
        }
        Ok(match self.listen(cx)? {
            Ok(_) => Outcome::Done(Response::Tunnel(Tunnel::Accept { here: cx.me(), peer, via })),
            Err(wait) => wait,
        })
    }

    /// Only a person can mend this, so they are told, once a day.
    pub fn handle_login_refused(cx: &mut Context, node: NodeId, why: &Error) -> sync::Result<()> {
        // Until then, `add` is still waiting, and says so itself.
        if !cx.replica.members().contains(node) {
            return Ok(());
        }
        let cause = ("login", cx.me(), node, cx.now.wall / DAY_MS);
        notices::tell_operator(
            cx,
            &cause,
            format!("On {}: {why}; {}.", cx.names().here(), why.hint),
        )
    }

    /// The logins of these members, and of the machines that still hold one of these tickets.
    pub(super) fn logins(
        &self,
        is_member: impl Fn(NodeId) -> bool,
        tickets: &[[u8; 16]],
    ) -> Vec<(NodeId, Login)> {
        let wanted = self.access.remotes.iter().filter(|(node, remote)| {
            is_member(**node) || remote.ticket.is_some_and(|it| tickets.contains(&it))
        });
        wanted.map(|(&node, remote)| (node, remote.login.clone())).collect()
    }
}

fn parse(id: &str) -> Result<NodeId> {
    let hint = "give the whole `id` that `tabmesh status --json` prints there";
    id.trim().parse().or_else(|_| refuse(Code::Invalid, format!("{id:?} is no node's id"), hint))
}

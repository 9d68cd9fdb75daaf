//! The machines that this node logs in to with SSH, and who may open a tunnel to it.

use std::time::Duration;

use tabmesh_protocol::{
    Code, Error,
    reply::Added,
    request::{self, Login},
};
use tabmesh_sync::{self as sync, NodeId};

use super::{Membership, Wait, access::Remote, profile};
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
        must_be_addable(cx, node, call)?;
        let was_removed = cx.replica.members().get(node).is_some_and(|member| member.removed);
        if was_removed || call.dry_run {
            return Ok(Added { ticket: None, was_removed }.into());
        }
        // One that was admitted without hearing so has not joined, and can use a ticket again.
        let ticket = match call.has_joined {
            true => None,
            false => {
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
    pub fn logins(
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

fn must_be_addable(cx: &Context, node: NodeId, call: &request::Add) -> Result<()> {
    let (there, members, name) =
        (&call.login.destination, cx.replica.members(), call.name.parse()?);
    if node == cx.me() {
        let hint = "name another machine; two that share a home folder each need a TABMESH_HOME, and \
                    a cloned one needs `tabmesh leave --copy`";
        return refuse(Code::Invalid, format!("{there} is this node, or a copy of it"), hint);
    }
    if members.get(node).is_none() && call.has_joined {
        let hint = "run `tabmesh leave` there, or run `add` from there to join that mesh";
        return refuse(Code::Conflict, format!("{there} is in another mesh"), hint);
    }
    if members.contains(node) && !cx.replica.roster().is_own(node) {
        let message = format!("{there} is in this mesh as another person's machine");
        return refuse(Code::Denied, message, "log in as a user of your own there");
    }
    if profile::is_taken(cx, &name, node) {
        let hint = format!(
            "give `--name`; or, if that is this machine before it was reinstalled, run \
             `tabmesh remove {name}` first"
        );
        return refuse(Code::Conflict, format!("the mesh already has a node named {name}"), hint);
    }
    Ok(())
}

fn parse(id: &str) -> Result<NodeId> {
    let hint = "give the whole `id` that `tabmesh status --json` prints there";
    id.trim().parse().or_else(|_| refuse(Code::Invalid, format!("{id:?} is no node's id"), hint))
}

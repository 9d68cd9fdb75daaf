//! The inviter's side of coming in: its tickets, and its answer to a join request.

use std::time::Duration;

use rand::RngExt;
use tabmesh_net::Ticket;
use tabmesh_protocol::{Code, Error, reply::Invitation, request};
use tabmesh_sync::{
    self as sync, AgentId, NodeId,
    roster::{Admission, Agent},
};

use super::{
    Membership, Wait,
    access::{Issued, Use},
    handshake::{JoinRequest, NEW_TICKET, Welcome, check_mine, json},
    is_admitted, profile,
};
use crate::{
    contact,
    hub::{
        context::Context,
        error::{self, Result, refuse},
        io::Response,
        outcome::Outcome,
    },
};

/// In seconds.
const DEFAULT_LIFE: u64 = 60 * 60;
const MAX_LIFE: u64 = 30 * 24 * 60 * 60;
/// Tickets remembered, so that a used or expired one can be refused as such.
const MAX_TICKETS: usize = 256;
const MAX_MEMBERS: usize = 256;

impl Membership {
    pub fn invite(&mut self, cx: &mut Context, call: &request::Invite) -> Result<Outcome<Wait>> {
        let expires = call.expires.unwrap_or(DEFAULT_LIFE);
        Ok(match self.issue(cx, call)? {
            Ok(ticket) => Invitation { ticket: ticket.to_string(), expires }.into(),
            Err(wait) => wait,
        })
    }

    /// A new ticket, or the wait until there can be one.
    pub(super) fn issue(
        &mut self,
        cx: &mut Context,
        call: &request::Invite,
    ) -> Result<Result<Ticket, Outcome<Wait>>> {
        cx.names().must_be_a_member()?;
        // Whoever came in now could not check this node's right to admit it.
        if !is_admitted(cx) {
            let hint =
                "try again when another member is in reach; if none is left, run `tabmesh leave`";
            let error = Error::new(Code::Unreachable, "this node lacks its mesh's roster", hint);
            return Ok(Err(Outcome::Retry(error, Duration::from_secs(5))));
        }
        must_be_entitled(cx, call.mine)?;
        let life = call.expires.unwrap_or(DEFAULT_LIFE);
        if !(1..=MAX_LIFE).contains(&life) {
            let message = "a ticket lasts from a second to 30 days";
            return refuse(Code::Invalid, message, "choose a time in that range");
        }
        let contact = match self.listen(cx)? {
            Ok(contact) => contact::to_net(contact),
            Err(wait) => return Ok(Err(wait)),
        };
        self.make_room_for_a_ticket(cx)?;
        let (secret, mine, expires) = (cx.rng.random(), call.mine, cx.now.wall + life * 1_000);
        let issued = Issued { secret, mine, accept: call.accept, expires, state: Use::Unused };
        self.change_access(cx, |access| access.tickets.push(issued))?;
        Ok(Ok(Ticket { node: cx.me().0, contact, secret, mine, expires: expires.div_ceil(1_000) }))
    }

    pub fn answer_join_request(
        &mut self,
        cx: &mut Context,
        from: NodeId,
        secret: [u8; 16],
        request: &[u8],
    ) -> sync::Result<Response> {
        Ok(Response::JoinAnswer(json(&error::split(self.admit(cx, from, secret, request))?)))
    }

    /// A joiner that has linked needs its ticket no more.
    pub fn handle_link(&mut self, cx: &Context, peer: NodeId, is_up: bool) -> sync::Result<()> {
        match self.access.tickets.iter().position(|it| is_up && it.state == Use::Presented(peer)) {
            Some(index) => self.change_access(cx, |it| it.tickets[index].state = Use::Spent),
            None => Ok(()),
        }
    }

    fn make_room_for_a_ticket(&mut self, cx: &Context) -> Result<()> {
        let tickets = &mut self.access.tickets;
        if tickets.len() >= MAX_TICKETS {
            let Some(closed) = tickets.iter().position(|ticket| !ticket.is_open(cx.now)) else {
                let message = format!("{MAX_TICKETS} tickets are open already");
                return refuse(
                    Code::TooLarge,
                    message,
                    "use one of them, or wait until they expire",
                );
            };
            tickets.remove(closed);
        }
        Ok(())
    }

    fn admit(
        &mut self,
        cx: &mut Context,
        from: NodeId,
        secret: [u8; 16],
        request: &[u8],
    ) -> Result<Welcome> {
        let index = self.find_ticket(cx, from, secret)?;
        let Ok(JoinRequest { name, bond, contact, agents }) = serde_json::from_slice(request)
        else {
            let message = "the inviting node cannot read this node's request";
            return refuse(Code::Version, message, "upgrade tabmesh on both");
        };
        let Issued { mine, accept, .. } = self.access.tickets[index];
        check_mine(mine, bond.as_ref().is_some_and(|bond| bond.is_between(from, cx.me())))?;
        must_be_entitled(cx, mine)?;
        let members = cx.replica.members();
        if members.get(from).is_some_and(|member| member.removed) {
            let hint = "`tabmesh leave` gives it a new key; then join again";
            return refuse(Code::Denied, "this node was removed from that mesh", hint);
        }
        if profile::is_taken(cx, &name, from) {
            let message = format!("the mesh already has a node named {:?}", name.as_str());
            let hint =
                "choose another with `tabmesh up --name NAME`, and join again with the same ticket";
            return refuse(Code::Invalid, message, hint);
        }
        if members.current().count() >= MAX_MEMBERS {
            let message = format!("a mesh has at most {MAX_MEMBERS} nodes");
            return refuse(Code::TooLarge, message, "`tabmesh remove` one first");
        }
        must_be_nobody_elses(cx, &agents, from, mine)?;
        self.change_access(cx, |access| access.tickets[index].state = Use::Presented(from))?;
        let bond = bond.filter(|_| mine);
        cx.replica.admit(Admission { node: from, name, contact, bond, agents })?;
        self.welcome(cx, from, mine, accept)?;
        let identity = cx.replica.identity();
        Ok(Welcome { founder: identity.founder, elder: identity.elder })
    }

    /// The place of a ticket that `from` may use.
    fn find_ticket(&self, cx: &Context, from: NodeId, secret: [u8; 16]) -> Result<usize> {
        // Hashes compare in constant time.
        let is_presented = |ticket: &Issued| blake3::hash(&ticket.secret) == blake3::hash(&secret);
        let tickets = &self.access.tickets;
        let fault = match tickets.iter().position(is_presented).filter(|_| cx.names().is_member()) {
            None => "the inviting node does not know that ticket",
            Some(index) if ![Use::Unused, Use::Presented(from)].contains(&tickets[index].state) => {
                "that ticket has been used"
            }
            Some(index) if !tickets[index].is_open(cx.now) => "that ticket has expired",
            Some(index) => return Ok(index),
        };
        refuse(Code::Denied, fault, NEW_TICKET)
    }
}

/// Anyone adds their own machines.
fn must_be_entitled(cx: &Context, is_own_machine: bool) -> Result<()> {
    if is_own_machine { Ok(()) } else { cx.names().must_be_an_owner("invite another person") }
}

/// An admission vouches for the agents that a joiner brings. If two people had one of them, each would
/// miss what the other's said and was told.
fn must_be_nobody_elses(cx: &Context, agents: &[AgentId], from: NodeId, mine: bool) -> Result<()> {
    let is_anothers = |agent: &&Agent| {
        let machines = cx.replica.members().machines(agent.person);
        machines.iter().any(|it| it.id != from)
            && !(mine && cx.replica.roster().is_own(agent.person))
    };
    let mut known = agents.iter().filter_map(|&id| cx.replica.agents().get(id));
    let Some(Agent { name, person, .. }) = known.find(is_anothers) else { return Ok(()) };
    let person = cx.names().person(*person);
    let message =
        format!("this node took {name} along, which is still {person}'s agent in that mesh");
    let hint = format!(
        "if {person} is your other machine, use a ticket made there with `--mine`; if it is this one, \
         as it was before `leave --force`, have an owner `tabmesh remove` it and invite again; or else \
         `tabmesh leave --copy` gives each tab a new agent and drops the stopped ones, and this ticket then works"
    );
    refuse(Code::Conflict, message, hint)
}

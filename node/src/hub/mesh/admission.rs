//! The inviter's side of coming in: its tickets, and its answer to a knock.

use std::time::Duration;

use rand::RngExt;
use serde::{Deserialize, Serialize};
use tabmesh_net::Ticket;
use tabmesh_protocol::{Code, Error, Name, reply::Invitation, request};
use tabmesh_sync::{self as sync, NodeId, roster::Contact};

use crate::{
    contact,
    hub::{ClientId, Fault, Hub, Now, Response, Result, caller::Caller, refuse, requests::Outcome},
};

const DEFAULT_LIFE: u64 = 60 * 60;
const MAX_LIFE: u64 = 30 * 24 * 60 * 60;
/// Tickets remembered, so that a used or expired one can be refused as such.
const MAX_TICKETS: usize = 256;
const MAX_MEMBERS: usize = 256;
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

pub(super) const NEW_TICKET: &str = "run `tabmesh invite` on a member for a new one";

#[derive(Serialize, Deserialize)]
pub(in crate::hub) struct Issued {
    pub secret: [u8; 16],
    mine: bool,
    /// Wall time.
    pub expires: u64,
    state: Use,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Use {
    Unused,
    /// Our answer may have been lost, so this one node may present it again.
    Presented(NodeId),
    Spent,
}

impl Issued {
    pub fn is_open(&self, now: Now) -> bool {
        self.state != Use::Spent && now.wall < self.expires
    }
}

/// The joiner's request, in JSON. The answer is a `Result<Welcome, Error>`.
#[derive(Serialize, Deserialize)]
pub(super) struct Application {
    pub name: Name,
    pub mine: bool,
    pub contact: Contact,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Welcome {
    pub founder: NodeId,
}

pub(super) fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain data always serialises")
}

impl Hub {
    pub(in crate::hub) fn invite(
        &mut self,
        caller: &Caller,
        call: &request::Invite,
    ) -> Result<Outcome> {
        caller.must_be_a_person("invite a machine")?;
        self.must_be_a_member()?;
        // Whoever came in now could not check this node's right to admit it.
        if !self.is_admitted() {
            let hint =
                "try again when another member is in reach; if none is left, run `tabmesh leave`";
            let error = Error::new(Code::Unreachable, "this node lacks its mesh's roster", hint);
            return Ok(Outcome::Retry(error, Duration::from_secs(5)));
        }
        let life = call.expires.unwrap_or(DEFAULT_LIFE);
        if !(1..=MAX_LIFE).contains(&life) {
            return refuse(
                Code::Invalid,
                "a ticket lasts from a second to 30 days",
                "choose a time in that range",
            );
        }
        let contact = match self.listen()? {
            Ok(contact) => contact,
            Err(wait) => return Ok(wait),
        };
        let (now, tickets) = (self.now, &mut self.mesh.access.tickets);
        if tickets.len() >= MAX_TICKETS {
            let Some(closed) = tickets.iter().position(|ticket| !ticket.is_open(now)) else {
                let message = format!("{MAX_TICKETS} tickets are open already");
                return refuse(
                    Code::TooLarge,
                    message,
                    "use one of them, or wait until they expire",
                );
            };
            tickets.remove(closed);
        }
        let (secret, mine, expires) = (self.rng.random(), call.mine, now.wall + life * 1_000);
        tickets.push(Issued { secret, mine, expires, state: Use::Unused });
        self.save_access()?;
        let (node, contact) = (self.replica.me().0, contact::to_net(contact));
        let ticket = Ticket { node, contact, secret, mine, expires: expires.div_ceil(1_000) };
        Ok(Invitation { ticket: ticket.to_string(), expires: life }.into())
    }

    /// Where this node listens, or the wait until it does.
    pub(super) fn listen(&mut self) -> Result<Result<Contact, Outcome>> {
        if !self.mesh.access.networked {
            self.mesh.access.networked = true;
            self.save_access()?;
        }
        let slow = || Error::new(Code::TimedOut, "the network did not start", "see the node's log");
        Ok(self.mesh.listening.clone().transpose()?.ok_or_else(|| Outcome::Retry(slow(), PATIENCE)))
    }

    pub(in crate::hub) fn answer_knock(
        &mut self,
        client: ClientId,
        from: NodeId,
        secret: [u8; 16],
        request: &[u8],
    ) -> sync::Result<()> {
        let answer = match self.admit(from, secret, request) {
            Ok(welcome) => Ok(welcome),
            Err(Fault::Refused(error)) => Err(error),
            Err(Fault::Store(error)) => return Err(error),
        };
        self.respond(client, Response::Knock(json(&answer)));
        Ok(())
    }

    fn admit(&mut self, from: NodeId, secret: [u8; 16], request: &[u8]) -> Result<Welcome> {
        // Hashes compare in constant time.
        let presented = |ticket: &Issued| blake3::hash(&ticket.secret) == blake3::hash(&secret);
        let Some(index) =
            self.mesh.access.tickets.iter().position(presented).filter(|_| !self.is_removed())
        else {
            return refuse(Code::Denied, "the inviting node does not know that ticket", NEW_TICKET);
        };
        let ticket = &self.mesh.access.tickets[index];
        if ![Use::Unused, Use::Presented(from)].contains(&ticket.state) {
            return refuse(Code::Denied, "that ticket has been used", NEW_TICKET);
        }
        if !ticket.is_open(self.now) {
            return refuse(Code::Denied, "that ticket has expired", NEW_TICKET);
        }
        let Ok(Application { name, mine, contact }) = serde_json::from_slice(request) else {
            return refuse(
                Code::Version,
                "the inviting node cannot read this node's request",
                "upgrade tabmesh on both",
            );
        };
        check_mine(ticket.mine, mine)?;
        let members = self.replica.members();
        if members.get(from).is_some_and(|member| member.removed) {
            return refuse(
                Code::Denied,
                "this node was removed from that mesh",
                "`tabmesh leave` gives it a new key; then join again",
            );
        }
        if self.is_taken(&name, from) {
            let hint =
                "choose another with `tabmesh up --name NAME`, and join again with the same ticket";
            return refuse(
                Code::Invalid,
                format!("the mesh already has a node named {:?}", name.as_str()),
                hint,
            );
        }
        if members.current().count() >= MAX_MEMBERS {
            return refuse(
                Code::TooLarge,
                format!("a mesh has at most {MAX_MEMBERS} nodes"),
                "`tabmesh remove` one first",
            );
        }
        self.mesh.access.tickets[index].state = Use::Presented(from);
        self.save_access()?;
        self.replica.admit(from, name, contact)?;
        if mine {
            self.bond(from)?;
        }
        Ok(Welcome { founder: self.replica.identity().founder })
    }

    /// Says that a node is the same person's, which is also consent to its control.
    pub(super) fn bond(&mut self, node: NodeId) -> sync::Result<()> {
        if self.mesh.access.needs_allow {
            self.mesh.access.grants.entry(node).or_insert(true);
            self.save_access()?;
        }
        self.replica.bond(node)
    }

    /// A joiner that has linked needs its ticket no more.
    pub(super) fn close_ticket_of(&mut self, peer: NodeId) -> sync::Result<()> {
        let ticket =
            self.mesh.access.tickets.iter_mut().find(|ticket| ticket.state == Use::Presented(peer));
        let Some(ticket) = ticket else { return Ok(()) };
        ticket.state = Use::Spent;
        self.save_access()
    }

    pub(super) fn is_admitted(&self) -> bool {
        self.replica.members().get(self.replica.me()).is_some_and(|me| me.depth.is_some())
    }
}

pub(super) fn check_mine(ticket: bool, joiner: bool) -> Result<()> {
    match (ticket, joiner) {
        (true, false) => refuse(
            Code::Invalid,
            "that ticket is for another machine of the same person",
            "if both are yours, add `--mine`; if not, ask for a ticket made without it",
        ),
        (false, true) => refuse(
            Code::Invalid,
            "that ticket was not made with `--mine`",
            "drop `--mine`, or make a ticket with `tabmesh invite --mine`",
        ),
        _ => Ok(()),
    }
}

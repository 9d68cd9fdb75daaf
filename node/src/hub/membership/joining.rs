//! The joiner's side of coming in: its request, and the wait for the roster.

use rand::RngExt;
use tabmesh_net::Ticket;
use tabmesh_protocol::{Code, Error, request};
use tabmesh_sync::{Lane, NodeId};

use super::{
    Membership, Wait,
    handshake::{JoinRequest, NEW_TICKET, PATIENCE, Welcome, check_mine, json},
    is_admitted, profile,
};
use crate::{
    contact,
    hub::{
        context::Context,
        error::{Result, refuse},
        io::{ClientId, Effect},
        outcome::Outcome,
        peers::Peers,
    },
};

/// A `join` that waits for the inviter.
pub struct Join {
    pub client: ClientId,
    ticket: Ticket,
    accept: bool,
    answer: Option<Result<Vec<u8>, Error>>,
}

impl Membership {
    pub fn join(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        client: ClientId,
        call: &request::Join,
    ) -> Result<Outcome<Wait>> {
        let ticket: Ticket =
            call.ticket.parse().map_err(|error| contact::error(Code::Invalid, &error))?;
        check_mine(ticket.mine, call.mine)?;
        if NodeId(ticket.node) == cx.me() {
            let hint = "use it on the machine that is to join";
            return refuse(Code::Invalid, "that ticket was made on this node", hint);
        }
        must_be_alone(cx, peers)?;
        if self.join.is_some() {
            let message = "this node is joining a mesh already";
            return refuse(Code::Conflict, message, "wait for that to finish");
        }
        let contact = match self.listen(cx)? {
            Ok(contact) => contact,
            Err(wait) => return Ok(wait),
        };
        let bond = call.mine.then(|| cx.replica.bond(NodeId(ticket.node)));
        let agents =
            cx.replica.agents().ever().filter(|it| !it.is_proven).map(|it| it.id).collect();
        let request = json(&JoinRequest { name: profile::name(cx)?, bond, contact, agents });
        cx.effect(Effect::JoinRequest { client, ticket: Box::new(ticket.clone()), request });
        self.join = Some(Join { client, ticket, accept: call.accept, answer: None });
        Ok(Outcome::Wait(Wait::Admission, PATIENCE))
    }

    pub fn handle_join_answer(&mut self, client: ClientId, answer: Result<Vec<u8>, Error>) {
        if let Some(join) = self.join.as_mut().filter(|join| join.client == client) {
            join.answer = Some(answer);
        }
    }

    pub(super) fn poll_admission(
        &mut self,
        cx: &mut Context,
        peers: &mut Peers,
        is_late: bool,
    ) -> Result<Outcome<Wait>> {
        match self.join.take_if(|join| join.answer.is_some()) {
            Some(Join { ticket, accept, answer: Some(answer), .. }) => {
                self.enter(cx, peers, ticket, accept, answer)
            }
            _ => Outcome::pending_unless(is_late),
        }
    }

    fn enter(
        &mut self,
        cx: &mut Context,
        peers: &mut Peers,
        ticket: Ticket,
        accept: bool,
        answer: Result<Vec<u8>, Error>,
    ) -> Result<Outcome<Wait>> {
        if answer.is_err() && ticket.expires <= cx.now.wall.div_ceil(1_000) {
            return refuse(Code::Denied, "that ticket has expired", NEW_TICKET);
        }
        let Ok(welcome) = serde_json::from_slice::<Result<Welcome, Error>>(&answer?) else {
            let message = "cannot read the inviting node's answer";
            return refuse(Code::Version, message, "upgrade tabmesh on both");
        };
        let (Welcome { founder, elder }, inviter) = (welcome?, NodeId(ticket.node));
        must_be_alone(cx, peers)?;
        cx.replica.join(founder, elder, cx.rng.random(), cx.now.wall)?;
        self.welcome(cx, inviter, ticket.mine, accept)?;
        peers.introduce(cx, inviter, contact::from_net(ticket.contact))?;
        // They were invitations to a mesh of one, which is no more.
        self.change_access(cx, |access| access.tickets.clear())?;
        Ok(Outcome::Wait(Wait::Roster { inviter }, PATIENCE))
    }
}

/// Even a past member counts: its history would follow this node's key into the new mesh.
fn must_be_alone(cx: &Context, peers: &Peers) -> Result<()> {
    if cx.replica.members().ever().count() > 1 || peers.introduced().next().is_some() {
        let hint = "run `tabmesh leave` first, or invite the other machine from here";
        return refuse(Code::Invalid, "this node is in a mesh already", hint);
    }
    Ok(())
}

/// A join is done when each side holds the other's roster.
pub fn has_roster(cx: &Context, peers: &Peers, inviter: NodeId, is_late: bool) -> Result<bool> {
    let is_done = is_admitted(cx)
        && peers.missing(cx, |journal| journal.lane.is_roster()) == 0
        && peers.backlog(cx, inviter, Lane::is_roster)? == 0;
    if is_late && !is_done {
        let message = "this node was admitted, but the roster has not come";
        return refuse(Code::TimedOut, message, "it keeps trying; see `tabmesh status`");
    }
    Ok(is_done)
}

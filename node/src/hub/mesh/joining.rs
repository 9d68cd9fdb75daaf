//! The joiner's side of coming in: its knock, and the wait for the roster.

use rand::RngExt;
use tabmesh_net::Ticket;
use tabmesh_protocol::{Code, Error, request};
use tabmesh_sync::{self as sync, Identity, Lane, NodeId};

use super::{
    Mesh,
    admission::{Application, NEW_TICKET, PATIENCE, Welcome, check_mine, json},
};
use crate::{
    contact,
    hub::{
        ClientId, Effect, Hub, Result,
        caller::Caller,
        refuse,
        requests::{Outcome, Wait, Waiting},
    },
};

impl Hub {
    pub(in crate::hub) fn join(
        &mut self,
        client: ClientId,
        caller: &Caller,
        call: &request::Join,
    ) -> Result<Outcome> {
        caller.must_be_a_person("join a mesh")?;
        let ticket: Ticket =
            call.ticket.parse().map_err(|error| contact::error(Code::Invalid, &error))?;
        check_mine(ticket.mine, call.mine)?;
        if NodeId(ticket.node) == self.replica.me() {
            return refuse(
                Code::Invalid,
                "that ticket was made on this node",
                "use it on the machine that is to join",
            );
        }
        self.must_be_alone()?;
        if self.waiting.values().any(|waiting| matches!(waiting.wait, Wait::Knock(_))) {
            return refuse(
                Code::Conflict,
                "this node is joining a mesh already",
                "wait for that to finish",
            );
        }
        let contact = match self.listen()? {
            Ok(contact) => contact,
            Err(wait) => return Ok(wait),
        };
        let request = json(&Application { name: self.own_name()?, mine: call.mine, contact });
        self.effects.push(Effect::Knock { client, ticket: Box::new(ticket.clone()), request });
        Ok(Outcome::Wait(Wait::Knock(Box::new(ticket)), PATIENCE))
    }

    /// Even a past member counts: its history would follow this node's key into the new mesh.
    fn must_be_alone(&self) -> Result<()> {
        if self.replica.members().ever().count() > 1 || !self.mesh.introductions.is_empty() {
            return refuse(
                Code::Invalid,
                "this node is in a mesh already",
                "run `tabmesh leave` first, or invite the other machine from here",
            );
        }
        Ok(())
    }

    pub(in crate::hub) fn finish_knock(
        &mut self,
        client: ClientId,
        answer: Result<Vec<u8>, Error>,
    ) -> sync::Result<()> {
        let Some(Waiting { wait: Wait::Knock(ticket), deadline }) = self.waiting.remove(&client)
        else {
            return Ok(());
        };
        let outcome = self.enter(&ticket, answer);
        self.conclude(client, Waiting { wait: Wait::Knock(ticket), deadline }, outcome)
    }

    fn enter(&mut self, ticket: &Ticket, answer: Result<Vec<u8>, Error>) -> Result<Outcome> {
        if answer.is_err() && ticket.expires <= self.now.wall.div_ceil(1_000) {
            return refuse(Code::Denied, "that ticket has expired", NEW_TICKET);
        }
        let Ok(welcome) = serde_json::from_slice::<Result<Welcome, Error>>(&answer?) else {
            return refuse(
                Code::Version,
                "cannot read the inviting node's answer",
                "upgrade tabmesh on both",
            );
        };
        let (founder, inviter) = (welcome?.founder, NodeId(ticket.node));
        self.must_be_alone()?;
        let identity = Identity { founder, ..self.replica.identity().clone() };
        self.replica.assume(identity, self.rng.random())?;
        if ticket.mine {
            self.bond(inviter)?;
        }
        self.mesh.introductions = vec![(inviter, contact::from_net(ticket.contact.clone()))];
        self.store().set_local(Mesh::INTRODUCTIONS, &self.mesh.introductions)?;
        // They were invitations to a mesh of one, which is no more.
        self.mesh.access.tickets.clear();
        self.save_access()?;
        Ok(Outcome::Wait(Wait::Roster { inviter }, PATIENCE))
    }

    /// A join is done when each side holds the other's roster.
    pub(in crate::hub) fn poll_roster(&self, inviter: NodeId, late: bool) -> Result<Outcome> {
        let missing = self.mesh.exchange.missing(&self.replica, |journal| journal.lane.is_roster());
        if self.is_admitted() && missing == 0 && self.backlog(inviter, Lane::is_roster)? == 0 {
            self.report_status()
        } else if late {
            refuse(
                Code::TimedOut,
                "this node was admitted, but the roster has not come",
                "it keeps trying; see `tabmesh status`",
            )
        } else {
            Ok(Outcome::Pending)
        }
    }
}

//! Going out: `remove` and `leave`.

use std::time::Duration;

use rand::RngExt;
use tabmesh_protocol::{Code, Error};
use tabmesh_sync::{
    self as sync, Identity, NodeId,
    mail::Party,
    roster::{Place, Tenure},
};

use super::{Access, Mesh, Past};
use crate::hub::{
    Hub, Result, address,
    caller::Caller,
    lifeline::LOST_SEAT,
    refuse,
    requests::{Outcome, Wait, done},
};

const PATIENCE: Duration = Duration::from_secs(5);

impl Hub {
    pub(in crate::hub) fn must_be_a_member(&self) -> Result<()> {
        if self.is_removed() {
            return refuse(
                Code::Denied,
                "this node is no longer a member of its mesh",
                "`tabmesh leave` makes it a mesh of its own",
            );
        }
        Ok(())
    }

    pub(in crate::hub) fn remove(&mut self, caller: &Caller, node: &str) -> Result<Outcome> {
        caller.must_be_a_person("remove a node")?;
        self.must_be_a_member()?;
        if let Some(unlisted) = self.find_unlisted(node)? {
            self.mesh.introductions.retain(|(id, _)| *id != unlisted);
            self.store().set_local(Mesh::INTRODUCTIONS, &self.mesh.introductions)?;
            self.link_down(unlisted)?;
            // It may be the arbiter for which this node has been waiting.
            self.work.stir();
            return self.put_out(unlisted);
        }
        if self.find_node(node)?.id == self.replica.me() {
            return refuse(Code::Invalid, "a node cannot remove itself", "use `tabmesh leave`");
        }
        self.put_out(self.find_other_node(node)?)
    }

    /// A peer that is missing from the roster, since its admission was lost with a store.
    /// `status` shows it by the start of its id.
    fn find_unlisted(&self, name: &str) -> Result<Option<NodeId>> {
        let name = address::tidy(name)?;
        let mut introduced = self.mesh.introductions.iter().map(|(id, _)| *id);
        Ok(introduced.find(|&id| {
            name.len() >= 8
                && id.to_string().starts_with(&name)
                && self.replica.members().get(id).is_none()
        }))
    }

    fn put_out(&mut self, node: NodeId) -> Result<Outcome> {
        self.replica.remove(node)?;
        self.mesh.removing = Some(node);
        // It may have seen a ticket that is still open, and could come back under a new key.
        self.mesh.access.tickets.clear();
        self.mesh.access.grants.remove(&node);
        self.save_access()?;
        done()
    }

    pub(in crate::hub) fn leave(&mut self, caller: &Caller, force: bool) -> Result<Outcome> {
        caller.must_be_a_person("leave the mesh")?;
        // A node that has only knocked may have been admitted and removed without hearing of it.
        if self.replica.members().ever().count() == 1
            && self.mesh.introductions.is_empty()
            && !self.mesh.access.networked
        {
            return refuse(
                Code::Invalid,
                "this node is not in a mesh",
                "there is nothing to leave",
            );
        }
        if !self.is_removed() && !self.contacts().is_empty() {
            // Nothing that was accepted here may be left behind with the old key.
            let (me, mut level) = (self.replica.me(), false);
            for &peer in self.mesh.links.keys() {
                level |= self.mesh.exchange.confirmed(peer).is_some()
                    && self.backlog(peer, |_| true)? == 0;
            }
            // The farewell voids whatever it does not name, so it must name all that we wrote.
            level &= self.mesh.exchange.missing(&self.replica, |journal| journal.author == me) == 0;
            if level {
                self.replica.remove(me)?;
                return Ok(Outcome::Wait(Wait::Farewell, PATIENCE));
            }
            if !force {
                let hint = "try again when one is; `--force` leaves without telling them, \
                            and what they have not received is lost to them";
                let error = Error::new(
                    Code::Unreachable,
                    "no other member is in reach and up to date",
                    hint,
                );
                return Ok(Outcome::Retry(error, PATIENCE));
            }
        }
        Ok(Outcome::Wait(Wait::Farewell, Duration::ZERO))
    }

    /// A peer drops its link once it has read that we left.
    pub(in crate::hub) fn poll_farewell(&mut self, late: bool) -> Result<Outcome> {
        if !late && !self.mesh.links.is_empty() {
            return Ok(Outcome::Pending);
        }
        self.start_afresh()?;
        done()
    }

    /// Takes a new key, and brings this node's agents along.
    fn start_afresh(&mut self) -> sync::Result<()> {
        let me = self.replica.me();
        let agents = self.replica.agents().ever().map(|agent| Party::Agent(agent.id));
        let operators = self.replica.members().ever().map(|member| Party::Operator(member.id));
        let labels: Vec<_> =
            agents.chain(operators).map(|party| (party.clone(), self.label(&party))).collect();
        let aliases =
            self.aliases(&Party::Operator(me)).into_iter().filter_map(|party| match party {
                Party::Operator(node) => Some(node),
                _ => None,
            });
        self.mesh.past.operators = aliases.collect();
        self.mesh.past.labels.retain(|(party, _)| labels.iter().all(|(newer, _)| newer != party));
        self.mesh.past.labels.extend(labels);
        self.store().set_local(Past::KEY, &self.mesh.past)?;
        self.store().remove_local(Access::KEY)?;
        self.store().remove_local(Mesh::INTRODUCTIONS)?;
        self.mesh = Mesh { network: self.mesh.network.take(), ..Mesh::load(self.store())? };

        let hosted: Vec<_> =
            self.replica.agents().current().filter(|agent| agent.host == me).cloned().collect();
        let founder = self.replica.identity().founder;
        self.store().remove_local(LOST_SEAT)?;
        self.replica.assume(Identity::lone(self.rng.random()), self.rng.random())?;
        for agent in hosted {
            let tenure =
                if self.tabs.of(agent.id).is_some() { Tenure::Running } else { Tenure::Stopped };
            let place = Place {
                term: agent.top_term.next(self.replica.me()),
                tenure,
                receipts: Vec::new(),
                ..agent.place
            };
            self.replica.create_agent(agent.id, agent.name)?;
            self.replica.place_agent(agent.id, place)?;
        }
        self.disown_claims(founder, me)?;
        self.repair_profile().map(drop)
    }
}

//! Who is where, for workloads to choose from and for checks to go by.

use std::ops::Range;

use tabmesh_protocol::TabId;
use tabmesh_sync::{NodeId, Replica, mail::Party};

use super::{Call, Host, World};

/// Changes with a takeover or an arbiter's restore, and not with a hand-over.
pub type Epoch = (u32, NodeId);

impl World {
    pub fn hosts(&self) -> Range<Host> {
        0..self.machines.len()
    }

    /// What is on a machine's disk, whether or not its node is running.
    pub fn replica(&self, host: Host) -> &Replica {
        self.machines[host].hub().replica()
    }

    pub fn is_departing(&self, host: Host) -> bool {
        self.departing.contains(&self.replica(host).me())
    }

    /// The machines whose nodes are in the mesh, as far as the anchor knows.
    pub fn members(&self) -> Vec<Host> {
        let anchor = self.replica(self.anchor);
        let is_member = |node: &Replica| {
            anchor.members().contains(node.me())
                && node.identity().founder == anchor.identity().founder
        };
        self.hosts().filter(|&host| is_member(self.replica(host))).collect()
    }

    /// Any machine that is not asleep.
    pub fn any_host(&mut self) -> Option<Host> {
        let awake = self.hosts().filter(|&host| self.machines[host].wakes_at <= self.now);
        self.dice.pick(awake)
    }

    /// Any open tab on such a machine.
    pub fn any_tab(&mut self) -> Option<TabId> {
        let open = self.keepers.iter().filter(|(_, keeper)| {
            keeper.is_open() && self.machines[keeper.host].wakes_at <= self.now
        });
        self.dice.pick(open.map(|(&tab, _)| tab))
    }

    /// The address of any agent that a node knows of.
    pub fn any_agent(&mut self, host: Host) -> Option<String> {
        let agents = self.machines[host].hub().replica().agents().current();
        self.dice.pick(agents).map(|agent| agent.label.clone())
    }

    /// An agent in its tab, or an operator.
    pub fn any_caller(&mut self) -> Option<(Host, Option<TabId>)> {
        match self.any_tab().filter(|_| !self.dice.one_in(3)) {
            Some(tab) => Some((self.keepers[&tab].host, Some(tab))),
            None => Some((self.any_host()?, None)),
        }
    }

    pub fn party(&self, call: &Call) -> Party {
        let operator = Party::Operator(self.replica(call.host).me());
        call.tab.map_or(operator, |tab| Party::Agent(self.keepers[&tab].agent))
    }

    pub fn share_a_mesh(&self, a: Host, b: Host) -> bool {
        self.replica(a).identity().founder == self.replica(b).identity().founder
    }

    /// The machine that a node takes for the arbiter.
    pub fn arbiter(&self, host: Host) -> Option<Host> {
        let arbiter = self.replica(host).claims().term().ok()?.arbiter;
        self.hosts().find(|&other| self.replica(other).me() == arbiter)
    }

    pub fn epoch(&self, host: Host) -> Epoch {
        let term = self.replica(host).claims().term().expect("a store in memory can be read");
        (term.epoch, term.opener)
    }
}

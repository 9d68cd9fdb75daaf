//! What the roster says of this node: its name, and where it is reached.

use std::time::Duration;

use tabmesh_protocol::Name;
use tabmesh_sync::{self as sync, NodeId};

use crate::hub::Hub;

/// The least time between two rounds of putting the roster right about this node. Two
/// running copies of one home would otherwise correct each other without rest.
const REPAIR_INTERVAL: Duration = Duration::from_secs(5);

impl Hub {
    /// Makes the roster tell the truth about this node, once the node has all its own records.
    pub(in crate::hub) fn tend_mesh(&mut self) -> sync::Result<()> {
        if self.outage.is_some() {
            return Ok(());
        }
        let me = self.replica.me();
        self.mesh.recovering =
            self.mesh.exchange.missing(&self.replica, |journal| journal.author == me) > 0;
        self.dirty.append(&mut self.tabs.stalled);
        if self.mesh.needs_repair
            && !self.mesh.recovering
            && self.mesh.next_repair <= self.now.steady
        {
            if self.repair_profile()? | self.repair_places()? {
                self.mesh.next_repair = self.now.steady + REPAIR_INTERVAL;
            }
            self.digest()?;
            self.mesh.needs_repair = false;
        }
        Ok(())
    }

    /// Returns whether anything was wrong.
    pub(super) fn repair_profile(&mut self) -> sync::Result<bool> {
        let Some(listed) = self.replica.members().get(self.replica.me()) else { return Ok(false) };
        let contact = match &self.mesh.listening {
            Some(Ok(contact)) => contact.clone(),
            _ => listed.contact.clone(),
        };
        let name = self.own_name()?;
        self.store().set_local("name", &name)?;
        let wrong = (&listed.chosen, &listed.contact) != (&name, &contact);
        if wrong {
            self.replica.describe(name, contact)?;
        }
        Ok(wrong)
    }

    /// The name that the user chose, unless another member has it; or else the name so far.
    pub(super) fn own_name(&self) -> sync::Result<Name> {
        let so_far: Option<Name> = self.store().local("name")?;
        let chosen = self
            .config
            .name
            .clone()
            .filter(|name| so_far.is_none() || !self.is_taken(name, self.replica.me()));
        let listed = self.replica.members().get(self.replica.me()).filter(|me| me.depth > Some(0));
        Ok(chosen
            .or(so_far)
            .or(listed.map(|me| me.chosen.clone()))
            .unwrap_or_else(|| self.config.host_name.clone()))
    }

    pub(super) fn is_taken(&self, name: &Name, except: NodeId) -> bool {
        self.replica
            .members()
            .current()
            .any(|member| member.name == name.as_str() && member.id != except)
    }
}

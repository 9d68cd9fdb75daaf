//! Harnesses that were started by hand and found no agent free. Each is followed as a guest is,
//! so that nothing that it runs passes for the operator.

use rand::RngExt;
use tabmesh_protocol::{TabId, request::Process};
use tabmesh_sync as sync;

use crate::hub::{Effect, Hub};

pub(super) const KEY: &str = "strangers";

impl Hub {
    pub(in crate::hub) fn is_stranger(&self, id: TabId) -> bool {
        self.tabs.strangers.contains_key(&id)
    }

    pub(super) fn follow_stranger(&mut self, process: Process) -> sync::Result<()> {
        let guests = self.tabs.all().filter_map(|tab| Some(tab.record.guest?.process));
        if guests.chain(self.tabs.strangers.values().copied()).any(|known| known == process) {
            return Ok(());
        }
        let id = TabId::from_bits(self.rng.random());
        self.tabs.strangers.insert(id, process);
        self.effects.push(Effect::Follow(id, process));
        self.store().set_local(KEY, &self.tabs.strangers)
    }

    /// It has ended, or has become an agent after all.
    pub(super) fn drop_stranger(&mut self, process: Process) -> sync::Result<()> {
        let Some((&id, _)) = self.tabs.strangers.iter().find(|(_, it)| **it == process) else {
            return Ok(());
        };
        self.tabs.strangers.remove(&id);
        self.effects.push(Effect::Discard(id));
        self.store().set_local(KEY, &self.tabs.strangers)
    }
}

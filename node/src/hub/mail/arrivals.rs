//! The receipt that says that a message has reached its recipient's node.

use std::{collections::BTreeSet, mem, time::Duration};

use tabmesh_protocol::MessageId;
use tabmesh_sync::{
    self as sync,
    mail::{Party, Stage},
};

use crate::hub::Hub;

/// Time enough for a keeper to type what it has just been offered.
const TYPING: Duration = Duration::from_millis(2);

/// Peers' messages that a keeper is free to type. Signing and storing their receipts would hold
/// that up, so those follow. If the node ends first, the next offer of each has it written.
#[derive(Default)]
pub(in crate::hub) struct Arrivals {
    ids: BTreeSet<MessageId>,
    pub due: Option<Duration>,
}

impl Hub {
    /// Writes the receipt now, or in a moment.
    pub(super) fn arrive_home(&mut self, id: MessageId, to: &Party) -> sync::Result<()> {
        if matches!(*to, Party::Agent(agent) if self.tabs.of(agent).is_some_and(|tab| tab.is_free()))
            && self.replica.mail().get(id)?.is_some_and(|it| it.author != self.replica.me())
        {
            self.arrivals.ids.insert(id);
            self.arrivals.due.get_or_insert(self.now.steady + TYPING);
        }
        self.confirm_arrival(id)
    }

    pub(in crate::hub) fn confirm_arrival(&mut self, id: MessageId) -> sync::Result<()> {
        if self.arrivals.ids.contains(&id) { Ok(()) } else { self.advance(id, Stage::Arrived) }
    }

    pub(in crate::hub) fn confirm_due_arrivals(&mut self) -> sync::Result<()> {
        if self.outage.is_some() || self.arrivals.due.is_none_or(|due| self.now.steady < due) {
            return Ok(());
        }
        mem::take(&mut self.arrivals).ids.into_iter().try_for_each(|id| self.confirm_arrival(id))
    }
}

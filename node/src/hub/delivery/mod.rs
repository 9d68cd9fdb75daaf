//! Which messages each tab is offered, and the receipts for them.
//!
//! The keeper's gate decides when it is safe to give a message to its agent. This part decides
//! that the message is this tab's to give, and in what order, so that it is given once.

mod depth;
mod ledger;
mod limits;
mod offer;
mod order;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use tabmesh_protocol::{MessageId, TabId};
use tabmesh_sync::{self as sync, AgentId, Local, mail::Stage, roster::Agent};
use tabmesh_terminal::wire::{Given, OfferedMessage, Order, Waking};

pub use self::{
    depth::{count_reading, count_turns, handle_tab_started, handle_task_taken},
    limits::{at_usage_limit, usage_limits},
};
use super::{
    context::Context, envelope::derived_id, io::Effect, peers::Peers, receipts, tabs::Tabs,
};

/// For each tab: what its keeper may give, or may have given without our hearing of it yet.
const EXPOSED: Local<BTreeSet<MessageId>> = Local::new("exposed");

#[derive(Default)]
pub struct Delivery {
    queues: BTreeMap<TabId, Queue>,
    /// Messages on their way to a client that is reading them, and so not to be typed.
    being_read: BTreeSet<MessageId>,
    /// Agents whose mail waits for records from elsewhere, and so is looked at in every step.
    behind: BTreeSet<AgentId>,
}

/// What one tab has been offered, and what it has said of that.
#[derive(Default)]
struct Queue {
    /// Of the last offer.
    number: u64,
    /// `None` on a new connection, where the first offer is made even if it is empty.
    items: Option<Vec<Item>>,
    /// Why the node itself is keeping mail back.
    hold: Option<String>,
    exposed: BTreeSet<MessageId>,
    /// From the last report, less what the keeper has been told to forget.
    ledger: Vec<Given>,
    /// The offer itself, if there is no keeper to hold it.
    kept: Vec<OfferedMessage>,
    /// What the keeper was last told on this connection.
    waking: Option<Waking>,
    failure: Option<limits::Failure>,
    /// Its turns fail, and not for a usage limit whose end is known.
    has_fault: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Item {
    id: MessageId,
    wakes: bool,
    /// The agent may have seen it before.
    again: bool,
    /// This makes a new offer of it, which takes its text from the keeper.
    is_retracted: bool,
}

impl Queue {
    fn offered(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().flatten()
    }
}

impl Delivery {
    pub fn load(cx: &Context, tabs: &Tabs) -> sync::Result<Self> {
        let mut delivery = Self::default();
        for tab in tabs.all().filter(|tab| tab.record.external.is_none()) {
            delivery.queue(tab.id).exposed = EXPOSED.of(tab.id).get_or_default(cx.store())?;
        }
        Ok(delivery)
    }

    /// Why the node is keeping mail back from a tab.
    pub fn hold(&self, tab: TabId) -> Option<&String> {
        self.queues.get(&tab)?.hold.as_ref()
    }

    /// What is on offer to an external agent, and not on its way there already.
    pub fn on_offer(&self, tab: TabId) -> impl Iterator<Item = &OfferedMessage> {
        let kept = self.queues.get(&tab).into_iter().flat_map(|queue| &queue.kept);
        kept.filter(|message| !self.being_read.contains(&message.id))
    }

    pub fn handle_reading(&mut self, ids: &[MessageId]) {
        self.being_read.extend(ids);
    }

    /// What did not reach its reader is offered again.
    pub fn handle_read(
        &mut self,
        cx: &mut Context,
        ids: &[MessageId],
        seen: bool,
    ) -> sync::Result<()> {
        for &id in ids {
            self.being_read.remove(&id);
            if seen {
                receipts::advance(cx, id, Stage::Received)?;
            } else if let Some(stored) = cx.replica.mail().get(id)? {
                receipts::mark_dirty(cx, &stored.message.to);
            }
        }
        Ok(())
    }

    /// The keeper is told only if its own hold is the one that the person has been shown.
    pub fn handle_release(
        &self,
        cx: &mut Context,
        agent: AgentId,
        tab: Option<TabId>,
    ) -> sync::Result<()> {
        if let Some(tab) = tab.filter(|&tab| self.hold(tab).is_none()) {
            cx.effect(Effect::Order(tab, Order::Deliver));
        }
        cx.mark_dirty(agent);
        limits::set(cx, agent, None)?;
        depth::release(cx, agent)
    }

    pub fn poll(&mut self, cx: &mut Context) {
        cx.mark_all_dirty(mem::take(&mut self.behind));
    }

    /// Brings an agent's tabs up to date with its mail, and with where it lives.
    pub fn refresh(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        tabs: &mut Tabs,
        agent: &Agent,
    ) -> sync::Result<()> {
        let is_hosted =
            agent.host == cx.me() && !agent.is_forgotten() && tabs.of(agent.id).is_some();
        if !is_hosted && !peers.is_recovering() {
            self.hand_over(cx, tabs, agent)?;
        }
        for tab in tabs.ever_of(agent.id).filter(|tab| tab.record.placed && tab.report.is_some()) {
            self.make_offer(cx, peers, tabs, tab, agent)?;
            // After the offer, so that the keeper never forgets a message that it still holds.
            self.trim_ledger(cx, tab)?;
        }
        Ok(())
    }

    /// Unbinds the agent's tab here, and yields once every keeper has confirmed that it holds no
    /// mail. The next host waits for that.
    fn hand_over(&mut self, cx: &mut Context, tabs: &mut Tabs, agent: &Agent) -> sync::Result<()> {
        if let Some((id, is_placed)) = tabs.of(agent.id).map(|tab| (tab.id, tab.record.placed)) {
            if !is_placed {
                return Ok(());
            }
            tabs.displace(cx, id, agent)?;
            // What it was given now counts as typed, and the next host must know so first.
            ledger::record(cx, tabs, id, &self.queue(id).ledger, 0)?;
        }
        let is_clear =
            tabs.ever_of(agent.id).all(|tab| tab.report.is_some() && self.is_clear(tab.id));
        if is_clear { tabs.yield_agent(cx, agent) } else { Ok(()) }
    }

    /// Whether the tab's keeper has confirmed that it holds no mail.
    pub fn is_clear(&self, tab: TabId) -> bool {
        self.queues.get(&tab).is_none_or(|queue| queue.exposed.is_empty())
    }

    fn queue(&mut self, tab: TabId) -> &mut Queue {
        self.queues.entry(tab).or_default()
    }
}

/// Of the notice that tells a displaced tab so. That is for a tab and not its agent, and is no mail.
fn displacement_id(tab: TabId) -> MessageId {
    derived_id(&("displacement", tab))
}

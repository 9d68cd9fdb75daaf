//! From the ledgers that keepers report to receipts.

use tabmesh_protocol::{MessageId, TabId};
use tabmesh_sync::{
    self as sync, AgentId, Local,
    mail::{Entry, Party, Stage},
};
use tabmesh_terminal::wire::{Exit, Given, Order, Outcome, Report};

use super::{Delivery, EXPOSED, depth, displacement_id};
use crate::hub::{
    context::Context,
    io::Effect,
    notices, receipts,
    tabs::{Tab, Tabs},
};

/// For each tab: the mail of turns that have failed, which its agent has yet to deal with.
const UNFINISHED: Local<Vec<MessageId>> = Local::new("unfinished");

impl Delivery {
    pub fn handle_report(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        id: TabId,
        is_first: bool,
        report: &Report,
    ) -> sync::Result<()> {
        let Some(tab) = tabs.get(id) else { return Ok(()) };
        // Whole turns may have passed while there was no connection.
        self.queue(id).failure.take_if(|_| is_first);
        self.follow_failures(cx, tab, report)?;
        let queue = self.queue(id);
        if is_first {
            // No report on the new connection can bear this number.
            (queue.number, queue.items, queue.hold) = (queue.number + 1, None, None);
            queue.waking = None;
        }
        if report.offer == queue.number && tab.record.external.is_none() {
            // All else that was ever offered is in the ledger, or will never be typed.
            let offered = queue.offered().filter(|_| !tab.record.displaced);
            queue.exposed = offered.map(|item| item.id).collect();
        }
        queue.ledger.clone_from(&report.ledger);
        match &report.unfinished[..] {
            [] => UNFINISHED.of(id).remove(cx.store())?,
            _ => UNFINISHED.of(id).set(cx.store(), &report.unfinished)?,
        }
        record(cx, tabs, id, &report.ledger, report.human_turn)
    }

    pub fn handle_end(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        id: TabId,
        exit: Option<&Exit>,
    ) -> sync::Result<()> {
        let Some(agent) = tabs.get(id).map(|tab| tab.record.agent) else { return Ok(()) };
        let exposed = self.queues.remove(&id).unwrap_or_default().exposed;
        match exit {
            Some(exit) => record(cx, tabs, id, &exit.ledger, 0)?,
            // The keeper has taken its ledger with it.
            None => {
                exposed.iter().try_for_each(|&id| receipts::advance(cx, id, Stage::Doubtful))?
            }
        }
        EXPOSED.of(id).remove(cx.store())?;
        pass_on_unfinished(cx, id, agent)
    }

    /// Lets the keeper forget the messages that can never be offered again.
    pub(super) fn trim_ledger(&mut self, cx: &mut Context, tab: &Tab) -> sync::Result<()> {
        let (ledger, mut finished) = (&mut self.queue(tab.id).ledger, Vec::new());
        for given in ledger.iter() {
            let is_finished = match cx.replica.mail().get(given.id)?.map(|stored| stored.stage) {
                Some(Stage::Received) => true,
                // One that is unconfirmed stays, so that its receipt can still come.
                Some(Stage::Typed) => given.outcome != Outcome::Unconfirmed,
                _ => false,
            };
            finished.extend(is_finished.then_some(given.id));
        }
        if !finished.is_empty() {
            ledger.retain(|given| !finished.contains(&given.id));
            cx.effect(Effect::Order(tab.id, Order::Forget(finished)));
        }
        Ok(())
    }
}

pub fn record(
    cx: &mut Context,
    tabs: &mut Tabs,
    id: TabId,
    ledger: &[Given],
    human_turn: u64,
) -> sync::Result<()> {
    let Some(Tab { record, .. }) = tabs.get(id) else { return Ok(()) };
    let (agent, is_displaced, notice) = (record.agent, record.displaced, displacement_id(id));
    if !record.told && ledger.iter().any(|given| given.id == notice) {
        tabs.mark_told(cx, id)?;
    }
    for given in ledger.iter().filter(|given| given.id != notice) {
        // After a restore the message may be lacking, and come back once the tab has ended.
        let stage = stage(given.outcome, is_displaced);
        if cx.replica.mail().stage(given.id, cx.me())? < stage {
            cx.replica.append(Entry::Receipt { id: given.id, stage })?;
        }
    }
    if is_displaced { Ok(()) } else { depth::count_turns(cx, agent, ledger, human_turn) }
}

fn stage(outcome: Outcome, is_displaced: bool) -> Stage {
    match outcome {
        Outcome::Abandoned => Stage::Doubtful,
        // A displaced tab is alive and has the message, so the next must not repeat it.
        Outcome::Unconfirmed if !is_displaced => Stage::Unconfirmed,
        Outcome::Unconfirmed | Outcome::Typed => Stage::Typed,
        Outcome::Received => Stage::Received,
    }
}

/// That mail has its receipt, and the keeper that would have retried it is gone.
fn pass_on_unfinished(cx: &mut Context, tab: TabId, agent: AgentId) -> sync::Result<()> {
    let ids = UNFINISHED.of(tab).get_or_default(cx.store())?;
    UNFINISHED.of(tab).remove(cx.store())?;
    if ids.is_empty() {
        return Ok(());
    }
    let ids = Vec::from_iter(ids.iter().map(ToString::to_string)).join(", ");
    let text = format!(
        "Before you were last stopped, a turn failed that held the mail {ids}. \
         Deal with whatever of that is left; the show tool has each."
    );
    notices::send(cx, Party::Agent(agent), &("unfinished", tab), text)
}

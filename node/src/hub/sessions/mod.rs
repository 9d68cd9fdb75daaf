//! What harnesses say through their hooks, and the turns of external agents.
//!
//! An external agent has no keeper, so this part plays one: it takes the offers and makes the
//! reports. Order, receipts, presence and the loop guard are then the same as for any agent.

mod hooks;
mod session;
#[cfg(test)]
mod tests;
mod transcripts;
mod turns;

use std::collections::BTreeMap;

use tabmesh_protocol::{MessageId, TabId};
use tabmesh_sync::{self as sync, AgentId, Local};
use tabmesh_terminal::wire::{Activity, OfferedMessage};

use self::{session::Session, transcripts::Watched};
use super::{context::Context, delivery::Delivery, tabs::Tabs};

const SESSION: Local<Session> = Local::new("session");
const WATCHED: Local<Watched> = Local::new("watched-turns");

/// For reason to give the agent of this tab a turn.
#[derive(Debug)]
pub struct Wait(TabId);

#[derive(Default)]
pub struct Sessions(BTreeMap<TabId, Harness>);

/// What is known of the harness in one tab.
#[derive(Default)]
struct Harness {
    /// It is used only for an external agent.
    session: Session,
    watched: Watched,
    /// It has started a conversation, and has yet to be told who it is.
    is_unbriefed: bool,
    /// The one that its last hook named.
    conversation: Option<String>,
}

impl Sessions {
    pub fn load(cx: &Context, tabs: &Tabs) -> sync::Result<Self> {
        let mut sessions = Self::default();
        for tab in tabs.all() {
            let harness = sessions.harness(tab.id);
            harness.session = SESSION.of(tab.id).get_or_default(cx.store())?;
            harness.watched = WATCHED.of(tab.id).get_or_default(cx.store())?;
        }
        Ok(sessions)
    }

    /// Has the drivers watch each transcript afresh.
    pub fn connect(&self, cx: &mut Context) {
        self.0.iter().for_each(|(&tab, harness)| cx.effect(harness.watched.effect(tab)));
    }

    pub fn has_subagent(&self, tab: TabId) -> bool {
        self.0.get(&tab).is_some_and(|harness| harness.watched.has_subagent())
    }

    /// Whether a message is in the prompt of the turn that is under way.
    pub fn is_in_turn(&self, tab: TabId, message: MessageId) -> bool {
        self.0.get(&tab).is_some_and(|harness| harness.session.given.contains(&message))
    }

    /// Makes the first report for each of an agent's external tabs that has had none.
    pub fn refresh(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        agent: AgentId,
    ) -> sync::Result<()> {
        let silent = tabs.ever_of(agent).filter(|tab| tab.report.is_none()).map(|tab| tab.id);
        Vec::from_iter(silent).into_iter().try_for_each(|tab| self.report(cx, tabs, tab))
    }

    pub fn report(&mut self, cx: &mut Context, tabs: &mut Tabs, tab: TabId) -> sync::Result<()> {
        self.change(cx, tabs, tab, |_| {})
    }

    pub fn handle_permission_answered(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        tab: TabId,
    ) -> sync::Result<()> {
        self.change(cx, tabs, tab, |session| session.activity = Some(Activity::Working))
    }

    pub fn handle_end(&mut self, cx: &Context, tab: TabId) -> sync::Result<()> {
        self.0.remove(&tab);
        SESSION.of(tab).remove(cx.store())?;
        WATCHED.of(tab).remove(cx.store())
    }

    /// Changes an external agent's session, and reports as a keeper would.
    fn change(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        id: TabId,
        change: impl FnOnce(&mut Session),
    ) -> sync::Result<()> {
        let Some((tab, external)) = tabs.get(id).and_then(|tab| Some((tab, tab.record.external?)))
        else {
            return Ok(());
        };
        let session = &mut self.harness(id).session;
        change(session);
        SESSION.of(id).set(cx.store(), session)?;
        let (report, is_first) = (session.report(&tab.record.name, external), tab.report.is_none());
        tabs.handle_report(cx, id, is_first, report)
    }

    /// What is on offer to an external agent, and not in its present turn already.
    fn waiting<'a>(&self, delivery: &'a Delivery, tab: TabId) -> Vec<&'a OfferedMessage> {
        delivery.on_offer(tab).filter(|message| !self.is_in_turn(tab, message.id)).collect()
    }

    fn harness(&mut self, tab: TabId) -> &mut Harness {
        self.0.entry(tab).or_default()
    }
}

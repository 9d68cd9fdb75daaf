//! This node's tabs: starting and ending them, and what the roster says of their agents. What is
//! typed into them is for `delivery`.

mod control;
mod conversations;
mod ending;
mod external;
mod hosting;
mod moving;
mod recipe;
mod run;
mod screens;
mod shell;
mod supervision;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, mem, time::Duration};

use tabmesh_protocol::{TabId, request::Process};
use tabmesh_sync::{self as sync, AgentId, Local, NodeId, Store};
use tabmesh_terminal::wire::{Activity, Order, Report};

use self::supervision::Supervisor;
pub use self::{
    control::{must_be_ours, must_have_a_screen},
    conversations::{is_conversation_id, last_conversation, set_conversation},
    hosting::{displacement, hosted, may_forget, restore_terms, version},
    moving::program_of,
    recipe::{folder_of, has_its_own_tree, must_have_a_workplace, workplace},
    run::{LONGEST_LAUNCH, existing},
};
use super::{
    context::Context,
    error::Result,
    event::Event,
    io::{Effect, Origin},
    outcome::Outcome,
    peers::Peers,
    repair::RepairTimer,
    tab_record::TabRecord,
};

/// How long after its start the node lets requests wait for its keepers' first reports.
const SETTLE: Duration = Duration::from_secs(1);

const RECORDS: Local<BTreeMap<TabId, TabRecord>> = Local::new("tabs");
const UNBOUND: Local<BTreeMap<TabId, Process>> = Local::new("strangers");

/// The roster of a store that has been replaced may not know these tabs' agents, so each tab is
/// to claim its own anew.
pub fn restore_records(store: &Store, mut records: BTreeMap<TabId, TabRecord>) -> sync::Result<()> {
    records.values_mut().for_each(|record| record.placed = record.displaced);
    RECORDS.set(store, &records)
}

#[derive(Debug)]
pub enum Wait {
    Launch,
    End(TabId),
    /// For all the tabs that were told to stop, before the node ends.
    LastEnd,
}

/// Other parts get only shared references to one.
pub struct Tab {
    pub id: TabId,
    pub record: TabRecord,
    /// `None` until the keeper has spoken on its present connection.
    pub report: Option<Report>,
    pub pid: Option<u32>,
    /// What its launch had to tell the user.
    pub notes: Vec<String>,
    /// Its agent is to be stopped and moved there once its turn has ended.
    pub moving_to: Option<NodeId>,
    /// What to remember of the launch, once it has worked.
    start: Option<run::Start>,
    is_stopping: bool,
}

impl Tab {
    fn new(id: TabId, record: TabRecord) -> Self {
        Self {
            id,
            record,
            report: None,
            pid: None,
            notes: Vec::new(),
            moving_to: None,
            start: None,
            is_stopping: false,
        }
    }

    pub fn activity(&self) -> Option<Activity> {
        self.report.as_ref().map(|report| report.activity)
    }

    /// Whether what runs here is an agent, and not a person at a shell.
    pub fn runs_an_agent(&self) -> bool {
        self.record.automated || self.activity() != Some(Activity::Undeclared)
    }
}

pub struct Tabs {
    open: BTreeMap<TabId, Tab>,
    /// Harnesses that were started by hand and found no agent free. Each is followed all the same,
    /// so that nothing that it runs passes for the operator.
    unbound: BTreeMap<TabId, Process>,
    supervisor: Supervisor,
    repair: RepairTimer,
    /// Since the recovery file was made.
    has_changed: bool,
}

impl Tabs {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        let records = RECORDS.get_or_default(cx.store())?;
        Ok(Self {
            open: records.into_iter().map(|(id, record)| (id, Tab::new(id, record))).collect(),
            unbound: UNBOUND.get_or_default(cx.store())?,
            supervisor: Supervisor::load(cx.store())?,
            repair: RepairTimer::default(),
            has_changed: false,
        })
    }

    /// Has the drivers watch each tab afresh.
    pub fn connect(&self, cx: &mut Context) {
        self.unbound.iter().for_each(|(&id, &process)| cx.effect(Effect::Follow(id, process)));
        for Tab { id, record, .. } in self.all() {
            cx.mark_all_dirty(record.external.map(|_| record.agent));
            cx.effect(match record.without_terminal() {
                Some(external) => Effect::Follow(*id, external.process),
                None => Effect::Watch(*id),
            });
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Tab> {
        self.open.values()
    }

    pub fn get(&self, id: TabId) -> Option<&Tab> {
        self.open.get(&id)
    }

    /// The tab that an agent is bound to.
    pub fn of(&self, agent: AgentId) -> Option<&Tab> {
        self.ever_of(agent).find(|tab| !tab.record.displaced)
    }

    /// With those that it has left behind.
    pub fn ever_of(&self, agent: AgentId) -> impl Iterator<Item = &Tab> {
        self.all().filter(move |tab| tab.record.agent == agent)
    }

    pub fn records(&self) -> BTreeMap<TabId, TabRecord> {
        self.all().map(|tab| (tab.id, tab.record.clone())).collect()
    }

    pub fn take_changed(&mut self) -> bool {
        mem::take(&mut self.has_changed)
    }

    /// Whether a request should wait a moment for news of the tabs: its own, if that is still
    /// starting, or any, if the node is.
    pub fn is_settling(&self, cx: &Context, origin: Origin) -> bool {
        let is_starting = |tab| self.get(tab).is_some_and(|tab| !tab.record.placed);
        let is_silent = |tab: &Tab| tab.record.placed && tab.report.is_none();
        matches!(origin, Origin::Local(Some(tab)) if is_starting(tab))
            || self.settles_at(cx).is_some() && self.all().any(is_silent)
    }

    /// When the node's start stops holding requests back, if it may now do so.
    pub fn settles_at(&self, cx: &Context) -> Option<Duration> {
        Some(cx.started + SETTLE).filter(|&at| cx.now.steady < at && !self.open.is_empty())
    }

    pub fn warnings(&self, cx: &Context) -> Vec<String> {
        let here = cx.names().here();
        let names = self.all().filter(|tab| tab.record.displaced).map(|tab| &tab.record.name);
        Vec::from_iter(names.map(|name| {
            format!(
                "{name} was taken over, and its old tab is still open here; \
                 `tabmesh stop {name}@{here}` ends it"
            )
        }))
    }

    /// From a tab's keeper or, for an external agent, from `sessions`.
    pub fn handle_report(
        &mut self,
        cx: &mut Context,
        id: TabId,
        is_first: bool,
        report: Report,
    ) -> sync::Result<()> {
        let Some(tab) = self.open.get_mut(&id).filter(|tab| is_first || tab.report.is_some())
        else {
            return Ok(());
        };
        if is_first && tab.is_stopping {
            cx.effect(Effect::Order(id, Order::Stop));
        }
        tab.pid = Some(report.pid);
        let last = tab.report.replace(report.clone());
        let is_new = last.is_none_or(|last| last.conversation != report.conversation);
        if let Some(shown) =
            report.conversation.as_ref().filter(|_| is_new && !tab.record.displaced)
        {
            conversations::follow_title(cx, tab.record.agent, shown)?;
        }
        cx.mark_dirty(tab.record.agent);
        cx.publish(Event::Reported { tab: id, is_first, report: Box::new(report) });
        self.place(cx, id)
    }

    pub fn handle_roster_change(&mut self) {
        self.repair.request();
    }

    pub fn poll(&mut self, cx: &mut Context, peers: &Peers) -> sync::Result<()> {
        if !peers.is_recovering() && self.repair.is_due(cx.now.steady) {
            let was_wrong = self.repair_roster(cx)?;
            self.repair.checked(was_wrong, cx.now.steady);
        }
        self.restart_due_agents(cx)
    }

    pub fn poll_wait(&self, wait: &Wait, is_late: bool) -> Result<Outcome<Wait>> {
        match *wait {
            Wait::Launch => Outcome::pending_unless(is_late),
            Wait::End(tab) => self.poll_end(Some(tab), is_late),
            Wait::LastEnd => self.poll_end(None, is_late),
        }
    }

    pub fn next_wake(&self, peers: &Peers) -> Option<Duration> {
        let repair = self.repair.deadline().filter(|_| !peers.is_recovering());
        self.supervisor.next_wake().into_iter().chain(repair).min()
    }

    fn save(&mut self, cx: &Context) -> sync::Result<()> {
        self.has_changed = true;
        RECORDS.set(cx.store(), &self.records())
    }

    fn change_record(
        &mut self,
        cx: &Context,
        id: TabId,
        change: impl FnOnce(&mut TabRecord),
    ) -> sync::Result<()> {
        if let Some(tab) = self.open.get_mut(&id) {
            change(&mut tab.record);
        }
        self.save(cx)
    }
}

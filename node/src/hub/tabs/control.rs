//! Verbs that act on a tab, here or on the node that has it.

use std::time::Duration;

use tabmesh_protocol::{Code, Remedy, Request, TabId, hint, reply, request};
use tabmesh_sync::{self as sync, AgentId, NodeId, mail::Party, roster::Tenure};
use tabmesh_terminal::wire::{Activity, Order};

use super::{Tab, Tabs, Wait, conversations::last_conversation, screens, version};
use crate::hub::{
    caller::Caller,
    context::Context,
    directory,
    error::{Result, refuse},
    event::Event,
    io::{Effect, Response},
    outcome::{Outcome, done},
    peers::Peers,
    tab_record::Kind,
};

const STOP_PATIENCE: Duration = Duration::from_secs(15);

/// Why an agent has no tab on this node.
#[derive(Clone, Copy)]
enum Absent {
    Stopped(AgentId),
    Elsewhere(NodeId),
}

impl Tab {
    pub fn interrupt(&self, cx: &mut Context) -> sync::Result<()> {
        let harness = last_conversation(cx, self.record.agent)?.map(|it| it.harness);
        cx.effect(match self.record.external {
            Some(driver) => Effect::InterruptDriver(driver.process),
            None => Effect::Interrupt(self.id, harness),
        });
        Ok(())
    }
}

impl Tabs {
    pub fn interrupt(
        &self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        call: &request::Interrupt,
    ) -> Result<Outcome<Wait>> {
        let tab = match self.target(cx, caller, &call.name)? {
            Ok(tab) => tab,
            Err(absent) => return without_tab(cx, peers, caller, absent, call.clone()),
        };
        must_be_ours(tab)?;
        let interrupted = matches!(tab.activity(), Some(Activity::Working | Activity::Blocked));
        if interrupted {
            tab.interrupt(cx)?;
        }
        Ok(reply::Interrupted { interrupted }.into())
    }

    pub fn attach(
        &self,
        cx: &Context,
        peers: &Peers,
        caller: &Caller,
        call: &request::Attach,
    ) -> Result<Outcome<Wait>> {
        match self.target(cx, caller, &call.name)? {
            Ok(tab) => {
                must_have_a_screen(tab)?;
                Ok(Outcome::Done(Response::View { tab: tab.id, size: call.size }))
            }
            Err(absent) => without_tab(cx, peers, caller, absent, call.clone()),
        }
    }

    pub fn screen(
        &self,
        cx: &Context,
        peers: &Peers,
        caller: &Caller,
        call: &request::Screen,
    ) -> Result<Outcome<Wait>> {
        match self.target(cx, caller, &call.name)? {
            Ok(tab) => {
                must_have_a_screen(tab)?;
                Ok(Outcome::Done(Response::Screen { tab: tab.id, history: call.history }))
            }
            Err(Absent::Stopped(agent)) if let Some(text) = screens::last(cx, agent)? => {
                Ok(reply::Screen { text }.into())
            }
            Err(absent) => without_tab(cx, peers, caller, absent, call.clone()),
        }
    }

    pub fn deliver(
        &self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        call: &request::Deliver,
    ) -> Result<Outcome<Wait>> {
        let (agent, tab) = match self.target(cx, caller, &call.name)? {
            Ok(tab) => (tab.record.agent, Some(tab.id)),
            Err(Absent::Stopped(agent)) => (agent, None),
            Err(Absent::Elsewhere(node)) => {
                return peers.forward(cx, caller, node, call.clone(), None);
            }
        };
        cx.publish(Event::Released { agent, tab });
        done()
    }

    pub fn stop(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        call: &request::Stop,
    ) -> Result<Outcome<Wait>> {
        let named = cx.names().lookup_agent(&directory::tidy(&call.name)?);
        let is_stopped = named.is_some_and(|agent| agent.place.tenure == Tenure::Stopped);
        match self.target(cx, caller, &call.name)? {
            Ok(tab @ &Tab { id, .. }) => {
                must_be_ours(tab)?;
                self.order_stop(cx, id)?;
                Ok(Outcome::Wait(Wait::End(id), STOP_PATIENCE))
            }
            Err(Absent::Stopped(agent)) => {
                self.supervisor.cancel(cx, Some(agent))?;
                done()
            }
            Err(Absent::Elsewhere(node)) if is_stopped && !peers.is_linked(node) => done(),
            Err(Absent::Elsewhere(node)) => peers.forward(cx, caller, node, call.clone(), None),
        }
    }

    pub fn down(
        &mut self,
        cx: &mut Context,
        caller: &Caller,
        call: &request::Down,
    ) -> Result<Outcome<Wait>> {
        if !call.all {
            return Ok(Outcome::Done(Response::Shutdown));
        }
        caller.must_be_a_person("end every tab")?;
        self.supervisor.cancel(cx, None)?;
        let ours = self.all().filter(|tab| must_be_ours(tab).is_ok()).map(|tab| tab.id);
        Vec::from_iter(ours).into_iter().try_for_each(|tab| self.order_stop(cx, tab))?;
        Ok(Outcome::Wait(Wait::LastEnd, STOP_PATIENCE))
    }

    /// Waits for one tab to end or, before the node ends, for all that were told to.
    pub(super) fn poll_end(&self, only: Option<TabId>, is_late: bool) -> Result<Outcome<Wait>> {
        match self.all().find(|tab| only.map_or(tab.is_stopping, |only| only == tab.id)) {
            Some(tab) if is_late => {
                let message = format!("the keeper of {} has not answered", tab.record.name);
                let hint = "if that process is suspended, resume it; it then ends its tab";
                refuse(Code::TimedOut, message, hint)
            }
            Some(_) => Ok(Outcome::Pending),
            None if only.is_some() => done(),
            None => Ok(Outcome::Done(Response::Shutdown)),
        }
    }

    pub(super) fn order_stop(&mut self, cx: &mut Context, id: TabId) -> sync::Result<()> {
        self.open.entry(id).and_modify(|tab| tab.is_stopping = true);
        cx.effect(Effect::Order(id, Order::Stop));
        self.change_record(cx, id, |record| record.supervised = false)
    }

    fn target(&self, cx: &Context, caller: &Caller, name: &str) -> Result<Result<&Tab, Absent>> {
        let (names, address) = (cx.names(), directory::tidy(name)?);
        let (agent, node) = match self.left_behind(cx, &address) {
            Some(found) if names.lookup_agent(&address).is_none() => found,
            _ => names.find_agent(&address).map(|agent| (agent.id, agent.host))?,
        };
        if node != cx.me() {
            return Ok(Err(Absent::Elsewhere(node)));
        }
        let tab = self.of(agent).or_else(|| self.ever_of(agent).next());
        if let Some(agent) = cx.replica.agents().get(agent) {
            caller.must_match(&version(agent, tab.and_then(|tab| tab.pid)), &agent.label)?;
        }
        Ok(tab.ok_or(Absent::Stopped(agent)))
    }

    /// `NAME@NODE` also names the tab that an agent has left behind there.
    fn left_behind(&self, cx: &Context, address: &str) -> Option<(AgentId, NodeId)> {
        let (name, node) = address.rsplit('/').next()?.split_once('@')?;
        let node = cx.names().find_node(node).ok()?.id;
        let may_have_a_tab = |agent| node != cx.me() || self.ever_of(agent).next().is_some();
        let mut agents =
            cx.replica.agents().ever().filter(|agent| {
                agent.name.as_str() == name && cx.names().is_in_scope(agent.root())
            });
        agents
            .find(|it| it.place_on(node).is_some() && may_have_a_tab(it.id))
            .map(|it| (it.id, node))
    }
}

fn without_tab(
    cx: &Context,
    peers: &Peers,
    caller: &Caller,
    absent: Absent,
    request: impl Into<Request>,
) -> Result<Outcome<Wait>> {
    let agent = match absent {
        Absent::Elsewhere(node) => return peers.forward(cx, caller, node, request, None),
        Absent::Stopped(agent) => agent,
    };
    let name = cx.names().label(&Party::Agent(agent));
    refuse(Code::Invalid, format!("{name} is stopped"), hint!("{} starts it", Remedy::start(&name)))
}

/// tabmesh does not end or interrupt a harness that a person has started elsewhere.
pub fn must_be_ours(Tab { record, .. }: &Tab) -> Result<()> {
    let is_manual = matches!(record.kind(), Some(Kind::Manual { .. }));
    let Some(external) = record.without_terminal().filter(|_| is_manual) else { return Ok(()) };
    let message = format!(
        "{} was started by hand (pid {}), outside any tab",
        record.name, external.process.pid
    );
    refuse(Code::Invalid, message, "use the terminal that it runs in")
}

pub fn must_have_a_screen(tab: &Tab) -> Result<()> {
    must_be_ours(tab)?;
    if tab.record.without_terminal().is_none() {
        return Ok(());
    }
    let name = &tab.record.name;
    let hint = format!("its transcript is logs/drive-{name}.log in its node's home");
    refuse(Code::Invalid, format!("{name} is driven, and has no screen"), hint)
}

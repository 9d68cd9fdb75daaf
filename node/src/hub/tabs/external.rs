//! Taking on agents that nothing types into: a harness that a person has started outside any tab,
//! and one that `drive` runs a turn at a time.

use std::time::Duration;

use rand::RngExt;
use serde::{Deserialize, Serialize};
use tabmesh_protocol::{
    Code, Error, TabId,
    reply::Binding,
    request::{Arrive, CallerEnvironment, Drive, Enrol, JobMark, Process, Run},
};
use tabmesh_sync::{self as sync, AgentId, Local, mail::Party};

use super::{Tab, Tabs, UNBOUND, conversations, hosting, recipe::Recipe, run};
use crate::hub::{
    caller::Caller,
    context::Context,
    error::{self, Result},
    event::Event,
    io::Effect,
    outcome::Outcome,
    personas,
    tab_record::{External, Kind, TabRecord},
};

/// The news that the last driver has exited may be on its way.
const HANDOVER: Duration = Duration::from_secs(1);

/// Oldest first. They outlast their harnesses, as jobs do.
const JOB_MARKS: Local<Vec<MarkedHarness>> = Local::new("job-marks");
const MOST_JOB_MARKS: usize = 256;

#[derive(PartialEq, Serialize, Deserialize)]
struct MarkedHarness {
    mark: JobMark,
    process: Process,
    /// `None` if it found no agent free.
    tab: Option<TabId>,
}

impl Tabs {
    /// Makes an agent for `setup`, and starts nothing.
    pub fn enrol(&self, cx: &mut Context, call: &Enrol) -> Result<Outcome> {
        cx.names().must_be_a_member()?;
        let Enrol { name, harness, cwd, mut roles, persona } = call.clone();
        let (key, persona) = persona.map(|name| personas::named(cx, &name)).transpose()?.unzip();
        roles.extend(persona.iter().flat_map(|persona| persona.roles.clone()));
        // Roles are given as an agent starts, so new ones are refused while it runs.
        let has_roles = |tab: &&Tab| {
            roles.iter().all(|role| role.parse().is_ok_and(|role| tab.record.roles.contains(&role)))
        };
        let running = run::existing(cx, &name)?.and_then(|it| self.of(it.id)).filter(has_roles);
        let agent = match running {
            Some(tab) => {
                key.iter().try_for_each(|it| personas::must_reach(cx, it, tab.record.agent))?;
                tab.record.agent
            }
            None => {
                let record = self.new_record(cx, &Run { name, roles, ..Run::default() })?;
                let record = TabRecord { project: cx.scope.clone(), ..record };
                key.iter().try_for_each(|it| personas::must_reach(cx, it, record.agent))?;
                hosting::register(cx, &record)?;
                let last = Recipe::load(cx, record.agent)?;
                let spoke_in =
                    conversations::last_conversation(cx, record.agent)?.map(|it| it.harness);
                if last.cwd != cwd || !last.runs(&harness, spoke_in.as_deref()) {
                    Recipe { harness: Some(harness), cwd, ..Recipe::default() }
                        .save(cx, record.agent)?;
                    conversations::forget(cx, record.agent)?;
                }
                record.agent
            }
        };
        key.iter().try_for_each(|key| personas::assign(cx, agent, key))?;
        let name = cx.replica.agents().get(agent).map(|agent| cx.names().address(agent).into());
        Ok(Binding { name: name.unwrap_or_default(), node: cx.names().here() }.into())
    }

    /// Binds a harness that was started by hand to the first of its workspace's agents that is free.
    pub fn arrive(&mut self, cx: &mut Context, caller: &Caller, call: &Arrive) -> Result<Outcome> {
        let bound_to = error::split(self.bind(cx, caller, call))?;
        if let Some(mark) = call.job_mark.clone() {
            let tab = bound_to.as_ref().ok().and_then(|&agent| Some(self.of(agent)?.id));
            self.remember_mark(cx, MarkedHarness { mark, process: call.process, tab })?;
        }
        Ok(bound(cx, bound_to?))
    }

    fn bind(&mut self, cx: &mut Context, caller: &Caller, call: &Arrive) -> Result<AgentId> {
        let &Arrive { process, queue, door, .. } = call;
        // Codex's daemon is one process for the sessions of every workspace.
        let is_its =
            |tab: &&Tab| tab.record.without_terminal().is_some_and(|it| it.process == process);
        let around = caller.agent().and_then(|agent| self.of(agent)).filter(|tab| !is_its(tab));
        let named =
            Vec::from_iter(call.names.iter().flat_map(|name| cx.names().find_own_agent(name)));
        if let Some(tab) =
            around.or(named.iter().filter_map(|agent| self.of(agent.id)).find(is_its))
        {
            return Ok(tab.record.agent);
        }

        let external = External { process, kind: Kind::Manual { queue, door }, in_tab: false };
        let mut refusal = Error::new(
            Code::NotFound,
            "no agent of this node is set up in this workspace",
            "`tabmesh setup NAME --harness H` sets one up",
        );
        for name in Vec::from_iter(named.into_iter().map(|agent| agent.label.clone())) {
            let hint = "for one more harness here, `tabmesh setup` one more agent".into();
            match error::split(self.open_external(cx, name, external))? {
                Ok(agent) => return Ok(agent),
                Err(error) => refusal = Error { hint, ..error },
            }
        }
        self.follow_unbound(cx, process)?;
        Err(refusal.into())
    }

    pub fn drive(&mut self, cx: &mut Context, call: &Drive) -> Result<Outcome> {
        let &Drive { process, turns_per_hour, approval_seconds, .. } = call;
        let kind = Kind::Driven { turns_per_hour, approval_seconds };
        let (name, agent) =
            cx.names().find_own_agent(&call.name).map(|it| (it.label.clone(), it.id))?;
        let Some(tab @ &Tab { id, .. }) = self.of(agent) else {
            let agent = self.open_external(cx, name, External { process, kind, in_tab: false })?;
            return Ok(bound(cx, agent));
        };
        if tab.pid != Some(process.pid) {
            let is_driven = matches!(tab.record.kind(), Some(Kind::Driven { .. }));
            let how = if is_driven { "has a driver" } else { "is running" };
            let message = format!("{name} {how} already (pid {})", tab.pid.unwrap_or_default());
            let error = Error::new(Code::Conflict, message, "end that first; an agent runs once");
            return Ok(Outcome::Retry(error, HANDOVER));
        }
        self.open.entry(id).and_modify(|tab| tab.report = None);
        self.change_record(cx, id, |record| {
            record.external.get_or_insert(External { process, kind, in_tab: true });
            record.automated = true;
        })?;
        cx.publish(Event::ExternalBound(id));
        Ok(bound(cx, agent))
    }

    pub fn is_unbound_harness(&self, id: TabId) -> bool {
        self.unbound.contains_key(&id)
    }

    /// The running harnesses whose job a process may be, each with its tab if it is an agent.
    /// `None` if it has the mark of no harness that has ever arrived.
    pub fn owners_of_job(
        &self,
        cx: &Context,
        environment: &CallerEnvironment,
    ) -> sync::Result<Option<Vec<Option<&Tab>>>> {
        if environment.variables.is_empty() {
            return Ok(None);
        }
        let mut known = JOB_MARKS.get_or_default(cx.store())?;
        known.retain(|it| environment.has(&it.mark));
        let running = known.iter().filter(|it| self.is_running(it));
        let mut owners = Vec::from_iter(running.map(|it| it.tab));
        owners.sort();
        owners.dedup();
        Ok((!known.is_empty()).then(|| owners.into_iter().map(|id| self.get(id?)).collect()))
    }

    fn is_running(&self, harness: &MarkedHarness) -> bool {
        match harness.tab {
            Some(id) => self.open.contains_key(&id),
            None => self.unbound.values().any(|&process| process == harness.process),
        }
    }

    fn remember_mark(&self, cx: &Context, new: MarkedHarness) -> sync::Result<()> {
        let mut known = JOB_MARKS.get_or_default(cx.store())?;
        if known.contains(&new) {
            return Ok(());
        }
        known.retain(|it| it.mark != new.mark || it.process != new.process && self.is_running(it));
        if known.len() >= MOST_JOB_MARKS {
            known.remove(known.iter().position(|it| !self.is_running(it)).unwrap_or(0));
        }
        known.push(new);
        JOB_MARKS.set(cx.store(), &known)
    }

    /// Whether two agents are sessions of one harness process, which ancestry cannot tell apart.
    pub fn share_a_process(&self, one: AgentId, other: AgentId) -> bool {
        let process = |agent| Some(self.of(agent)?.record.without_terminal()?.process);
        process(one).is_some_and(|shared| Some(shared) == process(other))
    }

    /// It has ended, or has become an agent after all.
    pub(super) fn drop_unbound(&mut self, cx: &mut Context, process: Process) -> sync::Result<()> {
        for (id, _) in self.unbound.extract_if(.., |_, unbound| *unbound == process) {
            cx.effect(Effect::Discard(id));
        }
        UNBOUND.set(cx.store(), &self.unbound)
    }

    fn follow_unbound(&mut self, cx: &mut Context, process: Process) -> sync::Result<()> {
        let bound = self.all().filter_map(|tab| Some(tab.record.external?.process));
        if bound.chain(self.unbound.values().copied()).any(|known| known == process) {
            return Ok(());
        }
        let id = TabId::from_bits(cx.rng.random());
        self.unbound.insert(id, process);
        cx.effect(Effect::Follow(id, process));
        UNBOUND.set(cx.store(), &self.unbound)
    }

    fn open_external(
        &mut self,
        cx: &mut Context,
        name: String,
        external: External,
    ) -> Result<AgentId> {
        cx.names().must_be_a_member()?;
        let record = self.new_record(cx, &Run { name, ..Run::default() })?;
        let (id, agent) = (TabId::from_bits(cx.rng.random()), record.agent);
        let record = TabRecord { automated: true, external: Some(external), ..record };
        self.open.insert(id, Tab::new(id, record));
        self.place(cx, id)?;
        self.supervisor.cancel(cx, Some(agent))?;
        self.drop_unbound(cx, external.process)?;
        cx.effect(Effect::Follow(id, external.process));
        cx.publish(Event::TabStarted(agent));
        cx.publish(Event::ExternalBound(id));
        Ok(agent)
    }
}

fn bound(cx: &Context, agent: AgentId) -> Outcome {
    Binding { name: cx.names().label(&Party::Agent(agent)), node: cx.names().here() }.into()
}

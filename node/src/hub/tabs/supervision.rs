//! When an agent is started again, after its tab has ended and nobody asked for that.

use std::{collections::BTreeMap, time::Duration};

use tabmesh_protocol::request::Restart;
use tabmesh_sync::{self as sync, AgentId, Local, Store, mail::Party};
use tabmesh_terminal::wire::Exit;

use super::{Tab, conversations::last_conversation, recipe::Recipe};
use crate::hub::{code_job::Environment, context::Context, notices};

const MAX_RESTARTS: usize = 3;
const WINDOW: Duration = Duration::from_secs(60);
/// It doubles with each restart in the window.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

const DUE: Local<Vec<AgentId>> = Local::new("restarts");

pub struct Supervisor(BTreeMap<AgentId, Supervised>);

#[derive(Default)]
struct Supervised {
    due: Option<Duration>,
    restarts: Vec<Duration>,
    /// The first launch's. It is only ever in memory, so a later node uses the login's.
    env: Environment,
}

impl Supervisor {
    pub fn load(store: &Store) -> sync::Result<Self> {
        let at_once =
            |agent| (agent, Supervised { due: Some(Duration::ZERO), ..Supervised::default() });
        Ok(Self(DUE.get_or_default(store)?.into_iter().map(at_once).collect()))
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.0.values().filter_map(|it| it.due).min()
    }

    pub fn is_due(&self, agent: AgentId) -> bool {
        self.0.get(&agent).is_some_and(|it| it.due.is_some())
    }

    /// Somebody has started the agent, so its count begins afresh.
    pub fn begin(&mut self, cx: &Context, agent: AgentId, env: Environment) -> sync::Result<()> {
        self.0.insert(agent, Supervised { env, ..Supervised::default() });
        self.save(cx)
    }

    pub fn environment(&self, agent: AgentId) -> Environment {
        self.0.get(&agent)?.env.clone()
    }

    pub fn start_soon(
        &mut self,
        cx: &Context,
        agent: AgentId,
        env: Environment,
    ) -> sync::Result<()> {
        self.0.insert(agent, Supervised { due: Some(cx.now.steady), env, restarts: Vec::new() });
        self.save(cx)
    }

    /// Calls off the restart of one agent, or of all.
    pub fn cancel(&mut self, cx: &mut Context, only: Option<AgentId>) -> sync::Result<()> {
        let ended = self.0.extract_if(.., |&agent, _| only.is_none_or(|only| only == agent));
        cx.mark_all_dirty(ended.map(|(agent, _)| agent));
        self.save(cx)
    }

    /// Decides what follows the end of `tab`. Without a `status`, its keeper was killed.
    pub fn handle_end(
        &mut self,
        cx: &mut Context,
        tab: &Tab,
        status: Option<i32>,
    ) -> sync::Result<()> {
        let agent = tab.record.agent;
        // Its keeper was ended while no node was watching, as in a reboot.
        let was_lost = (tab.pid.is_none() || tab.record.external.is_some())
            && matches!(status, None | Some(Exit::TERMINATED));
        let again = match Recipe::load(cx, agent)?.restart {
            _ if !tab.record.supervised || tab.record.displaced => false,
            None => was_lost && last_conversation(cx, agent)?.is_some(),
            Some(Restart::Never) => false,
            Some(Restart::OnFailure) => status != Some(0),
            Some(Restart::Always) => true,
        };
        match (again, status) {
            (false, _) => self.cancel(cx, Some(agent)),
            (true, Some(status)) => {
                self.plan_restart(cx, agent, &format!("it exited with {status}"))
            }
            (true, None) => self.plan_restart(cx, agent, "its keeper was killed"),
        }
    }

    /// A first launch that fails is its caller's to deal with.
    pub fn handle_failed_launch(
        &mut self,
        cx: &mut Context,
        agent: AgentId,
        cause: &str,
    ) -> sync::Result<()> {
        match self.0.get(&agent) {
            Some(it) if !it.restarts.is_empty() => self.plan_restart(cx, agent, cause),
            _ => self.cancel(cx, Some(agent)),
        }
    }

    pub fn plan_restart(
        &mut self,
        cx: &mut Context,
        agent: AgentId,
        cause: &str,
    ) -> sync::Result<()> {
        let (now, Supervised { due, restarts, .. }) =
            (cx.now.steady, self.0.entry(agent).or_default());
        restarts.retain(|&at| now < at + WINDOW);
        cx.mark_dirty(agent);
        if restarts.len() < MAX_RESTARTS {
            *due = Some(now + FIRST_PAUSE * (1 << restarts.len()));
            return self.save(cx);
        }
        let name = cx.names().label(&Party::Agent(agent));
        let text = format!(
            "{name} stays stopped after {MAX_RESTARTS} restarts in {} s; the last time, {cause}. \
             `tabmesh screen {name}` shows its last screen, and `tabmesh run {name}` starts it.",
            WINDOW.as_secs()
        );
        notices::tell_operator(cx, &("gave up", cx.run, now, agent), text)?;
        self.cancel(cx, Some(agent))
    }

    /// An agent whose time has come, which counts as restarted from now.
    pub fn take_due(&mut self, cx: &mut Context) -> sync::Result<Option<(AgentId, Environment)>> {
        let now = cx.now.steady;
        let found = self.0.iter_mut().find(|(_, it)| it.due.is_some_and(|at| at <= now));
        let Some((&agent, supervised)) = found else { return Ok(None) };
        supervised.due = None;
        supervised.restarts.push(now);
        let env = supervised.env.clone();
        cx.mark_dirty(agent);
        self.save(cx).map(|()| Some((agent, env)))
    }

    fn save(&self, cx: &Context) -> sync::Result<()> {
        DUE.set(cx.store(), &self.0.keys().copied().filter(|&agent| self.is_due(agent)).collect())
    }
}

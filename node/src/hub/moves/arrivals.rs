//! The new host's side of a move.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Code, Error, Listing, Remedy, hint, reply::Launched};
use tabmesh_sync::{self as sync, AgentId, Local, mail::Party, work::ClaimState};

use crate::hub::{
    claims,
    code_job::{Arrival, Environment},
    context::Context,
    error::{Result, refuse},
    outcome::{Outcome, done},
    tabs::{self, Tabs},
};

const EXPECTED: Local<BTreeMap<AgentId, Expected>> = Local::new("expected-agents");
/// How long a request waits for the handover, once the old host has answered or has gone.
const NEWS: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
struct Expected {
    arrival: Arrival,
    is_adopted: bool,
    /// It holds secrets, so after a restart the login's is used.
    #[serde(skip)]
    env: Environment,
    /// In this run of the node. A launch does not outlast one.
    #[serde(skip)]
    has_been_started: bool,
    #[serde(skip)]
    awaited_since: Option<Duration>,
}

pub struct Arrivals(BTreeMap<AgentId, Expected>);

impl Arrivals {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        EXPECTED.get_or_default(cx.store()).map(Self)
    }

    pub fn expect(
        &mut self,
        cx: &Context,
        agent: AgentId,
        arrival: &Arrival,
        env: &Environment,
    ) -> Result<Outcome> {
        let (arrival, env) = (arrival.clone(), env.clone());
        self.0.insert(
            agent,
            Expected {
                arrival,
                is_adopted: false,
                env,
                has_been_started: false,
                awaited_since: None,
            },
        );
        EXPECTED.set(cx.store(), &self.0)?;
        done()
    }

    pub fn poll(&mut self, cx: &mut Context, tabs: &mut Tabs) -> sync::Result<()> {
        let (mut over, mut has_changed) = (Vec::new(), false);
        for (&id, Expected { arrival, is_adopted, env, has_been_started, .. }) in &mut self.0 {
            let agent = cx.replica.agents().get(id).filter(|it| !it.is_forgotten()).cloned();
            let handover = agent.as_ref().and_then(|agent| agent.handover);
            match agent {
                Some(agent)
                    if handover
                        .is_some_and(|it| (it.to, it.attempt) == (cx.me(), arrival.attempt)) =>
                {
                    tabs.adopt(cx, &agent, arrival)?;
                    tabs.start_soon(cx, id, env.take())?;
                    *has_been_started = true;
                    (*is_adopted, has_changed) = (true, true);
                }
                Some(_) if *is_adopted && tabs.is_starting(id) => {}
                Some(_) if *is_adopted && !*has_been_started && tabs.of(id).is_none() => {
                    *has_been_started = true;
                    tabs.start_soon(cx, id, None)?;
                }
                Some(_) if *is_adopted => {
                    for resources in
                        arrival.belongings.claims.iter().filter(|_| tabs.of(id).is_some())
                    {
                        claims::place_bid(cx, &Party::Agent(id), resources.clone())?;
                    }
                    over.push(id);
                }
                // A move that was given up leaves no sign, so this stays until the agent next comes here.
                Some(agent) if agent.host != cx.me() => {}
                _ => over.push(id),
            }
        }
        self.0.retain(|id, _| !over.contains(id));
        if has_changed || !over.is_empty() { EXPECTED.set(cx.store(), &self.0) } else { Ok(()) }
    }

    pub fn await_start(&mut self, cx: &Context, tabs: &Tabs, agent: AgentId) -> Result<Outcome> {
        let (name, node) = (cx.names().label(&Party::Agent(agent)), cx.names().here());
        let Some(expected) = self.0.get_mut(&agent) else {
            return match tabs.of(agent).and_then(|tab| Some((tab.pid?, tab.notes.clone()))) {
                Some((pid, notes)) => Ok(Launched { name, node, pid, notes }.into()),
                None => {
                    let hint = format!(
                        "all of it is there; `tabmesh run {name} --on {node}` starts it, or says why not"
                    );
                    refuse(
                        Code::Failed,
                        format!("{name} has moved to {node}, and is not running"),
                        hint,
                    )
                }
            };
        };
        let message = format!("{node} has not heard whether {name} was handed over");
        let hint =
            "if it was, it starts there once the link is back; if not, it runs on where it was";
        let error = Error::new(Code::Unreachable, message, hint);
        let since = *expected.awaited_since.get_or_insert(cx.now.steady);
        match expected.is_adopted || cx.now.steady < since + NEWS {
            true => Ok(Outcome::Retry(error, tabs::LONGEST_LAUNCH)),
            false => Err(error.into()),
        }
    }

    /// When a request stops waiting for a handover.
    pub fn next_wake(&self, now: Duration) -> Option<Duration> {
        let awaited = self.0.values().filter(|it| !it.is_adopted).filter_map(|it| it.awaited_since);
        awaited.map(|since| since + NEWS).filter(|&at| now < at).min()
    }
}

pub fn await_claims(cx: &Context, agent: AgentId) -> Result<Outcome> {
    let held = cx.replica.claims().of(&Party::Agent(agent))?;
    if held.iter().all(|claim| claim.node == cx.me() && claim.state > ClaimState::Bid) {
        return done();
    }
    let error = Error::new(
        Code::TimedOut,
        "its claims have yet to follow it",
        hint!("{} shows them", Remedy::list(Listing::Claims)),
    );
    Ok(Outcome::Retry(error, claims::PATIENCE))
}

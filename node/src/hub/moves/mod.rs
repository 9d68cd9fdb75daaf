//! `move`: who has an agent at each moment of it.
//!
//! The old host alone decides. It stops the agent, sends all that it has, and waits until the new host
//! has that on disk. Then it writes a handover in the agent's document. If the connection or either
//! node ends before that, the old host starts the agent again. After it, only the new host does, as
//! soon as the document reaches it by any path.

mod arrivals;
mod departures;

use std::time::Duration;

use tabmesh_protocol::{Code, Remedy, hint, request};
use tabmesh_sync::{self as sync, AgentId};

use self::{arrivals::Arrivals, departures::Departures};
use super::{
    caller::Caller,
    claims::Claims,
    code_job::{Arriving, Job, MoveStep},
    context::Context,
    error::{Result, refuse},
    outcome::{Outcome, done},
    peers::Peers,
    scope,
    tabs::{self, Tabs},
};

pub struct Moves {
    pub departures: Departures,
    arrivals: Arrivals,
}

impl Moves {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        Ok(Self { departures: Departures::load(cx)?, arrivals: Arrivals::load(cx)? })
    }

    /// `is_at_rest` says that the agent is in no turn, and that its tab holds no mail.
    pub fn step(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        (agent, is_at_rest): (AgentId, bool),
        step: &MoveStep,
    ) -> Result<Outcome> {
        match *step {
            MoveStep::Stop(attempt) => self.departures.stop(cx, tabs, agent, attempt, is_at_rest),
            MoveStep::HandOver(attempt) => self.departures.hand_over(cx, tabs, agent, attempt),
            MoveStep::End(attempt) => {
                self.departures.handle_end(agent, attempt);
                done()
            }
            MoveStep::Expect(ref arrival, ref env) => self.arrivals.expect(cx, agent, arrival, env),
            MoveStep::AwaitStart => self.arrivals.await_start(cx, tabs, agent),
            MoveStep::AwaitClaims => arrivals::await_claims(cx, agent),
        }
    }

    pub fn poll(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        claims: &mut Claims,
    ) -> sync::Result<()> {
        self.departures.poll(cx, tabs, claims)?;
        self.arrivals.poll(cx, tabs)
    }

    pub fn next_wake(&self, now: Duration) -> Option<Duration> {
        self.departures.next_wake().into_iter().chain(self.arrivals.next_wake(now)).min()
    }
}

/// The node that the agent moves to does the work.
pub fn begin(
    cx: &mut Context,
    peers: &Peers,
    caller: &Caller,
    call: &request::Move,
) -> Result<Outcome> {
    cx.names().must_be_a_member()?;
    let agent = cx.names().find_own_agent(&call.name)?.clone();
    let to = if caller.via.is_some() { cx.me() } else { cx.names().find_node(&call.to)?.id };
    let (name, node, host) = (&agent.label, cx.names().node(to), cx.names().node(agent.host));
    if let Some(person) = cx.names().other_person(to) {
        let message = format!("{node} is a machine of another person, {person}");
        return refuse(
            Code::Denied,
            message,
            "an agent and its conversation stay on your own machines",
        );
    }
    if agent.host == to {
        let hint = hint!("{} starts it if it is stopped", Remedy::start_on(name, &node));
        return refuse(Code::Invalid, format!("{name} is on {node} already"), hint);
    }
    if to != cx.me() {
        cx.scope = agent.root().map(Into::into);
        let call =
            request::Move { name: agent.short_label().into(), caller_env: None, ..call.clone() };
        return peers.forward(cx, caller, to, call, None);
    }
    caller.must_match(&tabs::version(&agent, None), name)?;
    if let Some(Outcome::Retry(error, patience)) = peers.await_link::<()>(cx, agent.host) {
        let words = format!("`tabmesh run {name} --takeover`");
        let hint = hint!(
            "its work and conversation are on {host}; {} starts it here without them",
            Remedy { words: words.clone(), ..Remedy::start_on(name, &node) }
        );
        return Ok(Outcome::Retry(error.with_hint(hint), patience));
    }
    let clones = agent.root().map(|root| scope::clones(cx, root)).transpose()?.unwrap_or_default();
    let (name, env) = (agent.short_label().into(), call.caller_env.clone());
    Ok(Job::Arrive(Arriving {
        agent: agent.id,
        name,
        from: agent.host,
        fresh: call.fresh,
        env,
        clones,
    })
    .into())
}

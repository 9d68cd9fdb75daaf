//! The old host's side of a move.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use rand::RngExt;
use tabmesh_protocol::{Code, Error, Listing, Remedy, hint, request};
use tabmesh_sync::{
    self as sync, AgentId, Document,
    mail::Party,
    roster::{Agent, Handover},
    work::{ClaimField, Ending},
};

use crate::hub::{
    caller::Caller,
    claims::{self, Claims},
    code_job::{Belongings, Departing, Environment, Exchange, Job},
    context::Context,
    departures::{DEPARTURES, Departure, Stage},
    error::{Result, refuse},
    fetched::Fetches,
    outcome::{Outcome, done},
    tabs::{self, Tabs},
};

/// The longest that a move waits for a turn to end.
const LONGEST_TURN: Duration = Duration::from_secs(24 * 60 * 60);
/// How long an agent's claims here wait for those on its new host.
const OVERLAP: Duration = Duration::from_secs(30);

pub struct Departures {
    all: BTreeMap<AgentId, Departure>,
    /// The attempts whose connections are open. None outlasts the node.
    live: BTreeMap<AgentId, u32>,
    /// In which each was running, for if it must run here again.
    environments: BTreeMap<AgentId, Environment>,
    /// Those that this run of the node has started again. A launch does not outlast one.
    restarted: BTreeSet<AgentId>,
    /// When the claims of each that has gone are given up.
    deadlines: BTreeMap<AgentId, Duration>,
}

impl Departures {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        let (live, environments, restarted, deadlines) = Default::default();
        Ok(Self {
            all: DEPARTURES.get_or_default(cx.store())?,
            live,
            environments,
            restarted,
            deadlines,
        })
    }

    pub fn begin(
        &mut self,
        cx: &mut Context,
        tabs: &Tabs,
        fetches: &Fetches,
        caller: &Caller,
        call: &request::Depart,
    ) -> Result<Outcome> {
        let agent = tabs::hosted(cx, &call.agent)?;
        let (id, name) = (agent.id, agent.label.clone());
        let Some(to) = caller.via.filter(|&node| cx.replica.roster().is_own(node)) else {
            return refuse(
                Code::Denied,
                format!("{name} moves only to its own person's machines"),
                "ask them",
            );
        };
        if let Some(Departure { to, .. }) = self.all.get(&id) {
            let message = format!("{name} is being moved to {}", cx.names().node(*to));
            let error = Error::new(
                Code::Conflict,
                message,
                hint!("{} shows where it ends up", Remedy::list(Listing::Agents)),
            );
            return Ok(Outcome::Retry(error, claims::PATIENCE));
        }
        must_be_in_a_tab(tabs, id, &name)?;
        let (place, attempt) = (tabs::must_have_a_workplace(cx, id)?, cx.rng.random());
        let (program, conversation) = (tabs::program_of(cx, id)?, tabs::last_conversation(cx, id)?);
        self.live.insert(id, attempt);
        self.set(cx, id, Departure { to, attempt, stage: Stage::Preparing })?;
        let fetched = fetches
            .trees()
            .filter(|it| it.holder == Party::Agent(id))
            .map(|it| it.path.clone())
            .collect();
        Ok(Job::Exchange(Exchange::Depart(Departing {
            place,
            attempt,
            program,
            conversation,
            fresh: call.fresh,
            fetched,
        }))
        .into())
    }

    pub fn stop(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        agent: AgentId,
        attempt: u32,
        is_at_rest: bool,
    ) -> Result<Outcome> {
        let (departure, name) =
            (self.under_way(cx, agent, attempt)?, cx.names().label(&Party::Agent(agent)));
        must_be_in_a_tab(tabs, agent, &name)?;
        if departure.stage == Stage::Preparing {
            let tab = tabs.of(agent).map(|tab| tab.id);
            // Mail is held first, or the next message would start a turn as this one ends.
            tabs.hold_for_move(cx, agent, Some(departure.to));
            if is_at_rest {
                self.environments.insert(agent, tabs.stop_for_move(cx, agent)?);
                self.set(cx, agent, Departure { stage: Stage::Stopped(tab), ..departure })?;
            }
        }
        if tabs.of(agent).is_some() {
            let error = Error::new(
                Code::TimedOut,
                format!("the turn of {name} has not ended"),
                "interrupt it",
            );
            return Ok(Outcome::Retry(error, LONGEST_TURN));
        }
        let mut claims = Vec::new();
        for claim in cx.replica.claims().of(&Party::Agent(agent))?.iter().filter(|it| it.is_held())
        {
            claims.push(cx.replica.claims().resources(claim)?);
        }
        Ok(Belongings { conversation: tabs::last_conversation(cx, agent)?, claims }.into())
    }

    pub fn hand_over(
        &mut self,
        cx: &mut Context,
        tabs: &Tabs,
        agent: AgentId,
        attempt: u32,
    ) -> Result<Outcome> {
        let departure = self.under_way(cx, agent, attempt)?;
        let term = cx.replica.agents().get(agent).map(|agent| agent.top_term).unwrap_or_default();
        if tabs.of(agent).is_some() {
            return refuse(
                Code::Conflict,
                "the agent has been started again meanwhile",
                "move it afresh",
            );
        }
        cx.replica.set(
            &Document::Agent(agent),
            Agent::HANDOVER,
            &Handover { to: departure.to, term, attempt },
        )?;
        self.set(cx, agent, Departure { stage: Stage::HandedOver, ..departure })?;
        done()
    }

    pub fn handle_end(&mut self, agent: AgentId, attempt: u32) {
        self.live.retain(|&other, &mut live| (other, live) != (agent, attempt));
    }

    pub fn poll(
        &mut self,
        cx: &mut Context,
        tabs: &mut Tabs,
        claims: &mut Claims,
    ) -> sync::Result<()> {
        for (agent, departure) in self.all.clone() {
            let listed = cx.replica.agents().get(agent).filter(|it| !it.is_forgotten());
            let is_here = listed.is_some_and(|it| it.host == cx.me());
            let is_over = match departure.stage {
                Stage::HandedOver if is_here => listed.is_some_and(|it| it.handover.is_none()),
                Stage::HandedOver => self.release_claims(cx, agent)?,
                _ if self.live.contains_key(&agent) => false,
                Stage::Stopped(Some(tab)) if tabs.get(tab).is_some() => {
                    tabs.stop_for_move(cx, agent).map(|_| false)?
                }
                Stage::Returning if tabs.is_starting(agent) => false,
                Stage::Stopped(Some(_)) | Stage::Returning
                    if is_here && tabs.of(agent).is_none() && self.restarted.insert(agent) =>
                {
                    self.set(cx, agent, Departure { stage: Stage::Returning, ..departure })?;
                    tabs.start_soon(cx, agent, self.environments.remove(&agent).flatten())?;
                    false
                }
                Stage::Preparing | Stage::Stopped(_) | Stage::Returning => true,
            };
            if is_over {
                tabs.hold_for_move(cx, agent, None);
                claims.handle_roster_change();
                self.environments.remove(&agent);
                self.restarted.remove(&agent);
                self.deadlines.remove(&agent);
                self.all.remove(&agent);
                DEPARTURES.set(cx.store(), &self.all)?;
            }
        }
        Ok(())
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.deadlines.values().min().copied()
    }

    /// Once the new host has the same, so that nobody can take one in between. Says whether it has.
    fn release_claims(&mut self, cx: &mut Context, agent: AgentId) -> sync::Result<bool> {
        let deadline = *self.deadlines.entry(agent).or_insert(cx.now.steady + OVERLAP);
        let all = claims::held_by(cx, &Party::Agent(agent))?;
        let (own, theirs): (Vec<_>, Vec<_>) =
            all.iter().partition(|(_, claim)| claim.node == cx.me());
        let has_followed =
            |resource| theirs.iter().any(|(other, claim)| other == resource && claim.is_held());
        if cx.now.steady < deadline && !own.iter().all(|(resource, _)| has_followed(resource)) {
            return Ok(false);
        }
        for id in BTreeSet::from_iter(own.iter().map(|(_, claim)| claim.id)) {
            cx.replica.add_to_claim(id, ClaimField::End(Ending::Released))?;
        }
        Ok(true)
    }

    fn under_way(&self, cx: &Context, agent: AgentId, attempt: u32) -> Result<Departure> {
        let is_here = cx
            .replica
            .agents()
            .get(agent)
            .is_some_and(|it| it.host == cx.me() && !it.is_forgotten());
        match self.all.get(&agent).filter(|_| is_here && self.live.get(&agent) == Some(&attempt)) {
            Some(departure) => Ok(*departure),
            None => refuse(
                Code::Conflict,
                "the move has been called off",
                hint!("{} shows where the agent is", Remedy::list(Listing::Agents)),
            ),
        }
    }

    fn set(&mut self, cx: &Context, agent: AgentId, departure: Departure) -> sync::Result<()> {
        self.all.insert(agent, departure);
        DEPARTURES.set(cx.store(), &self.all)
    }
}

fn must_be_in_a_tab(tabs: &Tabs, agent: AgentId, name: &str) -> Result<()> {
    if tabs.of(agent).is_some_and(|tab| tab.record.external.is_some()) {
        let message =
            format!("{name} is driven or was started by hand, so tabmesh cannot restart it");
        return refuse(Code::Invalid, message, "end it first, and then move it");
    }
    Ok(())
}

//! Agents that start, stop, move and share a name; and that each ends up in exactly one tab.

use std::collections::BTreeSet;

use tabmesh_protocol::{
    Request, TabId,
    reply::{self, AgentState},
    request::{self, Tabs},
};
use tabmesh_sync::{
    mail::Party,
    roster::{Agent, Tenure},
};

use super::{Feature, notices_to};
use crate::world::{Host, Observation, World};

/// Few, so that nodes which are apart choose the same one.
const NAMES: [&str; 4] = ["ann", "bob", "cyd", "dee"];
const PROGRAMS: [&str; 4] = ["harness", "door", "hooks-only", "cat"];

#[derive(Default)]
pub struct Agents {
    /// Tabs that have been given a notice.
    told: BTreeSet<TabId>,
}

fn run(world: &mut World, name: String, takeover: bool) -> request::Run {
    let command = vec![world.dice.choose(&PROGRAMS).into()];
    request::Run { name, command, takeover, ..Default::default() }
}

/// The agent's latest tab on the node that hosts it, if that is open.
fn bound_tab(world: &World, agent: &Agent) -> Option<TabId> {
    let tabs = world.keepers.iter().filter(|(_, keeper)| {
        keeper.is_open()
            && keeper.agent == agent.id
            && world.replica(keeper.host).me() == agent.host
    });
    let latest = tabs.max_by_key(|(_, keeper)| keeper.pid).map(|(&tab, _)| tab);
    latest.filter(|_| agent.place.tenure == Tenure::Running)
}

fn verify_listing(world: &mut World, host: Host, agents: &[Agent]) {
    let listed = world.look(host, request::Agents {});
    for agent in agents {
        let pid = bound_tab(world, agent).map(|tab| world.keepers[&tab].pid);
        let label = world.replica(host).agents().get(agent.id).map(|it| &it.label);
        let entry = listed.iter().find(|entry| Some(&entry.name) == label);
        // Nobody is left to start the agent of a person who has gone.
        let is_right = |it: &reply::Agent| match pid {
            Some(_) => (it.state, it.pid, &it.held) == (AgentState::Idle, pid, &None),
            None => it.state == AgentState::Stopped,
        };
        check!(
            entry.is_some_and(is_right),
            "agents outlive the node",
            "{} is idle with pid {pid:?} and no mail held, but n{host} lists {entry:?}",
            agent.label
        );
    }
}

impl Feature for Agents {
    fn weight(&self) -> usize {
        4
    }

    fn act(&mut self, world: &mut World) {
        let Some((host, other)) = world.any_host().zip(world.any_host()) else { return };
        let fresh = world.dice.choose(&NAMES).to_string();
        let known = world.any_agent(host).unwrap_or_else(|| fresh.clone());
        let request: Request = match world.dice.within(0..20) {
            0..6 => run(world, fresh, false).into(),
            6..9 => run(world, known, false).into(),
            9..13 => run(world, known, true).into(),
            13 => request::Run { on: Some(format!("n{other}")), ..run(world, known, false) }.into(),
            14 => {
                request::Run { command: vec!["missing".into()], ..run(world, known, true) }.into()
            }
            15 => request::Forget { name: known }.into(),
            _ => {
                let Some(tab) = world.any_tab() else { return };
                let (name, home) = (world.keepers[&tab].name.clone(), world.keepers[&tab].host);
                let from = if world.dice.one_in(4) { other } else { home };
                world.call(world.as_operator(from, request::Stop { name: name.clone() }));
                // A move: the stop may or may not be on record there by then.
                let (run, delay) = (run(world, name, false), world.dice.any_scale(2_000));
                return world.call_after(delay, world.as_operator(host, run));
            }
        };
        world.call(world.as_operator(host, request));
    }

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        match observation {
            Observation::Given { tab, messages } if messages.iter().any(|it| it.is_notice) => {
                self.told.insert(*tab);
            }
            Observation::Answered { call, reply: Ok(_) }
                if matches!(call.request, Request::Tabs(Tabs::Run(_))) =>
            {
                let agents = world.replica(call.host).agents();
                let moved = agents.current().any(|agent| !agent.former.is_empty());
                world.count(if moved { "run, with an agent moved" } else { "run" });
            }
            _ => {}
        }
    }

    /// Starts each agent that has no tab, so that all its mail can be typed.
    fn mend(&mut self, world: &mut World) -> bool {
        let agents = world.replica(world.anchor).agents().current();
        let stopped = agents.filter(|agent| bound_tab(world, agent).is_none());
        let mut is_busy = false;
        for (id, person) in Vec::from_iter(stopped.map(|agent| (agent.id, agent.person))) {
            let hosts = world.hosts().filter(|&it| world.replica(it).roster().is_own(person));
            let Some(host) = world.dice.pick(Vec::from_iter(hosts)) else { continue };
            let name = world.replica(host).agents().get(id).map(|agent| agent.label.clone());
            let run = run(world, name.unwrap_or_default(), false);
            world.call(world.as_operator(host, run));
            is_busy = true;
        }
        is_busy
    }

    fn verify(&mut self, world: &mut World) {
        let agents: Vec<_> = world.replica(world.anchor).agents().current().cloned().collect();
        world.hosts().for_each(|host| verify_listing(world, host, &agents));
        let bound: BTreeSet<_> =
            agents.iter().filter_map(|agent| bound_tab(world, agent)).collect();
        for (tab, keeper) in world.keepers.iter().filter(|(_, keeper)| keeper.is_open()) {
            check!(
                bound.contains(tab) || self.told.contains(tab),
                "a displaced tab is told",
                "{keeper} on n{} has lost its agent, and does not know",
                keeper.host
            );
        }
        for agent in &agents {
            let is_namesake = |it: &Agent| (&it.name, it.person) == (&agent.name, agent.person);
            let host = world.hosts().find(|&host| world.replica(host).me() == agent.host);
            if let Some(host) = host
                && agents.iter().any(|other| is_namesake(other) && other.id != agent.id)
            {
                world.count("one name made twice");
                let notices = notices_to(world, host, &Party::Agent(agent.id));
                let told = notices.iter().any(|notice| notice.contains("Two agents were named"));
                check!(told, "namesakes are told", "{} was not", agent.label);
            }
        }
    }
}

//! What a caller can do with an agent.

use tabmesh_protocol::reply::{self, Action, Actions, AgentState, SuspensionCause};
use tabmesh_sync::{self as sync, NodeId, roster::Agent};

use super::{
    context::Context,
    offers::Offers,
    presence::View,
    suspensions,
    tabs::{self, version},
};

pub fn of(
    cx: &Context,
    agents: View,
    agent: &Agent,
    listed: &reply::Agent,
) -> sync::Result<Actions> {
    let (mut offers, Some(caller)) = (Offers::default(), &cx.offered_to) else {
        return Ok(Actions::new());
    };
    let (peers, tab) = (agents.parts.peers, agents.parts.tabs.of(agent.id));
    let (place, program) = (version(agent, None), version(agent, listed.pid));
    let controls = || peers.must_control(cx, agent.host);
    let ends = || controls().and(tab.map_or(Ok(()), tabs::must_be_ours));
    let is_own = || cx.names().find_own_agent(&agent.label).map(drop);
    let is_a_person = |action| caller.must_be_a_person(action);

    if listed.state == AgentState::Stopped {
        // One whose host has left the mesh can be started on any other.
        let has_a_host = cx.replica.members().contains(agent.host);
        let starts = is_own().and(if has_a_host { controls() } else { Ok(()) });
        offers.add_for(&place, Action::Start, starts)?;
        offers.add_for(&place, Action::Forget, tabs::may_forget(cx, agent))?;
    } else {
        offers.add(Action::Attach, controls().and(tab.map_or(Ok(()), tabs::must_have_a_screen)))?;
    }
    if listed.state != AgentState::Stopped || agents.parts.tabs.is_about_to_restart(agent.id) {
        offers.add_for(&program, Action::Stop, ends())?;
    }
    if matches!(listed.state, AgentState::Working | AgentState::Blocked) {
        offers.add_for(&program, Action::Interrupt, ends())?;
    }
    let suspension = listed.suspended.as_ref().map(|it| it.cause);
    if listed.held.is_some() || suspension == Some(SuspensionCause::UsageLimit) {
        let delivers = suspensions::must_allow_delivery(cx, caller, agent);
        offers.add(Action::Deliver, controls().and(delivers))?;
    }
    if is_own().is_ok() {
        match suspension {
            Some(SuspensionCause::Paused) => {
                offers.add(Action::Resume, is_a_person("resume an agent"))?
            }
            _ => offers.add(Action::Pause, is_a_person("pause an agent"))?,
        };
        offers.add(Action::Budget, is_a_person("set or remove a budget"))?;
    }
    offers.add(Action::Shell, is_a_person("open a shell").and(controls()))?;
    if agent.project.is_some() {
        offers.add(Action::Diff, controls())?;
        offers.add(Action::Land, controls())?;
    }

    let machines = cx.replica.members().machines(agent.person);
    let others: Vec<_> = machines.iter().map(|it| it.id).filter(|&it| it != agent.host).collect();
    if !others.is_empty() && is_own().is_ok() {
        let (open, closed): (Vec<NodeId>, Vec<NodeId>) =
            others.into_iter().partition(|&it| peers.must_control(cx, it).is_ok());
        let nowhere = closed.first().filter(|_| open.is_empty());
        let arrives = nowhere.map_or(Ok(()), |&it| peers.must_control(cx, it));
        let offer = offers.add(Action::Move, ends().and(arrives))?;
        offer.if_match = Some(place);
        offer.choices = open.iter().map(|&it| cx.names().node(it)).collect();
    }
    Ok(offers.0)
}

//! Each agent's branch, and how much it has changed. Its host looks when a turn ends and when
//! somebody lists the agents, and tells its peers.

use std::{collections::BTreeMap, time::Duration};

use tabmesh_protocol::{
    Change,
    reply::{AgentState, Subject},
};
use tabmesh_sync::{self as sync, AgentId, NodeId, mail::Party, roster::Agent};

use super::{
    changes,
    code_job::Summary,
    context::Context,
    io::Effect,
    peers::Peers,
    tabs,
    validate::clip,
    wire::{Frame, MAX_TEXT},
};

/// The least time between two looks at one agent's folder.
const PAUSE: Duration = Duration::from_secs(1);
/// In a huge repository, git gets this share of the time at most.
const SHARE: u32 = 20;
/// A list has a stopped agent's folder looked at only this often.
const STOPPED_PAUSE: Duration = Duration::from_secs(60);
const MAX_REPORTED: usize = 4_096;

#[derive(Default)]
pub struct Surveys {
    /// What each host last said. It outlasts the link.
    known: BTreeMap<NodeId, BTreeMap<AgentId, Summary>>,
    own: BTreeMap<AgentId, Survey>,
    /// Before this, a list asks no peer to look.
    quiet_until: Duration,
}

#[derive(Default)]
struct Survey {
    state: Option<AgentState>,
    is_due: bool,
    began: Option<Duration>,
    /// `None` while it is under way.
    not_before: Option<Duration>,
}

impl Survey {
    fn due_at(&self) -> Option<Duration> {
        self.not_before.or(self.began.is_none().then_some(Duration::ZERO)).filter(|_| self.is_due)
    }
}

impl Surveys {
    pub fn of(&self, agent: &Agent) -> Summary {
        self.known.get(&agent.host).and_then(|all| all.get(&agent.id)).cloned().unwrap_or_default()
    }

    pub fn refresh(&mut self, cx: &Context, agent: &Agent, state: AgentState) {
        if agent.host != cx.me() || agent.is_forgotten() {
            self.own.remove(&agent.id);
            return;
        }
        let survey = self.own.entry(agent.id).or_default();
        let was = survey.state.replace(state).unwrap_or(AgentState::Stopped);
        survey.is_due |= was != state && state != AgentState::Working;
    }

    pub fn touch(&mut self, agent: AgentId) {
        self.own.entry(agent).or_default().is_due = true;
    }

    /// Whether what is known of one of this node's agents is about to be replaced.
    pub fn is_pending(&self, agent: AgentId) -> bool {
        self.own
            .get(&agent)
            .is_some_and(|it| it.is_due || it.began.is_some() && it.not_before.is_none())
    }

    /// Somebody is looking at the list, here or on a peer.
    pub fn handle_interest(&mut self, cx: &Context) {
        for agent in cx.replica.agents().current().filter(|agent| agent.host == cx.me()) {
            let survey = self.own.entry(agent.id).or_default();
            let is_stopped = survey.state.is_none_or(|state| state == AgentState::Stopped);
            let pause = if is_stopped { STOPPED_PAUSE } else { PAUSE };
            survey.is_due |= survey.began.is_none_or(|began| began + pause <= cx.now.steady);
        }
    }

    pub fn handle_listing(&mut self, cx: &mut Context, peers: &Peers) {
        self.handle_interest(cx);
        if cx.now.steady < self.quiet_until {
            return;
        }
        self.quiet_until = cx.now.steady + PAUSE;
        for peer in peers.linked() {
            if cx.replica.agents().current().any(|it| it.host == peer && it.project.is_some()) {
                cx.send(peer, &Frame::Listing);
            }
        }
    }

    pub fn poll(&mut self, cx: &mut Context) -> sync::Result<()> {
        let now = cx.now.steady;
        for (&agent, survey) in &mut self.own {
            if survey.due_at().is_some_and(|at| at <= now) {
                survey.is_due = false;
                if let Some(place) = tabs::workplace(cx, agent)? {
                    (survey.began, survey.not_before) = (Some(now), None);
                    cx.effect(Effect::Survey(place));
                }
            }
        }
        Ok(())
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.own.values().filter_map(Survey::due_at).min()
    }

    pub fn handle_surveyed(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        agent: AgentId,
        summary: Summary,
    ) -> sync::Result<()> {
        if let Some(Survey { began: Some(began), not_before, .. }) = self.own.get_mut(&agent) {
            *not_before = Some(*began + PAUSE.max((cx.now.steady - *began) * SHARE));
        }
        self.share(cx, peers, agent, summary)
    }

    /// So that a list has the branch as soon as `run` has returned.
    pub fn handle_start(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        agent: AgentId,
        branch: Option<String>,
    ) -> sync::Result<()> {
        let known = self.known.get(&cx.me()).and_then(|all| all.get(&agent));
        let changes = known.filter(|it| it.branch == branch).and_then(|it| it.changes.clone());
        self.share(cx, peers, agent, Summary { branch, changes })
    }

    fn share(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        agent: AgentId,
        summary: Summary,
    ) -> sync::Result<()> {
        if self.note(cx, cx.me(), agent, summary.clone())? {
            let frame = Frame::Branch(agent, summary);
            peers.linked().for_each(|peer| cx.send(peer, &frame));
        }
        Ok(())
    }

    pub fn handle_link(&self, cx: &mut Context, peer: NodeId) {
        for (&agent, summary) in self.known.get(&cx.me()).into_iter().flatten() {
            cx.send(peer, &Frame::Branch(agent, summary.clone()));
        }
    }

    pub fn handle_frame(
        &mut self,
        cx: &Context,
        peer: NodeId,
        agent: AgentId,
        summary: Summary,
    ) -> sync::Result<()> {
        let branch = summary.branch.map(|branch| clip(&branch, MAX_TEXT));
        let changes = summary.changes.filter(|it| tabmesh_protocol::is_commit(&it.base));
        self.note(cx, peer, agent, Summary { branch, changes }).map(drop)
    }

    /// Says whether it is news.
    fn note(
        &mut self,
        cx: &Context,
        host: NodeId,
        agent: AgentId,
        summary: Summary,
    ) -> sync::Result<bool> {
        let known = self.known.entry(host).or_default();
        let last = known.remove(&agent).unwrap_or_default();
        let is_news = last != summary;
        if summary != Summary::default() && known.len() < MAX_REPORTED {
            known.insert(agent, summary.clone());
        }
        if is_news && cx.replica.agents().get(agent).is_some() {
            let name = cx.names().label(&Party::Agent(agent));
            let change = Change::Branch { branch: summary.branch, changes: summary.changes };
            changes::emit(cx, Subject::Branch, name, change)?;
        }
        Ok(is_news)
    }
}

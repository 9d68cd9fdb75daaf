//! What this node tells the roster about the agents that it hosts: taking one on, letting
//! one go, and forgetting one.

use tabmesh_protocol::{Code, TabId};
use tabmesh_sync::{
    self as sync, AgentId,
    mail::{Entry, List, Party, Stage},
    roster::{Agent, Place, Tenure, Term},
};

use super::TabRecord;
use crate::hub::{
    Hub, Result,
    caller::Caller,
    refuse,
    requests::{Outcome, done},
};

impl Hub {
    /// Puts on the roster that a tab's agent runs here.
    pub(super) fn place(&mut self, tab: TabId) -> sync::Result<()> {
        let Some(tab) = self.tabs.open.get_mut(&tab).filter(|tab| !tab.record.placed) else {
            return Ok(());
        };
        tab.record.placed = true;
        let (id, record) = (tab.id, tab.record.clone());
        self.tabs.save(self.replica.store())?;
        self.claim_agent(record, self.earlier_term(id)?)
    }

    fn claim_agent(&mut self, record: TabRecord, earlier: Option<Term>) -> sync::Result<()> {
        let me = self.replica.me();
        let term = match self.replica.agents().get(record.agent) {
            Some(agent)
                if agent.host == me
                    && agent.place.term == agent.top_term.max(Term(1))
                    && !agent.is_forgotten() =>
            {
                agent.place.term
            }
            Some(agent) => agent.top_term.next(me),
            None => {
                self.replica.create_agent(record.agent, record.name).map(|()| Term(0).next(me))?
            }
        };
        let term = earlier.unwrap_or(term);
        let place =
            Place { term, roles: record.roles, tenure: Tenure::Running, receipts: Vec::new() };
        self.replica.place_agent(record.agent, place)
    }

    /// Puts on the roster that this node has stopped typing for an agent.
    pub(super) fn vacate(&mut self, id: AgentId) -> sync::Result<()> {
        let (me, Some(agent)) = (self.replica.me(), self.replica.agents().get(id)) else {
            return Ok(());
        };
        let tenure = if agent.host == me { Tenure::Stopped } else { Tenure::Yielded };
        // A node that forgot the agent while another ran it has to yield like any other.
        let stale =
            |place: &&Place| place.tenure != tenure && !(agent.host == me && agent.is_forgotten());
        let Some(place) = agent.place_on(me).filter(stale).cloned() else { return Ok(()) };
        // What a removed node says counts for nothing, so it would say this for ever.
        if !self.replica.members().contains(me) {
            return Ok(());
        }
        let receipts = self.replica.mail_tips()?;
        self.replica.place_agent(id, Place { tenure, receipts, ..place })
    }

    /// If the agent now belongs to another node, unbinds its tab here. Vacates once no tab is
    /// bound, and every keeper has confirmed that it holds no mail.
    pub(super) fn let_go(&mut self, agent: &Agent) -> sync::Result<()> {
        let hosted = agent.host == self.replica.me() && !agent.is_forgotten();
        if hosted && self.tabs.of(agent.id).is_some() || self.mesh.recovering {
            return Ok(());
        }
        let bound =
            self.tabs.of(agent.id).map(|tab| tab.id).and_then(|tab| self.tabs.open.get_mut(&tab));
        if let Some(tab) = bound {
            if !tab.record.placed {
                return Ok(());
            }
            tab.record.displaced = true;
            let (tab, report) = (tab.id, tab.report.clone());
            self.tabs.save(self.replica.store())?;
            // What it was given now counts as typed, and the next host must know so first.
            report.map_or(Ok(()), |it| self.record_ledger(tab, &it.ledger, it.human_turn))?;
            let text = self.displacement(agent);
            self.notify(Party::Operator(self.replica.me()), &("displaced", tab), text)?;
        }
        let old_tabs: Vec<_> = self.tabs.all().filter(|tab| tab.record.agent == agent.id).collect();
        // With no tab, a place that says "running" is for `repair_places` to look into first.
        let is_lost = old_tabs.is_empty()
            && agent
                .place_on(self.replica.me())
                .is_some_and(|place| place.tenure == Tenure::Running);
        if !is_lost && old_tabs.iter().all(|tab| tab.exposed.is_empty() && tab.report.is_some()) {
            self.vacate(agent.id)?;
        }
        Ok(())
    }

    pub(super) fn displacement(&self, agent: &Agent) -> String {
        let members = self.replica.members();
        let (name, host, here) =
            (&agent.label, members.name(agent.host), members.name(self.replica.me()));
        let fate = if agent.is_forgotten() { "forgotten" } else { "taken over" };
        format!(
            "{name} was {fate} on {host}. Its tab on {here} gets no more mail and can send none."
        )
    }

    /// Makes the roster agree with the tabs that are really open, which it does not after the
    /// store was replaced. Returns whether anything was wrong.
    pub(in crate::hub) fn repair_places(&mut self) -> sync::Result<bool> {
        let me = self.replica.me();
        let mut wrong = Vec::new();
        for agent in self.replica.agents().ever() {
            let Some(place) = agent.place_on(me) else { continue };
            let open = self.tabs.all().any(|tab| tab.record.agent == agent.id);
            let bound =
                self.tabs.of(agent.id).is_some_and(|tab| tab.record.placed) && agent.host == me;
            match place.tenure {
                Tenure::Running if !open => wrong.push((agent.id, None)),
                Tenure::Stopped if bound && self.replica.members().contains(me) => {
                    wrong
                        .push((agent.id, Some(Place { tenure: Tenure::Running, ..place.clone() })));
                }
                _ => {}
            }
        }
        // What a node said after its removal counts for nothing, in its next mesh either.
        let unlisted = self.tabs.all().filter(|tab| {
            tab.record.placed
                && !tab.record.displaced
                && self.replica.members().contains(me)
                && self.replica.agents().get(tab.record.agent).is_none()
        });
        let unlisted: Vec<_> = unlisted.map(|tab| tab.record.clone()).collect();
        let found = !wrong.is_empty() || !unlisted.is_empty();
        unlisted.into_iter().try_for_each(|record| self.claim_agent(record, None))?;
        for (agent, running) in wrong {
            if let Some(place) = running {
                self.replica.place_agent(agent, place)?;
                continue;
            }
            // The tab is gone, and with it all knowledge of what it was offered.
            for list in [List::Waking, List::Fyis] {
                for stored in self.replica.mail().first(list, &Party::Agent(agent), usize::MAX)? {
                    self.advance(stored.message.id, Stage::Doubtful)?;
                }
            }
            self.vacate(agent)?;
        }
        Ok(found)
    }

    /// Tells an agent of this node, once, if another was given its name while they were apart.
    pub(super) fn tell_of_namesakes(&mut self, agent: &Agent) -> sync::Result<()> {
        if agent.host != self.replica.me() || agent.is_forgotten() {
            return Ok(());
        }
        let namesakes = self
            .replica
            .agents()
            .current()
            .filter(|other| other.name == agent.name && other.id != agent.id);
        for other in namesakes.cloned().collect::<Vec<_>>() {
            let text = format!(
                "Two agents were named {} while their nodes were apart. Each keeps its own mail. \
                 You are {}, and the one on {} is {}.",
                agent.name,
                agent.label,
                self.replica.members().name(other.host),
                other.label,
            );
            self.notify(Party::Agent(agent.id), &("namesake", agent.id, other.id), text)?;
        }
        Ok(())
    }

    pub(in crate::hub) fn forget(&mut self, caller: &Caller, name: &str) -> Result<Outcome> {
        caller.must_be_a_person("forget an agent")?;
        self.must_be_a_member()?;
        let agent = self.find_agent(name)?.clone();
        let (name, host) = (&agent.label, self.replica.members().name(agent.host));
        if agent.place.tenure == Tenure::Running || self.tabs.of(agent.id).is_some() {
            let hint = format!(
                "`tabmesh stop {name}` first; if {host} is gone for good, `tabmesh remove {host}`"
            );
            return refuse(Code::Conflict, format!("{name} is running on {host}"), hint);
        }
        for question in
            self.replica.mail().first(List::Owed, &Party::Agent(agent.id), usize::MAX)?
        {
            let id = question.message.id;
            self.replica.append(Entry::Resolve { id })?;
            let text =
                format!("{name} has been forgotten, so your question {id} will get no answer.");
            self.notify(question.message.from, &("unanswered", id), text)?;
        }
        let place = Place {
            term: agent.top_term.next(self.replica.me()),
            tenure: Tenure::Forgotten,
            ..agent.place
        };
        self.replica.place_agent(agent.id, place)?;
        self.forget_recipe(agent.id)?;
        done()
    }
}

//! What this node tells the roster about the agents that it hosts: taking one on, letting one go,
//! and forgetting one.

use tabmesh_protocol::{Code, Remedy, TabId, hint};
use tabmesh_sync::{
    self as sync, AgentId, Document, Local, Store,
    mail::{Entry, List, Party, Stage},
    roster::{Agent, Placement, Project, Tenure, Term},
};

use super::{Tab, Tabs, recipe};
use crate::hub::{
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    idempotency, notices,
    outcome::{Outcome, done},
    receipts, scope,
    tab_record::TabRecord,
};

/// The terms that tabs held when the store was replaced. Claiming a lower one would give a tab's
/// agent back to an earlier host, and a higher one would take it from a later.
const EARLIER_TERMS: Local<Vec<(TabId, Term)>> = Local::new("terms");

pub fn restore_terms(store: &Store, terms: &[(TabId, Term)]) -> sync::Result<()> {
    EARLIER_TERMS.set(store, &terms.to_vec())
}

impl Tabs {
    /// Under which each tab holds its agent.
    pub fn terms(&self, cx: &Context) -> Vec<(TabId, Term)> {
        let term = |tab: &Tab| {
            let listed =
                cx.replica.agents().get(tab.record.agent).and_then(|it| it.place_on(cx.me()));
            let term = listed.filter(|_| tab.record.placed).map(|place| place.term);
            Some((tab.id, term.or_else(|| earlier_term(cx, tab.id).ok()?)?))
        };
        self.all().filter_map(term).collect()
    }

    /// Unbinds the tab of an agent that belongs to another node now.
    pub fn displace(&mut self, cx: &mut Context, tab: TabId, agent: &Agent) -> sync::Result<()> {
        self.change_record(cx, tab, |record| record.displaced = true)?;
        notices::tell_operator(cx, &("displaced", tab), displacement(cx, agent))
    }

    /// A displaced tab has been given the news of that.
    pub fn mark_told(&mut self, cx: &Context, tab: TabId) -> sync::Result<()> {
        self.change_record(cx, tab, |record| record.told = true)
    }

    /// Says that this node types for an agent no more, once no tab of it holds any mail.
    pub fn yield_agent(&self, cx: &mut Context, agent: &Agent) -> sync::Result<()> {
        // With no tab, a roster that says "running" is for `repair_roster` to look into first.
        let is_listed = agent.place_on(cx.me()).is_some_and(|it| it.tenure == Tenure::Running);
        let is_lost = is_listed && self.ever_of(agent.id).next().is_none();
        if is_lost { Ok(()) } else { vacate(cx, agent.id) }
    }

    /// Brings this node's agents along to its new mesh.
    pub fn handle_left_mesh(&self, cx: &mut Context, hosted: &[Agent]) -> sync::Result<()> {
        for Agent { id, name, project, place, top_term, .. } in hosted.iter().cloned() {
            let tenure = if self.of(id).is_some() { Tenure::Running } else { Tenure::Stopped };
            let term = top_term.next(cx.me());
            if let Some(Project { root, name }) = project {
                scope::assign(cx, id, Some(&root))?;
                cx.replica.set(&Document::Project(root), Project::NAME, &name)?;
            }
            cx.replica.create_agent(id, None, name)?;
            cx.replica
                .place_agent(id, Placement { term, tenure, receipts: Vec::new(), ..place })?;
        }
        Ok(())
    }

    /// In a copy of a home, the agents stay the original's. Each tab gets a new one.
    pub fn handle_left_as_copy(&mut self, cx: &mut Context) -> sync::Result<()> {
        let bound = self.all().filter(|tab| !tab.record.displaced).map(|tab| tab.id);
        for id in Vec::from_iter(bound) {
            let seed = cx.fresh_seed();
            let agent = AgentId::new(seed, cx.me());
            self.change_record(cx, id, |it| {
                (it.agent, it.seed, it.placed) = (agent, Some(seed), false)
            })?;
            self.place(cx, id)?;
        }
        Ok(())
    }

    /// Tells an agent that runs here, once, if another of its person's was given its name while they were apart.
    pub fn tell_of_namesakes(&self, cx: &mut Context, agent: &Agent) -> sync::Result<()> {
        if agent.host != cx.me() || agent.is_forgotten() || self.of(agent.id).is_none() {
            return Ok(());
        }
        let own = cx.replica.agents().current().filter(|it| it.person == agent.person);
        let is_apart = |it: &Agent| it.root().zip(agent.root()).is_some_and(|(a, b)| a != b);
        let namesakes =
            own.filter(|it| it.name == agent.name && it.id != agent.id && !is_apart(it));
        for other in Vec::from_iter(namesakes.cloned()) {
            let text = format!(
                "Two agents were named {} while their nodes were apart. Each keeps its own mail. \
                 You are {}, and the one on {} is {}.",
                agent.name,
                agent.label,
                cx.names().node(other.host),
                other.label,
            );
            notices::send(cx, Party::Agent(agent.id), &("namesake", agent.id, other.id), text)?;
        }
        Ok(())
    }

    pub fn forget(&self, cx: &mut Context, caller: &Caller, name: &str) -> Result<Outcome> {
        let agent = cx.names().find_agent(name)?.clone();
        may_forget(cx, &agent)?;
        caller.must_match(&version(&agent, None), &agent.label)?;
        let (name, host) = (&agent.label, cx.names().node(agent.host));
        if agent.place.tenure == Tenure::Running || self.of(agent.id).is_some() {
            let hint = hint!(
                "{} first; if {host} is gone for good, an owner can remove it from the mesh",
                Remedy::stop(name)
            );
            return refuse(Code::Conflict, format!("{name} is running on {host}"), hint);
        }
        strike_off(cx, agent)?;
        done()
    }

    /// Puts on the roster that a tab's agent runs here.
    pub(super) fn place(&mut self, cx: &mut Context, id: TabId) -> sync::Result<()> {
        let Some(tab) = self.get(id).filter(|tab| !tab.record.placed) else { return Ok(()) };
        claim(cx, &tab.record, earlier_term(cx, id)?)?;
        self.change_record(cx, id, |record| record.placed = true)
    }

    /// Makes the roster agree with the tabs that are really open, which it does not after the
    /// store was replaced. Returns whether anything was wrong.
    pub(super) fn repair_roster(&self, cx: &mut Context) -> sync::Result<bool> {
        let (me, is_member, mut was_wrong) = (cx.me(), cx.names().is_member(), false);
        let listed = cx
            .replica
            .agents()
            .ever()
            .filter_map(|it| Some((it.id, it.host, it.place_on(me)?.clone())));
        for (agent, host, place) in Vec::from_iter(listed) {
            let is_bound = host == me && self.of(agent).is_some_and(|tab| tab.record.placed);
            match place.tenure {
                Tenure::Running if self.ever_of(agent).next().is_none() => {
                    write_off_tab(cx, agent)?
                }
                Tenure::Stopped if is_bound && is_member => {
                    cx.replica.place_agent(agent, Placement { tenure: Tenure::Running, ..place })?
                }
                _ => continue,
            }
            was_wrong = true;
        }
        // The agent's birth has been lost with a store, or left behind in a former mesh.
        for Tab { record, .. } in self.all().filter(|it| it.record.placed && !it.record.displaced) {
            if is_member && cx.replica.agents().get(record.agent).is_none() {
                claim(cx, record, None)?;
                was_wrong = true;
            }
        }
        Ok(was_wrong)
    }
}

/// What an action on an agent is offered for. One on its program gives that program's `pid`.
pub fn version(agent: &Agent, pid: Option<u32>) -> String {
    idempotency::hash(&(agent.id, agent.host, agent.place.tenure == Tenure::Running, pid))
}

fn has_a_person(cx: &Context, agent: &Agent) -> bool {
    !cx.replica.members().machines(agent.person).is_empty()
}

/// Anyone may forget an agent whose person has left.
pub fn may_forget(cx: &Context, agent: &Agent) -> Result<()> {
    cx.names().must_be_a_member()?;
    if has_a_person(cx, agent) { cx.names().find_own_agent(&agent.label).map(drop) } else { Ok(()) }
}

/// Forgets a stopped agent, and settles what it owes.
pub fn strike_off(cx: &mut Context, agent: Agent) -> sync::Result<()> {
    let (name, has_a_person) = (&agent.label, has_a_person(cx, &agent));
    let owed = cx.replica.mail().first(List::Owed, &Party::Agent(agent.id), usize::MAX)?;
    for question in owed.iter().map(|stored| &stored.message) {
        let id = question.id;
        if !has_a_person && !cx.replica.roster().speaks_for(cx.me(), &question.from) {
            continue;
        }
        cx.replica.append(Entry::Resolve { id })?;
        let text = format!("{name} has been forgotten, so your question {id} will get no answer.");
        notices::send_about(cx, question, &question.from, &("unanswered", id), text)?;
    }
    let (term, tenure) = (agent.top_term.next(cx.me()), Tenure::Forgotten);
    cx.replica.place_agent(agent.id, Placement { term, tenure, ..agent.place })?;
    recipe::forget(cx, agent.id)
}

pub fn displacement(cx: &Context, agent: &Agent) -> String {
    let (name, host, here) = (&agent.label, cx.names().node(agent.host), cx.names().here());
    let fate = if agent.is_forgotten() { "forgotten" } else { "taken over" };
    format!("{name} was {fate} on {host}. Its tab on {here} gets no more mail and can send none.")
}

/// Puts a stopped agent on the roster as this node's.
pub fn register(cx: &mut Context, record: &TabRecord) -> sync::Result<()> {
    scope::assign(cx, record.agent, record.project.as_deref())?;
    let is_listed = |agent: &Agent| agent.host == cx.me() && agent.place.roles == record.roles;
    if cx.replica.agents().get(record.agent).is_some_and(is_listed) {
        return Ok(());
    }
    let term = next_term(cx, record)?;
    place(cx, record, term, Tenure::Stopped)
}

/// Puts on the roster that an agent which another node has let go is this one's, and stopped.
pub fn take_on(cx: &mut Context, agent: &Agent) -> sync::Result<()> {
    let (term, roles) = (agent.top_term.next(cx.me()), agent.place.roles.clone());
    cx.replica.place_agent(
        agent.id,
        Placement { term, roles, tenure: Tenure::Stopped, receipts: Vec::new() },
    )
}

/// An agent of this node, by the id with which another node names it.
pub fn hosted<'a>(cx: &'a Context, id: &str) -> Result<&'a Agent> {
    let agent = id.parse().ok().and_then(|id| cx.replica.agents().get(AgentId(id)));
    match agent.filter(|agent| agent.host == cx.me() && !agent.is_forgotten()) {
        Some(agent) => Ok(agent),
        None => refuse(
            Code::Conflict,
            format!("that agent is not on {}", cx.names().here()),
            "it may just have moved; try again",
        ),
    }
}

/// Puts on the roster that this node has stopped typing for an agent.
pub fn vacate(cx: &mut Context, id: AgentId) -> sync::Result<()> {
    // A removed node's agents read as stopped, so it would write this for ever.
    let Some(agent) = cx.replica.agents().get(id).filter(|_| cx.names().is_member()) else {
        return Ok(());
    };
    let is_host = agent.host == cx.me();
    let tenure = if is_host { Tenure::Stopped } else { Tenure::Yielded };
    // A node that forgot the agent while another ran it has to yield like any other.
    let is_stale =
        |place: &&Placement| place.tenure != tenure && !(is_host && agent.is_forgotten());
    let Some(place) = agent.place_on(cx.me()).filter(is_stale).cloned() else { return Ok(()) };
    let receipts = cx.replica.mail_tips()?;
    cx.replica.place_agent(id, Placement { tenure, receipts, ..place })
}

fn claim(cx: &mut Context, record: &TabRecord, earlier: Option<Term>) -> sync::Result<()> {
    scope::assign(cx, record.agent, record.project.as_deref())?;
    let is_ours = |agent: &&Agent| {
        agent.host == cx.me()
            && agent.place.term == agent.top_term.max(Term(1))
            && !agent.is_forgotten()
            && agent.handover.is_none()
    };
    let term = match cx.replica.agents().get(record.agent).filter(is_ours) {
        Some(agent) => agent.place.term,
        None => next_term(cx, record)?,
    };
    place(cx, record, earlier.unwrap_or(term), Tenure::Running)
}

/// Creates the agent, if it is new.
fn next_term(cx: &mut Context, record: &TabRecord) -> sync::Result<Term> {
    let top = match cx.replica.agents().get(record.agent) {
        Some(agent) => agent.top_term,
        None => cx
            .replica
            .create_agent(record.agent, record.seed, record.name.clone())
            .map(|()| Term(0))?,
    };
    Ok(top.next(cx.me()))
}

fn place(cx: &mut Context, record: &TabRecord, term: Term, tenure: Tenure) -> sync::Result<()> {
    let roles = record.roles.clone();
    cx.replica.place_agent(record.agent, Placement { term, roles, tenure, receipts: Vec::new() })
}

/// The agent's tab is gone, and with it all knowledge of what it was offered.
fn write_off_tab(cx: &mut Context, agent: AgentId) -> sync::Result<()> {
    for list in [List::Waking, List::Fyis] {
        for stored in cx.replica.mail().first(list, &Party::Agent(agent), usize::MAX)? {
            receipts::advance(cx, stored.message.id, Stage::Doubtful)?;
        }
    }
    vacate(cx, agent)
}

fn earlier_term(cx: &Context, tab: TabId) -> sync::Result<Option<Term>> {
    let terms = EARLIER_TERMS.get_or_default(cx.store())?;
    Ok(terms.into_iter().find(|(of, _)| *of == tab).map(|(_, term)| term))
}

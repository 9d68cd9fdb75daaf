//! The agents of the mesh: what each is called, and which node hosts it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Name, is_commit};

use super::{
    Members, Project, Projects, Trust, labels,
    placements::{self, Current},
};
use crate::{
    AgentId, NodeId, Result, Seed, Store, Tip, codec,
    codec::plain,
    documents::{self, Document},
};

/// One spell of hosting an agent. It rises with each move, and its low bits come from the
/// host's id, so two nodes that claim an agent at once claim different terms.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Encode,
    Decode,
)]
#[cbor(transparent)]
pub struct Term(#[n(0)] pub u64);

impl Term {
    const HOST_BITS: u32 = 24;

    pub fn next(self, host: NodeId) -> Self {
        let [a, b, c, ..] = host.0;
        let moves = (self.0 >> Self::HOST_BITS).min(u32::MAX.into()) + 1;
        Self(moves << Self::HOST_BITS | u64::from(u32::from_be_bytes([0, a, b, c])))
    }
}

/// One node's entry on hosting an agent.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub struct Placement {
    /// The node with the highest term is the host, so one that was displaced while out of
    /// reach cannot win the agent back by writing last.
    #[n(0)]
    pub term: Term,
    #[cbor(n(1), with = "plain")]
    pub roles: Vec<Name>,
    #[n(2)]
    pub tenure: Tenure,
    /// The tips of this node's mail journal when it let go. Whoever holds them holds every
    /// receipt that it wrote for the agent, and so will type nothing twice.
    #[n(3)]
    pub receipts: Vec<Tip>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Tenure {
    #[n(0)]
    Running,
    /// Stopped, and free to start again here without asking anyone.
    #[n(1)]
    Stopped,
    /// This node knows that another has the agent, and types for it no more.
    #[n(2)]
    Yielded,
    #[n(3)]
    Forgotten,
}

/// The author's person has this agent.
///
/// Its seed proves that. One that comes from format 1 or from another mesh has none, and then an
/// owner's word decides between rivals: its author was an elder, or its admission lists the agent.
#[derive(Debug, Clone, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub struct Birth {
    #[n(0)]
    pub agent: AgentId,
    #[n(1)]
    pub seed: Option<Seed>,
    /// Where it was made, if not on the author. That shows in its label, and gives no right.
    #[n(2)]
    pub place: Option<NodeId>,
}

/// An agent's host has stopped it for good in this term, and another node is to start it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    pub to: NodeId,
    pub term: Term,
    /// Tells this move from an earlier one that was given up.
    pub attempt: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Agent {
    pub id: AgentId,
    pub name: Name,
    /// Its address: the name, with `project/` or `@node` if that is not its alone. It differs between
    /// people, since each one's own agents come first.
    pub label: String,
    pub person: NodeId,
    pub project: Option<Project>,
    /// That of its last run, on any node.
    pub harness: Option<Name>,
    /// The move that its host has committed to, until another term begins.
    pub handover: Option<Handover>,
    /// Its persona's name, and a machine of the person whose that is.
    pub persona: Option<(Name, NodeId)>,
    pub host: NodeId,
    pub place: Placement,
    /// The last entry of each node that hosted it before.
    pub former: BTreeMap<NodeId, Placement>,
    /// The highest term that anyone has claimed.
    pub top_term: Term,
    /// Whether it was made with a seed, in this mesh.
    pub is_proven: bool,
    /// The nodes whose births of it count: its person's, and those that had it and have gone.
    makers: BTreeSet<NodeId>,
}

impl Agent {
    /// The fields of its document.
    pub(crate) const NAME: &str = "name";
    pub const PROJECT: &str = "project";
    pub const PERSONA: &str = "persona";
    pub const HARNESS: &str = "harness";
    pub const HANDOVER: &str = "handover";

    /// Its address within its own project.
    pub fn short_label(&self) -> &str {
        self.label.split_once('/').map_or(&self.label, |(_, name)| name)
    }

    pub fn root(&self) -> Option<&str> {
        self.project.as_ref().map(|project| &*project.root)
    }

    pub(super) fn obeys(&self, trust: &Trust, node: NodeId) -> bool {
        self.makers.iter().any(|&maker| trust.is_same_person(maker, node))
    }

    pub fn is_forgotten(&self) -> bool {
        self.place.tenure == Tenure::Forgotten
    }

    /// What `node` last said, whether or not it is still the host.
    pub fn place_on(&self, node: NodeId) -> Option<&Placement> {
        if node == self.host { Some(&self.place) } else { self.former.get(&node) }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Agents(BTreeMap<AgentId, Agent>);

impl Agents {
    /// `has_left` is whether this store has left a mesh, and so may have brought agents from it.
    pub(crate) fn read(
        store: &Store,
        me: NodeId,
        has_left: bool,
        members: &Members,
        trust: &Trust,
        projects: &Projects,
    ) -> Result<Self> {
        let present = BTreeSet::from_iter(members.current().map(|member| member.person));
        let mut documents = documents::all_fields(store, "agent")?;
        let mut placed = BTreeMap::<_, Vec<_>>::new();
        for current in placements::current(store)? {
            placed.entry(current.placed.agent).or_default().push(current);
        }

        let is_joining = members.get(me).is_some_and(|it| it.depth.is_none() && !it.removed);
        let mut agents = Vec::new();
        for (id, mut births) in births(store, trust)? {
            let is_present = |born: &Born| present.contains(&trust.person(born.author));
            // The agent of a person who has gone is not for anyone to take on their bare word.
            let is_sure = |born: &Born| born.is_proven || born.is_vouched;
            let is_orphan = births.iter().any(|it| is_sure(it) && !is_present(it));
            births.sort_by_key(|it| {
                let may_have_it = is_present(it) && (is_sure(it) || !is_orphan);
                let is_own = trust.is_same_person(me, it.author);
                let rank = (may_have_it, it.is_proven, is_own, it.is_vouched, !it.is_local);
                (Reverse(rank), it.clock, it.author)
            });
            let (first, person) = (&births[0], trust.person(births[0].author));
            let fields = documents.remove(&(Document::Agent(id), person)).unwrap_or_default();
            let Some(name) = fields.get::<Name>(Agent::NAME) else { continue };
            // Anyone can sign a birth and then leave, so having gone is no right in itself.
            let is_at_home = first.is_proven && is_present(first);
            let had_it =
                |it: &Born| !is_present(it) && (it.is_proven || it.is_vouched && !is_at_home);
            let makers = births.iter().filter(|it| trust.person(it.author) == person || had_it(it));
            let root = fields.get::<String>(Agent::PROJECT).filter(|root| is_commit(root));
            let mut agent = Agent {
                id,
                label: name.to_string(),
                name,
                person,
                project: root.map(|root| projects.get(&root)),
                harness: fields.get(Agent::HARNESS),
                handover: fields.get(Agent::HANDOVER),
                persona: fields.get(Agent::PERSONA),
                host: first.author,
                place: NEVER_RUN,
                former: BTreeMap::new(),
                top_term: Term(0),
                is_proven: first.is_proven,
                makers: makers.map(|it| it.author).collect(),
            };
            let placed = placed.remove(&id).unwrap_or_default();
            place(store, members, trust, &mut agent, placed, is_present(first))?;
            agent.handover.take_if(|it| it.term != agent.top_term);
            // Until its admission has come, this node cannot tell whether it is that agent's person.
            if has_left && is_joining && births.iter().any(|it| it.author == me) {
                agent.makers.insert(me);
            }
            agents.push((first.clock, first.place, agent));
        }
        agents.sort_by_key(|(clock, place, agent)| (*clock, *place, agent.id));
        let entries = agents.iter_mut().map(|(_, place, agent)| (*place, agent));
        labels::assign(entries, trust.person(me), &present, members);
        Ok(Self(agents.into_iter().map(|(.., agent)| (agent.id, agent)).collect()))
    }

    /// Whether all the same nodes may speak for all the same agents.
    pub(crate) fn has_same_rights(&self, other: &Self) -> bool {
        let rights = |agent: &Agent| (agent.id, agent.person, agent.makers.clone());
        self.ever().map(rights).eq(other.ever().map(rights))
    }

    /// Whether a node that could speak for an agent no longer can. That takes a false birth.
    pub(crate) fn withdraws(&self, earlier: &Self, trust: &Trust) -> bool {
        earlier.ever().any(|was| {
            let is_obeyed = |&maker| self.get(was.id).is_some_and(|it| it.obeys(trust, maker));
            !was.makers.iter().all(is_obeyed)
        })
    }

    /// An agent, or one that has been forgotten.
    pub fn get(&self, id: AgentId) -> Option<&Agent> {
        self.0.get(&id)
    }

    /// Forgotten agents too.
    pub fn ever(&self) -> impl Iterator<Item = &Agent> {
        self.0.values()
    }

    pub fn current(&self) -> impl Iterator<Item = &Agent> {
        self.ever().filter(|agent| !agent.is_forgotten())
    }
}

const NEVER_RUN: Placement =
    Placement { term: Term(0), roles: Vec::new(), tenure: Tenure::Stopped, receipts: Vec::new() };

struct Born {
    author: NodeId,
    clock: u64,
    place: NodeId,
    is_proven: bool,
    is_vouched: bool,
    is_local: bool,
}

fn births(store: &Store, trust: &Trust) -> Result<BTreeMap<AgentId, Vec<Born>>> {
    let mut births = BTreeMap::<_, Vec<_>>::new();
    store.scan("SELECT author, local, clock, birth FROM births", [], |row| {
        let (author, is_local, clock, birth): (NodeId, _, _, Vec<u8>) = row.try_into()?;
        if let Some(Birth { agent, seed, place }) =
            codec::decode(&birth).filter(|_| trust.is_known(author))
        {
            let is_listed = |(by, it): &(_, super::Admission)| {
                trust.is_owner(*by) && it.agents.contains(&agent)
            };
            births.entry(agent).or_default().push(Born {
                author,
                clock,
                place: place.unwrap_or(author),
                is_proven: seed.is_some_and(|seed| AgentId::new(seed, author) == agent),
                is_vouched: trust.is_owner(author)
                    || trust.admission(author).is_some_and(is_listed),
                is_local,
            });
        }
        Ok(true)
    })?;
    Ok(births)
}

/// Works out an agent's host from its person's entries. Anyone may forget one whose person has gone.
fn place(
    store: &Store,
    members: &Members,
    trust: &Trust,
    agent: &mut Agent,
    placed: Vec<Current>,
    has_a_person: bool,
) -> Result<()> {
    let mut said = Vec::new();
    for Current { author, clock, placed } in placed {
        let may_forget = !has_a_person && placed.place.tenure == Tenure::Forgotten;
        if !agent.obeys(trust, author) && !may_forget {
            continue;
        }
        // An entry that has yet to come still shows that its node may have typed.
        for heard in placed.after.iter().filter(|heard| agent.obeys(trust, heard.author)) {
            if heard.is_missing(store)? {
                let (term, roles) = (heard.term, placed.place.roles.clone());
                let place = Placement { term, roles, tenure: Tenure::Running, ..NEVER_RUN };
                said.push((members.contains(heard.author), heard.author, 0, place));
            }
        }
        said.push((true, author, clock, placed.place));
    }
    agent.top_term = said.iter().map(|(.., place)| place.term).max().unwrap_or_default();
    said.sort_by_key(|(counts, node, clock, place)| (*counts, place.term, *node, *clock));
    if let Some((_, host, _, place)) = said.pop() {
        (agent.host, agent.place) = (host, place);
    }
    let tenure = &mut agent.place.tenure;
    if *tenure == Tenure::Yielded || *tenure == Tenure::Running && !members.contains(agent.host) {
        *tenure = Tenure::Stopped;
    }
    let former = said.into_iter().filter(|(_, node, ..)| *node != agent.host);
    agent.former = former.map(|(_, node, _, place)| (node, place)).collect();
    Ok(())
}

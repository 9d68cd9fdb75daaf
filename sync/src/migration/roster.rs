//! The members and the agents of format 1.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use tabmesh_protocol::Name;

use super::{
    Migration,
    format1::{self, Fact, Statement},
};
use crate::{
    AgentId, Identity, NodeId, Replica, Result,
    documents::Document,
    entry::Entry,
    roster::{
        self, Admission, Agent, Birth, Contact, Elder, Placement, Trust,
        acts::{Act, Signed},
        placements::Placed,
    },
};

/// Each with its author and the number of its record.
struct Facts(Vec<(NodeId, u64, Fact)>);

impl Facts {
    /// The last record of one of a node's journals that all its removers had seen.
    fn limit(&self, of: NodeId, lane: u8) -> u64 {
        let seen = self.0.iter().filter_map(|(.., fact)| match fact {
            Fact::Remove { node, tips } if *node == of => Some(last_seen(tips, lane)),
            _ => None,
        });
        seen.min().unwrap_or(0)
    }

    /// Format 1 had the rules of a mesh in which every node is an owner.
    fn trust(&self, founder: NodeId, me: NodeId) -> Trust {
        let mut acts = Vec::new();
        for (by, seq, fact) in &self.0 {
            if let Fact::Admit { node, name, contact } = fact {
                let (node, name, contact) = (*node, name.clone(), contact.clone());
                let admission = Admission { node, name, contact, bond: None, agents: Vec::new() };
                acts.extend(
                    [Act::Admit(admission), Act::Promote(node)]
                        .map(|it| (*seq, Signed::new(*by, it))),
                );
            }
        }
        for (by, seq, fact) in &self.0 {
            if let Fact::Remove { node, .. } = *fact {
                acts.push((*seq, Signed::new(*by, Act::Remove { node, seen: Vec::new() })));
            }
        }
        let seen = |node, last| {
            let seen = acts
                .iter()
                .filter(|(seq, it)| it.concerns(node) && (it.by != node || *seq <= last));
            Vec::from_iter(seen.map(|(_, it)| it.id))
        };
        let acts = Vec::from_iter(acts.iter().map(|(_, signed)| match signed.act {
            Act::Remove { node, .. } => {
                let seen = seen(node, self.limit(node, format1::MEMBERS));
                Signed { act: Act::Remove { node, seen }, ..signed.clone() }
            }
            _ => signed.clone(),
        }));
        Trust::weigh(&Identity { secret: [0; 32], founder, elder: None }, me, &acts)
    }

    /// The least of the nodes that are bound to this one by the word of both.
    fn person(&self, node: NodeId) -> NodeId {
        let bonds = BTreeSet::from_iter(self.0.iter().filter_map(|(by, _, fact)| match fact {
            Fact::Mine { node } => Some((*by, *node)),
            _ => None,
        }));
        let mut reached = BTreeSet::from([node]);
        let leads_on = |reached: &BTreeSet<_>, &(a, b): &(NodeId, NodeId)| {
            reached.contains(&a) && !reached.contains(&b) && bonds.contains(&(b, a))
        };
        while let Some(&(_, next)) = bonds.iter().find(|bond| leads_on(&reached, bond)) {
            reached.insert(next);
        }
        reached.first().copied().unwrap_or(node)
    }

    fn profile(&self, of: NodeId) -> (Name, Contact) {
        let said = self.0.iter().filter_map(|(by, _, fact)| match fact {
            Fact::Profile { name, contact, clock } if *by == of => Some((*clock, name, contact)),
            Fact::Admit { node, name, contact } if *node == of => Some((0, name, contact)),
            _ => None,
        });
        let latest =
            said.max_by_key(|(clock, ..)| *clock).map(|(_, name, it)| (name.clone(), it.clone()));
        latest.unwrap_or_else(|| (Name::lossy(&format!("{of:.8}")), Contact::default()))
    }
}

fn last_seen(tips: &[(u8, format1::Seq)], lane: u8) -> u64 {
    tips.iter().filter(|(of, _)| *of == lane).map(|(_, tip)| tip.seq).max().unwrap_or(0)
}

#[derive(Default)]
struct Life {
    /// Each with its clock and its author.
    births: BTreeSet<(u64, NodeId, Name)>,
    places: Vec<(u64, NodeId, Placed)>,
}

impl Migration<'_> {
    pub(super) fn roster(&mut self) -> Result<()> {
        let mut facts = Facts(Vec::new());
        self.old.scan(format1::MEMBERS, |value| {
            let fact = serde_json::from_slice(value.bytes).ok();
            facts.0.extend(fact.map(|fact| (value.author, value.seq, fact)));
            Ok(())
        })?;
        let me = self.new.me();
        let trust = facts.trust(self.new.identity().founder, me);
        let elders = trust.known().map(|(node, depth)| {
            let ((name, contact), removed) = (facts.profile(node), trust.is_removed(node));
            Elder {
                node,
                person: facts.person(node),
                depth: depth.unwrap_or(u32::MAX),
                removed,
                name,
                contact,
            }
        });
        self.new.act(Act::Inherit(elders.collect()))?;
        let (name, contact) = facts.profile(me);
        self.new.describe(name, contact)?;
        if self.old.authors()?.into_iter().any(|node| !trust.is_known(node)) {
            Replica::HAS_A_PAST.set(self.new.store(), &true)?;
        }

        let counts = |node, seq| {
            trust.is_known(node)
                && (!trust.is_removed(node) || seq <= facts.limit(node, format1::AGENTS))
        };
        self.lives(counts)?.into_iter().try_for_each(|(agent, life)| self.agent(agent, life))
    }

    fn lives(&self, counts: impl Fn(NodeId, u64) -> bool) -> Result<BTreeMap<AgentId, Life>> {
        let mut lives = BTreeMap::<_, Life>::new();
        self.old.0.scan("SELECT author, seq, id, clock, statement FROM statements", [], |row| {
            let (author, id, clock) = (row.get("author")?, row.get("id")?, row.get("clock")?);
            match format1::get(row, "statement")? {
                _ if !counts(author, row.get("seq")?) => {}
                Statement::Born { agent, name } => {
                    lives.entry(agent).or_default().births.insert((clock, author, name));
                }
                Statement::Placed { agent, term, roles, tenure, .. } => {
                    // What it named were records of the old journals.
                    let (replaces, after, receipts) = Default::default();
                    let tenure = format1::TENURES[usize::from(tenure) % 4];
                    let place = Placement { term, roles, tenure, receipts };
                    let placed = Placed { id, replaces, agent, after, place };
                    lives.entry(agent).or_default().places.push((clock, author, placed));
                }
            }
            Ok(true)
        })?;
        Ok(lives)
    }

    /// An agent could move between people. It now belongs to the one whose machine has it.
    fn agent(&mut self, agent: AgentId, Life { births, places }: Life) -> Result<()> {
        let Some((clock, birthplace, name)) = births.into_iter().next() else { return Ok(()) };
        let last =
            places.iter().max_by_key(|(clock, node, placed)| (placed.place.term, *node, *clock));
        let host = last.map_or(birthplace, |(_, node, _)| *node);
        let author = if self.new.roster().is_own(host) { self.new.me() } else { host };
        self.inherit(author, &Document::Agent(agent), Agent::NAME, &json!(name), clock)?;
        let birth = Birth { agent, seed: None, place: Some(birthplace) };
        self.write(author, clock, &Entry::Roster(roster::Entry::Born(birth)))?;
        for (clock, node, placed) in places {
            self.write(node, clock, &Entry::Roster(roster::Entry::Placed(placed)))?;
        }
        Ok(())
    }
}

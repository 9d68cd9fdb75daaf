//! Whose words each person lets reach their agents.

use std::collections::{BTreeMap, BTreeSet};

use super::Trust;
use crate::{AgentId, NodeId, Result, Store, documents};

const PREFIX: &str = "accept/";

/// What one person has said of another.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Consent {
    /// For all their agents. `None` until they have decided.
    pub all: Option<bool>,
    pub agents: BTreeSet<AgentId>,
}

impl Consent {
    pub fn covers(&self, agent: AgentId) -> bool {
        self.all == Some(true) || self.agents.contains(&agent)
    }

    /// The field of a person's document that says, true or false, whether the person of `node` is
    /// accepted for one agent or for all.
    pub(crate) fn field(node: NodeId, agent: Option<AgentId>) -> String {
        let agent = agent.map(|agent| format!("/{:x}", agent.0)).unwrap_or_default();
        format!("{PREFIX}{node}{agent}")
    }
}

/// By the person who gave it, and the person whom it is about.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Consents(BTreeMap<(NodeId, NodeId), Consent>);

impl Consents {
    pub(crate) fn read(store: &Store, trust: &Trust) -> Result<Self> {
        let mut consents = Self::default();
        for ((_, giver), fields) in documents::all_fields(store, "person")? {
            // A person may have been named by several of their machines.
            let mut said = Vec::from_iter(fields.under(PREFIX));
            said.sort_by_key(|(field, _)| fields.clock(field));
            for (field, rest) in said {
                let (node, agent) =
                    rest.split_once('/').map_or((rest, None), |(a, b)| (a, Some(b)));
                let Ok(node) = node.parse() else { continue };
                let consent = consents.0.entry((giver, trust.person(node))).or_default();
                // Of a yes and a no that were said apart, the no wins.
                let values = fields.all::<bool>(field);
                let is_given = !values.is_empty() && !values.contains(&false);
                match agent.map(|hex| u64::from_str_radix(hex, 16).map(AgentId)) {
                    None => consent.all = Some(is_given),
                    Some(Ok(agent)) if is_given => _ = consent.agents.insert(agent),
                    Some(Ok(agent)) => _ = consent.agents.remove(&agent),
                    Some(Err(_)) => {}
                }
            }
        }
        Ok(consents)
    }

    /// People who shared a mesh before format 2 have accepted each other.
    pub(super) fn get(&self, trust: &Trust, giver: NodeId, other: NodeId) -> Consent {
        let pair = (trust.person(giver), trust.person(other));
        let mut consent = self.0.get(&pair).cloned().unwrap_or_default();
        consent.all =
            consent.all.or((trust.is_elder(pair.0) && trust.is_elder(pair.1)).then_some(true));
        consent
    }
}

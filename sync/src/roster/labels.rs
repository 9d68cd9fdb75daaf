//! The address by which each agent is shown, which means it and no other.

use std::collections::{BTreeMap, BTreeSet};

use tabmesh_protocol::Name;

use super::{Agent, Members};
use crate::NodeId;

/// An agent, with the node on which it was made.
pub(super) type Entry<'a> = (NodeId, &'a mut Agent);

/// `agents` are oldest first. A name that several projects use is labelled with its project.
pub(super) fn assign<'a>(
    agents: impl Iterator<Item = Entry<'a>>,
    own: NodeId,
    present: &BTreeSet<NodeId>,
    members: &Members,
) {
    let mut by_name = BTreeMap::<Name, Vec<Entry>>::new();
    for entry in agents.filter(|(_, agent)| !agent.is_forgotten()) {
        by_name.entry(entry.1.name.clone()).or_default().push(entry);
    }
    for namesakes in by_name.into_values() {
        let projects = namesakes.iter().filter_map(|(_, it)| Some(&it.project.as_ref()?.root));
        let is_shared = BTreeSet::from_iter(projects).len() > 1;
        let mut groups = BTreeMap::<Option<Name>, Vec<Entry>>::new();
        for entry in namesakes {
            let project = entry.1.project.as_ref().filter(|_| is_shared);
            groups.entry(project.map(|it| it.name.clone())).or_default().push(entry);
        }
        for (project, group) in groups {
            let holder = holder(&group, own, present).filter(|_| !is_shared || project.is_some());
            let prefix = project.map(|name| format!("{name}/")).unwrap_or_default();
            let mut labels = BTreeSet::new();
            for (birthplace, agent) in group {
                agent.label = format!("{prefix}{}", agent.name);
                if holder != Some(agent.person) || !labels.insert(agent.label.clone()) {
                    agent.label = format!("{}@{}", agent.label, members.name(birthplace));
                    while !labels.insert(agent.label.clone()) {
                        agent.label = format!("{}-{:x}", agent.label, agent.id.0 & 0xfff);
                    }
                }
            }
        }
    }
}

/// The person whose earliest agent has the name without a node: this one, or else the only person
/// who has one, so that nobody takes another's mail by choosing the same name.
fn holder(namesakes: &[Entry], own: NodeId, present: &BTreeSet<NodeId>) -> Option<NodeId> {
    let mut people = BTreeSet::from_iter(namesakes.iter().map(|(_, agent)| agent.person));
    if people.contains(&own) {
        return Some(own);
    }
    if !people.is_disjoint(present) {
        people.retain(|person| present.contains(person));
    }
    people.first().copied().filter(|_| people.len() == 1)
}

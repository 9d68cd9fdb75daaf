//! The nodes that were in the mesh before format 2. Each lists the others as it is upgraded, so the
//! roster needs no word from one that never is.

use std::collections::{BTreeMap, BTreeSet};

use minicbor::{Decode, Encode};
use tabmesh_protocol::Name;

use super::{
    Contact,
    acts::{Act, Signed},
};
use crate::{NodeId, codec::plain};

#[derive(Debug, Clone, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Elder {
    #[n(0)]
    pub node: NodeId,
    /// The same for all the machines of one person.
    #[n(1)]
    pub person: NodeId,
    #[n(2)]
    pub depth: u32,
    #[n(3)]
    pub removed: bool,
    #[cbor(n(4), with = "plain")]
    pub name: Name,
    #[n(5)]
    pub contact: Contact,
}

/// Each elder, with the person that it belongs to. `anchor` is the one whose list is believed first:
/// this node, or one that its inviter named. The lists of those that it lists count too.
pub(super) fn read<'a>(
    anchor: NodeId,
    acts: impl Iterator<Item = &'a Signed> + Clone,
) -> BTreeMap<NodeId, Elder> {
    // A node that has joined since has signed whose it is.
    let bonded = BTreeSet::from_iter(acts.clone().filter_map(|signed| match &signed.act {
        Act::Admit(admission) => admission.bond.as_ref().map(|_| admission.node),
        _ => None,
    }));
    let mut lists = BTreeMap::<NodeId, Vec<&Elder>>::new();
    for Signed { by, act, .. } in acts {
        if let Act::Inherit(listed) = act {
            lists
                .entry(*by)
                .or_default()
                .extend(listed.iter().filter(|it| !bonded.contains(&it.node)));
        }
    }

    let (mut elders, mut unread) = (BTreeMap::<NodeId, Elder>::new(), vec![anchor]);
    while let Some(lister) = unread.pop() {
        for &listed in lists.get(&lister).into_iter().flatten() {
            let elder = elders.entry(listed.node).or_insert_with(|| {
                unread.push(listed.node);
                Elder { person: listed.node, ..listed.clone() }
            });
            elder.depth = elder.depth.min(listed.depth);
        }
    }
    lists.retain(|lister, _| elders.contains_key(lister));
    group(anchor, &lists, &mut elders);
    elders
}

/// Two that have been upgraded are one person's only if both say so, or one could take the other's
/// mail. For one that has not, only the anchor's word counts.
fn group(
    anchor: NodeId,
    lists: &BTreeMap<NodeId, Vec<&Elder>>,
    elders: &mut BTreeMap<NodeId, Elder>,
) {
    let mates = |lister: NodeId, node: NodeId| {
        let list = lists.get(&lister).map_or(&[][..], Vec::as_slice);
        let people = Vec::from_iter(list.iter().filter(|it| it.node == node).map(|it| it.person));
        BTreeSet::from_iter(list.iter().filter(|it| people.contains(&it.person)).map(|it| it.node))
    };
    for node in Vec::from_iter(elders.keys().copied()) {
        let others = if lists.contains_key(&node) {
            Vec::from_iter(
                mates(node, node).into_iter().filter(|&it| mates(it, it).contains(&node)),
            )
        } else {
            let mates = mates(anchor, node).into_iter();
            Vec::from_iter(mates.min_by_key(|it| (*it != anchor, !lists.contains_key(it), *it)))
        };
        for other in others {
            let people = [elders[&node].person, elders[&other].person];
            let merged = elders.values_mut().filter(|it| people.contains(&it.person));
            merged.for_each(|it| it.person = people[0].min(people[1]));
        }
    }
}

//! Which acts are valid, and so who is a member, whose machine each is, and who owns the mesh. It
//! depends on the set of acts, never on the order in which they arrived.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Admission, Elder,
    acts::{Act, Signed},
    elders,
};
use crate::{Identity, NodeId, id::Hash};

#[derive(Clone, Copy)]
struct Removal<'a> {
    signed: &'a Signed,
    node: NodeId,
    seen: &'a [Hash],
    /// Its author is being removed too, and nobody can tell which of the two is the honest one.
    is_disputed: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Trust {
    /// Nodes whose admission counts, with their steps from the founder.
    depths: BTreeMap<NodeId, u32>,
    removed: BTreeSet<NodeId>,
    /// Of every node that was ever let in by one with the right to. Their records are stored.
    people: BTreeMap<NodeId, NodeId>,
    owners: BTreeSet<NodeId>,
    /// Each with the node that made it.
    admissions: BTreeMap<NodeId, (NodeId, Admission)>,
    elders: BTreeMap<NodeId, Elder>,
}

impl Trust {
    pub fn weigh(identity: &Identity, me: NodeId, acts: &[Signed]) -> Self {
        let everyone = Self::given(identity, acts, |_| true);
        let given = |removals: &[Removal]| {
            let stands = |signed: &Signed| !everyone.is_void(signed, removals);
            let mut trust = Self::given(identity, acts, stands);
            trust.removed = removals.iter().map(|removal| removal.node).collect();
            trust.adopt_outsiders(&everyone);
            trust
        };
        let all = everyone.removals(acts);
        let standing = |assumed: &[Removal]| {
            let trust = given(assumed);
            let stands = |it: &Removal| {
                trust.may_remove(it.signed.by, it.node) && !everyone.is_void(it.signed, assumed)
            };
            Vec::from_iter(all.iter().copied().filter(|it| it.is_disputed || stands(it)))
        };
        // A removal can void another, so close in from both sides: those that surely stand only
        // grow, and those that may stand only shrink. A ring of removals stays in doubt, and then
        // they all stand.
        let mut sure = Vec::from_iter(all.iter().copied().filter(|it| it.is_disputed));
        let mut possible = standing(&sure);
        while let surer = standing(&possible)
            && surer.len() > sure.len()
        {
            (possible, sure) = (standing(&surer), surer);
        }
        for removal in &mut possible {
            removal.is_disputed |= sure.iter().all(|it| it.signed.id != removal.signed.id);
        }
        let mut trust = given(&possible);
        // A node that has joined trusts itself while its admission is on the way, and the elder
        // whose list that admission may rest on.
        for node in identity.elder.into_iter().chain([me]) {
            if !trust.is_known(node) {
                trust.people.insert(node, node);
                trust.depths.insert(node, u32::MAX);
            }
        }
        trust
    }

    /// The outcome if just these acts stand, and nobody is removed.
    fn given(identity: &Identity, acts: &[Signed], stands: impl Fn(&Signed) -> bool) -> Self {
        let is_anchor =
            |it: &Signed| Some(it.by) == identity.elder && matches!(it.act, Act::Inherit(_));
        let acts = Vec::from_iter(acts.iter().filter(|it| is_anchor(it) || stands(it)));
        let elders = identity.elder.map(|anchor| elders::read(anchor, acts.iter().copied()));
        let mut trust = Self { elders: elders.unwrap_or_default(), ..Self::default() };
        let first = trust.elders.values().map(|it| (it.node, it.person, it.depth));
        for (node, person, depth) in
            [(identity.founder, identity.founder, 0)].into_iter().chain(first)
        {
            trust.depths.insert(node, depth);
            trust.people.insert(node, person);
        }
        trust.owners = trust.people.values().copied().collect();

        // In rounds, so that the shortest chain of admissions is the one that counts.
        let mut waiting = acts;
        loop {
            let due = Vec::from_iter(waiting.extract_if(.., |signed| trust.may(signed)));
            if due.is_empty() {
                return trust;
            }
            due.into_iter().for_each(|signed| trust.apply(signed));
        }
    }

    fn may(&self, &Signed { by, ref act, .. }: &Signed) -> bool {
        match act {
            Act::Admit(Admission { bond: Some(_), .. }) => self.depths.contains_key(&by),
            Act::Admit(_) => self.depths.contains_key(&by) && self.is_owner(by),
            Act::Promote(node) => {
                [&by, node].iter().all(|it| self.depths.contains_key(it)) && self.is_owner(by)
            }
            Act::Remove { .. } | Act::Inherit(_) => false,
        }
    }

    fn apply(&mut self, &Signed { by, ref act, .. }: &Signed) {
        match act {
            Act::Admit(admission) if !self.depths.contains_key(&admission.node) => {
                let node = admission.node;
                self.depths.insert(node, self.depths[&by].saturating_add(1).min(u32::MAX - 1));
                self.people
                    .insert(node, if admission.bond.is_some() { self.person(by) } else { node });
                self.admissions.insert(node, (by, admission.clone()));
            }
            Act::Promote(node) => _ = self.owners.insert(self.person(*node)),
            _ => {}
        }
    }

    /// A node whose admission is void stays the machine of whom it was, so that what it has written
    /// still has an author.
    fn adopt_outsiders(&mut self, everyone: &Self) {
        for (&node, &person) in &everyone.people {
            let person = self.people.get(&person).copied().unwrap_or(person);
            self.people.entry(node).or_insert(person);
        }
        for (&node, admission) in &everyone.admissions {
            self.admissions.entry(node).or_insert_with(|| admission.clone());
        }
    }

    /// Those to which their authors have a right. Two nodes that remove each other both go, and one
    /// that leaves has left.
    fn removals<'a>(&self, acts: &'a [Signed]) -> Vec<Removal<'a>> {
        let mut all = Vec::new();
        for signed in acts {
            let removal = |node, seen| Removal { signed, node, seen, is_disputed: false };
            match &signed.act {
                Act::Remove { node, seen } => all.push(removal(*node, seen)),
                Act::Inherit(listed) if self.is_elder(signed.by) => all
                    .extend(listed.iter().filter(|it| it.removed).map(|it| removal(it.node, &[]))),
                _ => {}
            }
        }
        all.retain(|it| self.may_remove(it.signed.by, it.node));
        let pairs = BTreeSet::from_iter(all.iter().map(|it| (it.signed.by, it.node)));
        all.iter_mut().for_each(|it| it.is_disputed = pairs.contains(&(it.node, it.signed.by)));
        all
    }

    fn is_void(&self, signed: &Signed, removals: &[Removal]) -> bool {
        let concerning = removals.iter().filter(|it| signed.concerns(it.node));
        concerning.filter(|it| !it.seen.contains(&signed.id)).any(|it| self.binds(it, signed))
    }

    /// Whether a removal voids an act that its author had not seen. A node that is being removed can
    /// answer in kind and claim to have seen nothing, which must not undo the whole mesh.
    fn binds(&self, removal: &Removal, Signed { by, act, .. }: &Signed) -> bool {
        let (remover, removed) = (removal.signed.by, removal.node);
        let rank = |node| (self.depths.get(&node), node);
        match act {
            // A node has seen all its own acts, and may have been removed since.
            _ if remover == removed => false,
            _ if !removal.is_disputed => true,
            _ if *by != removed => false,
            Act::Remove { .. } => true,
            // Either may be the stolen one, so neither keeps a machine that the other has not seen.
            _ if self.is_same_person(remover, removed) => {
                !matches!(act, Act::Admit(Admission { bond: None, .. }))
            }
            _ => rank(remover) < rank(removed),
        }
    }

    fn may_remove(&self, by: NodeId, node: NodeId) -> bool {
        self.depths.contains_key(&by) && (self.is_owner(by) || self.is_same_person(by, node))
    }

    pub fn person(&self, node: NodeId) -> NodeId {
        self.people.get(&node).copied().unwrap_or(node)
    }

    pub fn is_same_person(&self, a: NodeId, b: NodeId) -> bool {
        a == b || self.person(a) == self.person(b)
    }

    pub fn is_owner(&self, node: NodeId) -> bool {
        self.owners.contains(&self.person(node))
    }

    pub fn is_elder(&self, node: NodeId) -> bool {
        self.elders.contains_key(&node)
    }

    pub fn is_known(&self, node: NodeId) -> bool {
        self.people.contains_key(&node)
    }

    /// Known, and put out or never validly let in.
    pub fn is_removed(&self, node: NodeId) -> bool {
        self.is_known(node) && (self.removed.contains(&node) || !self.depths.contains_key(&node))
    }

    /// Every known node, with its depth if its admission counts.
    pub fn known(&self) -> impl Iterator<Item = (NodeId, Option<u32>)> {
        let depth = |node| self.depths.get(node).copied().filter(|&depth| depth != u32::MAX);
        self.people.keys().map(move |node| (*node, depth(node)))
    }

    /// With the node that made it.
    pub(super) fn admission(&self, node: NodeId) -> Option<&(NodeId, Admission)> {
        self.admissions.get(&node)
    }

    pub(super) fn elder(&self, node: NodeId) -> Option<&Elder> {
        self.elders.get(&node)
    }

    /// Whether some node is of another person, or of one under another name, than it was.
    pub fn regroups(&self, earlier: &Self) -> bool {
        let nodes = self.people.keys().chain(earlier.people.keys());
        nodes.into_iter().any(|&node| self.person(node) != earlier.person(node))
    }

    /// Whether an entry that was valid may be so no longer. That takes a void admission or removal.
    pub fn withdraws(&self, earlier: &Self) -> bool {
        earlier.people.iter().any(|(&node, &person)| {
            !self.is_same_person(node, person)
                || earlier.is_owner(node) && !self.is_owner(node)
                || earlier.is_removed(node) && !self.is_removed(node)
        })
    }
}

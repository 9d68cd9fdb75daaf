//! The nodes of the mesh.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tabmesh_protocol::Name;

use super::Trust;
use crate::{
    NodeId, Result, Store, codec,
    documents::{self, Document},
    id::PublicKey,
};

/// How to reach a node. The network layer gives these strings their meaning.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cbor(map)]
pub struct Contact {
    #[n(0)]
    pub addresses: Vec<String>,
    #[n(1)]
    pub relays: Vec<String>,
    #[n(2)]
    pub serves: Vec<String>,
}

/// How long a node goes on calling its claims confirmed while the arbiter is out of its reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub current: Duration,
    /// Of all that it has had. A member that is behind may believe any of them.
    pub shortest: Duration,
}

impl Lease {
    /// That of a node which has announced none.
    pub const DEFAULT: Self = {
        let length = Duration::from_secs(15 * 60);
        Self { current: length, shortest: length }
    };

    /// All that the setting can hold. A peer could announce any length.
    const LONGEST: Duration = Duration::from_secs(u16::MAX as u64);

    pub fn changed_to(self, current: Duration) -> Self {
        let current = current.min(Self::LONGEST);
        Self { current, shortest: self.shortest.min(current) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub id: NodeId,
    /// Unique in the mesh: of two that chose one name, the junior gets part of its id added.
    pub name: String,
    /// The name that it asked for.
    pub chosen: Name,
    pub contact: Contact,
    /// The same for all the machines of one person.
    pub person: NodeId,
    pub is_owner: bool,
    /// Steps from the founder in the chain of admissions; `None` without a valid admission.
    pub depth: Option<u32>,
    pub removed: bool,
    pub lease: Lease,
    /// Only the node's own word gives it.
    pub(crate) key: Option<PublicKey>,
}

impl Member {
    /// The fields of its document.
    pub(crate) const NAME: &str = "name";
    pub(crate) const LEASE: &str = "lease";
    pub(crate) const KEY: &str = "key";

    /// The least is the most senior: the nearest to the founder, then the least id.
    pub fn seniority(&self) -> (u32, NodeId) {
        (self.depth.unwrap_or(u32::MAX), self.id)
    }

    /// Whether mail can be sealed for it yet.
    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Members(BTreeMap<NodeId, Member>);

impl Members {
    pub(crate) fn read(store: &Store, trust: &Trust) -> Result<Self> {
        let mut documents = documents::all_fields(store, "member")?;
        let sql = "SELECT node, contact FROM contacts";
        let rows = store.rows(sql, [], |row| <(NodeId, Vec<u8>)>::try_from(row))?;
        let contacts = BTreeMap::from_iter(rows);
        let mut ranked = Vec::new();
        for (id, depth) in trust.known() {
            let fields = documents.remove(&(Document::Member(id), id)).unwrap_or_default();
            let admitted = trust.admission(id).map(|(_, it)| (&it.name, &it.contact));
            let first = admitted.or(trust.elder(id).map(|it| (&it.name, &it.contact)));
            let chosen = fields.get(Member::NAME).or(first.map(|(name, _)| name.clone()));
            let chosen = chosen.unwrap_or_else(|| Name::lossy(&format!("{id:.8}")));
            let contact = contacts.get(&id).and_then(|contact| codec::decode(contact));
            // A journal that has forked gives several.
            let leases = fields.all::<Lease>(Member::LEASE).into_iter().rev();
            let member = Member {
                id,
                name: chosen.to_string(),
                contact: contact.or(first.map(|(_, it)| it.clone())).unwrap_or_default(),
                person: trust.person(id),
                is_owner: trust.is_owner(id),
                depth,
                removed: trust.is_removed(id),
                lease: leases.fold(Lease::DEFAULT, |earlier, later| {
                    earlier.changed_to(later.shortest).changed_to(later.current)
                }),
                key: fields.get(Member::KEY),
                chosen,
            };
            // A node does not take another's name by renaming itself.
            let is_renamed = first.is_some_and(|(name, _)| *name != member.chosen);
            ranked
                .push(((member.removed, !member.is_owner, is_renamed, member.seniority()), member));
        }
        ranked.sort_by_key(|(rank, _)| *rank);

        let (mut members, mut names) = (BTreeMap::new(), BTreeSet::new());
        for (_, mut member) in ranked {
            while !names.insert(member.name.clone()) {
                member.name = format!("{}-{:.4}", member.name, member.id);
            }
            members.insert(member.id, member);
        }
        Ok(Self(members))
    }

    /// A member, or one that has been removed.
    pub fn get(&self, id: NodeId) -> Option<&Member> {
        self.0.get(&id)
    }

    pub fn contains(&self, id: NodeId) -> bool {
        self.get(id).is_some_and(|member| !member.removed)
    }

    /// Removed members too.
    pub fn ever(&self) -> impl Iterator<Item = &Member> {
        self.0.values()
    }

    pub fn current(&self) -> impl Iterator<Item = &Member> {
        self.ever().filter(|member| !member.removed)
    }

    pub fn name(&self, id: NodeId) -> String {
        self.get(id).map_or_else(|| format!("{id:.8}"), |member| member.name.clone())
    }

    /// A person's present machines, the most senior first.
    pub fn machines(&self, person: NodeId) -> Vec<&Member> {
        let mut machines = Vec::from_iter(self.current().filter(|it| it.person == person));
        machines.sort_by_key(|member| member.seniority());
        machines
    }
}

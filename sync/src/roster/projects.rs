//! What each repository is called.

use std::collections::{BTreeMap, BTreeSet};

use tabmesh_protocol::Name;

use super::Trust;
use crate::{
    NodeId, Result, Store,
    documents::{self, Document},
};

/// A repository, known by its root commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    pub root: String,
    /// It means no other project on this node.
    pub name: Name,
}

impl Project {
    /// The one field of its document.
    pub const NAME: &str = "name";
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Projects(BTreeMap<String, Name>);

impl Projects {
    /// This person's names come first, so that nobody else can change what one means. Of two
    /// projects with one name, the later gets the start of its root commit as well.
    pub(crate) fn read(store: &Store, me: NodeId, trust: &Trust) -> Result<Self> {
        let mut named = Vec::new();
        for ((document, person), fields) in documents::all_fields(store, "project")? {
            if let (Document::Project(root), Some(name)) =
                (document, fields.get::<Name>(Project::NAME))
            {
                let is_anothers = !trust.is_same_person(me, person);
                named.push((is_anothers, fields.clock(Project::NAME), root, name));
            }
        }
        named.sort();
        let (mut projects, mut taken) = (BTreeMap::new(), BTreeSet::new());
        for (.., root, name) in named {
            if projects.contains_key(&root) {
                continue;
            }
            let longer = [format!("{name:.56}-{root:.6}"), root.clone()].map(|it| Name::lossy(&it));
            let free = [name].into_iter().chain(longer).find(|it| taken.insert(it.clone()));
            projects.extend(free.map(|name| (root, name)));
        }
        Ok(Self(projects))
    }

    /// One whose name has yet to come goes by the start of its root commit.
    pub fn get(&self, root: &str) -> Project {
        let name = self.0.get(root).cloned().unwrap_or_else(|| Name::lossy(&format!("{root:.12}")));
        Project { root: root.into(), name }
    }

    pub fn all(&self) -> impl Iterator<Item = Project> {
        self.0.keys().map(|root| self.get(root))
    }
}

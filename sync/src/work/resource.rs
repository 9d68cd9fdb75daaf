//! What a claim is on.

use std::{fmt, path::Component};

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Name, TaskId, request::Checkout};

/// A kind and its parts, each followed by `/`. So two resources overlap exactly when one
/// starts with the other, which an index can answer.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Resource(pub(crate) String);

impl Resource {
    pub fn name(name: &Name) -> Self {
        Self(format!("name/{name}/"))
    }

    pub fn task(id: TaskId) -> Self {
        Self(format!("task/{id}/"))
    }

    /// `None` unless the place is a plain path inside a repository.
    pub fn path(place: &Checkout) -> Option<Self> {
        let root = &place.root_commit;
        let mut text = format!("path/{}/", root.to_ascii_lowercase());
        for part in place.folder.components().filter(|&part| part != Component::CurDir) {
            let Component::Normal(part) = part else { return None };
            text.extend([part.to_str()?, "/"]);
        }
        let is_commit = !root.is_empty() && root.chars().all(|c| c.is_ascii_hexdigit());
        is_commit.then_some(Self(text))
    }

    pub fn as_task(&self) -> Option<TaskId> {
        self.0.strip_prefix("task/")?.strip_suffix('/')?.parse().ok()
    }

    /// For a path, the root commit of its repository.
    pub fn repository(&self) -> Option<&str> {
        self.0.strip_prefix("path/")?.split('/').next()
    }

    pub fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// The text of each resource that this one lies under.
    pub(super) fn ancestors(&self) -> impl Iterator<Item = &str> {
        let prefixes = self.0.match_indices('/').skip(1).map(|(at, _)| &self.0[..=at]);
        prefixes.filter(|prefix| prefix.len() < self.0.len())
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.trim_end_matches('/').split_once('/') {
            Some(("path", rest)) => f.write_str(rest.split_once('/').map_or(".", |(_, path)| path)),
            Some(("name", name)) => f.write_str(name),
            Some((kind, rest)) => write!(f, "{kind} {rest}"),
            None => f.write_str(&self.0),
        }
    }
}

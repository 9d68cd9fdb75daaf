//! Who may come in, and who may control this node's tabs. It is never replicated.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::request::Login;
use tabmesh_sync::{self as sync, Local, NodeId, Store};

use crate::hub::io::Now;

const STORED: Local<Access> = Local::new("access");

#[derive(Default, Serialize, Deserialize)]
pub struct Access {
    /// The node has invited or joined, and so has reason to listen.
    pub networked: bool,
    pub tickets: Vec<Issued>,
    /// `allow` and `disallow`, which overrule a shared person.
    pub grants: BTreeMap<NodeId, bool>,
    /// The record of what was withdrawn has been lost, so a shared person grants nothing.
    #[serde(default)]
    pub needs_allow: bool,
    /// The machines that `add` has logged in to.
    #[serde(default)]
    pub remotes: BTreeMap<NodeId, Remote>,
}

#[derive(Serialize, Deserialize)]
pub struct Remote {
    pub login: Login,
    /// The secret of the ticket with which it joins. Until it has, the login lasts as long as that.
    pub ticket: Option<[u8; 16]>,
}

#[derive(Serialize, Deserialize)]
pub struct Issued {
    pub secret: [u8; 16],
    pub mine: bool,
    /// Whoever joins with it is accepted.
    #[serde(default)]
    pub accept: bool,
    /// Wall time.
    pub expires: u64,
    pub state: Use,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Use {
    Unused,
    /// Our answer may have been lost, so this one node may present it again.
    Presented(NodeId),
    Spent,
}

impl Access {
    pub fn load(store: &Store) -> sync::Result<Self> {
        STORED.get_or_default(store)
    }

    pub fn save(&self, store: &Store) -> sync::Result<()> {
        STORED.set(store, self)
    }
}

impl Issued {
    pub fn is_open(&self, now: Now) -> bool {
        self.state != Use::Spent && now.wall < self.expires
    }
}

/// A backup's tickets and grants may have been used or withdrawn since it was made.
pub fn void_access(store: &Store, denied: &[NodeId], needs_allow: bool) -> sync::Result<()> {
    let mut access = Access { tickets: Vec::new(), needs_allow, ..Access::load(store)? };
    access.grants.retain(|_, allowed| !*allowed);
    access.grants.extend(denied.iter().map(|&node| (node, false)));
    access.save(store)
}

pub fn restore_logins(store: &Store, logins: Vec<(NodeId, Login)>) -> sync::Result<()> {
    let remotes = logins.into_iter().map(|(node, login)| (node, Remote { login, ticket: None }));
    let mut access = Access::load(store)?;
    access.remotes.extend(remotes);
    access.save(store)
}

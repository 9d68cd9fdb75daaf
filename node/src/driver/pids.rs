//! Which process is at the root of each tab, and which is the plugin host, so that a client's pid
//! tells whose it is.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex},
};

use tabmesh_protocol::TabId;
use tabmesh_terminal::platform;
use tokio::process::{Child, Command};

use crate::{
    hub::{HostId, Origin},
    mutex::lock,
};

#[derive(Clone, Default)]
pub struct Pids(Arc<Mutex<HashMap<u32, Origin>>>);

impl Pids {
    /// The pid of a tab's keeper, or of the external agent that has none.
    pub fn set(&self, tab: TabId, pid: Option<u32>) {
        let (mut pids, origin) = (lock(&self.0), Origin::Local(Some(tab)));
        pids.retain(|_, kept| *kept != origin);
        pids.extend(pid.map(|pid| (pid, origin)));
    }

    /// The lock is held meanwhile, so the host is known from its first request.
    pub fn spawn_host(&self, id: HostId, command: &mut Command) -> io::Result<Child> {
        let mut pids = lock(&self.0);
        let child = command.spawn()?;
        pids.extend(child.id().map(|pid| (pid, Origin::Host(id))));
        Ok(child)
    }

    pub fn forget_host(&self) {
        lock(&self.0).retain(|_, origin| !matches!(origin, Origin::Host(_)));
    }

    /// By the nearest ancestor of a process that is known.
    pub fn origin_of(&self, pid: u32) -> Origin {
        let pids = lock(&self.0);
        let ancestors = std::iter::successors(Some(pid), |&pid| {
            platform::parent(pid).filter(|&parent| parent > 1)
        });
        let nearest = ancestors
            .take(if pids.is_empty() { 0 } else { 256 })
            .find_map(|ancestor| Some((ancestor, *pids.get(&ancestor)?)));
        match nearest {
            Some((host, Origin::Host(_))) if host != pid => Origin::Plugin,
            Some((_, origin)) => origin,
            None => Origin::Local(None),
        }
    }
}

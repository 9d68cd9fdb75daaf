//! Claims, for a process that has opened the store to read it because it cannot reach the node.

use tabmesh_protocol::{
    Envelope, Error, TabId,
    reply::Claim,
    request::{Process, Resources},
};
use tabmesh_sync::{self as sync, Store};

use super::{
    auth,
    config::Config,
    context::Context,
    error,
    io::{ClientId, Now, Origin},
    parts::Parts,
};

pub struct StoredClaims {
    cx: Context,
    parts: Parts,
}

impl StoredClaims {
    pub fn open(store: Store) -> sync::Result<Self> {
        let cx = Context::open(store, Config::default(), Now::default())?;
        Ok(Self { parts: Parts::load(&cx)?, cx })
    }

    /// The agents that run outside any tab, and so are known only by their process.
    pub fn external_agents(&self) -> Vec<(TabId, String, Process)> {
        Vec::from_iter(self.parts.tabs.all().filter_map(|tab| {
            let process = tab.record.without_terminal()?.process;
            Some((
                tab.id,
                self.cx.replica.agents().get(tab.record.agent)?.short_label().into(),
                process,
            ))
        }))
    }

    /// What the node would answer to `claims`, from the caller that `envelope` names.
    pub fn list(
        &self,
        envelope: &Envelope,
        resources: &Resources,
    ) -> sync::Result<Result<Vec<Claim>, Error>> {
        let (cx, Parts { peers, claims, tabs, membership, .. }) = (&self.cx, &self.parts);
        let caller = auth::admit(cx, membership, tabs, ClientId(0), Origin::Local(None), envelope);
        error::split(caller.and_then(|caller| claims.list(cx, peers, &caller.party, resources)))
    }
}

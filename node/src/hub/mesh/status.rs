//! `status`.

use tabmesh_protocol::reply::{Peer, Status};

use crate::hub::{Hub, Response, Result, requests::Outcome};

impl Hub {
    /// Each peer's path and round-trip time are left for the driver that knows them.
    pub(super) fn report_status(&self) -> Result<Outcome> {
        let (me, members) = (self.replica.me(), self.replica.members());
        let mut peers = Vec::new();
        for (id, _) in self.contacts() {
            peers.push(Peer {
                name: members.name(id),
                id: id.to_string(),
                online: self.mesh.is_linked(id),
                mine: members.share_an_operator(me, id),
                allowed: self.may_control(id),
                path: None,
                rtt_ms: None,
                clock_skew_ms: self.mesh.links.get(&id).and_then(|link| link.clock_skew_ms),
                backlog: self.backlog(id, |_| true)?,
                version: self.seen(id)?.version,
            });
        }
        peers.sort_by(|a, b| a.name.cmp(&b.name));
        let contact = self.mesh.listening.iter().flatten();
        Ok(Outcome::Done(Response::Status(Status {
            node: members.name(me),
            id: me.to_string(),
            pid: self.config.pid,
            version: env!("CARGO_PKG_VERSION").into(),
            addresses: contact.flat_map(|contact| contact.addresses.clone()).collect(),
            peers,
            behind: self.mesh.exchange.missing(&self.replica, |_| true),
            cursor: self.last_event()?,
            warnings: self.warnings(),
        })))
    }

    fn warnings(&self) -> Vec<String> {
        let (me, members) = (self.replica.me(), self.replica.members());
        let outage = self.outage.as_ref().map(|outage| outage.refusal());
        let errors = outage.into_iter().chain(self.mesh.listening.clone().and_then(Result::err));
        let mut warnings: Vec<_> =
            errors.map(|error| format!("{}; {}", error.message, error.hint)).collect();
        if self.is_removed() {
            let text = "this node is no longer a member of its mesh; `tabmesh leave` makes it a \
                        mesh of its own";
            warnings.push(text.into());
        }
        if let Some(name) = self.config.name.as_ref().filter(|name| self.is_taken(name, me)) {
            warnings.push(format!(
                "another node is named {name}; choose a free name with `tabmesh up --name NAME`"
            ));
        }
        let disowning =
            self.mesh.disowning.iter().filter(|&&peer| self.is_peer(peer) && !self.is_removed());
        warnings.extend(disowning.map(|&peer| {
            let name = members.name(peer);
            format!(
                "{name} does not count this node as a member, and takes no mail from it; \
                 unless this node has only just joined, it was removed, \
                 and `tabmesh leave --force` makes it a mesh of its own"
            )
        }));
        warnings.extend(self.mesh.twins.iter().map(|&peer| self.twin_warning(peer)));
        warnings.extend(self.mesh.incompatible.iter().map(|&peer| {
            format!(
                "{} shares no wire version with this node; upgrade the older of the two",
                members.name(peer)
            )
        }));
        warnings.extend(self.tabs.all().filter(|tab| tab.record.displaced).map(|tab| {
            let (name, here) = (&tab.record.name, members.name(me));
            format!(
                "{name} was taken over, and its old tab is still open here; \
                 `tabmesh stop {name}@{here}` ends it"
            )
        }));
        warnings
    }
}

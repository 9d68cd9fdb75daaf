//! `status`.

use tabmesh_protocol::reply::{Action, Peer, Status};

use super::{Membership, Wait, profile};
use crate::hub::{
    context::Context, error::Result, io::Response, offers::Offers, outcome::Outcome, peers::Peers,
    tabs::Tabs,
};

impl Membership {
    /// Each peer's path and round-trip time are left for the driver that knows them.
    pub fn status(&self, cx: &Context, peers: &Peers, tabs: &Tabs) -> Result<Outcome<Wait>> {
        let mut listed = Vec::new();
        for id in peers.ids(cx) {
            let mut offers = Offers::default();
            if cx.offered_to.is_some() {
                offers.add(Action::Start, peers.must_control(cx, id))?;
            }
            listed.push(Peer {
                name: cx.names().node(id),
                id: id.to_string(),
                online: peers.is_linked(id),
                mine: cx.replica.roster().is_own(id),
                allowed: self.may_control(cx, id),
                path: None,
                rtt_ms: None,
                clock_skew_ms: peers.clock_skew_ms(id),
                backlog: peers.backlog(cx, id, |_| true)?,
                version: peers.version(cx, id)?,
                actions: offers.0,
            });
        }
        listed.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Outcome::Done(Response::Status(Status {
            node: cx.names().here(),
            id: cx.me().to_string(),
            pid: cx.config.pid,
            version: env!("CARGO_PKG_VERSION").into(),
            addresses: cx.listening.iter().flatten().flat_map(|it| it.addresses.clone()).collect(),
            peers: listed,
            behind: peers.missing(cx, |_| true),
            cursor: cx.store().events().last()?,
            warnings: [warnings(cx)?, peers.warnings(cx), tabs.warnings(cx)].concat(),
        })))
    }
}

fn warnings(cx: &Context) -> Result<Vec<String>> {
    let errors = cx.outage.clone().into_iter().chain(cx.listening.clone().and_then(Result::err));
    let mut warnings = Vec::from_iter(errors.map(|it| format!("{}; {}", it.message, it.hint)));
    if !cx.names().is_member() {
        let text = "this node is no longer a member of its mesh; `tabmesh leave` makes it a \
                    mesh of its own";
        warnings.push(text.into());
    }
    if let Some(name) = cx.config.name.as_ref().filter(|it| profile::is_taken(cx, it, cx.me())) {
        warnings.push(format!(
            "another node is named {name}; choose a free name with `tabmesh up --name NAME`"
        ));
    }
    for (node, count) in cx.replica.unreadable()? {
        warnings.push(format!(
            "{count} entries from {} cannot be read by this version, and are kept; \
            upgrade tabmesh here, and they are read again",
            cx.names().node(node)
        ));
    }
    Ok(warnings)
}

//! Works out who has made a request, and refuses one that does not allow them.

use tabmesh_protocol::{
    Client, Code, Envelope, Request, TabId,
    request::{Role, Sessions},
};
use tabmesh_sync::{NodeId, mail::Party};

use super::{
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    idempotency::Key,
    io::{ClientId, Origin},
    membership::Membership,
    peers,
    tabs::{Tab, Tabs},
};

pub fn admit(
    cx: &Context,
    membership: &Membership,
    tabs: &Tabs,
    client: ClientId,
    origin: Origin,
    envelope: &Envelope,
) -> Result<Caller> {
    let caller = match origin {
        Origin::Local(ancestor) => local(cx, tabs, client, ancestor, envelope)?,
        Origin::Peer(peer) => remote(cx, membership, client, peer, envelope)?,
        Origin::Host(id) => plugin(Caller::plugin(client, cx.me(), Some(id)), envelope)?,
        Origin::Plugin => plugin(Caller::plugin(client, cx.me(), None), envelope)?,
    };
    let access = envelope.request.access();
    if !access.allows(Role::Agent) {
        caller.must_be_a_person(access.action())?;
    }
    let key = Key::of(&caller.party, cx.scope.as_deref(), envelope);
    Ok(Caller { key, if_match: envelope.conditions.if_match.clone(), ..caller })
}

fn local(
    cx: &Context,
    tabs: &Tabs,
    client: ClientId,
    ancestor: Option<TabId>,
    envelope: &Envelope,
) -> Result<Caller> {
    let (names, request) = (cx.names(), &envelope.request);
    // The variable covers processes that have left their parents, as daemons do.
    let named = envelope.tab.as_ref().and_then(|tab| tab.parse::<TabId>().ok());
    let driven = envelope.tab.as_ref().and_then(|tab| tab.strip_prefix(Client::DRIVEN_MARK));
    let tab = [ancestor, named].into_iter().flatten().find_map(|tab| tabs.get(tab));
    let tab = tab.or_else(|| tabs.of(names.lookup_agent(driven?)?.id));
    let is_arriving = matches!(request, Request::Sessions(Sessions::Arrive(_)));
    // A harness that resumes a conversation has the mark of the one that it follows.
    let owners = match tab.is_none() && driven.is_none() && !is_arriving {
        true => tabs.owners_of_job(cx, &envelope.environment)?,
        false => None,
    };
    let tab = tab.or_else(|| sole_owner(cx, owners.as_ref()?, envelope));
    let is_automated = driven.is_some()
        || owners.is_some()
        || ancestor.is_some_and(|id| tabs.is_unbound_harness(id));

    let speaks_as_agent = !matches!(
        request,
        Request::Mesh(_) | Request::Persons(_) | Request::Panes(_) | Request::Tabs(_)
    );
    if is_automated && tab.is_none() && speaks_as_agent && !is_arriving {
        let message = "this comes from a harness that is none of this node's running agents";
        let hint = "an agent cannot act as the operator; `tabmesh setup` one more agent for it";
        return refuse(Code::Denied, message, hint);
    }
    if let Some(tab) = tab.filter(|tab| tab.record.displaced && speaks_as_agent) {
        let name = &tab.record.name;
        let message = format!("{name} has been taken over, so this tab no longer speaks for it");
        let hint = "finish up here; `tabmesh agents` shows where it runs now";
        return refuse(Code::Conflict, message, hint);
    }

    let party = tab.map_or(Party::Operator(cx.me()), |tab| Party::Agent(tab.record.agent));
    let is_agent = is_automated || tab.is_some_and(|tab| tab.runs_an_agent());
    let caller = Caller::new(client, party, is_agent);
    match &envelope.acting_as {
        Some(name) => act_as(cx, tabs, caller, name),
        None => Ok(caller),
    }
}

/// Of several harnesses that mark their jobs alike, only `as` can say which one is meant.
fn sole_owner<'a>(
    cx: &Context,
    owners: &[Option<&'a Tab>],
    envelope: &Envelope,
) -> Option<&'a Tab> {
    if let [owner] = owners {
        return *owner;
    }
    let named = cx.names().lookup_agent(envelope.acting_as.as_ref()?)?.id;
    owners.iter().flatten().copied().find(|tab| tab.record.agent == named)
}

fn act_as(cx: &Context, tabs: &Tabs, caller: Caller, name: &str) -> Result<Caller> {
    // Another project may have come to use the name since the caller was told it.
    let own = caller.agent().and_then(|own| cx.replica.agents().get(own));
    let agent = own
        .filter(|it| it.short_label() == name)
        .map_or_else(|| cx.names().find_agent(name), Ok)?;
    if !caller.agent().is_some_and(|own| own == agent.id || tabs.share_a_process(own, agent.id)) {
        caller.must_be_a_person("act as another")?;
    }
    if agent.host != cx.me() {
        let host = cx.names().node(agent.host);
        let message = format!("{} is an agent of {host}, not of this node", agent.label);
        return refuse(Code::Denied, message, format!("use `--as` on {host}"));
    }
    Ok(Caller { party: Party::Agent(agent.id), ..caller })
}

/// Whatever tab it names, it is none.
fn plugin(caller: Caller, envelope: &Envelope) -> Result<Caller> {
    if envelope.acting_as.is_some() {
        caller.must_be_a_person("act as an agent")?;
    }
    Ok(caller)
}

fn remote(
    cx: &Context,
    membership: &Membership,
    client: ClientId,
    peer: NodeId,
    envelope: &Envelope,
) -> Result<Caller> {
    let (access, here, there) =
        (envelope.request.access(), cx.names().here(), cx.names().node(peer));
    let caller = |is_agent| {
        Ok(Caller { via: Some(peer), ..Caller::new(client, Party::Operator(peer), is_agent) })
    };
    if access.allows(Role::Member) && cx.replica.members().contains(peer) {
        return caller(true);
    }
    if !access.allows(Role::Controller) {
        let message = format!("{here} takes that request only from its own machine");
        return refuse(Code::Denied, message, format!("make it on {here}"));
    }
    if !membership.may_control(cx, peer) {
        return Err(peers::not_allowed(&here, &there).into());
    }
    caller(envelope.tab.is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tabmesh_protocol::request::Run;

    use super::*;
    use crate::hub::testing::*;

    #[test]
    fn a_request_is_refused_to_each_role_that_it_does_not_name() {
        let mut cx = context();
        let (member, controller) = (add_member(&mut cx, "box"), add_member(&mut cx, "laptop"));
        let (mut membership, mut tabs) = (Membership::load(&cx).unwrap(), Tabs::load(&cx).unwrap());
        membership.grant(&mut cx, "laptop", true).unwrap();
        let (tab, _) =
            start_agent(&mut cx, &mut tabs, &Run { harness: Some("claude".into()), ..run("ann") });
        let origins = [
            Origin::Local(None),
            Origin::Local(Some(tab)),
            Origin::Peer(controller),
            Origin::Peer(member),
            Origin::Plugin,
        ];
        for (request, allowed) in [
            (json!({ "op": "invite" }), [true, false, false, false, false]),
            (json!({ "op": "inbox" }), [true, true, false, false, true]),
            (json!({ "op": "screen", "name": "ann" }), [true, true, true, false, true]),
            (json!({ "op": "blobs" }), [true, true, true, true, true]),
        ] {
            let envelope = Envelope::new(call::<Request>(request));
            let admits = |origin| admit(&cx, &membership, &tabs, ClientId(1), origin, &envelope);
            assert_eq!(origins.map(|origin| admits(origin).is_ok()), allowed, "{envelope:?}");
        }
    }
}

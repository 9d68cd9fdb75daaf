//! Which channels there are, what each is called here, and who is in it.

use std::collections::BTreeSet;

use tabmesh_protocol::{Code, Listing, Name};
use tabmesh_sync::{
    self as sync, Document, Fields, NodeId,
    mail::{ChannelId, Party},
};

use super::{
    context::Context,
    directory::{self, COMMONS},
    error::{Result, refuse},
};

/// Followed by a party, in JSON.
const MEMBER: &str = "member/";

pub fn is_commons(id: &ChannelId) -> bool {
    id.name.as_str() == COMMONS && id.maker.is_none()
}

/// The public ones, and the private ones that this person reads or once read.
pub fn all(cx: &Context) -> sync::Result<Vec<ChannelId>> {
    let mut all = vec![ChannelId::public(Name::lossy(COMMONS))];
    for (document, _) in cx.replica.documents("channel")? {
        if let Document::Channel(id) = document
            && id.name.as_str() != COMMONS
            && is_visible(cx, &id)?
        {
            all.push(id);
        }
    }
    Ok(all)
}

/// Notes which names several channels have, so that each of those is called by its full one.
pub fn note_namesakes(cx: &mut Context) -> sync::Result<()> {
    let mut seen = BTreeSet::new();
    let names = all(cx)?.into_iter().map(|id| id.name);
    cx.shared_channel_names = names.filter(|name| !seen.insert(name.clone())).collect();
    Ok(())
}

pub fn named(cx: &Context, address: &str) -> Result<Vec<ChannelId>> {
    let address = directory::tidy(address)?;
    let address = address.trim_start_matches('#');
    let name: Name = address.split('@').next().unwrap_or(address).parse()?;
    let mut found = match name.as_str() {
        COMMONS => vec![ChannelId::public(name.clone())],
        _ => all(cx)?,
    };
    found.retain(|id| {
        id.name == name && (!address.contains('@') || cx.names().full_name(id) == address)
    });
    Ok(found)
}

/// A name that two channels have is refused, so that nothing is posted to the wrong readers.
pub fn find(cx: &Context, address: &str) -> Result<ChannelId> {
    let mut found = named(cx, address)?;
    let shown = directory::tidy(address)?.trim_start_matches('#').to_owned();
    if found.len() > 1 {
        let labels =
            Vec::from_iter(found.iter().map(|id| format!("`#{}`", cx.names().full_name(id))));
        let message = format!("several channels are named {shown}");
        return refuse(Code::Ambiguous, message, format!("name one: {}", labels.join(" or ")));
    }
    let Some(id) = found.pop() else {
        let labels = all(cx)?.into_iter().map(|id| cx.names().label(&Party::Channel(id))).collect();
        return Err(directory::unknown_among("channel", &shown, labels, Listing::Channels).into());
    };
    Ok(id)
}

/// Whether the person of `node` may read what is posted now.
pub fn is_reader(cx: &Context, id: &ChannelId, node: NodeId) -> sync::Result<bool> {
    let readers = cx.replica.readers(&Party::Channel(id.clone()))?;
    Ok(readers.is_none_or(|readers| readers.contains(&cx.replica.roster().person(node))))
}

/// Those who have joined it. Each person says so for themselves and their agents.
pub fn members(cx: &Context, id: &ChannelId) -> sync::Result<Vec<Party>> {
    let mut members = Vec::new();
    for person in BTreeSet::from_iter(cx.replica.members().ever().map(|member| member.person)) {
        if is_reader(cx, id, person)? {
            let said = said(&cx.replica.fields_of(&Document::Joined(id.clone()), person)?);
            let is_theirs = |party: &Party| cx.replica.roster().speaks_for(person, party);
            members.extend(said.into_iter().filter(|it| it.1 && is_theirs(&it.0)).map(|it| it.0));
        }
    }
    Ok(members)
}

/// For this person or one of their agents. A person is in each private channel that they read,
/// until they leave it.
pub fn is_in(cx: &Context, party: &Party, id: &ChannelId) -> sync::Result<bool> {
    if is_commons(id) {
        return Ok(true);
    }
    let own = said_of(cx, party, id)?;
    let by_default = own.is_empty() && id.maker.is_some() && matches!(party, Party::Operator(_));
    Ok(by_default || own.iter().any(|&(_, is_in)| is_in))
}

pub fn set_member(
    cx: &mut Context,
    party: &Party,
    id: &ChannelId,
    is_in: bool,
) -> sync::Result<()> {
    let aliases = said_of(cx, party, id)?.into_iter().map(|(alias, _)| alias);
    for member in BTreeSet::from_iter(aliases.chain([party.clone()])) {
        let field = format!("{MEMBER}{}", serde_json::json!(member));
        cx.replica.set(&Document::Joined(id.clone()), &field, &is_in)?;
    }
    Ok(())
}

fn said(fields: &Fields) -> Vec<(Party, bool)> {
    let read = |(field, party)| Some((serde_json::from_str(party).ok()?, fields.get(field)?));
    fields.under(MEMBER).filter_map(read).collect()
}

fn said_of(cx: &Context, party: &Party, id: &ChannelId) -> sync::Result<Vec<(Party, bool)>> {
    let mut said = said(&cx.replica.fields(&Document::Joined(id.clone()))?);
    said.retain(|(member, _)| cx.names().is_same(party, member));
    Ok(said)
}

fn is_visible(cx: &Context, id: &ChannelId) -> sync::Result<bool> {
    let Some(maker) = id.maker else { return Ok(true) };
    let fields = cx.replica.fields(&Document::Channel(id.clone()))?;
    let listed = fields.under(ChannelId::READER).filter_map(|(_, node)| node.parse().ok());
    Ok(listed.chain([maker]).any(|node| cx.replica.roster().is_own(node)))
}

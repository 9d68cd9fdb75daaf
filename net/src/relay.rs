//! Which relays this node uses: those that members serve, and an outside one if the user asked.

pub(crate) mod address;
pub(crate) mod client;
pub(crate) mod pass;
pub(crate) mod proxy;
pub(crate) mod server;

use iroh::{RelayMode, RelayUrl};

use crate::config::Scope;
use crate::contact::{MAX_ENTRY, MAX_RELAYS};
use crate::net::Shared;
use crate::{Contact, Error};

/// Ends the URL of a member's relay in a contact. A joiner has no roster to tell it from a third
/// party's.
const MEMBER_MARK: &str = "#member";

/// The relays that this node's own settings give it.
#[derive(Debug)]
pub(crate) struct Relays {
    pub outside: Vec<RelayUrl>,
    /// Where this node reaches the relay that it serves. Its public URL may not work from inside.
    pub local: Option<RelayUrl>,
}

/// Reads the user's choice of an outside relay.
pub(crate) fn outside(choice: Option<&str>) -> Result<Vec<RelayUrl>, Error> {
    match choice.map(str::trim) {
        None => Ok(Vec::new()),
        Some(n0) if n0.eq_ignore_ascii_case("n0") => Ok(RelayMode::Default.relay_map().urls()),
        Some(url) => Ok(vec![parse(url).ok_or_else(|| Error::BadRelay(url.to_owned()))?]),
    }
}

pub(crate) fn mark(url: &RelayUrl) -> String {
    format!("{url}{MEMBER_MARK}")
}

fn parse(text: &str) -> Option<RelayUrl> {
    let url: RelayUrl = text.parse().ok()?;
    (matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_ENTRY).then_some(url)
}

fn in_scope(scope: Scope, text: &str) -> Option<RelayUrl> {
    parse(text).filter(|url| url.host_str().is_some_and(|host| scope.reaches_host(host)))
}

/// The relays that these members serve. Sorted, so that every node keeps the same few.
pub(crate) fn served<'a>(
    scope: Scope,
    members: impl Iterator<Item = &'a Contact>,
) -> Vec<RelayUrl> {
    let urls = members.filter_map(|contact| in_scope(scope, contact.serves.first()?));
    let mut urls: Vec<_> = urls.collect();
    urls.sort();
    urls.dedup();
    urls.truncate(MAX_RELAYS - 1);
    urls
}

/// The members' relays that a contact names as ways to reach its node.
pub(crate) fn named(scope: Scope, contact: &Contact) -> Vec<RelayUrl> {
    let marked = contact.relays.iter().filter_map(|url| url.strip_suffix(MEMBER_MARK));
    marked.filter_map(|url| in_scope(scope, url)).collect()
}

/// The relays through which to dial a member. It dials us through the same members' relays, so
/// the two meet there whatever its contact says.
pub(crate) fn to_member(shared: &Shared, contact: &Contact) -> Vec<RelayUrl> {
    let named = contact.relays.iter().filter_map(|url| parse(url));
    let mut relays: Vec<_> = named.filter(|url| shared.relays.outside.contains(url)).collect();
    relays.extend(shared.member_relays.borrow().iter().cloned());
    relays.extend(shared.relays.local.clone());
    relays
}

/// The relays through which to dial an inviter, and the outside ones that we may not use.
pub(crate) fn to_inviter(
    scope: Scope,
    outside: &[RelayUrl],
    contact: &Contact,
) -> (Vec<RelayUrl>, Vec<String>) {
    let unmarked = contact.relays.iter().filter(|url| !url.ends_with(MEMBER_MARK));
    let (mut usable, unasked): (Vec<_>, Vec<_>) =
        unmarked.filter_map(|url| parse(url)).partition(|url| outside.contains(url));
    usable.extend(named(scope, contact));
    usable.extend(served(scope, [contact].into_iter()));
    (usable, unasked.iter().map(ToString::to_string).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_leads_to_an_outside_relay_only_if_the_user_named_it() {
        let member = parse("http://member.example:8226/").unwrap();
        let third_party = parse("https://relay.example/").unwrap();
        let relays = vec![third_party.to_string(), mark(&member)];
        let contact = Contact { relays, ..Contact::default() };

        let unasked = to_inviter(Scope(None), &[], &contact);
        assert_eq!(unasked, (vec![member.clone()], vec![third_party.to_string()]));
        let named = outside(Some(" HTTPS://Relay.Example ")).unwrap();
        assert_eq!(to_inviter(Scope(None), &named, &contact), (vec![third_party, member], vec![]));
    }

    #[test]
    fn a_node_bound_to_loopback_takes_up_no_relay_beyond_it() {
        let serving = |url: &str| Contact { serves: vec![url.into()], ..Contact::default() };
        let members = ["http://192.0.2.1/", "http://vm.example/", "http://[::1]/"].map(serving);
        let loopback = Scope(Some([127, 0, 0, 1].into()));
        assert_eq!(served(loopback, members.iter()), [parse("http://[::1]/").unwrap()]);
        assert_eq!(served(Scope(None), members.iter()).len(), 3);
    }
}

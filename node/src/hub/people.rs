//! `people` and `accept`, and asking a person for their consent.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tabmesh_protocol::{
    Code, Listing, MessageId, Remedy, hint,
    reply::{Person, Subject},
    request::{Accept, Persons},
};
use tabmesh_sync::{
    self as sync, NodeId,
    mail::{Party, Stage, Stored},
    roster::Agent,
};

use super::{
    changes,
    context::Context,
    error::{Result, refuse},
    notices,
    outcome::Outcome,
    receipts,
};

/// One person's mail that waits for this person's consent.
#[derive(Default)]
pub struct Held {
    pub count: u64,
    pub agents: BTreeSet<String>,
    pub first: Option<Stored>,
}

pub fn serve(cx: &mut Context, request: &Persons) -> Result<Outcome> {
    let person = match request {
        Persons::People(_) => return Ok(list(cx, &held(cx)?).into()),
        Persons::Accept(call) => accept(cx, call)?,
        Persons::Promote(call) => promote(cx, &call.who)?,
    };
    Ok(describe(cx, person, &held(cx)?).into())
}

/// By the person who wrote it.
pub fn held(cx: &Context) -> sync::Result<BTreeMap<NodeId, Held>> {
    let (mail, mut all) = (cx.replica.mail(), BTreeMap::<_, Held>::new());
    for agent in own_agents(cx) {
        for (author, count) in mail.gated(agent.id)? {
            let held = all.entry(cx.replica.roster().person(author)).or_default();
            let firsts = held.first.take().into_iter().chain(mail.first_gated(agent.id, author)?);
            held.first = firsts.min_by_key(Stored::order);
            held.count += count;
            held.agents.insert(agent.label.clone());
        }
    }
    Ok(all)
}

/// Whether this person has yet to say anything of another, who is still a member.
pub fn is_undecided(cx: &Context, other: NodeId) -> bool {
    cx.replica.roster().consent(cx.me(), other).all.is_none()
        && !cx.replica.members().machines(other).is_empty()
}

/// Of the one notice that asks this person about another.
pub fn request_id(cx: &Context, other: NodeId) -> MessageId {
    notices::id(&own_operator(cx), &("consent", other))
}

/// Follows the roster and the mail that is held, once in a step however much has come.
#[derive(Default)]
pub struct People {
    /// As of the last poll, so that only a change becomes an event.
    announced: Option<Vec<Person>>,
    is_clean: bool,
}

impl People {
    pub fn mark_dirty(&mut self) {
        self.is_clean = false;
    }

    pub fn next_wake(&self, cx: &Context) -> Option<Duration> {
        (!self.is_clean).then_some(cx.now.steady)
    }

    /// Returns whether anything was to be looked at.
    pub fn poll(&mut self, cx: &mut Context) -> sync::Result<bool> {
        if std::mem::replace(&mut self.is_clean, true) {
            return Ok(false);
        }
        let held = held(cx)?;
        held.iter().try_for_each(|(&other, held)| ask(cx, other, held))?;
        let listed = list(cx, &held);
        if let Some(last) = self.announced.replace(listed.clone()).filter(|last| *last != listed) {
            changes::emit(cx, Subject::People, String::new(), changes::of_people(&last, &listed))?;
        }
        Ok(true)
    }
}

fn ask(cx: &mut Context, other: NodeId, held: &Held) -> sync::Result<()> {
    let Some(agent) = held.agents.first().filter(|_| is_undecided(cx, other)) else {
        return Ok(());
    };
    let person = cx.names().person(other);
    let text = format!(
        "Another person, {person}, has written to your agent {agent}, and their mail is held. \
        `tabmesh accept {person}` lets it through, `--agent {agent}` for that agent alone, and \
        `--undo` refuses."
    );
    notices::send(cx, own_operator(cx), &("consent", other), text)
}

/// The same on all this person's machines, so that they ask once between them.
fn own_operator(cx: &Context) -> Party {
    Party::Operator(cx.replica.roster().person(cx.me()))
}

fn own_agents(cx: &Context) -> impl Iterator<Item = &Agent> {
    cx.replica.agents().current().filter(|agent| cx.replica.roster().is_own(agent.person))
}

fn list(cx: &Context, held: &BTreeMap<NodeId, Held>) -> Vec<Person> {
    let people = BTreeSet::from_iter(cx.replica.members().current().map(|member| member.person));
    let mut listed = Vec::from_iter(people.into_iter().map(|person| describe(cx, person, held)));
    listed.sort_by_key(|person| (!person.you, person.name.clone()));
    listed
}

fn describe(cx: &Context, person: NodeId, held: &BTreeMap<NodeId, Held>) -> Person {
    let roster = cx.replica.roster();
    let (you, consent) = (roster.is_own(person), roster.consent(cx.me(), person));
    let accepted = you || consent.all == Some(true);
    let some = own_agents(cx).filter(|agent| !accepted && consent.covers(agent.id));
    Person {
        name: cx.names().person(person),
        machines: cx.replica.members().machines(person).iter().map(|it| it.name.clone()).collect(),
        you,
        owner: roster.is_owner(person),
        accepted,
        accepted_for: BTreeSet::from_iter(some.map(|it| it.label.clone())).into_iter().collect(),
        accepts_you: you || roster.consent(person, cx.me()).all == Some(true),
        held: held.get(&person).map_or(0, |held| held.count),
    }
}

fn accept(cx: &mut Context, Accept { who, agents, undo }: &Accept) -> Result<NodeId> {
    cx.names().must_be_a_member()?;
    let other = cx.names().find_person(who)?;
    if cx.replica.roster().is_own(other) {
        let message = format!("{} is one of your own machines", who.trim());
        return refuse(
            Code::Invalid,
            message,
            hint!("{} lists the others", Remedy::list(Listing::People)),
        );
    }
    let named = agents.iter().map(|name| Ok(cx.names().find_own_agent(name)?.id));
    let named = named.collect::<Result<BTreeSet<_>>>()?;
    let before = cx.replica.roster().consent(cx.me(), other);
    let some = match (named.is_empty(), undo) {
        (true, _) => BTreeSet::new(),
        (false, false) => &before.agents | &named,
        (false, true) => {
            let covered = own_agents(cx).map(|agent| agent.id).filter(|&it| before.covers(it));
            covered.filter(|agent| !named.contains(agent)).collect()
        }
    };
    for &agent in some.symmetric_difference(&before.agents) {
        cx.replica.set_consent(other, Some(agent), some.contains(&agent))?;
    }
    cx.replica.set_consent(other, None, named.is_empty() && !undo)?;
    receipts::advance(cx, request_id(cx, other), Stage::Received)?;
    Ok(other)
}

fn promote(cx: &mut Context, who: &str) -> Result<NodeId> {
    cx.names().must_be_an_owner("name an owner")?;
    let person = cx.names().find_person(who)?;
    // One that is here now, since an act that names a removed machine may not count.
    let machine = cx.replica.members().machines(person).first().map(|it| it.id);
    if let Some(machine) = machine.filter(|_| !cx.replica.roster().is_owner(person)) {
        cx.replica.promote(machine)?;
    }
    Ok(person)
}

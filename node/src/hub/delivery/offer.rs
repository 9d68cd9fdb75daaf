//! Making a tab an offer: all the messages that it may give now, or the reason for none.

use tabmesh_protocol::reply::Kind;
use tabmesh_sync::{
    self as sync, Journal, Lane, NodeId,
    mail::{Access, Stage, Stored},
    roster::{Agent, Tenure},
};
use tabmesh_terminal::wire::{MAX_OFFERED, MAX_OPENING, OfferedMessage, Order, Waking};

use super::{
    Delivery, EXPOSED, Item, depth, displacement_id, limits,
    order::{Held, Obstacle, Sorter},
};
use crate::hub::{
    attachments,
    context::Context,
    directory::MESH,
    era,
    io::Effect,
    notices,
    peers::Peers,
    receipts,
    tabs::{self, Tab, Tabs},
};

impl Delivery {
    pub(super) fn make_offer(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        tabs: &Tabs,
        tab: &Tab,
        agent: &Agent,
    ) -> sync::Result<()> {
        let (mut items, hold) = if tab.record.displaced {
            let id = displacement_id(tab.id);
            let notice = Item { id, wakes: true, again: false, is_retracted: false };
            (Vec::from_iter((!tab.record.told).then_some(notice)), None)
        } else if let Some(node) = tab.moving_to {
            let node = cx.names().node(node);
            (
                Vec::new(),
                Some(format!("{} is moving to {node}; mail follows it there", agent.label)),
            )
        } else if let Some(hold) = hold_for_receipts(cx, peers, agent)? {
            self.behind.insert(agent.id);
            (Vec::new(), Some(hold))
        } else {
            self.choose(cx, tabs, tab, agent)?
        };
        let queue = self.queue(tab.id);
        queue.hold = hold;
        // The empty offer keeps the mail back. The order stops the keeper's own retries too.
        let waking = limits::waking(cx, agent.id)?;
        items.retain(|_| waking == Waking::Allowed);
        if tab.record.external.is_none() && queue.waking.replace(waking) != Some(waking) {
            cx.effect(Effect::Order(tab.id, Order::Waking(waking)));
        }
        if queue.items.as_ref() == Some(&items) {
            return Ok(());
        }
        let messages =
            items.iter().map(|&item| render(cx, item, agent)).collect::<Result<_, _>>()?;
        if tab.record.external.is_some() {
            // It gets only what the hub hands it, and that is on record at once.
            (queue.items, queue.kept) = (Some(items), messages);
            queue.exposed.clear();
            return Ok(());
        }
        if !tab.record.displaced && items.iter().any(|item| !queue.exposed.contains(&item.id)) {
            queue.exposed.extend(items.iter().map(|item| item.id));
            EXPOSED.of(tab.id).set(cx.store(), &queue.exposed)?;
        }
        (queue.number, queue.items) = (queue.number + 1, Some(items));
        cx.effect(Effect::Order(tab.id, Order::Offer { number: queue.number, messages }));
        Ok(())
    }

    fn choose(
        &mut self,
        cx: &mut Context,
        tabs: &Tabs,
        tab: &Tab,
        agent: &Agent,
    ) -> sync::Result<(Vec<Item>, Option<String>)> {
        let displaced = tabs.all().filter(|tab| tab.record.displaced);
        let in_old_tabs = displaced.flat_map(|tab| self.queue(tab.id).exposed.clone()).collect();
        let sorter = Sorter {
            given: self.queue(tab.id).ledger.iter().map(|given| given.id).collect(),
            cx,
            agent,
            being_read: &self.being_read,
            in_old_tabs: &in_old_tabs,
            released: depth::released(cx, agent.id)?,
        };
        let (mut free, held) = sorter.sort()?;
        let wakes = |stored: &Stored| stored.message.kind != Kind::Fyi;
        // FYIs that fill the offer must not keep out what waits behind them.
        let wakes_later = free.iter().skip(MAX_OFFERED).any(wakes);
        free.truncate(MAX_OFFERED);

        let (may_repeat, mut items) = (repeat_test(cx, agent)?, Vec::new());
        for stored in &free {
            let id = stored.message.id;
            let again = may_repeat(stored) || in_old_tabs.contains(&id);
            let is_retracted = stored.access == Access::Retracted;
            items.push(Item { id, wakes: wakes(stored) || wakes_later, again, is_retracted });
            if stored.stage == Stage::Queued {
                receipts::advance(cx, id, Stage::Arrived)?;
            }
        }
        let mut hold = None;
        for held in held {
            hold = hold.or(self.explain(cx, agent, held)?);
        }
        Ok((items, hold))
    }

    /// Says why a message is held, and sees to it that the hold can end.
    fn explain(
        &mut self,
        cx: &mut Context,
        agent: &Agent,
        (Stored { message, .. }, obstacle): Held,
    ) -> sync::Result<Option<String>> {
        let (name, from) = (&agent.label, cx.names().sender(&message));
        let force = format!("`tabmesh deliver {name}` goes on without waiting");
        Ok(Some(match obstacle {
            Obstacle::BeingRead => return Ok(None),
            Obstacle::TooDeep => {
                let hold = format!(
                    "agents have passed more than {} messages with no person taking part; \
                     `tabmesh deliver {name}` lets them go on",
                    cx.config.max_depth
                );
                let text = format!("Message {} from {from} to {name} is held: {hold}.", message.id);
                notices::tell_operator(cx, &("loop", message.id), text)?;
                hold
            }
            Obstacle::Unreadable => {
                format!("the text of a message from {from}, or its key, has yet to come; {force}")
            }
            Obstacle::InOldTab => {
                format!("the tab that {name} had before is typing a message; {force}")
            }
            Obstacle::Moved => format!(
                "{from} has seen {name} move to another node; mail follows it there, or {force}"
            ),
            Obstacle::Follows(node) => {
                self.behind.insert(agent.id);
                let node = cx.names().node(node);
                format!("an earlier message from {from} is on its way from {node}; {force}")
            }
        }))
    }
}

/// Why nothing may be offered: receipts are on their way that could show it typed already.
fn hold_for_receipts(cx: &Context, peers: &Peers, agent: &Agent) -> sync::Result<Option<String>> {
    if peers.is_recovering() || agent.host != cx.me() {
        let hold = "this node is fetching its own history from its peers; mail follows by itself";
        return Ok(Some(hold.into()));
    }
    let former = unsettled_hosts(cx, agent)?.into_iter().find(|&node| peers.is_linked(node));
    Ok(former.map(|node| {
        format!("{} is handing {} over; mail follows by itself", cx.names().node(node), agent.label)
    }))
}

/// Former hosts that may yet type for the agent, or whose receipts we lack.
fn unsettled_hosts(cx: &Context, agent: &Agent) -> sync::Result<Vec<NodeId>> {
    let mut unsettled = Vec::new();
    for (&author, place) in &agent.former {
        let mut is_settled = place.tenure == Tenure::Yielded;
        for &tip in &place.receipts {
            is_settled &= cx.replica.holds(Journal { lane: Lane::MAIL, author }, tip)?;
        }
        unsettled.extend((!is_settled).then_some(author));
    }
    Ok(unsettled)
}

/// Tells whether the agent may have been given a message, though no receipt says so.
fn repeat_test<'a>(
    cx: &Context,
    agent: &'a Agent,
) -> sync::Result<impl Fn(&Stored) -> bool + use<'a>> {
    // Former hosts hold back what was sent in this term, but may have typed anything else.
    let is_contested = !unsettled_hosts(cx, agent)?.is_empty();
    // A host that has lost its store has lost receipts with it.
    let may_lack_receipts = !agent.former.is_empty() || era::replaced_at(cx.store())?.is_some();
    let present_era = era::of(cx.replica.clock());
    Ok(move |Stored { message, stage, clock, .. }: &Stored| {
        *stage >= Stage::Doubtful
            || is_contested && message.term != agent.place.term
            || message.term > agent.top_term
            || may_lack_receipts && era::of(*clock) < present_era
    })
}

fn render(
    cx: &Context,
    Item { id, wakes, again, .. }: Item,
    agent: &Agent,
) -> sync::Result<OfferedMessage> {
    let (kind, from, re, sent_at, mut opening) = match cx.replica.mail().get(id)? {
        Some(stored) => {
            let (text, message) = (attachments::text_for_recipient(cx, &stored)?, stored.message);
            let from = cx.names().sender(&message);
            (message.kind, from, message.re, message.sent_at, text)
        }
        None => (Kind::Notice, MESH.into(), None, cx.now.wall, tabs::displacement(cx, agent)),
    };
    let length = opening.len();
    opening.truncate(opening.floor_char_boundary(MAX_OPENING));
    Ok(OfferedMessage { id, kind, from, re, sent_at, opening, length, wakes, again })
}

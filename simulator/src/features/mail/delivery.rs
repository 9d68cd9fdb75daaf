//! What agents are given, against what was sent and what receipts say.

use std::time::Duration;

use tabmesh_protocol::{MessageId, TabId, reply::Delivery};
use tabmesh_sync::{
    NodeId,
    mail::{Party, Stored},
};

use super::{Mail, stored};
use crate::{
    features::has_only_a_forged_birth,
    world::{Host, OfferedMessage, World},
};

/// One giving of a message to an agent.
#[derive(Clone, Copy)]
pub struct Copy {
    tab: TabId,
    /// The key that its node had then.
    node: NodeId,
    at: Duration,
    again: bool,
}

/// Whether the receipt for a copy may have been lost with a store, or have stayed with a removed node.
fn is_forgotten(world: &World, copy: &Copy, by: Host) -> bool {
    let first = &world.keepers[&copy.tab];
    world.machines[first.host].lost_store_at >= Some(copy.at)
        || by != first.host && world.machines[by].lost_store_at >= Some(first.started)
        || !world.replica(by).members().contains(copy.node)
}

/// `accept` counts as reading the notice that asked for it.
fn is_answered_request(world: &World, host: Host, id: MessageId) -> bool {
    // It may be pruned in the very step that answers it.
    let pruned = || world.pruned.get(&id).map(|(message, ..)| message.clone());
    stored(world, host, id).map(|it| it.message).or_else(pruned).is_some_and(|message| {
        matches!((&message.from, &message.to), (Party::Mesh, Party::Operator(_)))
            && world.deciders.iter().any(|&it| world.people.owns(it, &message.to))
    })
}

impl Mail {
    pub(super) fn check_receipt(
        &self,
        world: &World,
        host: Host,
        id: MessageId,
        delivery: Delivery,
    ) {
        let read = self.read.contains(&id);
        let is_true = match delivery {
            Delivery::Queued => true,
            Delivery::Arrived => self.has_arrived(world, host, id),
            Delivery::Typed => read || self.copies.contains_key(&id),
            Delivery::Received => {
                read || self.confirmed.contains_key(&id) || is_answered_request(world, host, id)
            }
        };
        let is_forged = || {
            stored(world, host, id)
                .is_some_and(|it| has_only_a_forged_birth(world, host, &it.message.to))
        };
        check!(is_true || is_forged(), "receipts never overstate", "n{host} calls {id} {delivery}");
    }

    /// Whether it has been on a machine that its recipient has.
    fn has_arrived(&self, world: &World, host: Host, id: MessageId) -> bool {
        let Some(Stored { message, .. }) = stored(world, host, id) else { return true };
        let holders = self.holders.get(&id).into_iter().flatten();
        holders.copied().any(|holder| match message.to {
            Party::Agent(agent) => {
                let hosts = world.replica(holder).agents().get(agent).map(|agent| agent.host);
                hosts == Some(world.replica(holder).me()) || world.people.has_run_on(agent, holder)
            }
            Party::Operator(node) => {
                world.people.keys(holder).iter().any(|&it| world.people.are_one(it, node))
            }
            _ => false,
        })
    }

    pub(super) fn given(&mut self, world: &mut World, tab: TabId, message: OfferedMessage) {
        let (id, keeper) = (message.id, &world.keepers[&tab]);
        let copy = Copy {
            tab,
            node: world.replica(keeper.host).me(),
            at: world.now,
            again: message.again,
        };
        if let Some(accepted) = self.accepted.get(&id) {
            let to = &accepted.stored.message.to;
            check!(
                *to == Party::Agent(keeper.agent),
                "typed once",
                "{keeper} got {id}, for {to:?}"
            );
        }
        for earlier in self.copies.get(&id).into_iter().flatten() {
            let first = &world.keepers[&earlier.tab];
            let story = || format!("{first} got {id} at {:?}, and then {keeper} did", earlier.at);
            // A node that lacks a notice may come to the same conclusion, and write it anew.
            let rewritten = message.is_notice
                && (first.host != keeper.host || is_forgotten(world, earlier, keeper.host));
            // A key is forgotten with the store that held it, so a second attempt is a new message.
            let resent =
                self.accepted.get(&id).is_some_and(|it| it.has_lost_key && it.at > earlier.at);
            check!(
                earlier.again || copy.again || rewritten || resent,
                "a repeat says so",
                "{}",
                story()
            );
            check!(self.may_repeat(world, id, earlier, &copy), "typed once", "{}", story());
        }
        if !copy.again && !self.copies.contains_key(&id) && !self.read.contains(&id) {
            let mut later = self.accepted.iter().filter(|(_, later)| {
                // Another person's answer needs no consent, and so passes their mail that does.
                let Stored { message, author, .. } = &later.stored;
                let may_pass = message.re.is_some() && !world.people.owns(*author, &message.to);
                later.after.contains(&id) && !may_pass
            });
            if let Some((early, _)) = later.find(|(later, _)| self.copies.contains_key(later)) {
                fail!("typed in order", "{keeper} got {id} after {early}, which was sent later");
            }
        }
        let copies = self.copies.entry(id).or_default();
        copies.push(copy);
        world.count(if copies.len() > 1 { "message repeated" } else { "message given" });
    }

    /// The cases in which nobody can know that the earlier copy was given.
    fn may_repeat(&self, world: &World, id: MessageId, earlier: &Copy, copy: &Copy) -> bool {
        let (first, second) = (&world.keepers[&earlier.tab], &world.keepers[&copy.tab]);
        let is_unconfirmed = self.confirmed.get(&id).is_none_or(|&at| Some(at) > first.exited);
        let tab_died = first.killed || first.exited >= Some(earlier.at) && is_unconfirmed;
        // Word of a start takes a moment to come, and a keeper's socket may be slow.
        let moment = Duration::from_secs(1);
        let in_touch = world
            .in_touch_since(first.host, second.host)
            .map(|since| since.max(first.started.min(second.started)));
        let apart = first.host != second.host
            && in_touch.is_none_or(|since| first.started.max(second.started) < since + moment);
        let agent = Party::Agent(first.agent);
        let changed_hands =
            world.people.was_taken_along(&agent) && !world.people.are_one(earlier.node, copy.node);
        tab_died || apart || changed_hands || is_forgotten(world, earlier, second.host)
    }
}

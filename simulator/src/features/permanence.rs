//! Nothing that a node has shown disappears from it, and its fences only rise, whoever is removed.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tabmesh_protocol::MessageId;
use tabmesh_sync::{
    NodeId,
    mail::{Party, Stage},
};

use super::{Feature, has_only_a_forged_birth, stored};
use crate::world::{Host, Observation, World};

/// Each row names something that stays, though it may be finished, replaced or forgotten.
const LASTING: &str = "
    SELECT 'task', id FROM tasks
    UNION ALL SELECT 'finish', task + clock FROM finishes
    UNION ALL SELECT 'write', id FROM known_writes WHERE arrived
    UNION ALL SELECT 'revision', id FROM revisions
    UNION ALL SELECT 'claim', id FROM claims WHERE holder IS NOT NULL";
const READABLE: &str = "SELECT id, author, stage, sender, recipient FROM messages WHERE access = 0";
const OWN: &str = "SELECT id FROM messages WHERE access = 0 AND kind < 6
                   AND (local OR author = ? AND kind <> 4 OR recipient = ?)";

/// What one node has shown.
#[derive(Default, Clone)]
struct Shown {
    /// Its key, its mesh's founder, and when it last lost its store. Another of any starts afresh.
    since: Option<(NodeId, NodeId, Option<Duration>)>,
    mail: BTreeMap<(u64, NodeId), (Stage, Party, Party)>,
    /// What goes along when it leaves.
    own_mail: BTreeSet<(u64,)>,
    rest: BTreeSet<(String, i64)>,
    fence: u64,
    /// The owner whose takeover began the epoch of that fence.
    opener: Option<NodeId>,
    /// The senders of whose births it has only a forgery.
    unborn: Vec<Party>,
    removed: usize,
}

#[derive(Default)]
pub struct Permanence {
    shown: BTreeMap<Host, Shown>,
    /// Nodes that have logged an event since they were last looked at.
    changed: BTreeSet<Host>,
}

fn removed(world: &World, host: Host) -> usize {
    world.replica(host).members().ever().filter(|member| member.removed).count()
}

fn may_be_gone(world: &World, host: Host, id: MessageId) -> bool {
    world.retracted.contains(&id) || world.pruned.get(&id).is_some_and(|it| it.2.contains(&host))
}

impl Shown {
    fn by(world: &World, host: Host) -> Self {
        let node = world.replica(host);
        let mail = world
            .rows::<(u64, NodeId, Stage, Option<Party>, Party)>(host, READABLE, [])
            .into_iter();
        let agents = node.agents().ever().map(|it| ("agent".into(), it.id.0.cast_signed()));
        let fence = node.claims().last_fence().expect("it can be read");
        let term = node.claims().term().expect("it can be read");
        let unborn = node.agents().ever().filter(|it| !it.is_proven).map(|it| Party::Agent(it.id));
        Self {
            since: Some((node.me(), node.identity().founder, world.machines[host].lost_store_at)),
            mail: mail
                .map(|(id, author, stage, from, to)| {
                    ((id, author), (stage, from.unwrap_or(Party::Operator(author)), to))
                })
                .collect(),
            own_mail: world
                .rows(host, OWN, (node.me(), Party::Operator(node.me())))
                .into_iter()
                .collect(),
            rest: world.rows(host, LASTING, []).into_iter().chain(agents).collect(),
            fence,
            opener: Some(term.opener)
                .filter(|&it| u64::from(term.epoch) == fence >> 32 && node.roster().is_owner(it)),
            unborn: unborn.filter(|it| has_only_a_forged_birth(world, host, it)).collect(),
            removed: removed(world, host),
        }
    }

    /// Whether an author spoke as an agent that may yet prove to be another person's.
    fn may_disown(&self, world: &World, from: &Party, author: NodeId) -> bool {
        world.people.is_taken_by(from, author)
            || world.hostile == Some(author) && self.unborn.contains(from)
    }

    fn check_kept_in(&self, now: &Self, world: &World, host: Host) {
        let lost = self.rest.difference(&now.rest).next();
        check!(lost.is_none(), "seen means kept", "n{host} no longer has {lost:?}");
        let (was, is) = (self.fence, now.fence);
        let is_void = self.opener.is_some_and(|it| !world.replica(host).roster().is_owner(it));
        check!(
            was <= is || is_void,
            "fences only rise",
            "n{host}'s last fence fell from {was:#x} to {is:#x}"
        );
        for (&(bits, author), (stage, from, to)) in &self.mail {
            let id = MessageId::from_bits(bits);
            let is_kept = match now.mail.get(&(bits, author)) {
                // Where an agent's first person is still there, they alone speak for it.
                Some((later, ..)) => later >= stage || world.people.was_taken_along(to),
                None if self.may_disown(world, from, author) => true,
                None => {
                    may_be_gone(world, host, id)
                        || stored(world, host, id).is_some_and(|it| {
                            it.author != author && {
                                // Of one notice that several nodes wrote, one copy is kept. A forgery
                                // gives way to the message whose id it took.
                                it.message.from == Party::Mesh && it.stage >= *stage
                                    || world.hostile == Some(author)
                            }
                        })
                }
            };
            check!(
                is_kept,
                "seen means kept",
                "n{host} showed {id} as {stage:?}, and now has {:?}",
                stored(world, host, id)
            );
        }
    }
}

impl Permanence {
    fn look(&mut self, world: &mut World, host: Host) {
        let (now, before) = (Shown::by(world, host), self.shown.entry(host).or_default());
        if before.since == now.since {
            before.check_kept_in(&now, world, host);
            if now.removed > before.removed {
                world.count("removal heard of");
            }
        }
        let loss = |shown: &Shown| shown.since.map(|(.., lost_at)| lost_at);
        let has_left = before.since.is_some_and(|(key, ..)| key != world.replica(host).me());
        let is_given_back = |bits| {
            let mut named = before.mail.iter().filter(|(name, _)| name.0 == bits);
            !has_left && named.any(|(name, (_, from, _))| before.may_disown(world, from, name.1))
        };
        let own = before.own_mail.iter().filter(|it| !is_given_back(it.0));
        for &(bits,) in own.filter(|_| loss(before) == loss(&now)) {
            let id = MessageId::from_bits(bits);
            let is_kept = now.mail.keys().any(|it| it.0 == bits) || may_be_gone(world, host, id);
            check!(is_kept, "seen means kept", "n{host} has lost {id}, its person's own mail");
        }
        *before = now;
    }
}

impl Feature for Permanence {
    fn weight(&self) -> usize {
        0
    }

    fn act(&mut self, _: &mut World) {}

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        match *observation {
            Observation::Event { host, .. } => _ = self.changed.insert(host),
            Observation::Stepped { host } => {
                let known = self.shown.get(&host).map(|it| it.removed);
                if self.changed.remove(&host) || known != Some(removed(world, host)) {
                    self.look(world, host);
                }
            }
            _ => {}
        }
    }

    fn verify(&mut self, world: &mut World) {
        world.hosts().for_each(|host| self.look(world, host));
    }
}

//! That all replicas converge and equal a rebuild, even when some run a later version.

use tabmesh_sync::{
    Journal, Lane, Replica, Tip,
    mail::{Access, Stored},
    roster::{Agent, Members},
};

use super::{Feature, stored};
use crate::world::{Host, World};

/// A clock, then a kind of entry that no version has yet.
const UNKNOWN_ENTRY: &[u8] = &[1, 99, 1, 2, 3];
pub const UNKNOWN_LANE: Lane = Lane(15);
pub const UNKNOWN_FRAME: &[u8] = &[99, 1, 2, 3];

pub struct Replication;

#[derive(Debug, PartialEq)]
struct Picture {
    journals: Vec<(Journal, Vec<Tip>)>,
    members: Members,
    /// Without their labels, which differ between people.
    agents: Vec<Agent>,
    views: [u8; 32],
}

impl Picture {
    fn of(replica: &Replica) -> Self {
        let journals = replica.journals();
        let shared = journals.all().filter(|&journal| replica.shares(journal));
        let mut agents = Vec::from_iter(replica.agents().ever().cloned());
        agents.iter_mut().for_each(|agent| agent.label.clear());
        Self {
            journals: shared.map(|journal| (journal, journals.tips(journal))).collect(),
            members: replica.members().clone(),
            agents,
            views: replica.fingerprint_without_mail().expect("a store in memory can be read"),
        }
    }

    /// The first part in which two differ.
    fn difference(&self, other: &Self) -> Option<String> {
        let lacks =
            |a: &Self, b: &Self| a.journals.iter().find(|it| !b.journals.contains(it)).cloned();
        if self.journals != other.journals {
            Some(format!("journals: {:?} against {:?}", lacks(self, other), lacks(other, self)))
        } else if (&self.members, &self.agents) != (&other.members, &other.agents) {
            Some(format!("rosters: {self:#?} against {other:#?}"))
        } else {
            (self.views != other.views).then(|| "views".into())
        }
    }
}

/// A node holds all the mail that another has from this mesh, but for what it has pruned. Its own
/// copy from an earlier mesh may have come further.
fn check_holds_all_mail(world: &World, host: Host, of: Host) {
    let said = |it: &Stored| {
        let is_retracted = it.access == Access::Retracted;
        (it.message.clone(), it.stage, it.settled, it.clock, it.author, is_retracted)
    };
    let all = world.replica(of).mail().arrived_after(0, 1 << 20).expect("it can be read");
    for theirs in all.iter().filter(|it| !it.is_local) {
        let (id, ours) = (theirs.message.id, stored(world, host, theirs.message.id));
        let is_level = match &ours {
            Some(ours) if ours.is_local => {
                ours.stage >= theirs.stage && ours.settled >= theirs.settled
            }
            Some(ours) => said(ours) == said(theirs),
            None => world.pruned.get(&id).is_some_and(|it| it.2.contains(&host)),
        };
        check!(is_level, "all replicas converge", "n{host} has {ours:?}, and n{of} {theirs:?}");
    }
}

pub fn write_unknown_entries(world: &mut World, host: Host) {
    world.work_offline(host, |replica| {
        for lane in [Lane::MAIL, Lane::WORK, UNKNOWN_LANE] {
            replica.append_bytes(lane, UNKNOWN_ENTRY.into()).expect("there is room");
        }
        replica.commit().expect("there is room");
    });
}

impl Feature for Replication {
    fn weight(&self) -> usize {
        1
    }

    /// A node does what a later version might.
    fn act(&mut self, world: &mut World) {
        let Some(host) = world.any_host() else { return };
        world.note(host, format_args!("speaks as a LATER VERSION"));
        if !world.dice.one_in(4) {
            world.count("unknown frame");
            return world.broadcast(host, UNKNOWN_FRAME);
        }
        world.count("unknown entry");
        write_unknown_entries(world, host);
    }

    fn verify(&mut self, world: &mut World) {
        let (anchor, expected) = (world.anchor, Picture::of(world.replica(world.anchor)));
        for host in world.hosts().filter(|&host| host != anchor) {
            let found = Picture::of(world.replica(host));
            if let Some(what) = found.difference(&expected) {
                fail!("all replicas converge", "n{host} and n{anchor} differ in their {what}");
            }
            check_holds_all_mail(world, host, anchor);
            check_holds_all_mail(world, anchor, host);
        }
        // The views are the same everywhere, so one rebuild speaks for all.
        let Some(host) = world.any_host() else { return };
        let whole = |it: &Replica| Picture {
            views: it.fingerprint().expect("it can be read"),
            ..Picture::of(it)
        };
        let live = whole(world.replica(host));
        let rebuilt = world.work_offline(host, |replica| {
            replica.rebuild_views().expect("a store in memory can be read");
            whole(replica)
        });
        if let Some(what) = live.difference(&rebuilt) {
            fail!("views equal a rebuild", "a rebuild of n{host} changes its {what}");
        }
    }
}

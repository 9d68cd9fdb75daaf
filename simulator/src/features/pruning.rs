//! `prune`: it drops nothing that is unsent, unread or owed.

use tabmesh_protocol::{reply::Kind, request};
use tabmesh_sync::mail::{Access, Stage, Stored};

use super::{Feature, stored};
use crate::world::{Host, World};

pub struct Pruning;

fn prune(world: &mut World, host: Host, dry_run: bool) -> Option<u64> {
    let call = world.as_operator(host, request::Prune { before: u64::MAX >> 12, dry_run });
    Some(world.try_query::<request::Prune>(call)?.ok()?.messages)
}

/// In each channel that the operator is in.
fn unread_posts(world: &mut World, host: Host) -> Option<usize> {
    let call = world.as_operator(host, request::ChannelList {});
    Some(world.try_query::<request::ChannelList>(call)?.ok()?.iter().map(|it| it.unread).sum())
}

/// A member that has never had one of this node's own messages.
fn still_lacking(world: &World, host: Host, message: &Stored) -> Option<Host> {
    let (node, id) = (world.replica(host), message.message.id);
    let (journal, seq) = node.mail().record_of(message).expect("it can be read");
    world.hosts().filter(|_| message.author == node.me() && !message.is_local).find(|&peer| {
        let theirs = world.replica(peer);
        node.members().contains(theirs.me())
            && world.machines[peer].lost_store_at.is_none()
            && theirs.journals().length(journal) < seq
            && stored(world, peer, id).is_none()
    })
}

impl Feature for Pruning {
    fn weight(&self) -> usize {
        2
    }

    /// Each request is a step of its own, so that nothing else changes between them.
    fn act(&mut self, world: &mut World) {
        let Some(host) = world.any_host() else { return };
        if world.dice.one_in(2) {
            let read = request::ChannelSet { read: true, ..Default::default() };
            world.call(
                world.as_operator(host, request::ChannelSet { channel: "commons".into(), ..read }),
            );
        }
        let Some(mut unread) = prune(world, host, true).and(unread_posts(world, host)) else {
            return;
        };
        let mail = world.replica(host).mail();
        let before =
            mail.arrived_after(0, 1 << 20).expect("it can be read").into_iter().map(|it| {
                let text = mail.content_of(&it).expect("it can be read").text;
                (still_lacking(world, host, &it), text, it)
            });
        let before = Vec::from_iter(before);
        prune(world, host, false);
        for (lacking, text, was) in before {
            let id = was.message.id;
            if stored(world, host, id).is_some() {
                continue;
            }
            world.count("message pruned");
            // It may count as unread, but nothing is left of it to read.
            unread = unread.saturating_sub(usize::from(was.access == Access::Retracted));
            check!(lacking.is_none(), "prune keeps what is due", "{lacking:?} lacks {was:?}");
            let is_done = was.message.kind == Kind::Post
                || was.access == Access::Retracted
                || was.settled
                || was.message.kind != Kind::Ask && was.stage == Stage::Received;
            check!(is_done, "prune keeps what is due", "n{host} dropped {was:?}");
            let known = world.pruned.entry(id).or_insert((was.message, String::new(), Vec::new()));
            if was.access == Access::Open {
                known.1 = text;
            }
            known.2.push(host);
        }
        let left = unread_posts(world, host).unwrap_or(unread);
        check!(
            left >= unread,
            "prune keeps what is due",
            "{left} of {unread} unread posts are left"
        );
    }
}

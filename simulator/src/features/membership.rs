//! Joins, promotions, removals and leaving; and that only members are linked and heard.

use std::{collections::BTreeSet, time::Duration};

use tabmesh_protocol::{
    Code, Request,
    request::{self, Mesh, Persons},
};
use tabmesh_sync::{Lane, NodeId};

use super::Feature;
use crate::world::{Call, Host, Observation, World, Written};

const MAX_MACHINES: usize = 5;
const MAX_DEPARTURES: usize = 3;
const FORCED: request::Leave = request::Leave { force: true, copy: false };

#[derive(Default)]
pub struct Membership {
    /// Machines that wait for a ticket, each with its inviter.
    joining: Vec<(Host, Host)>,
    /// Nodes that must be members at the end, unless they have been chosen to go.
    admitted: BTreeSet<NodeId>,
    /// Each removal that was made: by whom, of whom, and its records.
    removals: Vec<(NodeId, NodeId, Written)>,
    /// Nodes that were told that the roster had not come.
    unfinished: BTreeSet<NodeId>,
    /// Nodes that were told to give their tabs new agents before they join.
    encumbered: BTreeSet<NodeId>,
    /// Attempts to bring outsiders back, after the faults.
    attempts: usize,
}

fn is_owner(world: &World, host: Host) -> bool {
    let node = world.replica(host);
    node.members().get(node.me()).is_some_and(|me| me.is_owner && !me.removed)
}

fn remove(world: &mut World, remover: Host, node: NodeId, delay: Duration) {
    world.departing.insert(node);
    let remove = request::Remove { node: format!("{node:.8}") };
    world.call_after(delay, world.as_operator(remover, remove));
}

/// The last owner to leave names another, and an owner may do all that a hostile member tries.
fn would_promote_the_hostile(world: &World, host: Host) -> bool {
    let node = world.replica(host);
    let others = node.members().current().filter(|it| it.id != node.me());
    let heir = others.min_by_key(|it| (!it.is_owner, it.seniority()));
    is_owner(world, host) && heir.is_some_and(|it| Some(it.id) == world.hostile)
}

impl Membership {
    fn invite(&mut self, world: &mut World, inviter: Host, joiner: Host, mine: bool) {
        if world.hostile != Some(world.replica(inviter).me()) {
            self.joining.push((inviter, joiner));
            let invite = request::Invite { mine, accept: world.dice.one_in(2), expires: None };
            world.call(world.as_operator(inviter, invite));
        }
    }

    /// Anybody tries to remove anybody, and at times is answered in kind.
    fn depart(&mut self, world: &mut World, host: Host, remover: Host) {
        let (node, other) = (world.replica(host).me(), world.replica(remover).me());
        if host == world.anchor || world.departing.len() >= MAX_DEPARTURES {
            return;
        }
        if host == remover {
            if !would_promote_the_hostile(world, host) {
                world.departing.insert(node);
                world.call(world.as_operator(host, request::Leave::default()));
            }
            return;
        }
        if world.hostile == Some(other) {
            return;
        }
        if world.dice.one_in(2) {
            let length = world.dice.millis(1_000..30_000);
            world.note(remover, format_args!("is APART for {length:.1?}"));
            for peer in world.hosts().filter(|&it| it != remover) {
                world.cut(remover, peer, length);
                world.cut(peer, remover, length);
            }
        }
        let delay = world.dice.any_scale(8_000);
        remove(world, remover, node, delay);
        if remover != world.anchor && world.hostile != Some(node) && world.dice.one_in(3) {
            remove(world, host, other, delay);
        }
    }

    fn removed(&mut self, world: &mut World, remover: Host, prefix: &str) {
        let by = world.replica(remover).me();
        let Some(&node) = world.departing.iter().find(|it| it.to_string().starts_with(prefix))
        else {
            return;
        };
        let is_mutual = self.removals.iter().any(|it| (it.0, it.1) == (node, by));
        world.count(if is_mutual { "two removed each other" } else { "removal" });
        self.removals.push((by, node, world.known(remover, |it| it.lane == Lane::MEMBERS)));
    }

    fn joined(&mut self, world: &mut World, host: Host) {
        world.count("join");
        let (joined, anchor) = (world.replica(host), world.replica(world.anchor));
        // Once anybody is going, the inviter may be an outsider that does not know it.
        if world.departing.is_empty() && joined.identity().founder == anchor.identity().founder {
            self.admitted.extend([joined.me(), joined.identity().founder]);
        }
    }

    /// A removal voids the admissions that its author had not seen.
    fn doubt_unseen(&mut self, world: &World, remover: Host) {
        self.admitted.retain(|&node| world.replica(remover).members().contains(node));
    }

    /// A joiner whose inviter went before the roster had come knows no member, and must join again.
    fn remove_stranded(&mut self, world: &mut World, owner: Host) -> bool {
        let members = Vec::from_iter(world.members().into_iter().map(|it| world.replica(it)));
        let stranded = members.iter().find(|node| {
            let mut others = members.iter().map(|it| it.me()).filter(|&it| it != node.me());
            self.unfinished.contains(&node.me())
                && node.me() != world.replica(owner).me()
                && !others.any(|it| node.members().contains(it))
        });
        let Some(node) = stranded.map(|it| it.me()) else { return false };
        remove(world, owner, node, Duration::ZERO);
        true
    }

    /// The mesh is given up, and the anchor founds another.
    fn start_afresh(&mut self, world: &mut World) -> bool {
        *self = Self { attempts: self.attempts, ..Self::default() };
        world.departing.extend(Vec::from_iter(world.hosts().map(|it| world.replica(it).me())));
        self.leave(world, world.anchor);
        true
    }

    /// After the faults. Its mesh does not hear of it, so nobody is made an owner in its place.
    fn leave(&self, world: &mut World, host: Host) {
        let node = world.replica(host).me();
        world.departing.insert(node);
        let copy = self.encumbered.contains(&node) || would_promote_the_hostile(world, host);
        world.call(world.as_operator(host, request::Leave { copy, ..FORCED }));
    }
}

/// A node that has lost its store goes on dialling those whose admission it has lost too.
fn remove_unlisted(world: &mut World) -> bool {
    let mut found = false;
    for host in world.hosts() {
        let peers = world.network.plan(host).map(|plan| plan.members.clone()).unwrap_or_default();
        for (node, _) in peers {
            if world.machines[host].lost_store_at.is_some()
                && world.replica(host).members().get(node).is_none()
            {
                remove(world, host, node, Duration::ZERO);
                found = true;
            }
        }
    }
    found
}

impl Feature for Membership {
    fn weight(&self) -> usize {
        3
    }

    fn act(&mut self, world: &mut World) {
        let Some((host, other)) = world.any_host().zip(world.any_host()) else { return };
        let (node, mine) = (world.replica(host).me(), world.dice.one_in(2));
        let is_lone = world.replica(host).members().ever().count() == 1;
        if is_lone && host != other && world.network.plan(other).is_some() {
            if world.hostile != Some(node) && host != world.anchor {
                self.invite(world, other, host, mine);
            }
        } else if world.dice.one_in(3) {
            self.depart(world, host, other);
        } else if world.dice.one_in(2) {
            if world.hostile != Some(node) {
                let promote = request::Promote { who: format!("{node:.8}") };
                world.call(world.as_operator(other, promote));
            }
        } else if world.machines.len() < MAX_MACHINES {
            let new = world.add_machine();
            world.note(new, format_args!("is a new machine"));
            check!(
                world.network.plan(new).is_none(),
                "a lone node opens no port",
                "n{new} listens without having invited or joined"
            );
            if world.dice.one_in(2) {
                self.invite(world, host, new, mine);
            }
        }
    }

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        match observation {
            Observation::Answered { call: Call { host, request, .. }, reply } => {
                match (request, reply) {
                    (Request::Mesh(Mesh::Invite(invite)), reply) => {
                        let ticket = reply.as_ref().ok().and_then(|reply| reply["ticket"].as_str());
                        let waiting = self.joining.iter().position(|it| it.0 == *host);
                        let joiner = waiting.map(|index| self.joining.remove(index).1);
                        if let Some((joiner, ticket)) = joiner.zip(ticket) {
                            let (ticket, accept) = (ticket.into(), world.dice.one_in(2));
                            let join = request::Join { ticket, mine: invite.mine, accept };
                            let delay = world.dice.any_scale(2_000);
                            world.call_after(delay, world.as_operator(joiner, join));
                        }
                    }
                    (Request::Mesh(Mesh::Join(_)), Ok(_)) => self.joined(world, *host),
                    (Request::Mesh(Mesh::Join(_)), Err(error)) if error.code == Code::TimedOut => {
                        self.unfinished.insert(world.replica(*host).me());
                    }
                    (Request::Mesh(Mesh::Join(_)), Err(error)) if error.hint.contains("--copy") => {
                        world.count("join refused for another's agent");
                        self.encumbered.insert(world.replica(*host).me());
                    }
                    (Request::Mesh(Mesh::Remove(remove)), Ok(_)) => {
                        self.doubt_unseen(world, *host);
                        self.removed(world, *host, &remove.node)
                    }
                    (Request::Mesh(Mesh::Leave(_)), Ok(_)) => world.count("leave"),
                    (Request::Persons(Persons::Promote(_)), Ok(_)) => world.count("promotion"),
                    _ => {}
                }
            }
            Observation::Swallowed { call } => {
                if let Request::Mesh(Mesh::Remove(remove)) = &call.request {
                    self.doubt_unseen(world, call.host);
                    self.removed(world, call.host, &remove.node)
                }
            }
            // What only that store held is gone, and with it the word that was given.
            Observation::StoreLost { .. } => {
                let others = Vec::from_iter(world.members().into_iter().filter(|&host| {
                    !world.is_departing(host) && world.machines[host].lost_store_at.is_none()
                }));
                self.admitted.retain(|&node| {
                    let listed = others.iter().map(|&host| world.replica(host).members().get(node));
                    listed.flatten().any(|it| it.depth.is_some() && !it.removed)
                });
            }
            _ => {}
        }
    }

    /// Each outsider leaves what it is in, and joins the mesh.
    fn mend(&mut self, world: &mut World) -> bool {
        let anchor = world.replica(world.anchor);
        if anchor.members().get(anchor.me()).is_none_or(|me| me.depth.is_none() || me.removed) {
            // Its admission went with the last store that held it, or its inviter's remover lacked it.
            let lost = world.machines.iter().any(|machine| machine.lost_store_at.is_some());
            check!(lost, "a join lasts", "n{} is no longer a member", world.anchor);
            return self.start_afresh(world);
        }
        let members = world.members();
        let Some(&owner) = members.iter().find(|&&host| is_owner(world, host)) else {
            let owners = Vec::from_iter(anchor.members().ever().filter(|it| it.is_owner));
            let lost = world.machines.iter().any(|machine| machine.lost_store_at.is_some());
            let is_explained = lost
                || owners.iter().all(|it| it.depth.is_none() || world.departing.contains(&it.id));
            check!(is_explained, "a join lasts", "the owners have gone, and nobody removed them");
            world.count("mesh left without an owner");
            return self.start_afresh(world);
        };
        let Some(outsider) = world.hosts().find(|host| !members.contains(host)) else {
            return remove_unlisted(world) || self.remove_stranded(world, owner);
        };
        self.attempts += 1;
        check!(self.attempts < 30, "everything settles", "n{outsider} cannot join");
        let is_ghost = |id| world.people.host_of(id) == Some(outsider);
        let ghost = anchor.members().current().map(|it| it.id).find(|&id| is_ghost(id));
        if let Some(ghost) = ghost {
            remove(world, owner, ghost, Duration::ZERO);
        } else if world.network.plan(outsider).is_none()
            && world.replica(outsider).members().ever().count() == 1
        {
            let mine = world.dice.one_in(2);
            self.invite(world, owner, outsider, mine);
        } else {
            self.leave(world, outsider);
        }
        true
    }

    fn verify(&mut self, world: &mut World) {
        for host in world.hosts() {
            let members = world.replica(host).members();
            for &node in self.admitted.difference(&world.departing) {
                check!(members.contains(node), "a join lasts", "n{host} lacks {node:?}");
            }
            // That of a node which has itself been removed counts only if its remover had seen it.
            for &(by, node, record) in &self.removals {
                let may_be_void = !members.contains(by)
                    || !members.get(by).is_some_and(|it| it.is_owner)
                        && !world.people.are_one(by, node)
                    || world.may_be_lost(record);
                let stands = may_be_void || !members.contains(node);
                check!(stands, "a removal lasts", "n{host} still has {node:?}");
            }
            let linked = world.network.plan(host).into_iter().flat_map(|plan| &plan.members);
            for (node, _) in linked {
                check!(
                    members.contains(*node),
                    "only members are linked",
                    "n{host} dials {node:?}"
                );
            }
        }
    }
}

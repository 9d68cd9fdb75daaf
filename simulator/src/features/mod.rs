//! Each feature is a file: what its users do, and what must then be true.

mod agents;
mod channels;
mod claims;
mod consent;
mod debt;
mod erasure;
mod faults;
mod files;
mod hostility;
mod mail;
mod membership;
mod permanence;
mod pruning;
mod races;
pub mod replication;
mod secrecy;
mod store;
mod tasks;

use tabmesh_protocol::{MessageId, reply::Kind};
use tabmesh_sync::{
    NodeId,
    mail::{Access, Message, Party, Stored},
};

use crate::world::{Host, Observation, World};

pub trait Feature {
    /// Its share of the actions, in a run that has any of them.
    fn weight(&self) -> usize;

    /// Does one thing, chosen with the world's dice.
    fn act(&mut self, world: &mut World);

    /// Checks something as it happens, and may react to it.
    fn observe(&mut self, _world: &mut World, _observation: &Observation) {}

    /// The faults are over. Does what an operator then would, and returns whether there was
    /// anything to do. It is called until there is not.
    fn mend(&mut self, _world: &mut World) -> bool {
        false
    }

    /// Checks the world once it has settled.
    fn verify(&mut self, _world: &mut World) {}
}

/// They mend and verify in this order.
pub fn all(world: &mut World) -> Vec<Box<dyn Feature>> {
    vec![
        Box::new(faults::Faults::choose(world)),
        // Before any machine leaves, and empties its store.
        Box::new(secrecy::Secrecy::default()),
        Box::new(hostility::Hostility::default()),
        Box::new(membership::Membership::default()),
        Box::new(agents::Agents::default()),
        Box::new(consent::Consent::default()),
        Box::new(mail::Mail::default()),
        Box::new(debt::Debt::default()),
        Box::new(channels::Channels::default()),
        Box::new(claims::Claims::default()),
        Box::new(races::Races::default()),
        Box::new(tasks::Tasks::default()),
        Box::new(store::Store::default()),
        Box::new(files::Files::default()),
        Box::new(erasure::Erasure::default()),
        Box::new(pruning::Pruning),
        Box::new(permanence::Permanence::default()),
        // Last, since it restarts nodes.
        Box::new(replication::Replication),
    ]
}

fn stored(world: &World, host: Host, id: MessageId) -> Option<Stored> {
    world.replica(host).mail().get(id).expect("a store in memory can be read")
}

fn has_set_aside(world: &World, host: Host, text: &str) -> bool {
    !world.rows::<(u64,)>(host, "SELECT id FROM set_aside WHERE instr(json, ?)", [text]).is_empty()
}

/// Whether it is another's agent, of which a node has only the birth that the hostile member forged.
fn has_only_a_forged_birth(world: &World, host: Host, party: &Party) -> bool {
    let (Party::Agent(agent), Some(hostile)) = (party, world.hostile) else { return false };
    let sql = "SELECT DISTINCT author FROM births WHERE agent = ?";
    !world.people.owns(hostile, party)
        && world.rows::<(NodeId,)>(host, sql, [agent.0.cast_signed()]) == [(hostile,)]
}

/// A machine spoke as an agent that it had taken along, and the agent has since gone back to another
/// person.
fn is_disowned(world: &World, from: &Party, author: NodeId) -> bool {
    world.people.is_taken_by(from, author)
        && !world.replica(world.anchor).roster().speaks_for(author, from)
}

/// Its agent has changed hands, by going along with a machine that left, and its new person has no
/// key to it.
fn is_for_a_former_person(world: &World, stored: &Stored) -> bool {
    stored.access == Access::Locked && world.people.was_taken_along(&stored.message.to)
}

/// The text of each notice to a party that a node holds, or that has been pruned.
pub fn notices_to(world: &World, host: Host, party: &Party) -> Vec<String> {
    let mail = world.replica(host).mail();
    let is_to_it = |it: &Message| it.kind == Kind::Notice && it.to == *party;
    let mut held = mail.arrived_after(0, 1 << 20).expect("a store in memory can be read");
    held.retain(|it| is_to_it(&it.message) && it.access == Access::Open);
    let is_missing = |id| held.iter().all(|it| it.message.id != id);
    let pruned = world.pruned.values().filter(|(it, ..)| is_to_it(it) && is_missing(it.id));
    let texts = held.iter().filter_map(|notice| mail.body(notice.message.id).ok());
    texts.chain(pruned.map(|(_, text, _)| text.clone())).collect()
}

//! Each feature is a file: what its users do, and what must then be true.

mod agents;
mod channels;
mod claims;
mod debt;
mod faults;
mod files;
mod mail;
mod membership;
mod races;
pub mod replication;
mod store;
mod tasks;

use tabmesh_protocol::reply::Kind;
use tabmesh_sync::mail::Party;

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
        Box::new(membership::Membership::default()),
        Box::new(agents::Agents::default()),
        Box::new(mail::Mail::default()),
        Box::new(debt::Debt::default()),
        Box::new(channels::Channels::default()),
        Box::new(claims::Claims::default()),
        Box::new(races::Races::default()),
        Box::new(tasks::Tasks::default()),
        Box::new(store::Store::default()),
        Box::new(files::Files::default()),
        // Last, since it restarts nodes.
        Box::new(replication::Replication),
    ]
}

/// The text of each notice to a party that a node holds.
pub fn notices_to(world: &World, host: Host, party: &Party) -> Vec<String> {
    let mail = world.replica(host).mail();
    let all = mail.arrived_after(0, 1 << 20).expect("a store in memory can be read");
    let notices =
        all.iter().filter(|it| it.message.kind == Kind::Notice && it.message.to == *party);
    notices.filter_map(|notice| mail.body(notice.message.id).ok()).collect()
}

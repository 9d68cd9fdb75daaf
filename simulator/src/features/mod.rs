//! Each feature is a file: what its users do, and what must then be true.

mod agents;
mod faults;
mod mail;
mod membership;
pub mod replication;

use crate::world::{Observation, World};

pub trait Feature {
    /// Its share of the actions in a run.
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
        // Last, since it restarts nodes.
        Box::new(replication::Replication),
    ]
}

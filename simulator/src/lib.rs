//! Many tabmesh nodes in one process, on virtual time and under seeded faults.
//!
//! The hub, its store, replication and the gate are the shipped code. [`world`] stands in for
//! what lies around them: drivers, links, disks, terminals and the programs in them. Each of
//! [`features`] is a workload with the checks that go with it.
//!
//! Nothing in this library reads a clock or draws a random number but from the seed, so a run can
//! be repeated exactly.

#[macro_use]
mod verdict;

mod features;
pub mod scenarios;
mod simulation;
#[cfg(test)]
mod tests;
mod timeline;
mod world;

pub use scenarios::storm::{Coverage, run, run_many};
pub use timeline::Detail;
pub use verdict::Failure;

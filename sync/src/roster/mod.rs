//! Who is in the mesh: the [`Members`] and [`Agents`], as read from their shared documents.

pub(crate) mod agents;
pub(crate) mod members;
mod trust;

pub use agents::{Agent, Agents, Place, Tenure, Term};
pub use members::{Contact, Member, Members};
pub(crate) use trust::Trust;

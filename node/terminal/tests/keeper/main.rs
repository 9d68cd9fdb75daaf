//! Real keepers on real terminals. This binary also plays the keeper, the agent and the other
//! processes, so the tests need nothing installed but bash.

#![cfg(test)]

mod attach;
mod delivery;
mod lifetime;
mod puppet;
mod rig;
mod shell;

//! The keeper of one tab: a small process that holds the PTY and its emulator, outlives the
//! node, and is the only writer to the PTY. Also the calls that reach a keeper from inside its
//! tab, and the viewer that shows one.
//!
//! A keeper knows messages and processes, and nothing of agents, the mesh or the store.
//! `docs/gate.md` and `docs/keeper.md` describe its behaviour.

mod client;
pub mod door;
pub mod gate;
pub mod input;
mod keeper;
mod keys;
pub mod platform;
pub mod profile;
mod screen;
pub mod text;
pub mod transcript;
mod viewer;
pub mod wire;

pub use client::{any_key, declare, hook, report};
pub use keeper::{keep, starter};
pub use viewer::{DETACH_KEY, Ending, terminal_size, view};
pub use wire::{Declared, Declarer, HookDetails, HookEvent};

/// Entry points for fuzzers: each takes bytes as a program would write them.
#[doc(hidden)]
pub mod untrusted {
    pub use crate::screen::Screen;
}

/// The same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(7501), failure_persistence: None, ..Config::default() }
}

//! Replicas joined by links that a test opens and cuts.

mod agents;
mod decoders;
mod documents;
mod erasure;
mod golden;
mod history;
mod hostility;
mod membership;
mod mesh;
mod meshes;
mod replication;
mod rights;
mod sealing;
mod search;
mod speech;

use std::{collections::BTreeSet, time::Duration};

use proptest::test_runner::{Config, RngSeed};
use rusqlite::Connection;
use tabmesh_protocol::{MessageId, Name, reply::Kind};

use self::{
    mesh::{Mesh, Node},
    speech::{channel, place},
};
use crate::{
    AgentId, Document, Frame, Identity, Journal, Lane, NodeId, Record, Replica, Seed, Store,
    mail::{Access, ChannelId, Content, Entry, Party, Stage},
    roster::{Contact, Tenure, Term},
};

/// The same cases at every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(cases) }
}

pub(crate) fn with_views() -> Store {
    Replica::open(memory(), Identity::lone([1; 32]), 0).unwrap().into_store().unwrap()
}

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn memory() -> Store {
    Store::new(Connection::open_in_memory().unwrap()).unwrap()
}

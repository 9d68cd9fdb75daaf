//! The store: concurrent writes both stand, and compare-and-set loses no update.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::Value;
use tabmesh_protocol::{
    Request,
    reply::Stored,
    request::{self, StoreSet, Work},
};
use tabmesh_sync::{Lane, work::WriteId};

use super::Feature;
use crate::world::{Call, Epoch, Host, Observation, World, Written};

const KEY: &str = "plan";

#[derive(Default)]
pub struct Store {
    /// Values that no writer has had the chance to see.
    standing: BTreeMap<WriteId, (Value, Written)>,
    /// What each compare-and-set had read, by the value that it writes.
    readings: BTreeMap<String, Reading>,
    /// Those that succeeded, by the value that they replaced.
    swaps: BTreeMap<String, Vec<Swap>>,
}

struct Reading {
    value: String,
    at: Duration,
    epoch: Epoch,
}

struct Swap {
    /// `None` if it changed between the reading and the reply.
    epoch: Option<Epoch>,
    /// The write, and those that its version counted.
    records: Written,
    /// Its node lost its store after the reading, and so counts versions anew.
    has_lost_count: bool,
}

fn set(world: &mut World, if_version: Option<u64>) -> StoreSet {
    StoreSet { key: KEY.into(), value: world.serial().into(), if_version, ..Default::default() }
}

impl Store {
    fn seen_by(&mut self, world: &World, writer: Host) {
        let values = world.replica(writer).values();
        self.standing.retain(|&id, _| !values.knows(id).expect("it can be read"));
    }

    fn written(&mut self, world: &mut World, call: &Call, set: &StoreSet, succeeded: bool) {
        let (values, json) = (world.replica(call.host).values(), set.value.to_string());
        self.seen_by(world, call.host);
        if !succeeded {
            return;
        }
        let writes = values.get(KEY).expect("it can be read").writes;
        let own = writes.into_iter().find(|(_, written)| written.as_ref() == Some(&json));
        // Any node may have been the arbiter, which makes the write for a compare-and-set.
        let (host, reading) = (call.host, self.readings.remove(&json));
        let records = match reading {
            Some(_) => world.known(host, |journal| journal.lane == Lane::WORK),
            None => world.written(host, Lane::WORK),
        };
        self.standing.extend(own.map(|(id, _)| (id, (set.value.clone(), records))));
        if let Some(Reading { value, at, epoch }) = reading {
            world.count("compare-and-set");
            let epoch = Some(epoch).filter(|&epoch| epoch == world.epoch(host));
            let has_lost_count = world.machines[host].lost_store_at >= Some(at);
            self.swaps.entry(value).or_default().push(Swap { epoch, records, has_lost_count });
        }
    }

    /// A new epoch's arbiter may lack a write that the last one made, so each epoch has one.
    fn verify_swaps(&self, world: &World) {
        for (read, swaps) in &self.swaps {
            let sound =
                swaps.iter().filter(|it| !it.has_lost_count && !world.may_be_lost(it.records));
            let mut epochs = BTreeSet::new();
            let is_once = sound.filter_map(|swap| swap.epoch).all(|epoch| epochs.insert(epoch));
            check!(is_once, "compare-and-set loses no update", "two replaced {read}");
        }
    }
}

impl Feature for Store {
    fn weight(&self) -> usize {
        3
    }

    /// A plain write, or a reading on each of two machines, which each then tries to replace.
    fn act(&mut self, world: &mut World) {
        let Some((host, other)) = world.any_host().zip(world.any_host()) else { return };
        if world.dice.one_in(2) {
            let write = set(world, None);
            return world.call(world.as_operator(host, write));
        }
        for host in [host, other] {
            world.call(world.as_operator(host, request::StoreGet { key: KEY.into() }));
        }
    }

    fn observe(&mut self, world: &mut World, observation: &Observation) {
        let Observation::Answered { call, reply } = observation else { return };
        match (&call.request, reply) {
            (Request::Work(Work::StoreGet(_)), Ok(reply)) => {
                let read: Stored = serde_json::from_value(reply.clone()).expect("it is a value");
                // Its node may have left the mesh by the time that the arbiter has made the swap.
                self.seen_by(world, call.host);
                let (swap, delay) = (set(world, Some(read.version)), world.dice.any_scale(500));
                let (value, epoch) = (read.value.to_string(), world.epoch(call.host));
                self.readings
                    .insert(swap.value.to_string(), Reading { value, at: world.now, epoch });
                world.call_after(delay, world.as_operator(call.host, swap));
            }
            (Request::Work(Work::StoreSet(set)), _) => {
                self.written(world, call, set, reply.is_ok())
            }
            _ => {}
        }
    }

    fn verify(&mut self, world: &mut World) {
        self.verify_swaps(world);
        self.standing.retain(|_, (_, records)| !world.may_be_lost(*records));
        if self.standing.is_empty() {
            return;
        }
        let stored = world.look(world.anchor, request::StoreGet { key: KEY.into() });
        stored.conflicts.iter().for_each(|_| world.count("conflict in the store"));
        for (value, _) in self.standing.values() {
            let is_kept = stored.value == *value || stored.conflicts.contains(value);
            check!(is_kept, "nothing accepted is lost", "{value} is not in {stored:?}");
        }
    }
}

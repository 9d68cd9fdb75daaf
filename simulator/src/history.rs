//! Whether a request costs more after many like it. This alone is timed by a real clock.
//!
//! The store is in memory, since a flush to disk costs the same at any size and would hide
//! growth in all the rest.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use rusqlite::Connection;
use tabmesh_node::hub::{ClientId, Config, Effect, Hub, Input, Now, Origin, Reply, Response};
use tabmesh_protocol::{
    Envelope, Request,
    request::{self, Resources},
};
use tabmesh_sync::Store;

const FEW: u64 = 100;
/// A log's segment fills and is sealed many times in this many rounds.
const SAMPLE: u64 = 1_000;
const GOAL: f64 = 1.5;
const TIMED: [&str; 3] = ["claim", "store set", "task next"];

struct Bench {
    hub: Hub,
    rounds: u64,
}

impl Bench {
    fn ask(&mut self, request: impl Into<Request>) -> (Reply, Duration) {
        let envelope = Envelope::new(request);
        let (client, origin) = (ClientId(0), Origin::Local(None));
        let inputs = vec![Input::Request { client, origin, envelope: Box::new(envelope) }];
        let (now, start) =
            (Now { steady: Duration::from_secs(self.rounds), wall: 0 }, Instant::now());
        let effects = self.hub.step(now, inputs).expect("a store in memory works");
        match (start.elapsed(), effects.into_iter().last()) {
            (took, Some(Effect::Respond(_, Response::Reply(Ok(reply))))) => (reply, took),
            (_, other) => panic!("a lone node gave {other:?}"),
        }
    }

    /// Makes each timed request once, and clears up after it as its caller would.
    fn round(&mut self) -> [Duration; 3] {
        self.rounds += 1;
        let resources =
            Resources { names: vec![format!("lock{}", self.rounds % 10)], ..Default::default() };
        let (_, claim) = self.ask(request::Claim { resources: resources.clone(), confirmed: true });
        self.ask(request::Release { resources, all: false });
        let value = self.rounds.into();
        let (_, set) =
            self.ask(request::StoreSet { key: "count".into(), value, ..Default::default() });
        self.ask(request::TaskAdd { title: "work".into(), ..Default::default() });
        let (task, next) = self.ask(request::TaskNext::default());
        let id = task["id"].as_str().unwrap_or_default().into();
        self.ask(request::TaskFinish { id, ..Default::default() });
        [claim, set, next]
    }

    /// The median cost of each, once there have been `rounds`.
    fn after(&mut self, rounds: u64) -> [Duration; 3] {
        while self.rounds < rounds {
            self.round();
        }
        let sample = Vec::from_iter((0..SAMPLE).map(|_| self.round()));
        std::array::from_fn(|which| {
            let mut times = Vec::from_iter(sample.iter().map(|round| round[which]));
            *times.select_nth_unstable(sample.len() / 2).1
        })
    }
}

pub fn run(many: u64) -> ExitCode {
    let store = Store::new(Connection::open_in_memory().expect("there is memory"));
    let hub = store.and_then(|store| Hub::open(store, Config::default(), Now::default()));
    let mut bench = Bench { hub: hub.expect("a store in memory works"), rounds: 0 };
    let (early, late) = (bench.after(FEW), bench.after(many));
    println!(
        "{:10} {:>12} {:>14}  ratio",
        "median",
        format!("after {FEW}"),
        format!("after {many}")
    );
    let mut met = true;
    for ((name, early), late) in TIMED.iter().zip(early).zip(late) {
        let ratio = late.div_duration_f64(early);
        println!("{name:10} {early:>12.0?} {late:>14.0?}  {ratio:.2}");
        met &= ratio <= GOAL;
    }
    println!("the goal of at most {GOAL} is {}", if met { "met" } else { "missed" });
    ExitCode::from(u8::from(!met))
}

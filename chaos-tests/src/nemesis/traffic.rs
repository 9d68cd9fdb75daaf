//! One host's sender, which notes what it was told.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use rand::{rngs::StdRng, seq::IndexedRandom};
use tabmesh_protocol::{Code, MessageId, reply::Sent};

use crate::{Host, agent::FakeAgent};

/// Of one message, with one key, while the node goes away under it.
const TRIES: usize = 3;

pub struct Attempt {
    pub from: String,
    pub to: String,
    /// No two are alike.
    pub body: String,
    pub told: Told,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Told {
    Accepted(MessageId),
    Refused,
    /// The node went away before it answered.
    Nothing,
}

impl Told {
    pub fn accepted(self) -> Option<MessageId> {
        if let Self::Accepted(id) = self { Some(id) } else { None }
    }
}

pub(super) fn send_until(
    over: &AtomicBool,
    host: &Host,
    agents: &[FakeAgent],
    pause: Duration,
    mut rng: StdRng,
) -> Vec<Attempt> {
    let mut attempts = Vec::new();
    while !over.load(Ordering::Relaxed) {
        let to = agents.choose(&mut rng).expect("an agent").name.clone();
        let body = format!("{}-{}", host.name, attempts.len());
        let told = send(host, &to, &body);
        attempts.push(Attempt { from: host.name.clone(), to, body, told });
        thread::sleep(pause);
    }
    attempts
}

fn send(host: &Host, to: &str, body: &str) -> Told {
    for earlier in 0..TRIES {
        match host.try_json::<Sent>(&["send", to, body, "--key", body]) {
            Ok(sent) => return Told::Accepted(sent.id),
            Err(error) if error.code == Code::NodeDown => {}
            Err(_) if earlier == 0 => return Told::Refused,
            Err(_) => break,
        }
    }
    Told::Nothing
}

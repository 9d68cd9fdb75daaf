//! What is done to the hosts.

use std::{fmt, thread, time::Duration};

use rand::{RngExt, rngs::StdRng, seq::SliceRandom};

use super::{HOSTS, WITNESS};
use crate::Host;

/// In the order in which a round begins and ends them, so that a killed node has its disk
/// back before it must start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Cut,
    /// The victim and the next host against the other three.
    Partition,
    /// The victim is heard, but does not hear the next two hosts.
    OneWay,
    Loss,
    Delay,
    NewAddress,
    FullDisk,
    Sleep,
    Kill,
}

const KINDS: [Kind; 9] = {
    use Kind::*;
    [Cut, Partition, OneWay, Loss, Delay, NewAddress, FullDisk, Sleep, Kill]
};

/// Deals the kinds as cards, so that even a short run has them all.
pub struct Dealer {
    rng: StdRng,
    deck: Vec<Kind>,
    dealt: usize,
}

impl Dealer {
    pub fn new(rng: StdRng) -> Self {
        Self { rng, deck: Vec::new(), dealt: 0 }
    }

    pub fn has_dealt_every_kind(&self) -> bool {
        self.dealt >= KINDS.len()
    }

    pub fn deal(&mut self) -> Round {
        if self.deck.is_empty() {
            self.deck.extend(KINDS);
            self.deck.shuffle(&mut self.rng);
        }
        let count = self.rng.random_range(1..=3).min(self.deck.len());
        self.dealt += count;
        let victim = |kind| {
            let first = if kind == Kind::Kill { WITNESS + 1 } else { 0 };
            (kind, self.rng.random_range(first..HOSTS.len()))
        };
        let mut faults: Vec<_> = self.deck.drain(..count).map(victim).collect();
        faults.sort();
        // Both sides of the time after which a silent link is given up.
        let lasts = Duration::from_millis(self.rng.random_range(1_000..10_000));
        Round { faults, lasts, rest: Duration::from_millis(self.rng.random_range(0..3_000)) }
    }
}

/// Faults that hold at the same time.
pub struct Round {
    faults: Vec<(Kind, usize)>,
    lasts: Duration,
    rest: Duration,
}

impl Round {
    pub fn play(&self, hosts: &[Host]) -> usize {
        let pids: Vec<_> = hosts.iter().map(|host| host.status().pid).collect();
        let set_all = |on| {
            for &(kind, victim) in &self.faults {
                set(kind, on, hosts, victim, pids[victim]);
            }
        };
        set_all(true);
        thread::sleep(self.lasts);
        set_all(false);
        thread::sleep(self.rest);
        self.faults.len()
    }
}

fn set(kind: Kind, on: bool, hosts: &[Host], victim: usize, pid: u32) {
    let ring: Vec<_> = hosts.iter().cycle().skip(victim).take(hosts.len()).collect();
    let (host, link) = (ring[0], ring[0].link());
    let deafen = |host: &Host, to: &[&Host]| host.link().be_deaf_to(if on { to } else { &[] });
    match (kind, on) {
        (Kind::Cut, true) => link.cut(),
        (Kind::Cut, false) => link.heal(),
        (Kind::Partition, _) => {
            let (few, many) = ring.split_at(2);
            few.iter().for_each(|host| deafen(host, many));
            many.iter().for_each(|host| deafen(host, few));
        }
        (Kind::OneWay, _) => deafen(host, &ring[1..3]),
        (Kind::Loss, _) => link.lose(if on { 20 } else { 0 }),
        (Kind::Delay, _) => link.delay(Duration::from_millis(if on { 150 } else { 0 })),
        (Kind::NewAddress, true) => link.change_address(),
        (Kind::NewAddress, false) => {}
        (Kind::FullDisk, true) => host.fill_disk(),
        (Kind::FullDisk, false) => host.free_disk(),
        // A sleeper may have been killed since.
        (Kind::Sleep, false) => drop(host.sh(&format!("kill -CONT {pid} || true"))),
        (Kind::Sleep, true) => host.signal(pid, "STOP"),
        // The sender's next verb starts the node again, under the round's other faults.
        (Kind::Kill, true) => host.signal(pid, "KILL"),
        (Kind::Kill, false) => drop(host.ok(&["up"])),
    }
}

impl fmt::Display for Round {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults =
            self.faults.iter().map(|&(kind, victim)| format!("{kind:?} {}", HOSTS[victim]));
        write!(f, "{} for {:.1?}", Vec::from_iter(faults).join(", "), self.lasts)
    }
}

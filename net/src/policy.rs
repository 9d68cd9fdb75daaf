//! When to dial, when a link is dead, and which connection is the link. No sockets, no clock.

use std::time::{Duration, Instant, SystemTime};

use crate::wire::Hello;

/// The pace of keep-alives, of liveness checks and of dials.
pub(crate) const BEAT: Duration = Duration::from_secs(1);
/// A peer that has sent nothing for this long is down.
pub(crate) const SILENCE: Duration = Duration::from_secs(6);
/// The same, just after either end has changed its addresses.
const SILENCE_AFTER_MOVE: Duration = Duration::from_secs(2);
/// The first pause after a refusal. A joiner's first dial can beat its own admission.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
/// A peer that refuses us can wait: it dials us when it changes its mind.
const LONGEST_PAUSE: Duration = Duration::from_secs(16);
/// How long a displaced process leaves the link to its twin, so that each gets a turn.
const TWINS_TURN: Duration = Duration::from_secs(2);

/// When to start the next dial to a peer that has no link.
///
/// An unanswered dial is never waited for, because QUIC backs off and a fresh dial does not. It is
/// left running beside the next, for paths too slow or lossy to finish in a beat.
#[derive(Debug)]
pub(crate) struct Redial {
    due: Instant,
    started: Option<Instant>,
    pause: Duration,
}

impl Redial {
    pub fn new(now: Instant) -> Self {
        Self { due: now, started: None, pause: FIRST_PAUSE }
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    pub fn started(&mut self, now: Instant) {
        self.started = Some(now);
        self.due = now + BEAT;
    }

    /// The peer answered, but would not link.
    pub fn refused(&mut self, now: Instant) {
        self.back_off(now, LONGEST_PAUSE);
    }

    /// There is news of the peer or of the network.
    pub fn nudged(&mut self, now: Instant) {
        let earliest = self.started.map_or(now, |started| now.max(started + FIRST_PAUSE));
        self.due = self.due.min(earliest);
        self.pause = FIRST_PAUSE;
    }

    /// A link ended. Links that keep dying young must not become a busy loop.
    pub fn lost(&mut self, now: Instant, lasted: Duration) {
        if lasted < BEAT { self.back_off(now, BEAT) } else { *self = Self::new(now) }
    }

    pub fn displaced(&mut self, now: Instant) {
        self.due = now + TWINS_TURN;
    }

    fn back_off(&mut self, now: Instant, longest: Duration) {
        self.due = now + self.pause.min(longest);
        self.pause = (self.pause * 2).min(longest);
    }
}

/// Whether a link is alive, judged each beat from the count of packets that it has received.
///
/// Packets count and frames do not, so a peer that has stopped reading is alive while its QUIC
/// stack answers.
#[derive(Debug)]
pub(crate) struct Liveness {
    packets: u64,
    heard: Instant,
    checked: (Instant, SystemTime),
    moved: Option<Instant>,
}

impl Liveness {
    pub fn new(now: Instant, wall: SystemTime) -> Self {
        Self { packets: 0, heard: now, checked: (now, wall), moved: None }
    }

    pub fn due(&self) -> Instant {
        self.checked.0 + BEAT
    }

    /// One end's addresses changed, so silence more likely means a dead path than a lossy one.
    pub fn moved(&mut self, now: Instant) {
        self.moved = Some(now);
    }

    pub fn check(&mut self, now: Instant, wall: SystemTime, packets: u64) -> bool {
        // The monotonic clock stops during a suspend and the wall clock does not. After a long
        // absence the peer has given up on us, whatever packets were waiting in the socket.
        let (then, wall_then) = std::mem::replace(&mut self.checked, (now, wall));
        let away = (now - then).max(wall.duration_since(wall_then).unwrap_or_default());
        if away >= SILENCE {
            return false;
        }
        if std::mem::replace(&mut self.packets, packets) != packets {
            // They came at some time since the last check.
            self.heard = now.checked_sub(BEAT / 2).map_or(then, |at| at.max(then));
        }
        let moved = self.moved.is_some_and(|moved| now - moved < SILENCE);
        now - self.heard < if moved { SILENCE_AFTER_MOVE } else { SILENCE - BEAT }
    }
}

/// Names a link. The end with the lower key chooses links, and numbers them in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LinkId {
    /// The peer's run.
    pub run: u64,
    pub serial: u64,
}

impl LinkId {
    /// Whether a new connection replaces this link. `chosen` is its serial, if the peer chose it.
    ///
    /// Otherwise we choose. It is then most often the other half of a simultaneous dial, and is
    /// wanted only if the peer no longer has this link.
    pub fn yields_to(self, hello: &Hello, chosen: Option<u64>) -> bool {
        hello.run != self.run
            || chosen.map_or(hello.lost == Some(self.serial), |serial| serial > self.serial)
    }
}

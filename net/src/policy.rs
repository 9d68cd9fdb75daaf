//! When to dial, when a link is dead, and which connection is the link. No sockets, no clock.

mod fallback;

use std::time::{Duration, Instant, SystemTime};

pub(crate) use self::fallback::{Fallback, PathSigns, Return, Step};
use crate::wire::Hello;

/// The pace of keep-alives, of liveness checks and of dials.
pub(crate) const BEAT: Duration = Duration::from_secs(1);
/// A peer that has sent nothing for this long is down.
pub(crate) const SILENCE: Duration = Duration::from_secs(6);
/// The same, just after either end has changed its addresses.
const SILENCE_AFTER_MOVE: Duration = Duration::from_secs(2);
/// When relayed links have all been quiet for this long, the relay itself is probed.
const RELAY_QUIET: Duration = Duration::from_millis(1_500);
/// Links that work are interrupted only after this many answers from a relay that is back. The
/// member that is missing may be the relay's own, which returns by itself meanwhile.
const STRANDED_ANSWERS: u32 = 4;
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

/// Whether the endpoint that uses relays should be replaced.
///
/// A TCP connection that has been cut looks connected long after, and backs off as it retries. So
/// any sign of an outage raises a doubt, and the first relay to answer after that is the moment to
/// start afresh.
#[derive(Debug, Default)]
pub(crate) struct RelayDoubt {
    packets: Option<u64>,
    heard: Option<Instant>,
    doubted: bool,
    /// Its links work, as direct ones do without a relay, but it has lost its relay and misses a member.
    stranded: bool,
    /// How many probes in a row were answered, once one was not while it was stranded.
    answers: Option<u32>,
}

/// How things stand with the endpoint that uses relays.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RelaySigns {
    /// What its links have received, if it carries any.
    pub packets: Option<u64>,
    pub connected: bool,
    /// This machine's addresses have changed since the last look.
    pub moved: bool,
    /// Some member has no link.
    pub missing: bool,
}

impl RelayDoubt {
    /// Whether to probe the relays.
    pub fn observe(&mut self, now: Instant, signs: RelaySigns) -> bool {
        let before = std::mem::replace(&mut self.packets, signs.packets);
        self.stranded = false;
        if signs.connected {
            self.answers = None;
        }
        if signs.packets.is_none() {
            self.doubted |= before.is_some() || signs.moved;
            return signs.missing && (self.doubted || !signs.connected);
        }
        if signs.packets > before {
            (self.heard, self.doubted) = (Some(now), false);
        }
        // Quiet alone is no doubt: it may be the peers that have gone.
        let is_quiet = self.heard.is_some_and(|heard| now - heard >= RELAY_QUIET);
        self.stranded = !is_quiet && signs.missing && !signs.connected;
        is_quiet || self.stranded
    }

    /// Whether to replace the endpoint now.
    pub fn probed(&mut self, answered: bool) -> bool {
        if self.stranded {
            self.answers = if answered { self.answers.map(|count| count + 1) } else { Some(0) };
            return self.answers >= Some(STRANDED_ANSWERS);
        }
        self.doubted |= !answered;
        self.doubted && answered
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

#[cfg(test)]
mod tests {
    use super::*;

    /// A link's liveness under clocks that the test moves.
    struct Watch {
        liveness: Liveness,
        now: Instant,
        wall: SystemTime,
        packets: u64,
    }

    impl Watch {
        fn new() -> Self {
            let (now, wall) = (Instant::now(), SystemTime::UNIX_EPOCH + 1000 * BEAT);
            Self { liveness: Liveness::new(now, wall), now, wall, packets: 0 }
        }

        fn beat(&mut self, packets: u64) -> bool {
            self.now += BEAT;
            self.wall += BEAT;
            self.packets += packets;
            self.liveness.check(self.now, self.wall, self.packets)
        }

        fn silent_beats_to_death(&mut self) -> Option<u32> {
            (1..100).find(|_| !self.beat(0))
        }
    }

    #[test]
    fn a_silent_link_is_dead_within_six_beats_of_its_last_packet() {
        let mut watch = Watch::new();
        assert!(watch.beat(1));
        // The packet came during the beat before these.
        assert_eq!(watch.silent_beats_to_death(), Some(5));
    }

    #[test]
    fn one_packet_in_five_beats_keeps_a_link_alive() {
        let mut watch = Watch::new();
        assert!((0..100).all(|beat| watch.beat(u64::from(beat % 5 == 0))));
    }

    #[test]
    fn a_move_shortens_patience_for_a_while_only() {
        for (healthy_beats, patience) in [(1, 2), (10, 5)] {
            let mut watch = Watch::new();
            watch.liveness.moved(watch.now);
            assert!((0..healthy_beats).all(|_| watch.beat(1)));
            assert_eq!(watch.silent_beats_to_death(), Some(patience));
        }
    }

    #[test]
    fn a_link_is_dead_after_a_suspend_or_a_stop_though_packets_were_waiting() {
        let mut suspended = Watch::new();
        suspended.wall += 60 * BEAT;
        assert!(!suspended.beat(9));
        let mut stopped = Watch::new();
        stopped.now += 60 * BEAT;
        assert!(!stopped.beat(9));
    }

    #[test]
    fn a_clock_set_back_ends_no_link() {
        let mut watch = Watch::new();
        watch.wall -= 600 * BEAT;
        assert!(watch.beat(1));
    }

    #[test]
    fn unanswered_dials_never_back_off() {
        let mut redial = Redial::new(Instant::now());
        for _ in 0..1000 {
            let now = redial.due();
            redial.started(now);
            assert_eq!(redial.due() - now, BEAT);
        }
    }

    #[test]
    fn refusals_are_retried_fast_then_slowly_until_there_is_news() {
        let now = Instant::now();
        let mut redial = Redial::new(now);
        redial.refused(now);
        assert_eq!(redial.due() - now, FIRST_PAUSE);
        (0..100).for_each(|_| redial.refused(now));
        assert_eq!(redial.due() - now, LONGEST_PAUSE);
        redial.nudged(now);
        assert_eq!(redial.due(), now);
    }

    #[test]
    fn a_flood_of_news_does_not_become_a_flood_of_dials() {
        let now = Instant::now();
        let mut redial = Redial::new(now);
        redial.started(now);
        redial.nudged(now);
        assert_eq!(redial.due() - now, FIRST_PAUSE);
    }

    #[test]
    fn links_that_die_young_are_redialled_once_a_beat_and_others_at_once() {
        let now = Instant::now();
        let mut redial = Redial::new(now);
        (0..100).for_each(|_| redial.lost(now, Duration::ZERO));
        assert_eq!(redial.due() - now, BEAT);
        redial.lost(now, 60 * BEAT);
        assert_eq!(redial.due(), now);
    }

    #[test]
    fn the_relays_endpoint_is_replaced_when_a_relay_answers_after_its_last_link_was_lost() {
        let (mut doubt, now) = (RelayDoubt::default(), Instant::now());
        let unlinked = RelaySigns { connected: true, missing: true, ..RelaySigns::default() };
        assert!(!doubt.observe(now, RelaySigns { packets: Some(1), moved: true, ..unlinked }));
        assert!(doubt.observe(now, unlinked));
        assert!(!doubt.probed(false));
        assert!(doubt.observe(now, unlinked));
        assert!(doubt.probed(true));
    }

    #[test]
    fn quiet_links_are_given_up_only_for_a_relay_that_was_out_of_reach_and_is_back() {
        let (mut doubt, now) = (RelayDoubt::default(), Instant::now());
        let linked = |packets| RelaySigns { packets: Some(packets), ..RelaySigns::default() };
        assert!(!doubt.observe(now, linked(1)) && !doubt.observe(now + BEAT, linked(1)));
        assert!(doubt.observe(now + 2 * BEAT, linked(1)));
        assert!(!doubt.probed(true), "the relay was there all along");
        assert!(!doubt.probed(false) && doubt.probed(true));

        assert!(!doubt.observe(now + 3 * BEAT, linked(2)));
        assert!(!doubt.probed(true), "the links came back by themselves");
    }

    #[test]
    fn links_that_work_are_given_up_only_for_a_member_that_needs_a_relay_that_is_back() {
        let (mut doubt, now) = (RelayDoubt::default(), Instant::now());
        let lost = RelaySigns { packets: Some(1), ..RelaySigns::default() };
        let stranded = RelaySigns { missing: true, ..lost };
        assert!(!doubt.observe(now, lost));
        assert!(doubt.observe(now, stranded));
        assert!((0..10).all(|_| !doubt.probed(true)), "the relay was there all along");
        assert!(!doubt.probed(false));
        assert_eq!((1..10).find(|_| doubt.probed(true)), Some(STRANDED_ANSWERS));

        assert!(!doubt.observe(now, RelaySigns { connected: true, ..stranded }));
        assert!(doubt.observe(now, stranded) && !doubt.probed(true));
    }

    #[test]
    fn a_relay_that_answers_but_will_not_have_us_causes_no_replacement() {
        let (mut doubt, now) = (RelayDoubt::default(), Instant::now());
        let refused = RelaySigns { missing: true, ..RelaySigns::default() };
        assert!(!doubt.observe(now, RelaySigns { connected: true, ..refused }));
        assert!(doubt.observe(now, refused));
        assert!(!doubt.probed(true));
    }

    #[test]
    fn a_link_yields_to_a_new_run_a_loss_or_a_later_choice_and_to_nothing_else() {
        let link = LinkId { run: 1, serial: 10 };
        let hello = |run, lost| Hello { wire: 1..=1, run, lost };
        assert!(link.yields_to(&hello(2, None), None));
        assert!(link.yields_to(&hello(2, None), Some(3)));
        assert!(link.yields_to(&hello(1, Some(10)), None));
        assert!(link.yields_to(&hello(1, None), Some(11)));

        assert!(!link.yields_to(&hello(1, None), None));
        assert!(!link.yields_to(&hello(1, Some(9)), None));
        assert!(!link.yields_to(&hello(1, Some(10)), Some(9)));
    }
}

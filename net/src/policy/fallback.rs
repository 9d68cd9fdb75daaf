//! When to leave a direct path for a relay, and when to come back.

use std::time::{Duration, Instant};

use super::{BEAT, SILENCE};

/// How often a direct path is looked at while a relay could replace it.
const LOOK: Duration = Duration::from_millis(200);
/// After this much silence, the path is probed.
const QUIET: Duration = Duration::from_millis(400);
const PROBE_INTERVAL: Duration = Duration::from_millis(50);
/// After this many unanswered probes, the peer is asked through the relay.
const PROBES_TO_ASK: u32 = 3;
/// The fewest unanswered probes that end a path.
const PROBES_TO_LEAVE: u32 = 12;
/// The fewest of those that must follow the peer's answer through the relay. A peer that was only
/// stalled answers these, even on a lossy path.
const PROBES_AFTER_ANSWER: u32 = 9;
const FIRST_RETURN: Duration = Duration::from_secs(4);
const LONGEST_RETURN: Duration = Duration::from_secs(64);

/// Whether a link's direct path has failed while the peer can still be reached through a relay.
///
/// Silence alone is not enough, since the peer may be busy or the whole network slow. It is counted
/// in probes and not in time, so a stall of this process does not add to it.
#[derive(Debug)]
pub(crate) struct Fallback {
    due: Instant,
    heard: Instant,
    direct: u64,
    relayed: u64,
    /// How many have been due since the path was last heard.
    probes: u32,
    /// How many probes had gone when the peer was first heard through a relay.
    answered_at: Option<u32>,
}

/// What a link on a direct path has received by each way, in packets.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PathSigns {
    pub direct: u64,
    pub relayed: u64,
    pub rtt: Duration,
    pub relayed_rtt: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Wait,
    Probe,
    /// Probe, and also ask whether the peer answers through a relay.
    Ask,
    Leave,
}

impl Fallback {
    pub fn new(now: Instant) -> Self {
        Self { due: now + LOOK, heard: now, direct: 0, relayed: 0, probes: 0, answered_at: None }
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    /// The peer was heard through a relay.
    pub fn answered(&mut self) {
        if self.probes > 0 {
            self.answered_at.get_or_insert(self.probes);
        }
    }

    pub fn look(&mut self, now: Instant, signs: PathSigns) -> Step {
        let PathSigns { direct, relayed, rtt, relayed_rtt } = signs;
        if direct != self.direct {
            *self = Self { direct, ..Self::new(now) };
        }
        // An earlier packet may have been sent before the peer stalled.
        let is_recent = self.probes > 1 + in_probes(rtt.max(relayed_rtt));
        if std::mem::replace(&mut self.relayed, relayed) != relayed && is_recent {
            self.answered();
        }
        if now - self.heard < QUIET {
            self.due = now + LOOK;
            return Step::Wait;
        }
        // On a slow path, answers may still be on their way.
        let rtt = in_probes(rtt);
        let enough = |at| (PROBES_TO_LEAVE + 2 * rtt).max(at + PROBES_AFTER_ANSWER + rtt);
        if self.answered_at.is_some_and(|at| self.probes >= enough(at)) {
            return Step::Leave;
        }
        (self.probes, self.due) = (self.probes + 1, now + PROBE_INTERVAL);
        let asks =
            self.probes.checked_sub(PROBES_TO_ASK + rtt).is_some_and(|n| n % in_probes(BEAT) == 0);
        match self.answered_at {
            None if asks => Step::Ask,
            // More would fill the congestion window, and hold back those that follow an answer.
            None if self.probes > PROBES_TO_LEAVE => Step::Wait,
            _ => Step::Probe,
        }
    }
}

fn in_probes(time: Duration) -> u32 {
    (time.min(SILENCE).as_millis() / PROBE_INTERVAL.as_millis()) as u32
}

/// When to try a peer's own port, while its link is on a relay.
///
/// The pause grows with each try and outlasts a return, so a path that keeps failing is not taken
/// up again each time that it works for a moment.
#[derive(Debug)]
pub(crate) struct Return {
    due: Instant,
    pause: Duration,
}

impl Return {
    pub fn new(now: Instant) -> Self {
        Self { due: now + FIRST_RETURN, pause: FIRST_RETURN }
    }

    /// A link at the peer's port ended.
    pub fn left(&mut self, now: Instant, lasted: Duration) {
        if lasted > LONGEST_RETURN {
            self.pause = FIRST_RETURN;
        }
        self.put_off(now);
    }

    /// One end has new addresses.
    pub fn moved(&mut self, now: Instant) {
        self.due = self.due.min(now + BEAT);
    }

    /// Whether to try now.
    pub fn tries(&mut self, now: Instant) -> bool {
        let is_due = self.due <= now;
        if is_due {
            self.put_off(now);
        }
        is_due
    }

    fn put_off(&mut self, now: Instant) {
        self.due = now + self.pause;
        self.pause = (self.pause * 2).min(LONGEST_RETURN);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A path whose last packet has just been seen.
    struct Watch {
        fallback: Fallback,
        signs: PathSigns,
        began: Instant,
        now: Instant,
    }

    impl Watch {
        fn new(rtt_ms: u64) -> Self {
            let rtt = Duration::from_millis(rtt_ms);
            let signs = PathSigns { direct: 0, relayed: 0, rtt, relayed_rtt: rtt };
            let now = Instant::now();
            Self { fallback: Fallback::new(now), signs, began: now, now }
        }

        fn step(&mut self) -> Step {
            self.now = self.now.max(self.fallback.due());
            self.fallback.look(self.now, self.signs)
        }

        /// The milliseconds from the start until that step, if it comes.
        fn until(&mut self, step: Step) -> Option<u128> {
            (0..100).any(|_| self.step() == step).then(|| (self.now - self.began).as_millis())
        }
    }

    #[test]
    fn a_silent_path_is_left_once_the_peer_answers_through_a_relay_and_later_if_it_is_slow() {
        for (rtt, left) in [(1, 1_000), (300, 1_600)] {
            let mut watch = Watch::new(rtt);
            assert!(watch.until(Step::Ask).is_some());
            watch.fallback.answered();
            assert_eq!(watch.until(Step::Leave), Some(left));
        }
    }

    #[test]
    fn silence_alone_ends_no_path() {
        assert_eq!(Watch::new(1).until(Step::Leave), None);
    }

    #[test]
    fn packets_on_the_links_own_relay_path_are_an_answer_only_if_sent_after_a_probe() {
        let mut watch = Watch::new(1);
        assert!(watch.until(Step::Probe).is_some());
        watch.signs.relayed += 1;
        assert_eq!(watch.until(Step::Leave), None);
        watch.signs.relayed += 1;
        assert!(watch.until(Step::Leave).is_some());
    }

    #[test]
    fn a_stalled_peer_that_answers_through_the_relay_first_keeps_its_path() {
        let mut watch = Watch::new(1);
        assert_eq!(watch.until(Step::Leave), None);
        watch.fallback.answered();
        assert!((0..PROBES_AFTER_ANSWER).all(|_| watch.step() == Step::Probe));
        watch.signs.direct += 1;
        assert_eq!(watch.until(Step::Leave), None);
    }

    #[test]
    fn a_stall_of_this_process_is_not_silence() {
        let mut watch = Watch::new(1);
        assert!(watch.until(Step::Probe).is_some());
        watch.fallback.answered();
        watch.now += 3 * BEAT;
        assert_eq!(watch.step(), Step::Probe);
    }

    #[test]
    fn a_port_that_keeps_failing_is_tried_less_often() {
        let now = Instant::now();
        let mut back = Return::new(now);
        for (lasted, pause) in [(1, 4), (1, 8), (1, 16), (1, 32), (1, 64), (1, 64), (100, 4)] {
            back.left(now, lasted * BEAT);
            assert_eq!(back.due, now + pause * BEAT);
        }
        assert!(!back.tries(now + 3 * BEAT) && back.tries(now + 4 * BEAT));
        assert!(!back.tries(now + 11 * BEAT) && back.tries(now + 12 * BEAT));
    }
}

//! When to try SSH again. Each try may be a login at a jump host, and refused ones can get an address
//! banned, so it is slower than a link's dials.

use std::time::{Duration, Instant, SystemTime};

const QUICK: Duration = Duration::from_secs(1);
/// An outage that has lasted this long is tried at the slow pace.
const LONG_OUTAGE: Duration = Duration::from_secs(5 * 60);
const SLOW: Duration = Duration::from_secs(15);
const LONGEST: Duration = Duration::from_secs(10 * 60);
/// Between two looks, this much time on the wall clock means that the machine has slept.
const SLEEP: Duration = Duration::from_secs(6);

#[derive(Debug, Default)]
pub struct Pace {
    /// When the outage began, and the wall time of the last look.
    outage: Option<(Instant, SystemTime)>,
    tried: Option<Instant>,
    refusals: u32,
}

impl Pace {
    /// Whether to start a try now. It must be asked several times a second during an outage.
    pub fn take_turn(&mut self, now: Instant, wall: SystemTime) -> bool {
        let is_awake = |looked| wall.duration_since(looked).unwrap_or_default() < SLEEP;
        let began = self.outage.filter(|&(_, looked)| is_awake(looked)).map_or(now, |it| it.0);
        self.outage = Some((began, wall));
        let pause = match self.refusals {
            0 if now - began < LONG_OUTAGE => QUICK,
            0 => SLOW,
            refusals => (SLOW * 2u32.pow((refusals - 1).min(8))).min(LONGEST),
        };
        let is_due = self.tried.is_none_or(|tried| now - tried >= pause);
        if is_due {
            self.tried = Some(now);
        }
        is_due
    }

    /// The server answered, and only a person can make it answer otherwise.
    pub fn refused(&mut self) {
        self.refusals += 1;
    }

    /// A tunnel is open, or something has changed that may let one open.
    pub fn reset(&mut self) {
        (self.outage, self.refusals) = (None, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds, among `looks`, at which a try starts. The wall clock is `slept` ahead.
    fn turns(pace: &mut Pace, start: Instant, looks: std::ops::Range<u64>, slept: u64) -> Vec<u64> {
        let seconds = Duration::from_secs;
        let wall = |second| SystemTime::UNIX_EPOCH + seconds(second + slept);
        looks.filter(|&second| pace.take_turn(start + seconds(second), wall(second))).collect()
    }

    #[test]
    fn a_long_outage_is_tried_slowly_until_the_machine_has_slept() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        assert_eq!(turns(&mut pace, start, 0..300, 0).len(), 300);
        assert_eq!(turns(&mut pace, start, 300..340, 0), [314, 329]);
        assert_eq!(turns(&mut pace, start, 340..343, 3_600), [340, 341, 342]);
    }

    #[test]
    fn each_refusal_doubles_the_pause_up_to_ten_minutes() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        let refused = (0..2_200).filter(|&second| {
            let is_due = !turns(&mut pace, start, second..second + 1, 0).is_empty();
            is_due.then(|| pace.refused()).is_some()
        });
        assert_eq!(Vec::from_iter(refused), [0, 15, 45, 105, 225, 465, 945, 1_545, 2_145]);
        pace.reset();
        assert_eq!(turns(&mut pace, start, 2_200..2_202, 0), [2_200, 2_201]);
    }
}

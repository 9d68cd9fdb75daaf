//! The one source of chance.

use std::{ops::Range, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};

pub struct Dice(StdRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn one_in(&mut self, odds: u64) -> bool {
        self.within(0..odds) == 0
    }

    pub fn within(&mut self, range: Range<u64>) -> u64 {
        self.0.random_range(range)
    }

    pub fn millis(&mut self, range: Range<u64>) -> Duration {
        Duration::from_micros(self.within(range.start * 1_000..range.end * 1_000))
    }

    /// Up to `longest` milliseconds, with each order of magnitude as likely as any other.
    /// Races need the short times, and time-outs the long.
    pub fn any_scale(&mut self, longest: u64) -> Duration {
        let halvings = self.within(0..longest.ilog2().into());
        self.millis(0..longest >> halvings)
    }

    pub fn pick<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices = Vec::from_iter(choices);
        (!choices.is_empty()).then(|| choices.swap_remove(self.0.random_range(..choices.len())))
    }

    pub fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(..choices.len())]
    }

    pub fn secret(&mut self) -> [u8; 32] {
        self.0.random()
    }
}

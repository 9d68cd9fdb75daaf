//! Text that costs an index or a terminal what real text does: a few words are common, and
//! most are rare and longer.

use std::iter;

use rand::{RngExt, SeedableRng, rngs::SmallRng};

const VOCABULARY: usize = 20_000;

pub struct Prose {
    /// The commonest first.
    words: Vec<String>,
    random: SmallRng,
}

impl Prose {
    pub fn new() -> Self {
        let mut random = SmallRng::seed_from_u64(1);
        let word = |rank: usize| {
            let letters = iter::repeat_with(|| random.random_range('a'..='z'));
            String::from_iter(letters.take(2 + rank.ilog2() as usize / 2))
        };
        Self { words: Vec::from_iter((1..=VOCABULARY).map(word)), random }
    }

    /// Exactly this many bytes, of which none at either end is a space.
    pub fn line(&mut self, start: &str, length: usize) -> String {
        let mut line = start.to_owned();
        while line.len() < length {
            // Zipf's law.
            let rank = (VOCABULARY as f64).powf(self.random.random()) as usize;
            line.extend([" ", &self.words[rank - 1]]);
        }
        line.truncate(length - 1);
        line + "."
    }
}
